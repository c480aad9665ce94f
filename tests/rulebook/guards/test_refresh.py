"""When guards are built, and when they are built again."""

import shutil
from pathlib import Path

import pytest

from kei_pipeline import hashing
from kei_pipeline.rulebook.guards import derive, refresh
from kei_pipeline.rulebook.guards.loading import load_derived_guards
from kei_pipeline.rulebook.open_store import open_workspace_store
from tests.faults.limited_process import run_with_limits


def test_a_build_validates_guards_toml_and_defers_deriving(project):
    project.write("rules/team.md", '## Tone\n\nNever write "simply".\n')
    project.write("guards.toml", '[[guard]]\nrule = "team::none"\nterms = ["x"]\n')
    assert "guards.toml:1: guard for 'team::none' not used" in project.kei("build").stderr
    with open_workspace_store(project.workspace) as store:
        assert not load_derived_guards(store).active
    assert project.json("show", "team::tone")["rules"][0]["guard"] == "derived:terms"
    project.write("rules/team.md", '## Tone\n\nNever write "just".\n')
    project.kei("build")
    assert project.json("sql", "SELECT guard FROM rules") == [{"guard": "derived:terms"}]


def test_interrupted_deriving_resumes_where_it_stopped(project, monkeypatch):
    for word in ("just", "simply"):
        project.write(f"rules/{word}.md", f'Never write "{word}".\n')
    project.kei("build")
    asked, real = [], derive.derive_guards

    def interrupt_once(store, paths):
        asked.extend(paths)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return real(store, paths)

    monkeypatch.setattr(refresh, "_SOURCES_PER_BATCH", 1)
    monkeypatch.setattr(derive, "derive_guards", interrupt_once)
    with open_workspace_store(project.workspace) as store, pytest.raises(KeyboardInterrupt):
        refresh.refresh_guards(store, project.workspace)
    assert [rule["guard"] for rule in project.json("list", "rules")] == ["derived:terms"] * 2
    assert asked == ["rules/just.md", "rules/simply.md", "rules/simply.md"]


@pytest.mark.parametrize(
    "changed", ["lexicon/code.toml", "text/prose/rst.py", "rulebook/guards/derive/terms.py"]
)
def test_guards_are_derived_again_after_a_change_to_kei(project, monkeypatch, tmp_path, changed):
    project.write("rules/team.md", 'Never write "simply".\n')
    project.kei("list", "rules")
    copy = tmp_path / "code"
    for package in ("rulebook/guards", "lexicon", "text"):
        shutil.copytree(Path(hashing.__file__).parent / package, copy / package)
    derived = []
    monkeypatch.setattr(derive, "derive_guards", lambda store, paths: derived.extend(paths) or [])
    monkeypatch.setattr(hashing, "_PACKAGE", copy)
    monkeypatch.setattr(hashing, "_hash_package", hashing._hash_package.__wrapped__)
    with open_workspace_store(project.workspace) as store:
        refresh.refresh_guards(store, project.workspace)
        assert derived == []
        with (copy / changed).open("a", encoding="utf-8") as file:
            file.write("# changed\n")
        refresh.refresh_guards(store, project.workspace)
    assert derived == ["rules/team.md"]


def test_a_lookup_derives_guards_without_waiting_for_a_writer(project):
    project.write("rules/team.md", 'Never write "simply".\n')
    project.kei("build")
    with open_workspace_store(project.workspace) as store, store.transaction():
        assert project.json("list", "rules")[0]["guard"] == "derived:terms"
        assert not load_derived_guards(store).active


def test_a_read_only_store_still_has_its_derived_guards(project):
    project.write("rules/team.md", 'Never write "simply".\n')
    project.kei("build")
    project.workspace.state_dir.chmod(0o555)
    (listed,) = run_with_limits([(project, ("list", "rules", "--json"))])
    project.workspace.state_dir.chmod(0o755)
    assert "derived:terms" in listed.output
