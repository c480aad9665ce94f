"""Apply a project's `[[override]]` entries to a file of a shared rulebook.

The text itself is changed, so that agents, guards and the judge all see the same rules. Every line
keeps its number.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise, starmap

from kei_pipeline.records import (
    OVERRIDE_ENTITY,
    BrandEntity,
    ParsedSource,
    RuleOverride,
    SourceFile,
)
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.sources.rules.drafts import parse_good_or_bad_caption
from kei_pipeline.text.markdown import MarkdownBlock, MarkdownBlockTree, plain_text

_TAG_LINE = re.compile(r"\s*</?[A-Za-z][^<>]*>\s*")
_LINE_START = re.compile(r"[ \t>]*(?:(?P<row>\|)|(?:[-+*]|\d+[.)])[ \t]+)?")


def read_with_overrides(
    file: SourceFile, read: Callable[[SourceFile], ParsedSource]
) -> ParsedSource:
    """Return the source as overridden. Its entities describe the rules that it has lost."""
    original, lines = read(file), file.text.split("\n")
    overrides = {override.rule: override for override in file.overrides}
    reasons = _override_rules(original, lines, overrides)
    dropped = set()
    for fragment in original.fragments:
        if override := overrides.get(fragment.name):
            span = range(fragment.body_line, fragment.body_line + fragment.body.count("\n") + 1)
            if fragment.body:
                lines[span[0] - 1 : span[-1]] = [override.text, *[""] * (len(span) - 1)]
            reasons |= dict.fromkeys(span, override.why)
            if not override.text:
                dropped.add(fragment.name)

    parsed = read(file._replace(text="\n".join(lines)))
    known = {rule.id for rule in original.rules}
    kept = [
        rule for rule in original.rules if overrides.keys().isdisjoint((rule.id, rule.fragment))
    ]
    added = [
        rule._replace(rationale=f"Overridden in {SETTINGS_FILE}: {reasons[rule.line]}")
        for rule in parsed.rules
        if rule.id not in known and rule.line in reasons and rule.fragment not in dropped
    ]
    return parsed._replace(
        fragments=tuple(each for each in parsed.fragments if each.name not in dropped),
        rules=tuple(sorted([*kept, *added], key=lambda rule: rule.line)),
        entities=tuple(_describe_overrides(original, overrides)),
    )


def _override_rules(
    source: ParsedSource, lines: list[str], overrides: Mapping[str, RuleOverride]
) -> dict[int, str]:
    """Rewrite each block that has an overridden rule. Return the reason for each new text, by line.

    Other rules that start on the same line stay, as their statements.
    """
    reasons: dict[int, str] = {}
    starts = {rule.line for rule in source.rules}
    for block_span in _list_block_spans(MarkdownBlockTree("\n".join(lines)).blocks, starts):
        span = _stop_at_tag(lines, block_span)
        rules = [rule for rule in source.rules if rule.line in span]
        if matched := [overrides[rule.id] for rule in rules if rule.id in overrides]:
            texts = [overrides[r.id].text if r.id in overrides else r.statement for r in rules]
            text, start = " ".join(filter(None, texts)), _LINE_START.match(lines[span[0] - 1])
            if start and (text or start["row"]):  # a blank line would end a table
                text = f"{start[0]}{text}{' |' if start['row'] else ''}"
            lines[span[0] - 1 : span[-1]] = [text, *[""] * (len(span) - 1)]
            reasons.update((span[0], each.why) for each in matched if each.text)
    return reasons


def _stop_at_tag(lines: list[str], span: range) -> range:
    """End a span before a line with only a tag, such as `</Step>`, which is not part of a rule."""
    tags = (n for n in span[1:] if _TAG_LINE.fullmatch(lines[n - 1]))
    outside_code = (n for n in tags if "".join(lines[span[0] - 1 : n]).count("```") % 2 == 0)
    return range(span[0], next(outside_code, span.stop))


def _list_block_spans(
    blocks: Sequence[MarkdownBlock], rule_starts: Collection[int], *, in_item: bool = False
) -> Iterator[range]:
    """Yield the lines of each paragraph or row, with the blocks that only complete it."""
    for index, block in enumerate(blocks):
        if block.kind in ("list", "item", "table"):
            yield from _list_block_spans(block.children, rule_starts, in_item=block.kind == "item")
        elif block.kind != "heading" or block.level > 2:
            end, introduces = _find_end(block), block.text.rstrip().endswith(":")
            for following in blocks[index + 1 :]:
                has_rule = any(line in rule_starts for line in range(end, _find_end(following)))
                is_caption = following.kind == "paragraph" and _is_example_caption(following)
                completes = in_item or introduces or is_caption or following.kind == "code"
                if has_rule or not completes:
                    break
                end, introduces = _find_end(following), False
            yield from _split_at_rules(range(block.line, end), rule_starts)


def _is_example_caption(paragraph: MarkdownBlock) -> bool:
    return bool(parse_good_or_bad_caption(plain_text(paragraph.text)))


def _split_at_rules(span: range, rule_starts: Collection[int]) -> Iterator[range]:
    starts = [line for line in span if line in rule_starts]
    yield from starmap(range, pairwise([*starts, span.stop]))


def _find_end(block: MarkdownBlock) -> int:
    """Return the number of the line after a block."""
    return max([block.line + block.markdown.count("\n") + 1, *map(_find_end, block.children)])


def _describe_overrides(
    original: ParsedSource, overrides: Mapping[str, RuleOverride]
) -> Iterator[BrandEntity]:
    """Yield an entity for each overridden rule, and each overridden fragment that has no rule."""
    with_rules = {rule.fragment for rule in original.rules}
    items = [(r.id, r.fragment, r.statement, r.line) for r in original.rules]
    items += [(f.name, f.name, f.heading, f.line) for f in original.fragments]
    for name, fragment, statement, line in items:
        override = overrides.get(name) or overrides.get(fragment)
        if override and name not in with_rules:
            data = {"fragment": fragment, "statement": statement, "line": line}
            data |= override._asdict()
            yield BrandEntity(original.source.path, OVERRIDE_ENTITY, name, data)
