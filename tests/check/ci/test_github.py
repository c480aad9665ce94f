"""Annotations and the job summary for GitHub Actions."""

import html
import re

import pyromark
import pytest

from kei_pipeline.check.ci.github import MAX_SUMMARY_BYTES, append_job_summary, format_annotations


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def check(workspace, *arguments, **options):
    return workspace.kei("check", "--no-model", "--format", "github", *arguments, **options)


def table_rows(summary):
    """Render the summary, and return the HTML of the cells of each row."""
    options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH
    page = pyromark.html(summary.read_text(encoding="utf-8"), options=options)
    rows = (re.findall("<td>(.*?)</td>", row) for row in page.split("<tr>"))
    return [row for row in rows if row]


def test_each_annotation_is_one_escaped_line(output):
    first, second, unchecked = output("github").splitlines()
    assert first.startswith("::warning file=docs/a%2C b%3A 100%25.md,line=1,col=7,endColumn=17,")
    assert ",line=3,endLine=4,title=voice%3A%3A_root#" in second
    assert "in order%0Ato" in second
    assert unchecked.startswith("::notice ")


def test_one_unchecked_rule_is_counted_in_the_singular(output):
    assert ": 1 rule not checked: " in output("github")


def test_paths_start_at_the_top_of_the_repository(project, nested, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root.parent))
    nested.write("docs/a.md", "Plain.\n\nWe leverage it.\n")
    (nested.root / "link.md").symlink_to("docs/a.md")
    project.write("README.md", "We leverage it.\n")
    for name, expected in (
        ("docs/a.md", "apps/web/docs/a.md,line=3"),
        ("link.md", "apps/web/docs/a.md,line=3"),
        ("../../README.md", "README.md,line=1"),
    ):
        (line,) = check(nested, name).stdout.splitlines()
        assert line.startswith(f"::warning file={expected},col=4,")
        assert line.endswith("(apps/web/rules/voice.md:1)")
    assert nested.json("check", "--no-model", "docs/a.md")["findings"][0]["path"] == "docs/a.md"


def test_a_text_that_is_not_in_the_repository_has_no_file(project, nested, tmp_path):
    commit = project.commit("Add leverage")
    (outside := tmp_path / "outside.md").write_text("We leverage it.\n")
    for arguments, label in (
        (["--commit", "HEAD"], f"commit:{commit[:12]}"),
        (["-"], "<stdin>"),
        ([outside], outside.as_posix()),
    ):
        line = check(nested, *arguments, stdin="We leverage it.\n").stdout
        assert line.startswith("::warning title=")
        assert f"::{label}: “leverage”" in line


def test_a_protected_file_is_marked_at_its_first_line(project, nested):
    nested.write("rules/files.md", "Never edit `vendor/lib.js`.\n")
    nested.write("vendor/lib.js", "1\n")
    line = check(nested, "--kind", "edit", "vendor/lib.js").stdout
    assert line.startswith("::warning file=apps/web/vendor/lib.js,line=1,title=")


def test_the_summary_is_appended_with_every_finding(nested, summary):
    summary.write_text("Earlier text")
    nested.write("a.md", "We leverage it.\n\n" * 25)
    nested.kei("check", "--no-model", "a.md")
    assert summary.read_text() == "Earlier text"
    check(nested, "a.md")
    assert summary.read_text().startswith("Earlier text\n## kei\n\n25 findings in 1 file")
    locations = [row[0] for row in table_rows(summary)]
    assert locations == [f"apps/web/a.md:{line}" for line in range(1, 50, 2)]


def test_user_text_in_the_summary_is_not_markup(nested, summary):
    name = r"a|b\|<b>*c*_d_ `e` ~~f~~ ![g](h) &amp;.md"
    nested.write("rules/voice.md", 'Never write "in order to".\n')
    nested.write(name, "Stop in order\nto rest.\n")
    check(nested, name)
    ((location, quote, *_),) = table_rows(summary)
    assert (location, quote) == (html.escape(f"apps/web/{name}:1"), "in order to")


def test_the_summary_stays_within_the_limit_and_counts_the_rest(nested, summary):
    summary.write_text("x" * (MAX_SUMMARY_BYTES - 3000))
    nested.write("é.md", "We leverage it.\n\n" * 100)
    assert len(check(nested, "é.md").stdout.splitlines()) == 100
    shown = len(table_rows(summary))
    assert shown > 10
    assert f"1 MiB: {100 - shown} findings." in summary.read_text(encoding="utf-8")
    assert summary.stat().st_size <= MAX_SUMMARY_BYTES

    summary.write_text("x" * MAX_SUMMARY_BYTES)
    assert "the job summary is full" in check(nested, "é.md").stderr
    assert summary.stat().st_size == MAX_SUMMARY_BYTES


def test_a_summary_that_cannot_be_written_does_not_change_the_result(nested, summary):
    summary.mkdir()
    nested.write("a.md", "We leverage it.\n")
    result = check(nested, "a.md", "--fail-on", "guard", exit_code=1)
    assert "cannot write the job summary" in result.stderr


def test_the_cause_of_a_failed_gate_is_an_error_at_its_line(nested, incomplete, summary):
    assert format_annotations(nested.workspace, incomplete) == [
        "::error file=apps/web/guards.toml,line=2,title=kei could not check"
        "::apps/web/guards.toml:2: is unusable",
        "::error title=kei could not check::no rules",
    ]
    append_job_summary(nested.workspace, incomplete)
    assert "## kei could not check everything" in summary.read_text(encoding="utf-8")
    assert table_rows(summary) == [["apps/web/guards.toml:2: is unusable"], ["no rules"]]
