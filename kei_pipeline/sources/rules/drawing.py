"""Walk a source's sections, and finish the rules that each one gives."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kei_pipeline.records import Fragment, Reading, Rule, Source
from kei_pipeline.sources.blocks import Block, inline, plain
from kei_pipeline.sources.header import split_header
from kei_pipeline.sources.rules.context import (
    POLAR,
    Context,
    is_empty_title,
    is_ruling_title,
    stance_of,
    title_of,
)
from kei_pipeline.sources.rules.drafts import LABELS
from kei_pipeline.sources.rules.examples import verdict_of
from kei_pipeline.sources.rules.headings import read_section
from kei_pipeline.sources.rules.languages import is_english

_SAMPLE = 30  # blocks that are read to tell a source's language


class _Stretch(NamedTuple):
    """A heading, if there is one, and the blocks up to the next."""

    fragment: Fragment
    heading: Block | None
    body: list[Block]


def with_rules(reading: Reading, blocks: list[Block], *, presumed: bool = False) -> Reading:
    """Add the rules, in the order of the text. A statement repeated in a fragment is one rule.

    `blocks` are the whole source's. `presumed`: it is known to hold a rule, however that is worded.
    """
    stretches = _stretches(reading.fragments, blocks)
    above = [(0, _outermost(reading.source, stretches))]
    stated = _stated_for_all(reading.source)
    rules: dict[str, Rule] = {}
    for stretch in stretches:
        if heading := stretch.heading:
            while above[-1][0] >= heading.level:
                above.pop()
            above.append((heading.level, _inside(above[-1][1], heading)))
        context, needed = above[-1][1], presumed and not rules
        for draft in read_section(stretch.heading, stretch.body, context, presumed=needed):
            draft.fields = stated | draft.fields
            rule = draft.finished(stretch.fragment)
            rules.setdefault(rule.id, rule)
    return reading._replace(rules=tuple(rules.values()))


def _stretches(fragments: Sequence[Fragment], blocks: list[Block]) -> list[_Stretch]:
    """`### Why` and `### Good example` open no stretch: they only label what follows."""
    stretches: list[_Stretch] = []
    lines = [block.line for block in blocks]
    cuts = [bisect_left(lines, fragment.line) for fragment in fragments]
    if fragments and not fragments[0].heading:  # it may open below the start of its first block
        cuts[0] = 0
    for fragment, (start, end) in zip(fragments, pairwise([*cuts, len(blocks)]), strict=True):
        found = blocks[start:end]
        if not found or found[0].kind != "heading":
            stretches.append(_Stretch(fragment, None, []))
        for block, following in zip_longest(found, found[1:]):
            above = stretches[-1].body if stretches else []
            if block.kind == "heading" and not (above and _is_label(block, following)):
                stretches.append(_Stretch(fragment, block, []))
            else:
                above.append(block)
    return stretches


def _is_label(heading: Block, following: Block | None) -> bool:
    title = title_of(heading)
    verdict = verdict_of(title)
    named = LABELS.field_named(title) in ("rationale", "incident", "how")
    if following is None or not (verdict or named):
        return False
    parts = LABELS.parts(following) if following.kind == "paragraph" else []
    if parts and parts[0].field == "statement":
        return False
    if verdict and stance_of(title) in POLAR:
        return following.kind == "code"
    return not is_ruling_title(title) if verdict else bool(parts)


def _outermost(source: Source, stretches: list[_Stretch]) -> Context:
    title = plain(inline(source.title))[:200]
    ledger = "never" in (stance_of(title), stance_of(source.slug.rpartition("/")[2]))
    body = [block for stretch in stretches[:_SAMPLE] for block in stretch.body][:_SAMPLE]
    return Context(title, "never" if ledger else "", ledger=ledger, english=is_english(body))


def _stated_for_all(source: Source) -> dict[str, str]:
    """A priority, category or date in the front matter holds for each rule that gives none."""
    keys = ("priority", "category", "date")
    if not any(key in source.header for key in keys):
        return {}
    header = split_header(f"---\n{source.header}---\n")
    return {key: value for key in keys if (value := header.text(key))}


def _inside(outer: Context, heading: Block) -> Context:
    title = title_of(heading)
    stance = stance_of(title)
    if stance in POLAR:
        return Context(outer.topic, stance, title, outer.ledger, outer.english)
    if outer.ledger and stance != "background" and not is_ruling_title(title):
        stance = "never"
    topic = outer.topic if is_empty_title(title) and outer.topic else title
    return Context(topic, stance, "", outer.ledger, outer.english)
