"""Check a blueprint's own copy against the brand's required wording and names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from kei_pipeline.navigate.facts.plan import Plan
from kei_pipeline.navigate.facts.subjects import is_about_the_frame
from kei_pipeline.navigate.knowledge import BrandRule
from kei_pipeline.navigate.names import Place, misnamings
from kei_pipeline.navigate.settling import Settled
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.matching import hits
from kei_pipeline.rulebook.guards.texts import Text
from kei_pipeline.sources.blueprints import Section

_WORD = re.compile(r"[^\W_]+")
_PLACEHOLDER = re.compile(r"\[[^\]]*\]|\{[^}]*\}|<[^>]*>")
_STATEMENT_WORDS = 4  # shorter wording is a term, which a section need not use
_ALIKE_STATEMENT = 0.75
_ALIKE_TERM = 0.85


@dataclass(frozen=True)
class CopyFinding:
    section_id: str | None
    """None where it concerns the whole email."""
    kind: Literal["missing", "near_miss", "brand_name"]
    rule_id: str | None
    expected: str
    quote: str | None
    why: str


def check_copy(plan: Plan, settled: Settled) -> list[CopyFinding]:
    sections = [s for s in plan.blueprint.sections if s.id in settled.packs]
    found = list(_misnamings(plan, sections))
    for rule in plan.kb.in_force:
        given = [s for s in sections if settled.item(rule.id) in settled.packs[s.id].items]
        for piece in _pieces(rule) if given else ():
            found += _check(rule, piece, given, plan, settled)
    order = {section.id: number for number, section in enumerate(sections)}
    return sorted(dict.fromkeys(found), key=lambda f: order.get(f.section_id or "", -1))


def _pieces(rule: BrandRule) -> list[str]:
    """The rule's required wording. An ellipsis stands for anything, so it is cut there."""
    verbatim = rule.data.get("constraint_type") == "verbatim_content"
    wording = rule.governance.get("preferred_form") or (verbatim and rule.effect.get("content"))
    parts = re.split(r"…|\.\.\.", wording) if isinstance(wording, str) else []
    return [part.strip() for part in parts if _WORD.search(_PLACEHOLDER.sub("", part))]


def _check(
    rule: BrandRule, piece: str, sections: list[Section], plan: Plan, settled: Settled
) -> Iterator[CopyFinding]:
    """A targeted statement is owed by each section, and an email-wide one by the email."""
    if len(piece.split()) < _STATEMENT_WORDS:
        for section in sections:
            for quote in _near(piece, _copy(section), _ALIKE_TERM):
                if not _holds(rule, piece, quote):
                    yield _near_miss(section.id, rule, piece, quote)
        return
    groups = [sections] if settled.item(rule.id) in settled.email_wide else [[s] for s in sections]
    for group in groups:
        owed = _is_owed(rule, plan) and not all(settled.is_unknown(s.id, rule.id) for s in group)
        for finding in _statement(rule, piece, group):
            if owed or finding.kind != "missing":
                yield finding


def _is_owed(rule: BrandRule, plan: Plan) -> bool:
    """The footer brings its own wording, and an approved claim need not be made at all."""
    supplied = is_about_the_frame(plan.kb, rule, plan.topics)
    verdict = rule.governance.get("verdict")
    a_claim = (rule.governance.get("gov_type"), verdict) == ("mlr_claim", "verbatim_only")
    return not supplied and not a_claim and verdict not in ("forbidden", "allowed")


def _statement(rule: BrandRule, piece: str, group: list[Section]) -> Iterator[CopyFinding]:
    if any(_holds(rule, piece, _copy(section)) for section in group):
        return
    near = [(s.id, quote) for s in group for quote in _near(piece, _copy(s), _ALIKE_STATEMENT)]
    sentences = re.split(r"(?<=[.!?])\s+(?=[^a-z])", piece)
    parts = [f for part in sentences if part != piece for f in _statement(rule, part, group)]
    if near and not any(finding.kind == "missing" for finding in parts):
        yield _near_miss(near[0][0], rule, piece, near[0][1])
    elif len(sentences) > 1 and [f.kind for f in parts] != ["missing"] * len(sentences):
        yield from parts
    else:
        trigger = rule.effect.get("trigger")
        why = "required wording is missing" + (f" (required when: {trigger})" if trigger else "")
        where = group[0].id if len(group) == 1 else None
        yield CopyFinding(where, "missing", rule.id, piece, None, why)


def _near_miss(section: str, rule: BrandRule, piece: str, quote: str) -> CopyFinding:
    same_words = _WORD.findall(piece.lower()) == _WORD.findall(quote.lower())
    why = "nearly the required wording" + (", but for case or punctuation" if same_words else "")
    return CopyFinding(section, "near_miss", rule.id, piece, quote, why)


def _copy(section: Section) -> str:
    return f"{section.headline}\n\n{section.copy}"


def _holds(rule: BrandRule, wording: str, copy: str) -> bool:
    """Run the wording as a guard. A placeholder such as `[Name]` stands for anything."""
    match = rule.governance.get("match")
    exact = not isinstance(match, dict) or match.get("method", "exact") == "exact"
    runs = (run.strip(" *†‡§") for run in _PLACEHOLDER.split(wording))
    required = tuple(run for run in runs if _WORD.search(run))
    guard = Guard(required=required, match_case=exact, in_code=True, whole_text=True)
    return not hits(guard, Text(copy, "prose", None))


def _near(wording: str, copy: str, least: float) -> list[str]:
    """The stretches of the copy that are most like the wording, best first, none overlapping."""
    wanted = _WORD.findall(_PLACEHOLDER.sub("", wording).lower())
    words, scored = list(_WORD.finditer(copy)), []
    by_letter = len(wanted) <= _STATEMENT_WORDS
    matcher = SequenceMatcher(b=list(" ".join(wanted)) if by_letter else wanted, autojunk=False)
    for start in range(len(words)):
        for size in range(max(len(wanted) - 2, 1), len(wanted) + 3):
            window = [word[0].lower() for word in words[start : start + size]]
            matcher.set_seq1(list(" ".join(window)) if by_letter else window)
            if matcher.quick_ratio() >= least and (ratio := matcher.ratio()) >= least:
                scored.append((-ratio, words[start].start(), words[start + len(window) - 1].end()))
    spans: list[tuple[int, int]] = []
    for _, start, end in sorted(scored):
        if all(end <= first or last <= start for first, last in spans):
            spans.append((start, end + copy.startswith(wording[-1], end)))
    return [copy[start:end] for start, end in spans]


def _misnamings(plan: Plan, sections: list[Section]) -> Iterator[CopyFinding]:
    places = [Place(None, "", plan.blueprint.summary)]
    for s in sections:
        places.append(Place(s.id, _copy(s), f"{s.summary}\n{s.clinical_fact}\n{s.design_concept}"))
    for wrong in misnamings(plan.kb, places):
        yield CopyFinding(wrong.section_id, "brand_name", None, wrong.name, wrong.word, wrong.why)
