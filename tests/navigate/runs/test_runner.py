from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.navigate.runs.runner import hash_blueprints, navigate_all_blueprints
from kei_pipeline.rulebook.open_store import open_synced_store, open_workspace_store
from kei_pipeline.store.navigation import load_navigation_runs
from tests.navigate.fernway import SECTIONS, token


def navigate_all(workspace):
    with open_synced_store(workspace) as (store, _):
        return navigate_all_blueprints(store, workspace)


def test_versions_depend_only_on_content(fernway):
    workspace = fernway.project.workspace

    def versions():
        version = navigate_all(workspace).version
        return WorkspaceInputs(workspace).hash_brands(), hash_blueprints(workspace), version

    first = versions()
    assert versions() == first
    fernway.add(token("moss", "#225533"))
    second = versions()
    assert [a == b for a, b in zip(first, second, strict=True)] == [False, True, False]
    fernway.plan(SECTIONS[:2])
    assert [a == b for a, b in zip(second, versions(), strict=True)] == [True, False, False]


def test_a_bad_blueprint_does_not_stop_others_and_a_deleted_one_is_removed(fernway):
    workspace = fernway.project.workspace
    fernway.project.write("blueprints/bad.json", "[]")
    result = navigate_all(workspace)
    assert ([w.path for w in result.failures], len(result.runs)) == (["blueprints/bad.json"], 1)
    with open_workspace_store(workspace) as store:
        assert [run.blueprint for run in load_navigation_runs(store)] == ["blueprints/bulbs.json"]
        fernway.project.remove("blueprints/bulbs.json")
        navigate_all(workspace)
        assert load_navigation_runs(store) == []
