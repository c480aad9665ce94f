"""The status of a decision, in each place and each way that it is written."""

import pytest

PLACES = {
    "section": "# A\n\n## Status\n\n{}\n",
    "emoji-heading": "# A\n\n## 🚦 Status\n\n{}\n",
    "heading": "# A\n\n## Status: {}\n",
    "front-matter": "---\ntitle: A\nstatus: '{}'\n---\n# A\n",
    "line": "# A\n\n**Status:** {}\n",
    "item": "# A\n\n* Status: {}\n* Date: 2026-01-01\n",
    "row": "# A\n\n| | |\n|-|-|\n| Status | {} |\n",
    "column": "# A\n\n| Author | Status | Date |\n|-|-|-|\n| Ann | {} | 2026-01-01 |\n",
}
ARROWS = ["→", "->", "-->", "=>", "⇒", "⟶", "➡️", "—>", ">", "to"]
ONE_LINE = {
    "~~Accepted~~ Deprecated": "deprecated",
    "~~Rejected~~ Accepted": "accepted",
    "<del>Rejected</del> Accepted": "accepted",
    "<s>Accepted</s> Proposed": "proposed",
    "~~Superseded by ADR-99~~ Accepted": "accepted",
    "[ ] Proposed [x] Accepted [ ] Superseded by ADR-99": "accepted",
    "☐ Accepted ☑ Rejected": "rejected",
    **{f"Proposed {arrow} Accepted": "accepted" for arrow in ARROWS},
    "Accepted->Proposed": "proposed",
    "Rejected ← Proposed": "rejected",
    "Accepted → see the notes": "accepted",
    "Proposed (→ Accepted once merged)": "proposed",
    "Rejected 2024-01-05, accepted 2025-03-01": "accepted",
    "Accepted (deprecated in 2.0)": "deprecated",
    "Superseded (in part)": "partly superseded",
    "Superseded partially": "partly superseded",
    "Implemented. Parts of this ADR were superseded.": "partly superseded",
    "Partially accepted": "accepted",
    "Obsoleted": "deprecated",
    "Accepted. Open questions remain.": "accepted",
    "Accepted / Implemented": "accepted",
    "❌ Rejected": "rejected",
    ":no_entry: Rejected": "rejected",
    "![Status](https://img.shields.io/badge/status-rejected-red)": "rejected",
    "Rejected <!-- or accepted, deprecated -->": "rejected",
    "Rejected (proposed | accepted | rejected | deprecated)": "rejected",
}
RECORDS = {
    "## Status\n\n- [ ] Proposed\n- [ ] Accepted\n- [x] Rejected": "rejected",
    "Status:\n\n- [x] Proposed\n- [X] Accepted\n- [ ] Superseded by ADR-99": "accepted",
    "## Status\n\n- 2025-03-01: Accepted\n- 2024-01-05: Rejected": "accepted",
    "## Status\n\n- 5 May 2024 - Accepted\n- 1 June 2025 - Deprecated": "deprecated",
    "## Status\n\n|Date|Status|\n|-|-|\n|2024-01-05|Rejected|\n|2025-03-01|Accepted|": "accepted",
    "## Status\n\nProposed\n\nAmends ADR-1": "proposed",
    "## Status\n\nproposed | accepted | **rejected**": "rejected",
    "## Status\n\nAccepted\n\nReview by 2027": "accepted",
    "## Status\n\n### Rejected": "rejected",
    "## Status\n\n<!-- proposed | accepted -->\nRejected": "rejected",
    "## Status\n\n<!-- choose one --> Rejected": "rejected",
    '## Status\n\n<img src="https://img.shields.io/badge/status-rejected-red">': "rejected",
    "![](https://img.shields.io/badge/Status-On_hold-red)": "proposed",
    "<table>\n<tr><th>Status</th><td>Rejected</td></tr>\n</table>": "rejected",
}
UNREADABLE = {
    "proposed | accepted | rejected": ("proposed", "no status is chosen"),
    "{proposed / rejected / superseded by ADR-99}": ("proposed", "no status is chosen"),
    "[ ] Accepted [ ] Rejected": ("proposed", "no status is chosen"),
    "~~Accepted~~": ("proposed", "no status is chosen"),
    "Accepted → Marinating": ("marinating", "unknown status 'marinating'"),
    "~~Accepted~~ Marinating": ("marinating", "unknown status 'marinating'"),
    "🟢": ("🟢", "unknown status"),
    "<!-- fill in -->": ("accepted", "the status is empty"),
}


def place(name, status):
    return PLACES[name].format(status.replace("|", "\\|") if name in ("row", "column") else status)


def build(project, records):
    """Return the status of each record, and the warnings."""
    for number, record in enumerate(records):
        project.write(f"docs/adr/{number:04}-a.md", f"{record}\n\n## Decision\n\nWe cache.\n")
    warnings = project.kei("build").stderr
    rows = sorted(project.json("list", "decisions"), key=lambda row: row["id"])
    return [row["status"] for row in rows], warnings


@pytest.mark.parametrize("name", PLACES)
def test_a_status_is_read_wherever_it_is_written(project, name):
    statuses, warnings = build(project, [place(name, status) for status in ONE_LINE])
    assert (dict(zip(ONE_LINE, statuses, strict=True)), warnings) == (ONE_LINE, "")


def test_lists_histories_and_html_are_read(project):
    statuses, warnings = build(project, [f"# A\n\n{record}" for record in RECORDS])
    assert (dict(zip(RECORDS, statuses, strict=True)), warnings) == (RECORDS, "")


@pytest.mark.parametrize(("name", "line"), [("front-matter", 3), ("line", 3), ("row", 5)])
def test_a_status_that_cannot_be_read_gives_a_warning_at_its_line(project, name, line):
    statuses, warnings = build(project, [place(name, status) for status in UNREADABLE])
    assert statuses == [status for status, _ in UNREADABLE.values()]
    for number, (_, message) in enumerate(UNREADABLE.values()):
        assert f"{number:04}-a.md:{line}: {message}" in warnings
    assert "ADR-99" not in warnings
