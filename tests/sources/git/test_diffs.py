"""Changed lines and commit messages, from real repositories."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kei_pipeline.errors import KeiError
from kei_pipeline.sources.git.commits import (
    SCISSORS,
    clean_commit_message,
    find_commit_range_bases,
    read_next_commit_parents,
    read_revisions,
)
from kei_pipeline.sources.git.diffs import read_changed_files
from kei_pipeline.text.lines import find_changed_lines

TEN = "".join(f"line {n}\n" for n in range(1, 11))


def staged(project, root=None):
    project.git("add", "-A")
    files = read_changed_files(root or project.root, read_next_commit_parents(project.root), None)
    return {file.path: file for file in files}


def added_by(project, named):
    commits = read_revisions(project.root, named)
    files = read_changed_files(project.root, find_commit_range_bases(commits), commits[0].sha)
    return {file.path: file.added for file in files}


def test_the_staged_text_is_read_and_not_the_working_trees(project):
    project.write("a.txt", TEN)
    project.commit("Start")
    project.write("a.txt", TEN.replace("line 4", "staged"))
    project.git("add", "a.txt")
    project.write("a.txt", "unstaged\n")
    (file,) = read_changed_files(project.root, read_next_commit_parents(project.root), None)
    assert (file.lines, file.added, file.removed) == ({4}, "staged", "line 4")


def test_before_and_at_the_first_commit_every_line_is_new(project):
    project.git("init", "-q")
    project.write("a.txt", "one\ntwo")
    assert staged(project)["a.txt"].lines == {1, 2}
    project.commit("Start")
    assert added_by(project, "HEAD") == {"a.txt": "one\ntwo"}


def test_a_rename_changes_only_the_lines_that_differ(project):
    project.write("a.txt", TEN)
    project.write("b.txt", TEN.upper())
    project.commit("Start")
    project.git("mv", "a.txt", "moved.txt")
    project.git("mv", "b.txt", "edited.txt")
    project.write("edited.txt", TEN.upper() + "more\n")
    assert {p: f.lines for p, f in staged(project).items()} == {
        "moved.txt": set(),
        "edited.txt": {11},
    }


@pytest.mark.parametrize(
    "name", ["a b.md", 'q"\\.md', "tab\tnew\nline.md", "é文.md", "-x", ":(a)*"]
)
def test_odd_file_names(project, name):
    project.commit("Start")
    project.write(name, "diff --git a/x b/x\n@@ -1 +9,9 @@\n")
    assert staged(project)[name].lines == {1, 2}


@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-16", "\r\n"), ("utf-8-sig", "\r\n"), ("cp1252", "\n"), ("utf-8", "\r")],
)
def test_encodings_and_line_ends(project, encoding, end):
    project.write("a.txt", TEN.replace("\n", end).encode(encoding))
    project.commit("Start")
    project.write("a.txt", TEN.replace("line 7", "café").replace("\n", end).encode(encoding))
    file = staged(project)["a.txt"]
    assert (file.lines, file.added) == ({7}, "café")


def test_settings_and_attributes_hide_no_line(project):
    project.write(".gitattributes", "*.lock -diff\n")
    project.write("a.lock", TEN)
    project.write("a.txt", TEN)
    project.commit("Start")
    project.git("config", "diff.interHunkContext", "9")
    project.git("config", "color.ui", "always")
    for name in ("a.lock", "a.txt"):
        project.write(name, TEN.replace("line 2", "x").replace("line 5", "y"))
    assert [file.lines for file in staged(project).values()] == [{2, 5}, {2, 5}]


def test_binary_files_have_no_lines_and_large_ones_give_a_reason(project):
    project.write("gone.txt", TEN)
    project.commit("Start")
    project.remove("gone.txt")
    project.write("logo.png", b"\x89PNG\0\0\0\r" + bytes(range(256)))
    project.write("huge.txt", "x" * 10_000_001)
    (project.root / "link").symlink_to("huge.txt")
    files = staged(project)
    assert set(files) == {"gone.txt", "logo.png", "huge.txt", "link"}
    assert not any(file.lines for file in files.values())
    assert {f.path: f.unreadable for f in files.values() if f.unreadable} == {
        "huge.txt": "is over the limit of 10 MB per file"
    }


def test_a_root_below_the_top_sees_only_its_own_files(project):
    project.commit("Start")
    for name in ("app/a.txt", "apple/b.txt", "c.txt"):
        project.write(name, name)
    assert list(staged(project, project.root / "app")) == ["a.txt"]


def test_a_merge_changes_only_what_neither_side_had(project):
    project.write("a.txt", TEN)
    project.commit("Start")
    project.git("switch", "-qc", "topic")
    project.write("topic.txt", "topic\n")
    project.commit("Topic")
    project.git("switch", "-q", "main")
    project.write("main.txt", "main\n")
    project.commit("Main")
    project.git("switch", "-q", "topic")
    project.git("merge", "--no-commit", "main")
    project.write("a.txt", TEN + "slipped in\n")
    assert list(staged(project)) == ["a.txt"]
    project.commit("Merge main")
    assert added_by(project, "HEAD") == {"a.txt": "slipped in"}
    for named in ("main..topic", "main...topic"):
        assert added_by(project, named) == {"a.txt": "slipped in", "topic.txt": "topic"}


def test_a_shallow_clones_oldest_commit_is_not_taken_for_the_first(project, tmp_path):
    project.commit("One")
    project.commit("Two")
    words = ["git", "clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "clone")]
    subprocess.run(words, check=True)
    assert read_revisions(tmp_path / "clone", "HEAD")[0].is_shallow_boundary
    assert not read_revisions(project.root, "HEAD~")[0].is_shallow_boundary


@pytest.mark.parametrize("named", ["nowhere", "--output=x", "HEAD^{tree}", "HEAD..nowhere"])
def test_an_invalid_revision_is_refused(project, named):
    project.commit("Start")
    with pytest.raises(KeiError):
        read_revisions(project.root, named)
    assert not (project.root / "x").exists()


def test_a_message_loses_comments_and_all_below_the_scissors(project):
    text = f"# template\n\nSubject  \n# note\n\nBody\n\n# {SCISSORS} \n+added line\n"
    message = clean_commit_message(project.root, text)
    assert (message.text, message.numbers) == ("Subject\n\nBody\n", (3, 5, 6))
    assert clean_commit_message(project.root, "# only a comment\n").text == ""


@pytest.mark.parametrize("setting", [";", "auto"])
def test_another_comment_character(project, setting):
    project.commit("Start")
    project.git("config", "core.commentChar", setting)
    assert (
        clean_commit_message(project.root, "#12 Subject\n; Please enter\n;\n").text
        == "#12 Subject\n"
    )


def test_with_no_editor_git_keeps_a_line_that_looks_like_a_comment(project, monkeypatch):
    monkeypatch.setenv("GIT_EDITOR", ":")
    assert clean_commit_message(project.root, "#12 Subject\n").text == "#12 Subject\n"


@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=8)] * 2)
def test_the_lines_that_did_not_change_were_all_there_before_in_order(before, after):
    changed = find_changed_lines("\n".join(before), "\n".join(after))
    remaining = iter(before)
    assert all(line in remaining for n, line in enumerate(after, 1) if n not in changed)
    assert before != after or not changed
