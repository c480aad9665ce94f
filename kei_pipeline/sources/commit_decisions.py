"""Commits that record a choice. Most record only a change, and give no decision."""

import re

from kei_pipeline.records import Commit, Decision
from kei_pipeline.sources.blocks import blocks
from kei_pipeline.sources.decisions.choices import passed_over, records_a_choice
from kei_pipeline.sources.decisions.fields import Fields

COMMIT_SOURCE = "commit:"
"""What the `source` of a commit's decision starts with."""

_TYPE = re.compile(r"(?P<type>\w+)(?:\((?P<scope>[^()]*)\))?!?: +")
_DECLARED = re.compile(r"(?:decide[ds]?|choose|chose|adopt|standardi[sz]e on|settle on)\b", re.I)
_SWITCH = re.compile(r"(?:use|switch|replace|migrate|prefer|drop|pick)\b", re.I)
_LABEL = re.compile(r"^\W{0,2}(?:decision|decided|supersedes)\W{0,2}:", re.I | re.M)
_REASON = re.compile(r"\b(?:because|since|so that|why|reason|rationale)\b", re.I)
_UNDONE = ("revert", "fixup!", "squash!", "amend!")
_RECORD = re.compile(r"(?:^|/)(?:adrs?|decisions|memory)/.*\.md$")


def decision_in(commit: Commit) -> Decision | None:
    typed = _TYPE.match(commit.subject)
    title = commit.subject[typed.end() :] if typed else commit.subject
    if not _is_a_decision(commit, typed["type"].lower() if typed else "", title):
        return None
    fields = Fields(blocks(commit.body))
    name = f"{COMMIT_SOURCE}{commit.sha[:10]}"
    decision = fields.decision(name, title, f"{COMMIT_SOURCE}{commit.sha}", 1)
    paragraphs = fields.text("").split("\n")
    choice = fields.text("choice") or next(filter(records_a_choice, paragraphs), title)
    return decision._replace(
        choice=choice,
        why=decision.why or fields.text("") or title.partition(" because ")[2],
        alternatives_rejected=decision.alternatives_rejected or passed_over(f"{choice}\n{title}"),
        scope=decision.scope or (typed and typed["scope"]) or "",
        decided_at=commit.committed_at,
    )


def _is_a_decision(commit: Commit, type_: str, title: str) -> bool:
    if commit.subject.lower().startswith(_UNDONE):
        return False
    if _LABEL.search(commit.body):
        return True
    if commit.paths and all(map(_RECORD.search, commit.paths)):  # the record is the decision
        return False
    message = f"{title}\n{commit.body}"
    if type_ in ("decision", "decide", "adr") or _DECLARED.match(title):
        return True
    switched = _SWITCH.match(title) and (passed_over(title) or title.lower().startswith("switch"))
    explained = _REASON.search(message) or (type_ != "fix" and commit.body.count(" ") > 5)
    return bool(records_a_choice(message) or (switched and explained))
