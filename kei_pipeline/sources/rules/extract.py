"""Extract the rules of a source, section by section."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kei_pipeline.records import Fragment, ParsedSource, Rule, Source, make_rule_id
from kei_pipeline.sources.fragments import SourceDocument
from kei_pipeline.sources.moved_sections import get_base_name, is_index_entry
from kei_pipeline.sources.rules.directives import is_english
from kei_pipeline.sources.rules.drafts import (
    METADATA_FIELDS,
    RULE_LABELS,
    RuleDraft,
    parse_good_or_bad_caption,
)
from kei_pipeline.sources.rules.headings import (
    DO_OR_DONT_STANCES,
    MAX_TITLE_LENGTH,
    HeadingContext,
    classify_do_or_dont_heading,
    get_heading_text,
    is_directive_title,
)
from kei_pipeline.sources.rules.markup import parse_html_prose
from kei_pipeline.sources.rules.sections import extract_block_rules, extract_section_rules
from kei_pipeline.text.frontmatter import FrontMatter
from kei_pipeline.text.markdown import MarkdownBlock, parse_inline_markdown, plain_text

# How much of a source is read to detect its language.
_SAMPLE_BLOCKS = 30
_SAMPLE_LENGTH = 4000

_LocatedDrafts = list[tuple[RuleDraft, Fragment]]


class _FragmentSection(NamedTuple):
    """A heading of any level, if there is one, and the blocks up to the next heading."""

    fragment: Fragment
    heading: MarkdownBlock | None
    body: list[MarkdownBlock]
    html: list[MarkdownBlock]
    """The text inside the section's HTML blocks."""


def extract_rules(
    parsed: ParsedSource, document: SourceDocument, *, assume_rule: bool = False
) -> ParsedSource:
    """Return `parsed` with its rules. A statement that is repeated in a fragment is one rule.

    Rules are in the order of the text, except that those found by a cue come last. The order
    matters, because a fragment's name in `guards.toml` stands for its first rule.

    With `assume_rule`, the source is known to state a rule, however it is worded.
    """
    sections = _split_fragments_at_headings(parsed.fragments, document.blocks)
    _assign_html_to_sections(document.html, sections)
    context = _make_root_heading_context(parsed.source, sections)
    direct, cued = _extract_rule_drafts(sections, context, assume_rule=False)
    if assume_rule and not direct:
        direct, cued = _extract_rule_drafts(sections, context, assume_rule=True)

    defaults = _get_default_rule_fields(document.front_matter)
    rules: dict[str, Rule] = {}
    for draft, fragment in direct + cued:
        if is_index_entry(fragment, draft.line):
            continue
        draft.fields = defaults | draft.fields
        rule = draft.to_rule(fragment)
        if rules.setdefault(rule.id, rule).statement != rule.statement and draft.commands:
            # The same words above different commands are another rule, so its id covers them too.
            rule = rule._replace(id=make_rule_id(get_base_name(fragment.name), rule.statement))
            rules.setdefault(rule.id, rule)
    return parsed._replace(rules=tuple(rules.values()))


def _extract_rule_drafts(
    sections: list[_FragmentSection], file_context: HeadingContext, *, assume_rule: bool
) -> tuple[_LocatedDrafts, _LocatedDrafts]:
    """Return the rules that are worded as directives, and those found by a cue or in HTML."""
    open_headings = [(0, file_context)]  # the level of each, and the context under it
    direct: _LocatedDrafts = []
    cued: _LocatedDrafts = []
    for fragment, heading, body, html in sections:
        if heading:
            while open_headings[-1][0] >= heading.level:
                open_headings.pop()
            open_headings.append((heading.level, open_headings[-1][1].enter(heading)))
        context, needs_rule = open_headings[-1][1], assume_rule and not direct
        rules = extract_section_rules(heading, body, context, assume_rule=needs_rule)
        used_lines = {draft.line for draft in rules.drafts}
        direct += [(draft, fragment) for draft in rules.drafts]
        cued += [(draft, fragment) for draft in rules.cued if draft.line not in used_lines]
        if html:
            cued += [(draft, fragment) for draft in _extract_rules_from_html(html, context)]
    return direct, cued


