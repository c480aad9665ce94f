"""Read the status of a decision from the text that states it.

Text that the author ruled out is removed first: struck-through words, unticked boxes and a
template's list of options. What is left is a history of one or more steps. The vocabulary is in
`lexicon/decisions.toml`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.sources.labels import find_date
from kei_pipeline.sources.vocabulary import Vocabulary
from kei_pipeline.text.markdown import blank_out_html_comments, strip_html_comments

_MAX_LINES, _MAX_LINE_LENGTH = 40, 300

_STATUSES = {
    status: f"(?:{'|'.join(words)})"
    for status, words in lexicon.load_toml("decisions")["statuses"].items()
}
_ANY_STATUS = f"(?:{'|'.join(_STATUSES.values())})"
_MARKS = Vocabulary("decisions", "status_marks")

_STEP = lazy_pattern(
    rf"(?:[\W\d_]|{_MARKS.regex('lead_in')}\b)*?"
    rf"\b(?:{'|'.join(f'({words})' for words in _STATUSES.values())})\b"
    rf"(?P<stands_alone>(?= *(?:$|[^\w ]|\d|{_MARKS.regex('follower')}\b)))?"
)
_ARROW = _MARKS.regex("arrow")
_BACK_ARROW = _MARKS.pattern("back_arrow")
_CLAUSE_BREAK = lazy_pattern(rf"({_ARROW})|[,;.] | [-–—] |[(|/—]")
_ARROW_TO_WORD = lazy_pattern(rf"\W*{_ANY_STATUS}\W*?{_ARROW}\W*([a-z]+)\W*")
_OPTION = rf"\b{_ANY_STATUS}\b(?: by [^|/,\n]{{0,60}})?"
_OPTIONS = lazy_pattern(
    rf"{_OPTION}(?:[^\w\n]{{0,6}}(?:[|/,]|\bor\b)[^\w\n]{{0,6}}(?:or )?{_OPTION})+", re.I
)
_BOLD_STATUS = lazy_pattern(rf"(?:\*\*|__)({_ANY_STATUS})(?:\*\*|__)", re.I)
_STRUCK = lazy_pattern(
    r"(?is)~~.{1,500}?~~|(?<![\w~])~[a-z][^~\n]{0,200}(?<! )~(?!\w)"
    r"|<(del|s|strike)\b[^<>]{0,200}>.{0,500}?</\1>"
    r"|<(\w+) [^<>]{0,200}line-through[^<>]{0,200}>.{0,500}?</\2>"
)
_TICKED, _UNTICKED = _MARKS.regex("ticked"), _MARKS.regex("unticked")
_UNTICKED_ITEM = lazy_pattern(rf"{_UNTICKED}(?:(?!{_TICKED}).)*", re.I)
_DECORATION = lazy_pattern(rf"{_TICKED}|:[a-z_]{{1,40}}:(?!\w)|</?[a-z][^<>]{{0,300}}>|[`*]", re.I)
_IMAGE = lazy_pattern(r"(?i)!\[[^\[\]\n]{0,200}\]\([^()\n]{1,300}\)|<img\b[^<>]{1,500}>")
_BADGE_VALUE = lazy_pattern(r"(?i)/badge/(?:\w{0,20}[_ ])?status[-/]([^-/?]+)")
_HTML_LABEL_CELL = lazy_pattern(r"(?i)(status):?((?:</\w+>){0,2}</t[dh]>)")
_HTML_TAG = lazy_pattern(r"(?i)</?[a-z][^<>\n]{0,300}>")
_OTHER_STATEMENT = _MARKS.pattern("other_statement")


class StatusReading(NamedTuple):
    status: str
    """A known status, or else the author's own words."""
    warning: str = ""


class _Step(NamedTuple):
    status: str
    date: str


def read_status(text: str) -> StatusReading:
    """Return the status that a text gives. Each step of a history may be on its own line."""
    text = "\n".join(line[:_MAX_LINE_LENGTH] for line in text.split("\n")[:_MAX_LINES])
    chosen = remove_ruled_out_text(text)
    lines = [
        line.strip() for line in _DECORATION.sub("", chosen).lower().split("\n") if line.strip(" .")
    ]
    if steps := [step for n, line in enumerate(lines) for step in _find_steps(line, n == 0)]:
        status = _pick_current_step(steps).status
    elif chosen != text and re.search(_ANY_STATUS, text, re.I) and not _has_own_word(lines):
        return StatusReading(
            "proposed",
            "no status is chosen, so the decision is treated as proposed; write one status",
        )
    elif not lines:
        return StatusReading(
            "accepted", "the status is empty, so the decision is treated as in force"
        )
    else:
        own_words = [line for line in lines if not _OTHER_STATEMENT.match(line)]
        status = own_words[0].removeprefix("- ")[:40].strip(" .") if own_words else "accepted"
    if status in _STATUSES:
        return StatusReading(status)
    return StatusReading(
        status,
        f"unknown status '{status}', so the decision is treated as in force;"
        f" use one of: {', '.join(reversed(_STATUSES))}",
    )


