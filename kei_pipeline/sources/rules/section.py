"""Read the blocks under one heading into rules, with their labelled lines and examples."""

from dataclasses import replace
from itertools import chain, zip_longest

from kei_pipeline.sources.blocks import Block, flattened, plain
from kei_pipeline.sources.labels import Part
from kei_pipeline.sources.rules.collected import Collected
from kei_pipeline.sources.rules.context import (
    POLAR,
    Context,
    stance_of,
    title_of,
)
from kei_pipeline.sources.rules.drafts import LABELS, Draft, parts_of
from kei_pipeline.sources.rules.examples import examples_in, verdict_of
from kei_pipeline.sources.rules.items import Item, as_one_rule, read_item, statements
from kei_pipeline.sources.rules.paragraphs import bold_name, one_a_line, paragraph_rule, split_lead
from kei_pipeline.sources.rules.tables import rules_in_table


class Section:
    """A run of blocks: those under one heading, or those nested in one item."""

    def __init__(self, context: Context) -> None:
        self.found = Collected()
        self.prose: list[Part] = []
        """The paragraphs that gave no rule."""
        self._context = context
        self._awaited = ""
        """The field of a label that stood alone: the next block is its value."""

    def read(self, body: list[Block], lead: Part | None = None) -> None:
        for block, following in zip_longest(body, body[1:]):
            awaited, self._awaited = self._awaited, ""
            if block.kind == "paragraph" and not awaited:
                lead = self._paragraph(block, following)
                continue
            if block.kind == "code":
                for verdict, example in examples_in(block.text, awaited):
                    self.found.label(verdict, example)
            elif block.kind == "heading":
                self._awaited = verdict_of(title_of(block)) or LABELS.field_named(title_of(block))
            elif awaited:
                self._value(awaited, block)
            elif block.kind == "list":
                self._list(block, lead)
            elif block.kind == "table":
                self.found.add(*rules_in_table(block, self._context))
            lead = None

    def _value(self, field: str, block: Block) -> None:
        if block.kind == "paragraph":
            for part in LABELS.parts(block):
                self._labelled(replace(part, field=part.field or field))
        elif block.kind == "list" and field in ("good", "bad"):
            for item in block.children:
                self.found.label(field, flattened(item.children))
        elif block.kind == "list" and field in ("statement", "how"):
            self._list(block, None)
        else:
            self.found.label(field, flattened([block]))

    def _paragraph(self, block: Block, following: Block | None) -> Part | None:
        """Gives the sentence that leads in to the list below, if there is one."""
        kind = following.kind if following else ""
        parts = parts_of(block)
        if kind == "code" and (verdict := verdict_of(plain(block.text))):
            self._awaited = verdict
            return None
        lead = None
        if kind == "list" and parts and not parts[-1].field:
            parts[-1], lead = split_lead(parts[-1])
        for part in chain.from_iterable(map(one_a_line, parts)):
            if part.field:
                self._labelled(part)
            elif draft := paragraph_rule(part, self._context, following):
                self.found.add(draft)
            elif plain(part.text):
                self.prose.append(part)
        return lead

    def _labelled(self, part: Part) -> None:
        value = plain(part.text)
        if not value:
            self._awaited = part.field
        elif part.field == "statement":
            topic = self._context.topic
            self.found.add(Draft(value, part.line, part.markdown, topic=topic, verbatim=True))
        elif part.field:
            self.found.label(part.field, value)

    def _list(self, block: Block, lead: Part | None) -> None:
        context = self._context
        items = list(map(read_item, block.children))
        lead_text, above = (
            (lead.text, lead.markdown)
            if lead
            else ("", context.stance_title and f"{context.stance_title}:")
        )
        if whole := as_one_rule(lead_text, items, context):
            lines = [above, *(f"- {item.parts[0].markdown}" for item in items if item.parts)]
            line = (lead or block).line
            self.found.add(Draft(whole, line, "\n".join(lines).strip(), topic=context.topic))
            self._labels_of(
                [
                    item
                    for item in items
                    if item.parts[:1] and item.parts[0].field not in ("", "statement")
                ]
            )
            return
        if stance_of(lead_text) in POLAR:
            context = context._replace(
                stance=stance_of(lead_text), stance_title=lead_text.rstrip(":")
            )
        all_said = statements(lead_text, items, context)
        if lead and not any(all_said) and (draft := paragraph_rule(lead, context, None)):
            self.found.add(draft)
        for item, said in zip(items, all_said, strict=True):
            if not item.text:
                self._labels_of([item])
            elif item.rest or len(item.parts) > 1:
                self.found.add(*Section(context)._nested(item, _draft(item, said, above, context)))
            elif draft := _draft(item, said, above, context):
                self.found.add(draft)

    def _labels_of(self, items: list[Item]) -> None:
        for item in items:
            for part in item.parts:
                if part.field:
                    self._labelled(part)
            self.read(item.rest)
            self._awaited = ""

    def _nested(self, item: Item, own: Draft | None) -> list[Draft]:
        """An item is a small section: what is nested in it belongs to it alone."""
        opening = item.parts[0]
        leads_in = item.text.endswith((":", "：")) or not item.directive
        if own and item.directive and self._context.stance in POLAR:
            self._context = self._context._replace(stance="", stance_title="")
        sublist = item.rest[0].children if item.rest and item.rest[0].kind == "list" else []
        leads_in = leads_in and any(read_item(child).text for child in sublist[:5])
        if own and not leads_in:
            self.found.add(own)
        for part in item.parts[1:]:
            self._labelled(part)
        self.read(item.rest, replace(opening, text=item.text) if leads_in else None)
        if own and not self.found.drafts and item.directive:
            self.found.add(own)
        return self.found.closed()


def _draft(item: Item, statement: str, above: str, context: Context) -> Draft | None:
    if not (statement := statement.rstrip(":")):
        return None
    opening = item.parts[0]
    carried = above and statement != item.text
    wording = f"{above}\n- {opening.markdown}" if carried else opening.markdown
    return Draft(statement, opening.line, wording, bold_name(opening.text), context.topic)
