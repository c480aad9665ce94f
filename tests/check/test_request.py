import json

from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.check.request import check_workspace


def test_a_workspace_check_writes_reports_and_continues_after_an_unreadable_file(project):
    project.write("rules/words.md", '## Words\n\nNever write "simply".\n')
    project.write("docs/a.md", "Simply \x1b[2Jgo.\n")
    project.write("docs/b.md", b"\x89PNG not text at all\0")
    result = check_workspace(project.workspace)

    text, data = (file.read_text(encoding="utf-8") for file in result.files)
    assert all(file.is_relative_to(project.workspace.state_dir) for file in result.files)
    assert "docs/a.md:1:1" in text
    assert "\x1b" not in text
    assert json.loads(data) == result.report.as_json()
    assert [(e.path, "NUL" in e.reason) for e in result.report.unchecked] == [("docs/b.md", True)]


def test_the_hashes_change_with_the_text(project):
    project.write("kei.toml", '[check]\npaths = ["drafts"]\n')
    project.write("drafts/a.md", "One.\n")
    before = WorkspaceInputs(project.workspace).hash_checked_files()
    project.write("drafts/a.md", "Two.\n")
    assert WorkspaceInputs(project.workspace).hash_checked_files() != before


def test_an_empty_workspace_can_be_checked(project):
    assert check_workspace(project.workspace).report.results == ()
