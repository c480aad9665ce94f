"""The mirror follows each finding through edits, and its open findings equal a fresh check."""

import random
from collections import Counter

import pytest

from kei_pipeline.check.checker import CheckOptions
from kei_pipeline.check.commit_reports import check_new_commits
from kei_pipeline.check.request import check_workspace
from kei_pipeline.rulebook.open_store import open_synced_store
from tests.scripted_ollama import ScriptedOllama

WORDS = ("simply", "utilize", "leverage")
RULES = "## Words\n\n" + "".join(f'- Never write "{word}".\n' for word in WORDS)
LINE = "We simply book a lane and utilize it.\n"
BOTH_OPEN = [("docs/a.md", "simply", "open"), ("docs/a.md", "utilize", "open")]


@pytest.fixture
def project(project):
    project.write("kei.toml", '[check]\npaths = ["docs/*.md"]\n')
    project.write("rules/style.md", RULES)
    project.write("docs/a.md", LINE)
    project.write("docs/clean.md", "Hello.\n")
    return project


def check(project, *arguments, **options):
    return project.json("check", "--no-model", *arguments, **options)["findings"]


def history(project, columns="path, quote, status"):
    rows = project.json("sql", f"SELECT {columns} FROM finding_history ORDER BY ALL")
    return [tuple(row.values()) for row in rows]


def rename(project, old, new):
    project.write(new, project.read(old))
    project.remove(old)


def test_fixing_one_finding_leaves_the_other_on_its_line_counted_once(project):
    check(project)
    project.write("docs/a.md", "Intro.\n\n" + LINE.replace("simply ", ""))
    check(project)
    assert history(project, "quote, line, status, closed_at >= first_found_at") == [
        ("simply", 1, "fixed", True),
        ("utilize", 3, "open", None),
    ]


def test_a_fix_and_the_same_mistake_in_another_sentence_are_two_findings(project):
    project.write("docs/a.md", "We simply book a lane.\n")
    check(project)
    project.write("docs/a.md", "We book a lane.\n\nThen simply pay online.\n")
    check(project)
    assert history(project, "line, status") == [(1, "fixed"), (3, "open")]


def test_a_renamed_file_keeps_its_findings_and_a_copy_gets_its_own(project):
    first, _ = check(project)
    project.kei("feedback", first["id"], "right")
    rename(project, "docs/a.md", "docs/b.md")
    check(project, "docs/b.md")
    project.write("docs/a.md", LINE)
    check(project, "docs/a.md")
    assert Counter(history(project, "path, status")) == {
        ("docs/a.md", "open"): 2,
        ("docs/b.md", "open"): 2,
    }


def test_a_file_may_be_renamed_and_edited_at_once(project):
    check(project)
    project.remove("docs/a.md")
    project.write("docs/b.md", "Intro.\n\n" + LINE.replace("a lane", "a pool"))
    check(project)
    assert history(project, "path, status") == [("docs/b.md", "open")] * 2


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda project: project.remove("docs/a.md"), "deleted"),
        (lambda project: project.write("kei.toml", '[check]\npaths = ["docs/c*"]\n'), "dropped"),
        (lambda project: project.write("rules/style.md", "## Tone\n\nBe kind.\n"), "dropped"),
        (lambda project: check(project, "--update-baseline"), "silenced"),
        (lambda project: project.write("docs/a.md", f"<!-- kei-ignore -->\n{LINE}"), "silenced"),
    ],
)
def test_a_finding_that_goes_away_without_a_fix_is_not_fixed(project, change, status):
    check(project)
    change(project)
    assert check(project) == []
    assert history(project, "status, is_open") == [(status, False)] * 2


def test_feedback_closes_a_finding_at_once(project):
    project.kei("feedback", check(project)[0]["id"], "wrong")
    assert history(project, "status, verdict") == [("open", None), ("silenced", "wrong")]


