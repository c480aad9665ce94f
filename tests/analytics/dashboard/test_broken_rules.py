import pytest

from kei_pipeline.analytics.dashboard.timeline import Trend
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.store.agent_findings import AgentFinding, save_agent_findings
from tests.analytics.dashboard.support import PAGE
from tests.sensors.support import rule


@pytest.mark.parametrize(
    ("trend", "direction"),
    [
        (Trend(0, 0), None),
        (Trend(3, 1), None),
        (Trend(110, 90), None),
        (Trend(12, 2), "falling"),
        (Trend(0, 5), "rising"),
        (Trend(90, 70, limit=100), "falling"),
        (Trend(100, 100, limit=100), None),
    ],
)
def test_a_change_that_chance_can_explain_has_no_direction(trend, direction):
    assert trend.direction == direction


def test_a_muted_guard_is_reported_apart_from_the_violations(project):
    project.write("rules/style.md", rule("simply"))
    for number in range(3):
        project.write(f"{number}.md", "We simply go.\n")
        project.commit("Add a page")
    project.kei("report")
    assert "1 muted rule</a>, flagged in 3 commits" in project.read(PAGE)
    assert "No violation" not in project.read(PAGE)


def test_a_long_list_of_locations_says_how_many_are_left_out(project):
    project.write("rules/style.md", rule("simply"))
    project.write("guards.toml", '[[guard]]\nrule = "style::words"\npattern = "simply"\n')
    for number in range(12):
        project.write(f"{number}.md", f"We simply go {number} times.\n")
        project.commit("Add a page")
    project.kei("check", "--no-model", *(f"{number}.md" for number in range(11)))
    project.kei("report")
    page = project.read(PAGE)
    assert "2 more not shown: <code>kei sql &#34;FROM commit_violations" in page
    assert "1 more not shown: <code>kei sql &#34;FROM finding_history" in page
    assert "A trend needs 20 commits" in page


def test_a_repeated_report_counts_once_and_a_personal_rule_is_not_quoted(project):
    note = '---\nname: pay\ntype: feedback\n---\nNever write "zebra".\n'
    project.write("memory/feedback_pay.md", note)
    project.write("a.md", "Zebra.\n")
    project.commit("Add a page")
    [audited] = project.json("audit")["rules"]
    assert audited["broken"] == 1
    report = ("2026-01-01T00:00:00Z", "s", "claude", "", "after_edit", "advised", audited["id"])
    rows = (AgentFinding(id_, *report, audited["statement"], "a.md", "f", None) for id_ in "ab")
    with open_workspace_store(project.workspace) as store:
        save_agent_findings(store, rows)
    project.kei("report")
    assert "<b>1</b> violation of 1 rule" in project.read(PAGE)
    assert "zebra" not in project.read(PAGE).lower()
