"""What `kei report` writes, where, and what it leaves out."""

import json
import sqlite3
from contextlib import closing

import pytest

from kei_pipeline.analytics.dashboard.agent_grid import load_agent_fragment_grid, load_agent_sizes
from kei_pipeline.analytics.dashboard.finding_stats import load_findings_timeline
from kei_pipeline.analytics.dashboard.fragment_history import MAX_VERSIONS
from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader
from kei_pipeline.analytics.dashboard.page import write_dashboard
from kei_pipeline.analytics.mirror import open_duckdb_mirror
from kei_pipeline.check.audit import audit_rules
from kei_pipeline.roots import BASELINE_FILE
from tests.analytics.dashboard.support import PAGE, check_commits
from tests.sensors.support import manifest, rule
from tests.support import shared_data

NOTE = "---\nname: pay\ntype: feedback\n---\nNever mention the zebra budget.\n"


def test_the_page_is_written_again_only_when_the_store_has_changed(project):
    project.write("rules/style.md", rule("simply"))
    first = project.json("report")
    assert (first["path"], first["written"], first["rules"]) == (PAGE, True, 1)
    assert first["bytes"] == (project.root / PAGE).stat().st_size
    assert project.kei("report").stdout == f"{PAGE} is up to date\n"
    project.write("rules/more.md", rule("utilize"))
    project.kei("build")
    assert project.kei("report").stdout == f"wrote {PAGE}\n"
    assert "utilize" in project.read(PAGE)


def test_out_replaces_only_a_page_that_nobody_has_edited(project, tmp_path):
    out = tmp_path / "site" / "kei.html"
    assert project.json("report", "--out", out)["path"] == str(out)
    project.write("rules/style.md", rule("simply"))
    project.kei("build")
    assert project.json("report", "--out", out)["written"]
    for theirs in (out.read_text(encoding="utf-8").replace("simply", "plainly"), "My own page."):
        out.write_text(theirs, encoding="utf-8")
        assert (
            "was edited, or not written" in project.kei("report", "--out", out, exit_code=2).stderr
        )
        assert out.read_text(encoding="utf-8") == theirs
    assert "is not a file" in project.kei("report", "--out", tmp_path, exit_code=2).stderr
    assert "cannot be written" in project.kei("report", "--out", out / "a", exit_code=2).stderr


def test_an_agent_with_a_part_of_a_fragment_has_only_the_rules_of_that_part(project):
    text = "## Code\n\n### Git\n\nNever amend a commit.\n\n### Style\n\nNever use tabs.\n"
    project.write("rules/guide.md", text)
    project.write("_manifests/writer.toml", manifest("writer", "guide::code/git"))
    project.kei("build")
    with open_duckdb_mirror(project.workspace) as mirror:
        reader = DuckDbMirrorReader(mirror, share_personal=False)
        sizes, grid = load_agent_sizes(reader), load_agent_fragment_grid(reader)
    assert [agent["rules"] for agent in sizes] == [1]
    assert [len(grid.patterns[rule["pattern"]]) for rule in grid.fragments[0]["rules"]] == [1, 0]


def test_brands_are_left_out_of_the_counts(project):
    project.kei("init", "--example")
    project.kei("build")
    before = project.json("report")
    project.remove("brands")
    project.kei("build")
    after = project.json("report")
    assert before | {"bytes": 0} == after | {"bytes": 0}
    assert len(project.json("sql", "SELECT DISTINCT enforced, unguarded FROM audit_history")) == 1
    assert "Brands are left out" not in project.read(PAGE)


def test_the_rules_are_audited_again_only_after_an_input_has_changed(project, monkeypatch):
    def report():
        audits.clear()
        project.kei("report")
        totals = "SELECT enforced, broken_commits FROM audit_history ORDER BY key DESC"
        return len(audits), *project.json("sql", totals)[0].values()

    def count_and_audit(*arguments, **options):
        audits.append(arguments)
        return audit_rules(*arguments, **options)

    audits = []
    monkeypatch.setattr("kei_pipeline.app.audit.audit_rules", count_and_audit)
    project.write("rules/style.md", rule("simply"))
    project.commit("Add a rule")
    assert [report(), report()] == [(1, 1, 0), (0, 1, 0)]
    project.write("a.md", "We simply go.\n")
    project.commit("Add a page")
    assert report() == (1, 1, 1)
    [finding] = project.json("check", "--no-model", "a.md")["findings"]
    project.kei("feedback", finding["id"], "wrong")
    assert report() == (1, 1, 0)
    project.write("guards.toml", '[[judgement]]\nrule = "style::words"\n')
    assert report() == (1, 0, 0)