def remove_ruled_out_text(text: str) -> str:
    """Remove comments, struck-through text, unticked items and lists of options."""
    text = _UNTICKED_ITEM.sub("", _STRUCK.sub("", strip_html_comments(text)))
    return _OPTIONS.sub(lambda run: "" if _is_list_of_options(run[0]) else run[0], text)


def add_status_from_markup(text: str, markdown: str) -> str:
    """Return a status with what only its Markdown shows: a badge's value, or an option in bold."""
    markdown = _STRUCK.sub("", strip_html_comments(markdown))
    if badges := _BADGE_VALUE.findall(unquote(markdown)):
        return "\n".join([*(badge.replace("_", " ") for badge in badges), text])
    if len(bold := _BOLD_STATUS.findall(markdown)) == 1:
        return _OPTIONS.sub(lambda run: bold[0] if _is_list_of_options(run[0]) else run[0], text)
    return text


def flatten_html(markdown: str) -> str:
    """Rewrite status badges and HTML as plain Markdown. Line numbers do not change."""

    def keep_line_breaks(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n")

    def label_badge(image: re.Match[str]) -> str:
        value = _BADGE_VALUE.search(unquote(image[0]))
        label = f"**Status:** {value[1].replace('_', ' ')} " if value else ""
        return label + keep_line_breaks(image)

    markdown = blank_out_html_comments(markdown)
    markdown = _IMAGE.sub(label_badge, _STRUCK.sub(keep_line_breaks, markdown))
    markdown = _HTML_LABEL_CELL.sub(r" **\1:** \2", markdown)
    lines = markdown.split("\n")
    return "\n".join(_HTML_TAG.sub("", line).strip() if "<" in line else line for line in lines)


def _is_list_of_options(run: str) -> bool:
    """Tell `proposed | accepted` from `Accepted / Implemented` and `Proposed, accepted`."""
    named = {status for status, words in _STATUSES.items() if re.search(words, run, re.I)}
    if not re.search(r"[|/]|\bor\b", run):
        return len(named) > 3 or {"proposed", "accepted", "rejected"} <= named
    return len(named) > 2 or (len(named) == 2 and bool(named & {"proposed", "rejected"}))


def _has_own_word(lines: Sequence[str]) -> bool:
    return any(re.fullmatch(r"\W*[^\W\d]+\W*", line) for line in lines)


def _find_steps(line: str, is_first_line: bool) -> list[_Step]:
    """Return the steps on a line. An arrow cancels the steps that it points away from.

    Only the opening words may run on. Later ones, such as `Open questions remain`, are prose.
    """
    line = " → ".join(reversed(_BACK_ARROW.split(line)))
    if (target := _ARROW_TO_WORD.fullmatch(line)) and not _STEP.match(target[1]):
        return [_Step(target[1], "")]
    steps: list[_Step] = []
    parts = _CLAUSE_BREAK.split(re.sub(r"\((?=(?:in )?part)", "", line))
    for arrow, clause in zip([None, *parts[1::2]], parts[::2], strict=True):
        match = _STEP.match(clause)
        is_opening = is_first_line and clause is parts[0]
        if match and (is_opening or match["stands_alone"] is not None):
            status = next(
                name for name, word in zip(_STATUSES, match.groups(), strict=False) if word
            )
            steps = [*([] if arrow else steps), _Step(status, find_date(clause))]
    if len(steps) == 1 and not steps[0].date:
        return [steps[0]._replace(date=find_date(line))]
    return steps


def _pick_current_step(steps: Sequence[_Step]) -> _Step:
    """Return the latest step if all have dates, and otherwise the most final one."""
    finality = {status: -rank for rank, status in enumerate(_STATUSES)}
    are_dated = all(step.date for step in steps)
    return max(steps, key=lambda s: (s.date if are_dated else "", finality.get(s.status, 1)))
