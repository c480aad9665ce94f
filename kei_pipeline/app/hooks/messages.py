"""The texts that the hook sends to an agent.

They state facts, because a model may take an order from a hook for a prompt injection. A text
that has to wait for a later event is written to disk, so it quotes nothing.
"""

from collections.abc import Iterable, Sequence

from kei_pipeline.records import Decision, Finding, Rule
from kei_pipeline.text.display import shorten_to_one_line

DENIAL_TITLE = (
    "kei stopped this action, because it breaks a project rule. Doing the same in another way"
    " breaks the rule too. If the rule should not apply here, that is for the user to decide."
)
APPROVAL_TITLE = "A project rule says that this action needs your approval:"
ASK_THE_USER_TITLE = (
    "kei stopped this action, because a project rule says that it needs the user's approval."
    " It can be tried again after the user has been asked and has replied."
)
ADVICE_TITLE = "kei did not stop this action, but it breaks a project rule:"
EDIT_TITLE = "The lines just changed break these project rules, and need fixing:"
SEND_BACK_TITLE = "kei checked the changes of this turn. These project rules are not met yet:"
TURN_END_TITLE = "kei: the changes of this turn break these project rules:"
LAST_TURN_TITLE = "The changes of the previous turn broke these project rules:"
MODEL_TITLE = "kei's local model found possible problems in earlier edits; it can be wrong:"
COMPACTION_TITLE = "The conversation was compacted. These top-priority project rules still apply:"

_MAX_LENGTH = 9500  # above 10,000 UTF-16 code units, Claude Code shows only a preview
_MAX_FIELD_LENGTH = 400
_MAX_QUOTED_ACTION = 120


def format_prompt_context(rules: Iterable[Rule], decisions: Iterable[Decision]) -> str:
    lists = (
        format_list("Project rules that may apply to this request:", [*map(format_rule, rules)]),
        format_list("Current decisions that may apply:", [*map(_format_decision, decisions)]),
    )
    return join_within_limit(lists)


def format_rule(rule: Rule) -> str:
    scope = f"; for {_shorten(', '.join(rule.selector.paths))}" if rule.selector.paths else ""
    return f"{_shorten(rule.statement)} ({rule.id}, {rule.source}:{rule.line}{scope})"


def format_findings(title: str, findings: Iterable[Finding], *, quote: bool = True) -> str:
    """List each rule's first finding in full, and then the other findings briefly.

    In this order, cutting the list short loses repeated findings before it loses a rule.
    """
    first_by_rule: dict[tuple[str, str], str] = {}
    others = []
    for finding in findings:
        location = _format_location(finding)
        if (key := (finding.rule.id, finding.remedy)) in first_by_rule:
            others.append(f"{location}: {_summarize_finding(finding, quote)}")
        else:
            first_by_rule[key] = f"{location}: {explain_finding(finding, quote=quote)}"
    return format_list(title, [*first_by_rule.values(), *others])


def format_action_findings(title: str, findings: Iterable[Finding], *, quote: bool = True) -> str:
    """List the rules that an action breaks. Without `quote`, nothing of the action is repeated."""
    items: dict[tuple[str, str], str] = {}
    for finding in findings:
        found = f"\n  “{_shorten(finding.quote, _MAX_QUOTED_ACTION)}”: {_shorten(finding.why)}"
        item = f"{format_rule(finding.rule)}{found if quote else ''}{_format_details(finding)}"
        items.setdefault((finding.rule.id, finding.remedy), f"Rule: {item}")
    return format_list(title, list(items.values()))


def explain_finding(finding: Finding, *, quote: bool = True) -> str:
    """Format a finding with its rule. The location is left out, since it may change."""
    rule = format_rule(finding.rule)
    return f"{_summarize_finding(finding, quote)}\n  Rule: {rule}{_format_details(finding)}"


def format_list(title: str, items: Sequence[str], limit: int = _MAX_LENGTH) -> str:
    """Return the title with as many whole items as fit, or "" if there are no items."""
    lines, space = [title], limit - _measure(title)
    for shown, item in enumerate(items):
        if (space := space - _measure(f"\n- {item}")) < 0:
            lines.append(f"…and {len(items) - shown:,} more; `kei check FILE` lists them all.")
            break
        lines.append(f"- {item}")
    return "\n".join(lines) if items else ""


def join_within_limit(lists: Iterable[str]) -> str:
    """Join results of `format_list`. Each gets an equal share of the space that is left."""
    texts = list(dict.fromkeys(filter(None, lists)))
    fitted, space = {}, _MAX_LENGTH
    for done, text in enumerate(sorted(texts, key=len)):
        title, *items = text.split("\n- ")
        fitted[text] = format_list(title, items, space // (len(texts) - done)) or text
        space -= _measure(fitted[text])
    return "\n".join(fitted[text] for text in texts)


def _format_decision(decision: Decision) -> str:
    parts = dict.fromkeys(filter(None, (decision.title, decision.choice)))
    return f"{_shorten(': '.join(parts))} ({decision.id}, {decision.source})"


def _format_location(finding: Finding) -> str:
    if finding.quote == finding.path:  # it is about the file, and not about its text
        return finding.path
    file = f"{finding.path}, {finding.section}" if finding.section else finding.path
    return f"{file}:{finding.line}:{finding.column}"


def _summarize_finding(finding: Finding, quote: bool) -> str:
    why = _shorten(finding.why)
    if not quote or finding.quote == finding.path:
        return why
    return f"“{_shorten(finding.quote)}”: {why} ({finding.origin_label}) [{finding.id}]"


def _format_details(finding: Finding) -> str:
    details = {"Why": finding.rule.incident or finding.rule.rationale, "To comply": finding.remedy}
    return "".join(f"\n  {label}: {_shorten(text)}" for label, text in details.items() if text)


def _shorten(text: str, limit: int = _MAX_FIELD_LENGTH) -> str:
    return shorten_to_one_line(text, limit)


def _measure(text: str) -> int:
    """Return the length in UTF-16 code units, as clients count it."""
    return len(text.encode("utf-16-le", errors="replace")) // 2