def test_the_page_says_when_its_audit_is_missing_outdated_or_faulty(project):
    project.write("rules/style.md", rule("simply"))
    write_dashboard(project.workspace)
    assert "have not been audited yet" in project.read(PAGE)
    project.kei("audit")
    project.write("rules/style.md", rule("utilize"))
    project.kei("build")
    write_dashboard(project.workspace)
    assert "The rules have changed since the last audit" in project.read(PAGE)
    assert project.read(PAGE).count('<tr data-item="rule"') == 1
    project.kei("report")
    assert 'id="outdated"' not in project.read(PAGE)
    project.write("guards.toml", "\n[[guard\n")
    project.kei("report")
    assert "<li>guards.toml:2: guard not used: not valid TOML" in project.read(PAGE)
    project.write(BASELINE_FILE, "{")
    assert BASELINE_FILE in project.kei("report").stderr
    assert "The audit failed" in project.read(PAGE)


def test_a_passage_with_a_guard_counts_as_a_rule_as_it_does_in_the_audit(project):
    project.write("rules/style.md", rule("simply") + "\n## Background\n\nThe API is old.\n")
    project.write("guards.toml", '[[guard]]\nrule = "style::background"\npattern = "new API"\n')
    assert (project.json("report")["rules"], len(project.json("audit")["rules"])) == (1, 2)
    assert "2 of 2 rules" in project.read(PAGE)
    assert "include 1 passage" in project.read(PAGE)
    assert project.read(PAGE).count('<tr data-item="rule"') == 2


def test_a_commit_without_a_text_has_no_coverage(project):
    project.write("rules/style.md", rule("simply"))
    project.commit("Add a rule")
    project.write("logo.png", b"\x89PNG\0")
    project.commit("fixup! Add a rule")
    check_commits(project)
    project.kei("report")
    assert "1 file, no text to check" in project.read(PAGE)


def test_a_personal_note_is_quoted_only_once_it_is_exported(project):
    def is_quoted():
        project.kei("build")
        project.kei("report")
        return "zebra" in project.read(PAGE)

    project.write("memory/feedback_pay.md", NOTE)
    assert not is_quoted()
    project.write("_manifests/writer.toml", manifest("writer", "feedback_pay::_root"))
    assert is_quoted()
    project.remove("_manifests")
    project.remove("memory")
    assert not is_quoted()
    project.write("kei.toml", "[export]\npersonal = true\n")
    assert is_quoted()


def test_a_long_history_counts_the_versions_not_shown(project):
    for number in range(MAX_VERSIONS + 2):
        project.write("rules/style.md", rule(f"word{number}"))
        project.kei("build")
    project.kei("report")
    assert project.read(PAGE).count('<ins class="added">') == MAX_VERSIONS
    assert "Not shown: 2 earlier versions" in project.read(PAGE)


def test_a_fragment_is_retired_only_once_a_build_has_retired_it(project):
    with closing(sqlite3.connect(project.write(".kei/substrate.sqlite", b""))) as registry:
        registry.executescript(shared_data("kit-rules/registry.sql").read_text(encoding="utf-8"))
    project.kei("report")
    assert "did not keep its text" in project.read(PAGE)
    assert ">retired<" not in project.read(PAGE)
    project.write("rules/style.md", rule("simply"))
    project.kei("build")
    project.remove("rules/style.md")
    project.kei("build")
    project.kei("report")
    assert '<b>style::words</b> <span class="mark">retired<' in project.read(PAGE)


@pytest.mark.parametrize(
    ("last", "unit", "labels"),
    [
        ("2020-01-21", "day", ["2020-01-01", "2020-01-21"]),
        ("2020-06-03", "week", ["2019-12-30", "2020-06-01"]),
        ("2022-03-09", "month", ["2020-01", "2022-03"]),
    ],
)
def test_findings_are_dated_by_their_commits_in_a_unit_that_fits(project, last, unit, labels):
    project.write("rules/style.md", rule("simply"))
    project.write("reef.json", json.dumps({"domains": []}))
    project.write("a.md", "We simply go.\n")
    project.commit("Add a page", "2020-01-01T12:00:00Z")
    project.write("b.md", "They simply stay.\n\nYou simply leave.\n")
    project.commit("Add another", f"{last}T12:00:00Z")
    check_commits(project)
    with open_duckdb_mirror(project.workspace) as mirror:
        timeline = load_findings_timeline(DuckDbMirrorReader(mirror, share_personal=False))
    found = {bar["label"]: bar["guard"] for bar in timeline.bars if bar["total"]}
    assert (timeline.unit, found) == (unit, dict(zip(labels, (1, 2), strict=True)))


@pytest.mark.parametrize(
    ("path", "is_private"), [("/home/a/x.md", True), ("C:/Users/a/x.md", True), ("x.md", False)]
)
def test_a_deleted_source_is_private_if_its_path_was_absolute(project, path, is_private):
    project.write("rules/style.md", rule("simply"))
    project.kei("build")
    project.remove("rules/style.md")
    project.kei("build")
    with closing(sqlite3.connect(project.workspace.store_path)) as store, store:
        store.execute("UPDATE blocks SET path = ?", [f"{path}::words"])
    with open_duckdb_mirror(project.workspace) as mirror:
        assert (
            bool(DuckDbMirrorReader(mirror, share_personal=False).private_fragments) == is_private
        )
