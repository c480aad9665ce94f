"""Find the subsections and rules inside a fragment, and cut the fragment down to some of them.

A fragment is a tree of passages: headings, paragraphs, list items, table rows and code blocks. The
parent of a passage is what introduces it, so an excerpt keeps the parents of all that it contains.
"""

import posixpath
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kei_pipeline.records import Fragment, Rule
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.text.markdown import (
    BOLD,
    END_BOLD,
    MarkdownBlock,
    MarkdownBlockTree,
    plain_text,
    truncate_to_line_limit,
)
from kei_pipeline.text.slugs import make_unique_name, slugify

_UNNAMED_SUBSECTION = "_section"  # under a heading with no letters
_FINAL_COLON = re.compile(r"[:：](?: `[^`]*`)?\Z")
_BLOCK_MARKERS = re.compile(r"[ \t>]*(?:(?:[-*+|]|\d+[.)]|#+)[ \t]+)?")


class TextUnit(NamedTuple):
    """The smallest selectable text: one rule of a passage, or a passage that has no rule."""

    line: int
    """The first line of the passage."""
    rule_id: str = ""


TextUnits = frozenset[TextUnit]


class Subsection(NamedTuple):
    """A heading inside a fragment, with the text up to the next heading of its level or above."""

    name: str
    heading: str
    line: int


@dataclass(slots=True)
class _Passage:
    line: int
    parent: "_Passage | None"
    children: list["_Passage"] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    @property
    def units(self) -> list[TextUnit]:
        return [TextUnit(self.line, rule.id) for rule in self.rules] or [TextUnit(self.line)]

    def collect_units(self) -> TextUnits:
        """Return its own units, and those of every passage below it."""
        passages = [self]
        for passage in passages:  # the list grows as children are found
            passages += passage.children
        return frozenset(unit for passage in passages for unit in passage.units)