def _extract_rules_from_html(
    blocks: list[MarkdownBlock], context: HeadingContext
) -> Iterator[RuleDraft]:
    starts = [index for index, block in enumerate(blocks) if block.kind == "heading"]
    yield from extract_block_rules(blocks[: min(starts, default=len(blocks))], context)
    for start, end in pairwise([*starts, len(blocks)]):
        heading, *body = blocks[start:end]
        rules = extract_section_rules(heading, body, context.enter(heading))
        yield from rules.drafts + rules.cued


def _split_fragments_at_headings(
    fragments: Sequence[Fragment], blocks: list[MarkdownBlock]
) -> list[_FragmentSection]:
    sections: list[_FragmentSection] = []
    lines = [block.line for block in blocks]
    starts = [bisect_left(lines, fragment.line) for fragment in fragments]
    if fragments and not fragments[0].heading:  # its first block may start on a blank-looking line
        starts[0] = 0
    for fragment, (start, end) in zip(fragments, pairwise([*starts, len(blocks)]), strict=True):
        own_blocks = blocks[start:end]
        if not own_blocks or own_blocks[0].kind != "heading":
            sections.append(_FragmentSection(fragment, None, [], []))
        for block, following in zip_longest(own_blocks, own_blocks[1:]):
            body = sections[-1].body if sections else []
            if block.kind == "heading" and not (
                body and _heading_labels_next_block(block, following)
            ):
                sections.append(_FragmentSection(fragment, block, [], []))
            else:
                body.append(block)
    return sections


def _heading_labels_next_block(heading: MarkdownBlock, following: MarkdownBlock | None) -> bool:
    """Return whether a heading such as `### Why` labels the next block, and starts no section."""
    title = get_heading_text(heading)
    verdict = parse_good_or_bad_caption(title)
    names_field = RULE_LABELS.get_field(title) in ("rationale", "incident", "how")
    if following is None or not (verdict or names_field):
        return False
    parts = RULE_LABELS.split(following) if following.kind == "paragraph" else []
    if parts and parts[0].field == "statement":
        return False
    if verdict and classify_do_or_dont_heading(title) in DO_OR_DONT_STANCES:
        return following.kind == "code"
    return not is_directive_title(title) if verdict else bool(parts)


def _assign_html_to_sections(
    html_blocks: Sequence[MarkdownBlock], sections: list[_FragmentSection]
) -> None:
    """Add the text of each HTML block to the section that it is in."""
    if not sections:
        return
    starts = [(section.heading or section.fragment).line for section in sections]
    for block in html_blocks:
        sections[max(bisect_right(starts, block.line) - 1, 0)].html.extend(parse_html_prose(block))


def _make_root_heading_context(source: Source, sections: list[_FragmentSection]) -> HeadingContext:
    title = plain_text(parse_inline_markdown(source.title))[:MAX_TITLE_LENGTH]
    is_ban_list = "never" in (
        classify_do_or_dont_heading(title),
        classify_do_or_dont_heading(source.slug.rpartition("/")[2]),
    )
    blocks = [block for section in sections[:_SAMPLE_BLOCKS] for block in section.body]
    sample = " ".join(map(_get_block_text_sample, blocks[:_SAMPLE_BLOCKS]))[:_SAMPLE_LENGTH]
    return HeadingContext(
        title,
        "never" if is_ban_list else "",
        in_ban_list=is_ban_list,
        is_english=is_english(sample),
    )


def _get_block_text_sample(block: MarkdownBlock) -> str:
    if block.kind in ("list", "item"):
        return " ".join(map(_get_block_text_sample, block.children[:3]))
    return block.text[:300] if block.kind == "paragraph" else ""


def _get_default_rule_fields(front_matter: FrontMatter) -> dict[str, str]:
    """Return the priority, category and date that apply to each rule that states none."""
    if not any(key in front_matter.raw for key in METADATA_FIELDS):
        return {}
    return {key: value for key in METADATA_FIELDS if (value := front_matter.text(key))}
