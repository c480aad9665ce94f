"""Hold rules while they are being extracted, and attach labelled values and examples to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent
from typing import get_args

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.records import Category, Fragment, Rule, make_rule_id
from kei_pipeline.sources.labels import (
    ParagraphLabelParser,
    ParagraphPart,
    find_date,
    parse_priority,
)
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.sources.rules.directives import contains_directive, states_lasting_practice
from kei_pipeline.sources.rules.markup import strip_enclosing_html_tag
from kei_pipeline.sources.rules.priority import infer_priority_and_category
from kei_pipeline.sources.vocabulary import Vocabulary
from kei_pipeline.text.markdown import MarkdownBlock
from kei_pipeline.text.sentences import sentence_spans

RULE_LABELS = ParagraphLabelParser(lexicon.load_toml("directives")["labels"])
VERDICTS = ("good", "bad")
"""The fields that contain examples."""
METADATA_FIELDS = ("priority", "category", "date")
"""The fields that a whole file or section can set for all of its rules."""

_CATEGORIES: dict[str, Category] = {name: name for name in get_args(Category)}
_MAX_NAME_LENGTH = 60
_MAX_EXTENDED_LENGTH = 2000  # no more sentences are added to a statement of this length
_MAX_CAPTION_LENGTH = 120
_MAX_EXAMPLE_CANDIDATES = 30  # how many of the rules above an example it is compared with

_EXAMPLES = Vocabulary("directives", "examples")
_VERDICT_SYMBOLS: dict[str, str] = _EXAMPLES.get("symbols")
_CAPTION = _EXAMPLES.pattern("caption", re.I)
_VERDICT_COMMENT = lazy_pattern(
    rf"^[ \t]*(?://|#|--|/\*|<!--|;+|\{{/\*)[ \t]*{_EXAMPLES.regex('verdict')}"
    r"(?:(?<![a-z])|(?=[ \t]*(?:[:(*—–-]|$))).*\n?",
    re.I | re.M,
)
_LONG_WORD = lazy_pattern(r"[^\W\d_]{3,}")


@dataclass(slots=True)
class RuleDraft:
    """A rule that is still being extracted."""

    statement: str
    """It excludes `commands`. The rule's id is a hash of it, and users' files contain those ids."""
    line: int
    wording: str
    name: str = ""
    topic: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    explanation: str = ""
    """The sentences around the directive. They are the rationale, unless a label gives one."""
    verbatim: bool = False
    """Whether the author labelled it `Rule:`, so that no heading is added to it."""
    good: list[str] = field(default_factory=list)
    bad: list[str] = field(default_factory=list)
    commands: str = ""
    """The code block below the rule, as code spans."""
    lead_in: str = ""
    """The words that introduce `commands`."""
    lines_above: int = 0
    """The number of lines in the paragraph before the directive."""

    def set_field(self, name: str, value: str) -> None:
        """Store a labelled value. Examples accumulate; for other fields, the first value wins."""
        if name in VERDICTS:
            (self.good if name == "good" else self.bad).append(value)
        else:
            self.fields.setdefault(name, value)

    def append_sentence(self, sentence: str) -> None:
        """Extend the statement with a sentence that says when the rule does or does not apply."""
        if len(self.statement) < _MAX_EXTENDED_LENGTH:
            self.statement = f"{self.statement.rstrip('.')}. {sentence[0].upper()}{sentence[1:]}"

    def to_rule(self, fragment: Fragment) -> Rule:
        fields, statement = self.fields, self._format_statement()
        priority, category = infer_priority_and_category(self.statement, self.topic)
        stated_priority = parse_priority(fields["priority"]) if "priority" in fields else None
        stated_category = fields.get("category", "").lower().strip("`. ")
        date = fields.get("date") or fields.get("incident")
        return Rule(
            id=make_rule_id(get_base_name(fragment.name), self.statement),
            name=self.name or derive_rule_name(statement),
            statement=statement,
            fragment=fragment.name,
            source=fragment.source,
            line=self.line + self.lines_above,
            category=_CATEGORIES.get(stated_category, category),
            priority=priority if stated_priority is None else stated_priority,
            rationale=fields.get("rationale", self.explanation),
            incident=fields.get("incident", ""),
            guard=fields.get("guard", ""),
            created_at=find_date(date) if date else "",
            wording=self.wording,
            good=tuple(dict.fromkeys(self.good)),
            bad=tuple(dict.fromkeys(self.bad)),
            selector=fragment.selector,
        )

    def _format_statement(self) -> str:
        """Return the statement with the commands inserted after their lead-in."""
        statement = strip_enclosing_html_tag(self.statement)
        if not self.commands:
            return statement
        before, lead_in, after = statement.rpartition(self.lead_in)
        if not lead_in:
            return f"{statement.rstrip('.:')}. {self.lead_in}: {self.commands}"
        return f"{before}{lead_in}: {self.commands}{after if after.strip('.:!') else ''}"


class RuleDraftCollector:
    """Collects the rules of one section, and decides which of them each labelled value is for.

    A value is for the rules since the previous run of labels. A value that comes before the first
    rule is for all the rules of the section.
    """

    def __init__(self) -> None:
        self.drafts: list[RuleDraft] = []
        self.cued: list[RuleDraft] = []
        """The rules found by `cues`. They are kept separate so that they never change `drafts`."""
        self._label_targets: list[RuleDraft] = []
        self._after_label = False
        self._leading_labels: list[tuple[str, str]] = []

    def add(self, *drafts: RuleDraft) -> None:
        if drafts and self._after_label:
            self._label_targets, self._after_label = [], False
        self.drafts += drafts
        self._label_targets += drafts

    def add_label(self, name: str, value: str) -> None:
        if name == "other":
            return
        if self._label_targets:
            _set_rule_field_from_label(self._label_targets, name, value)
            self._after_label = True
        else:
            self._leading_labels.append((name, value))

    def has_leading_label(self, *names: str) -> bool:
        """Return whether one of these fields was given before any rule."""
        return any(name in names for name, _ in self._leading_labels)

    def finish(self) -> list[RuleDraft]:
        """Apply the values that came before the first rule, and return `drafts`."""
        for name, value in self._leading_labels:
            _set_rule_field_from_label(self.drafts, name, value)
            if not self.drafts or name in METADATA_FIELDS:
                _set_rule_field_from_label(self.cued, name, value)
        return self.drafts


def derive_rule_name(statement: str) -> str:
    """Return the first sentence of a statement, cut at the end of a word if it is too long."""
    _, end = next(sentence_spans(statement))
    name = statement[:end].strip().rstrip(".:。")
    if len(name) <= _MAX_NAME_LENGTH:
        return name or statement
    return name[:_MAX_NAME_LENGTH].rsplit(" ", 1)[0].rstrip(",;:—–- ") + "…"


def split_at_rule_labels(paragraph: MarkdownBlock) -> list[ParagraphPart]:
    """Split a paragraph at its labels, including labels in parentheses and symbols such as ❌."""
    parts = RULE_LABELS.split(paragraph)
    if len(parts) == 1 and not parts[0].field:
        parts = _split_parenthesized_label(parts[0]) or [_label_example_by_emoji(parts[0])]
    if parts and _is_label_the_rule_subject(first := parts[0]):
        end = paragraph.text.index(first.text) + len(first.text)
        parts[0] = first._replace(field="", text=paragraph.text[:end])
    return parts


def parse_good_or_bad_caption(caption: str) -> str:
    """Return `good` or `bad` if a caption introduces an example, and otherwise an empty string."""
    match = _CAPTION.match(caption) if len(caption) < _MAX_CAPTION_LENGTH else None
    return _classify_good_or_bad_match(match) if match else ""


def has_good_or_bad_comments(code: str) -> bool:
    """Return whether comments such as `// BAD` mark a code block as examples."""
    return _VERDICT_COMMENT.search(code) is not None


def split_good_and_bad_examples(code: str, label: str) -> Iterator[tuple[str, str]]:
    """Yield the verdict and the code of each example, splitting at comments such as `// BAD`.

    `label` is the field that the text above the block names. It applies up to the first comment.
    """
    verdict, start = label if label in VERDICTS else "", 0
    for comment in _VERDICT_COMMENT.finditer(code):
        if verdict and (example := dedent(code[start : comment.start()]).strip()):
            yield verdict, example
        verdict, start = _classify_good_or_bad_match(comment), comment.end()
    if verdict and (example := dedent(code[start:]).strip()):
        yield verdict, example


def _classify_good_or_bad_match(match: re.Match[str]) -> str:
    return "bad" if match["bad"] else "good"


def _split_parenthesized_label(part: ParagraphPart) -> list[ParagraphPart]:
    """Split `Never deploy on a Friday (incident: 2024-11-08)`. Return nothing for other text."""
    if not part.text.endswith((")", ").")):
        return []
    text, _, inside = part.text.removesuffix(".").removesuffix(")").rpartition(" (")
    label, colon, value = inside.partition(": ")
    name = RULE_LABELS.get_field(label)
    if text and colon and name in ("rationale", "incident", "guard", "priority"):
        return [part._replace(text=text), part._replace(field=name, text=value)]
    return []


def _label_example_by_emoji(part: ParagraphPart) -> ParagraphPart:
    """Label a part as an example if it is a symbol such as ❌, followed by a sample."""
    if verdict := _VERDICT_SYMBOLS.get(part.text[:1]):
        text = part.text[1:].strip()
        is_quoted = text.startswith(("`", '"', "“"))
        if is_quoted or (text.endswith(".") and not contains_directive(text)):
            return part._replace(field=verdict, text=text)
    return part


def _is_label_the_rule_subject(part: ParagraphPart) -> bool:
    """Return whether a label is really the subject of a rule, as in `Date: use ISO 8601`."""
    if part.field == "other":
        if "example" in part.markdown[:16].lower():
            return False
    elif part.field not in METADATA_FIELDS:
        return False
    return part.text.count(" ") > 1 and states_lasting_practice(part.text)


def _set_rule_field_from_label(drafts: list[RuleDraft], name: str, value: str) -> None:
    if not drafts:
        return
    if name in VERDICTS:
        if draft := _find_rule_for_example(drafts, value):
            draft.set_field(name, value)
    elif name in ("how", "exception"):
        drafts[-1].append_sentence(value if name == "how" else f"Exception: {value}")
    elif name not in drafts[-1].fields:
        for draft in drafts:
            draft.set_field(name, value)


def _find_rule_for_example(drafts: list[RuleDraft], example: str) -> RuleDraft | None:
    """Return the only rule, or the rule that shares the most words with an example, if any."""
    if len(drafts) == 1:
        return drafts[0]
    words = set(_LONG_WORD.findall(example[:2000].lower()))

    def count_shared_words(draft: RuleDraft) -> int:
        return len(words.intersection(_LONG_WORD.findall(draft.statement[:600].lower())))

    best = max(drafts[-_MAX_EXAMPLE_CANDIDATES:], key=count_shared_words)
    return best if count_shared_words(best) else None