def test_partial_checks_neither_close_nor_double_a_finding(project):
    project.commit("Add the page")
    check(project)
    with open_synced_store(project.workspace) as (store, _):
        check_new_commits(store, project.workspace, CheckOptions(model=False))
    project.write("docs/a.md", f"{LINE}\nParents leverage it.\n")
    project.git("add", "docs")
    check(project, "--staged")
    check(project, "--commit", "HEAD")
    check(project, "-", stdin=LINE)
    check(project, "docs/clean.md")
    assert history(project) == [("docs/a.md", "leverage", "seen"), *BOTH_OPEN]
    check(project)
    assert history(project, "quote, status, first_committed_at IS NOT NULL") == [
        ("leverage", "open", False),
        ("simply", "open", True),
        ("utilize", "open", True),
    ]


def test_a_check_without_the_model_leaves_its_findings_open(project, monkeypatch):
    project.write("rules/style.md", "## Tone\n\nDo not hurry the reader.\n")
    with ScriptedOllama(lambda rule, sentence: 0.9) as ollama:
        monkeypatch.setenv("OLLAMA_HOST", ollama.host)
        project.kei("check", "docs/a.md")
    check(project)
    assert history(project, "found_by, status") == [("model", "open")]


def test_no_texts_close_every_finding_and_have_no_coverage(project):
    check(project)
    project.remove("docs")
    report = check_workspace(project.workspace).report
    assert (report.summary, report.coverage) == ("0 findings in 0 files", 0.0)
    assert history(project, "status") == [("deleted",)] * 2


class RandomEditor:
    """Changes a workspace at random, and knows every mistake that it has ever contained."""

    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.rules = {word: f'- Never write "{word}".\n' for word in WORDS}
        self.files, self.mistakes, self.serial = {}, 0, 0
        project.remove("docs/a.md")
        for _ in range(3):
            self.files[f"docs/{self.new_word()}.md"] = []
        for _ in range(6):
            self.add_line()

    def new_word(self):
        self.serial += 1
        return f"word{self.serial}"

    def pick_file(self):
        return self.random.choice(list(self.files))

    def pick_line(self):
        return self.random.choice([line for lines in self.files.values() for line in lines] or [[]])

    def add_line(self):
        mistakes = self.random.choices(WORDS, k=2)
        lines = self.files[self.pick_file()]
        lines.insert(0, [*mistakes, *(self.new_word() for _ in range(4))])
        self.mistakes += len(mistakes)

    def edit_line(self):
        self.pick_line().append(self.new_word())

    def fix_word(self):
        line = self.pick_line()
        if line and line[0] in WORDS:
            del line[0]

    def rename_file(self):
        folder = self.random.choice(["docs", "docs", "unchecked"])
        self.files[f"{folder}/{self.new_word()}.md"] = self.files.pop(self.pick_file())

    def delete_file(self):
        del self.files[self.pick_file()]
        self.files[f"docs/{self.new_word()}.md"] = []

    def change_rule(self):
        word = self.random.choice(WORDS)
        self.rules[word] = self.random.choice(
            ["", f'- Never write "{word}".\n', f'- Never write "{word}" anywhere.\n']
        )

    def change(self):
        edits = [self.add_line, self.edit_line, self.fix_word]
        self.random.choice([*edits, self.rename_file, self.delete_file, self.change_rule])()

    def save(self):
        for path in self.project.root.glob("*/word*.md"):
            path.unlink()
        for name, lines in self.files.items():
            self.project.write(name, "".join(" ".join(line) + ".\n\n" for line in lines))
        self.project.write("rules/style.md", "## Words\n\n" + "".join(self.rules.values()))


@pytest.mark.parametrize("seed", range(3))
def test_open_findings_equal_a_fresh_check_after_any_changes(project, seed):
    editor = RandomEditor(project, seed)
    for _ in range(4):
        for _ in range(6):
            editor.change()
            editor.save()
            check(project, *editor.random.choice([(), (), (editor.pick_file(),)]))
        fresh = check(project)
        rows = history(project, "finding, path, line, is_open")
        assert [row[:3] for row in rows if row[3]] == sorted(
            (finding["id"], finding["path"], finding["line"]) for finding in fresh
        )
        assert len({row[0] for row in rows}) == len(rows) <= editor.mistakes