class FragmentOutline:
    """The structure of one fragment, with each of its rules assigned to a passage."""

    def __init__(self, fragment: Fragment, rules: Sequence[Rule]) -> None:
        self.fragment = fragment
        self.rules = rules
        self.subsections: dict[str, Subsection] = {}
        self._root = _Passage(0, None)  # stands for the fragment's own heading
        self._passages = {0: self._root}
        self._add_sections()
        starts = sorted(self._passages)
        self._passage_by_rule = {
            rule.id: self._passages[starts[bisect_right(starts, rule.line) - 1]] for rule in rules
        }
        for rule in sorted(rules, key=lambda each: each.line):
            self._passage_by_rule[rule.id].rules.append(rule)
        self.all_units = self._root.collect_units()

    def find_subsection_units(self, name: str) -> TextUnits:
        return self._passages[self.subsections[name].line].collect_units()

    def find_rule_units(self, rule_id: str) -> TextUnits:
        """Return a rule and what is below it, which belongs to the last rule of a passage."""
        passage = self._passage_by_rule[rule_id]
        if rule_id != passage.rules[-1].id:
            return frozenset([TextUnit(passage.line, rule_id)])
        return passage.collect_units().difference(passage.units[:-1])

    def list_rules(self, units: TextUnits) -> list[Rule]:
        ids = {unit.rule_id for unit in units}
        return [rule for rule in self.rules if rule.id in ids]

    def add_context(self, units: TextUnits) -> TextUnits:
        """Add the headings, lead-ins, parent items and table headers above these units."""
        parents: dict[int, _Passage] = {}
        for unit in units:
            parent = self._passages[unit.line].parent
            while parent and parent.line not in parents:
                parents[parent.line], parent = parent, parent.parent
        return units.union(*(parent.units for parent in parents.values()))

    def make_excerpt(self, units: TextUnits) -> Fragment:
        """Return the fragment with only these units in its body. It keeps its name and heading."""
        if units == self.all_units:
            return self.fragment
        body = "\n".join(self._render_lines(units)).strip("\n")
        whole, kept = self.fragment.body.replace("\\", ""), body.replace("\\", "")

        def is_cut(path: str) -> bool:
            mention = re.compile(rf"@(?:\S*/)?{re.escape(posixpath.basename(path))}")
            return bool(mention.search(whole)) and not mention.search(kept)

        imports = tuple(path for path in self.fragment.imports if not is_cut(path))
        return self.fragment._replace(body=body, imports=imports)

    def _render_lines(self, units: TextUnits) -> Iterator[str]:
        """Yield the kept passages verbatim. One that lost a rule is replaced by its other rules."""
        lines, offset = self.fragment.body.split("\n"), self.fragment.body_line
        starts = sorted(self._passages)
        needs_blank_line = False
        for start, end in zip(starts, [*starts[1:], offset + len(lines)], strict=True):
            passage = self._passages[start]
            text = lines[max(start - offset, 0) : end - offset]
            ends_with_blank_line = bool(text) and not text[-1].strip()
            kept = [unit in units for unit in passage.units]
            if text and any(kept):
                if needs_blank_line:
                    yield ""
                if all(kept):
                    yield "\n".join(text).rstrip()
                else:
                    rules = (rule for rule in passage.rules if TextUnit(start, rule.id) in units)
                    yield _restate_rules(text[0], rules)
                needs_blank_line = False
            needs_blank_line |= ends_with_blank_line

    def _add_sections(self) -> None:
        offset = self.fragment.body_line
        tree = MarkdownBlockTree(truncate_to_line_limit(self.fragment.body), offset)
        headings = {offset + heading.first: heading for heading in tree.headings}
        top_level_lines = [line for line, heading in headings.items() if heading.level == 1]
        base_name = get_base_name(self.fragment.name)
        is_start_of_file = not self.fragment.heading and base_name == self.fragment.name
        has_title = is_start_of_file and top_level_lines == [offset]
        # The level and passage of each, and the name that its subsections start with.
        open_sections = [(0, self._root, base_name)]
        name_counts = Counter[str]()
        blocks: list[MarkdownBlock] = []
        for block in sorted([*tree.blocks, *tree.html], key=lambda each: each.line):
            if block.kind != "heading" or block.line not in headings:
                blocks.append(block)
                continue
            self._add_blocks(blocks, open_sections[-1][1])
            blocks = []
            while open_sections[-1][0] >= block.level:
                open_sections.pop()
            _, parent, prefix = open_sections[-1]
            title = headings[block.line].text
            name = f"{prefix}/{slugify(title) or _UNNAMED_SUBSECTION}"
            if not (has_title and block.line == offset):
                name_counts[name] += 1
                name = make_unique_name(name, self.subsections, name_counts[name])
                self.subsections[name] = Subsection(name, title, block.line)
            passage = self._add_passage(block.line, parent)
            open_sections.append((block.level, passage, prefix if block.level == 1 else name))
        self._add_blocks(blocks, open_sections[-1][1])

    def _add_blocks(self, blocks: Iterable[MarkdownBlock], parent: _Passage) -> None:
        """Add sibling blocks. Code and labelled paragraphs go below the paragraph before them."""
        paragraph = lead_in = parent
        for block in blocks:
            if block.kind == "list":
                paragraph, lead_in = self._add_list(block, lead_in) or parent, parent
            elif block.kind == "table":
                header = self._add_passage(block.line, lead_in)
                for row in block.children:
                    self._add_passage(row.line, header)
                paragraph = lead_in = parent
            elif block.kind == "code":
                self._add_passage(block.line, paragraph if lead_in is parent else lead_in)
                lead_in = parent
            else:
                is_detail = _is_rule_detail(block)
                passage = self._add_passage(block.line, paragraph if is_detail else parent)
                paragraph = paragraph if is_detail else passage
                lead_in = passage if _is_lead_in(block) else parent

    def _add_list(self, block: MarkdownBlock, parent: _Passage) -> _Passage | None:
        """Add the items of a list. Return the last one if it introduces the block after it."""
        previous, lead_in = parent, None
        for item in block.children:
            is_detail = bool(item.children) and _is_rule_detail(item.children[0])
            passage = self._add_passage(item.line, previous if is_detail else parent)
            self._add_blocks(item.children, passage)
            previous = previous if is_detail else passage
            lead_in = passage if item.children and _is_lead_in(item.children[-1]) else None
        return lead_in

    def _add_passage(self, line: int, parent: _Passage) -> _Passage:
        """Blocks that start on one line, such as an item and its paragraph, are one passage."""
        if line not in self._passages:
            self._passages[line] = _Passage(line, parent)
            parent.children.append(self._passages[line])
        return self._passages[line]


def split_part_name(name: str) -> tuple[str, str]:
    """Split a name into the fragment's name and the rest: `/subsection`, `#rule` or ""."""
    match = re.fullmatch(r"(.*::[^/#]*)(.*)", name, re.DOTALL)
    return (match[1], match[2]) if match else (name, "")


def _is_lead_in(block: MarkdownBlock) -> bool:
    """Return whether a paragraph introduces the next block: it ends in a colon, or is all bold."""
    text = block.text.strip()
    is_bold = text.startswith(BOLD) and text.find(END_BOLD) == len(text) - 1
    return block.kind == "paragraph" and (is_bold or bool(_FINAL_COLON.search(plain_text(text))))


def _is_rule_detail(block: MarkdownBlock) -> bool:
    """Return whether a paragraph starts with a label such as `Why:` or `Bad:`."""
    # Imported here so that selecting whole fragments does not load the vocabulary of rules.
    from kei_pipeline.sources.rules.drafts import split_at_rule_labels

    parts = split_at_rule_labels(block) if block.kind == "paragraph" else []
    return bool(parts) and parts[0].field not in ("", "statement", "other")


def _restate_rules(first_line: str, rules: Iterable[Rule]) -> str:
    """Return the statements of rules as one block, with the list marker of the original."""
    markers = _BLOCK_MARKERS.match(first_line)
    sentences = (re.sub(r"(?<![.!?:。！])\Z", ".", rule.statement) for rule in rules)
    return (markers[0] if markers else "") + " ".join(sentences)
