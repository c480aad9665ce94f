"""Extract decisions from decision records and commit messages.

A record may follow Nygard's template or MADR, or be a log with several decisions in one file.
Memory notes use the same fields; see `notes.py`. The vocabulary is in `lexicon/decisions.toml`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.notices import Notice
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.records import Commit, Decision, ParsedSource, SourceFile
from kei_pipeline.sources.decision_status import (
    StatusReading,
    add_status_from_markup,
    flatten_html,
    read_status,
    remove_ruled_out_text,
)
from kei_pipeline.sources.fragments import SourceDocument, split_into_fragments
from kei_pipeline.sources.labels import ParagraphLabelParser, find_date, parse_priority
from kei_pipeline.sources.vocabulary import Vocabulary
from kei_pipeline.text.frontmatter import FrontMatter
from kei_pipeline.text.markdown import (
    MarkdownBlock,
    MarkdownBlockTree,
    blocks_to_plain_text,
    parse_markdown_blocks,
    plain_text,
    truncate_to_line_limit,
)
from kei_pipeline.text.slugs import make_unique_name, slugify

COMMIT_SOURCE_PREFIX = "commit:"
"""Starts the `source` of a decision that comes from a commit."""

PARTLY_SUPERSEDED_PREFIX = "part of "
"""Starts a reference to a decision that is only partly superseded, and so stays in force."""

_LABELS = ParagraphLabelParser(lexicon.load_toml("decisions")["labels"])
_UNLABELLED = ""
_ONE_LINE_FIELDS = ("status", "date", "scope", "priority", "replaces", "replaced_by")
_FRONT_MATTER_KEYS = {"replaces": "supersedes", "replaced_by": "superseded-by"}
_DEFAULT_PRIORITY = 5

_CHOICES = Vocabulary("decisions", "choices")
_STATED_CHOICE = _CHOICES.pattern("stated", re.I | re.M)
_CONDITIONAL_CLAUSE = lazy_pattern(rf"\b{_CHOICES.regex('condition')} [^\n.,;:]{{1,80}}", re.I)
_REJECTED_OPTION = lazy_pattern(
    rf"{_CHOICES.regex('before_rejected')} ([^\n,;:()]{{1,80}}?)"
    rf"(?=\.?$|[,;:(]|\. | {_CHOICES.regex('after_rejected')}\b)",
    re.I | re.M,
)
_MADR_OUTCOME = _CHOICES.pattern("madr_outcome", re.I | re.M)

_LINKS = Vocabulary("decisions", "links")
_LINK = (
    rf"(?P<partly>{_LINKS.regex('partly')} )?"
    rf"(?:(?P<replaces>{_LINKS.regex('replaces')})|{_LINKS.regex('replaced_by')}):?[*_]* "
    rf"(?P<target>(?:(?! {_LINKS.regex('next_link')}|\. )[^\n]){{1,400}})"
)
_LINK_IN_STATUS = lazy_pattern(_LINK, re.I)
_LINK_IN_PROSE = lazy_pattern(_LINKS.regex("subject") + _LINK, re.I | re.M)
_NO_REFERENCE = _LINKS.words("no_reference")
_MARKDOWN_OR_WIKI_LINK = lazy_pattern(r"\]\(<?([^()\s<>]{1,300})|\[\[([^\[\]|]{1,200})")

_RECORDS = Vocabulary("decisions", "records")
_IGNORED_FILE = _RECORDS.pattern("ignored_files", re.I)
_IGNORED_SECTION = _RECORDS.pattern("ignored_sections", re.I)
_LOG_NAME = _RECORDS.word_pattern("log", re.I)
_NUMBERED_FILE = lazy_pattern(r"(?:adr-?)?\d", re.I)
_TITLE_NUMBER = lazy_pattern(
    r"^(?:(?:\d{4}-\d\d-\d\d|(?:adr|dr?)[ -]?#?\d+)(?:[.:]| [-–—])?|\d+(?:[.:]| [-–—])) +", re.I
)

_COMMITS = Vocabulary("decisions", "commits")
_CONVENTIONAL_PREFIX = lazy_pattern(r"(?P<type>\w+)(?:\((?P<scope>[^()]*)\))?!?: +")
_DECISION_TYPES = _COMMITS.words("types")
_IGNORED_SUBJECTS = _COMMITS.affixes("ignored_prefixes")
_DECIDING_VERB = _COMMITS.word_pattern("deciding_verbs", re.I)
_SWITCHING_VERB = _COMMITS.word_pattern("switching_verbs", re.I)
_REASON = _COMMITS.word_pattern("reason", re.I)
_DECISION_LABEL = lazy_pattern(rf"^\W{{0,2}}{_COMMITS.regex('labels')}\W{{0,2}}:", re.I | re.M)
_RECORD_PATH = lazy_pattern(rf"(?:^|/){_COMMITS.regex('record_folders')}/.*\.md$")


class _DecisionFieldValue(NamedTuple):
    text: str
    line: int
    markdown: str


class _DecisionRecordSection(NamedTuple):
    heading: MarkdownBlock
    body: list[MarkdownBlock]


def read_decision_record(document: SourceDocument) -> ParsedSource:
    """Return the decisions in a record or a log. Such a file has no fragments and no rules."""
    file, body = document.file, document.blocks
    source = split_into_fragments(document).source
    if _IGNORED_FILE.fullmatch(file.slug.rpartition("/")[2]):
        return ParsedSource(source)
    decisions: dict[str, Decision] = {}
    warnings = list(source.warnings)
    id_counts = Counter[str]()
    entries = _find_decision_log_entries(body, file.slug)
    for heading, blocks in entries:
        title = plain_text(heading.text)
        id_ = f"{file.slug}::{slugify(title) or 'decision'}"
        id_counts[id_] += 1
        id_ = make_unique_name(id_ if id_counts[id_] == 1 else f"{id_}-{id_counts[id_]}", decisions)
        fields = DecisionFields(blocks)
        decision = fields.to_decision(id_, _strip_title_number(title), file.path, heading.line)
        decisions[id_] = decision._replace(decided_at=decision.decided_at or find_date(title))
        warnings += fields.find_warnings(file.path)
    if not entries:
        fields = DecisionFields(body, document.front_matter)
        fields.read_status_from_html(document.front_matter)
        if any(field in fields for field in ("choice", "status", "context", _UNLABELLED)):
            decisions[file.slug] = _make_decision_from_file(file, body, fields, source.title)
        warnings += fields.find_warnings(file.path)
    source = source._replace(warnings=tuple(warnings))
    return ParsedSource(source, decisions=tuple(decisions.values()))


def extract_commit_decision(commit: Commit) -> Decision | None:
    """Return the decision that a commit message records. Most commits only describe a change."""
    prefix = _CONVENTIONAL_PREFIX.match(commit.subject)
    title = commit.subject[prefix.end() :] if prefix else commit.subject
    if not _is_decision_commit(commit, prefix["type"].lower() if prefix else "", title):
        return None
    fields = DecisionFields(parse_markdown_blocks(commit.body))
    id_, source = COMMIT_SOURCE_PREFIX + commit.sha[:10], COMMIT_SOURCE_PREFIX + commit.sha
    decision = fields.to_decision(id_, title, source, 1)
    paragraphs = fields.unlabelled_text.split("\n")
    choice = fields.get_text("choice") or next(filter(announces_decision, paragraphs), title)
    rejected = decision.alternatives_rejected or find_rejected_option(f"{choice}\n{title}")
    return decision._replace(
        choice=choice,
        why=decision.why or fields.unlabelled_text or title.partition(" because ")[2],
        alternatives_rejected=rejected,
        scope=decision.scope or (prefix and prefix["scope"]) or "",
        decided_at=commit.committed_at,
    )


def declares_decision(commit: Commit) -> bool:
    """Return whether a commit says that it is a decision, and does not only explain a change."""
    prefix = _CONVENTIONAL_PREFIX.match(commit.subject)
    title = commit.subject[prefix.end() :] if prefix else commit.subject
    return bool(
        (prefix and prefix["type"].lower() in _DECISION_TYPES)
        or _DECIDING_VERB.match(title)
        or _DECISION_LABEL.search(commit.body)
        or announces_decision(title)
    )


def announces_decision(text: str) -> bool:
    """Return whether a text says that a choice was made.

    A choice inside a condition does not count: `Fix a crash when the user decided to cancel`.
    """
    return _STATED_CHOICE.search(_CONDITIONAL_CLAUSE.sub("", text)) is not None


def find_rejected_option(choice: str) -> str:
    """Return the Y of `X instead of Y` and similar wordings, or an empty string."""
    match = _REJECTED_OPTION.search(choice[:2000])
    return match[1].strip() if match else ""


class DecisionFields:
    """The fields of one decision, collected from headings, labelled lines and front matter."""

    def __init__(self, body: list[MarkdownBlock], front_matter: FrontMatter | None = None) -> None:
        self._values: defaultdict[str, list[_DecisionFieldValue]] = defaultdict(list)
        self._status_label_line = 0
        if front_matter is not None:
            self._read_front_matter(front_matter)
        self._read_body(body)

    def __contains__(self, field: str) -> bool:
        return bool(self._values.get(field))

    def get_text(self, field: str) -> str:
        return "\n".join(value.text for value in self._values[field])

    @property
    def unlabelled_text(self) -> str:
        return self.get_text(_UNLABELLED)

    def read_status_from_html(self, document: FrontMatter) -> None:
        """If the Markdown gives no status, look for one in badges and HTML blocks."""
        if "status" not in self and re.search(r"<|/badge/", document.body):
            text = flatten_html(truncate_to_line_limit(document.body))
            flattened = DecisionFields(MarkdownBlockTree(text, document.body_line).blocks)
            self._values["status"] = flattened._values["status"]

    def to_decision(self, id_: str, title: str, source: str, line: int) -> Decision:
        """Build the decision. `line` is the line of its title.

        A decision with no date gets that line's date from git, which edits to the body leave alone.
        """
        outcome = self.get_text("choice") or self.unlabelled_text
        choice, reason, chosen_option = _parse_madr_outcome(outcome)
        reasons = (reason, self.get_text("why"), self.get_text("context"))
        options = [text.removeprefix("- ") for text in self.get_text("rejected").split("\n")]
        rejected = "; ".join(o for o in options if o and not _is_same_option(o, chosen_option))
        priority = parse_priority(self.get_text("priority"))
        status = self.get_text("status")
        date = find_date(self.get_text("date")) or find_date(status or self.unlabelled_text[:20])
        return Decision(
            id=id_,
            title=title,
            choice=choice or title,
            source=source,
            line=line,
            why="\n".join(filter(None, reasons)),
            alternatives_rejected=rejected or find_rejected_option(choice.partition("\n")[0]),
            scope=self.get_text("scope"),
            priority=_DEFAULT_PRIORITY if priority is None else priority,
            decided_at=date,
            status=self._read_status().status,
            replaces=self._find_references("replaces"),
            replaced_by=self._find_references("replaced_by"),
        )

    def find_warnings(self, source: str) -> Iterator[Notice]:
        """Yield a warning for each value that could not be understood."""
        if warning := self._read_status().warning:
            line = self._values["status"][0].line if "status" in self else self._status_label_line
            yield Notice(source, line, warning)
        if "date" in self and not find_date(date := self.get_text("date")):
            message = (
                f"'{date[:40]}' is not a recognized date, so the date is taken from git history;"
                " write it like 2026-01-31"
            )
            yield Notice(source, self._values["date"][0].line, message)

    def _read_status(self) -> StatusReading:
        if "status" in self:
            values = self._values["status"]
            return read_status(
                "\n".join(add_status_from_markup(v.text, v.markdown) for v in values)
            )
        if "replaced_by" in self:
            return StatusReading("superseded")
        if self._status_label_line and "replaces" not in self:
            return read_status("")
        return StatusReading("accepted")

    def _find_references(self, field: str) -> tuple[str, ...]:
        """Return the references under `replaces` or `replaced_by`, and those stated in prose."""
        names = [
            name for value in self._values[field] for name in _parse_link_targets(value.markdown)
        ]
        for section in ("status", _UNLABELLED, "choice", "context", "other"):
            is_status = section == "status"
            pattern = _LINK_IN_STATUS if is_status else _LINK_IN_PROSE
            for value in self._values[section]:
                markdown = remove_ruled_out_text(value.markdown) if is_status else value.markdown
                for link in pattern.finditer(markdown):
                    if field == ("replaces" if link["replaces"] else "replaced_by"):
                        prefix = PARTLY_SUPERSEDED_PREFIX if link["partly"] else ""
                        names += [prefix + name for name in _parse_link_targets(link["target"])]
        return tuple(dict.fromkeys(names))

    def _read_front_matter(self, front_matter: FrontMatter) -> None:
        for field in _ONE_LINE_FIELDS:
            value = front_matter.get(_FRONT_MATTER_KEYS.get(field, field))
            key = re.search(rf"(?im)^{field} *:", front_matter.raw) if field == "status" else None
            line = 1
            if key:
                line = front_matter.body_line - 1 - front_matter.raw.count("\n", key.start())
                self._status_label_line = line
                value = _status_value_to_text(value)
            for text in value if isinstance(value, list) else [value]:
                if isinstance(text, str):
                    self._add(field, text.strip(), line, text)

    def _read_body(self, body: list[MarkdownBlock]) -> None:
        open_headings = [(0, _UNLABELLED)]  # the level of each, and the field that it introduces
        pending_field = ""
        for block in body:
            if block.kind != "heading":
                pending_field = self._read_block(block, pending_field or open_headings[-1][1])
                continue
            while open_headings[-1][0] >= block.level:
                open_headings.pop()
            outer_field, pending_field = open_headings[-1][1], ""
            field = "other" if outer_field == "other" else _decision_field_for_heading(block)
            if outer_field == "rejected" and not field:  # an option, with its pros and cons below
                self._add("rejected", plain_text(block.text), block.line, block.markdown)
                field = "other"
            if field == "status":
                self._add("status", "", block.line, "")
            elif not field or (outer_field, field) == ("status", "rejected"):
                self._read_status_in_heading(block, outer_field)
            open_headings.append((block.level, field or outer_field))

    def _read_status_in_heading(self, heading: MarkdownBlock, section: str) -> None:
        """Read `## Status: Accepted`, or `### Accepted` below `## Status`."""
        label, colon, value = plain_text(heading.text).partition(":")
        if colon and _LABELS.get_field(label) == "status":
            self._add("status", value.strip(), heading.line, heading.markdown)
        elif section == "status" and "status" not in self:
            self._add("status", plain_text(heading.text), heading.line, heading.markdown)

    def _read_block(self, block: MarkdownBlock, section: str) -> str:
        """Read a block that belongs to the field `section`, unless it has labels of its own.

        If it ends in a label with no value, return that field: the next block is the value.
        """
        if block.kind == "paragraph":
            return self._read_paragraph(block, section)
        if block.kind == "list":
            for item in block.children:
                self._read_item(item, section)
        else:
            self._read_table_or_code(block, section)
        return ""

    def _read_item(self, item: MarkdownBlock, section: str) -> None:
        first = item.children[0] if item.children else item
        if (
            first.kind == "paragraph"
            and _decision_field_for_paragraph(first)
            and section != "rejected"
        ):
            pending_field = self._read_paragraph(first, section)
            for block in item.children[1:]:
                self._read_block(block, pending_field or section)
            return
        if section == "rejected":  # keep the name of the option, without its pros and cons
            item = replace(item, children=item.children[:1])
        self._add(section, blocks_to_plain_text([item]), item.line, first.markdown)

    def _read_paragraph(self, block: MarkdownBlock, section: str) -> str:
        # In these sections, `Rejected:` and `Why:` are part of the text. A date or a link is not.
        ignores_labels = section in ("status", "rejected", "other")
        if ignores_labels and _decision_field_for_paragraph(block) not in (
            "date",
            "replaces",
            "replaced_by",
        ):
            # A status may be a history with one line per step. Other line breaks mean nothing.
            lines = block.text.split("\n") if section == "status" else [block.text]
            self._add(section, "\n".join(map(plain_text, lines)), block.line, block.markdown)
            return ""
        pending_field = ""
        for part in _LABELS.split(block):
            field, text, markdown = part.field or section, part.text, part.markdown
            if part.field in _ONE_LINE_FIELDS:
                text, _, text_below = text.partition("\n")
                markdown, _, markdown_below = markdown.partition("\n")
                markdown = markdown.partition(":")[2].lstrip("* ")
                self._add(section, plain_text(text_below), part.line + 1, markdown_below)
            self._add(field, plain_text(text), part.line, markdown)
            pending_field = "" if text else field
        return pending_field

    def _read_table_or_code(self, block: MarkdownBlock, section: str) -> None:
        if section in (_UNLABELLED, "status") and self._read_status_column(block, section):
            return
        for row in block.children or [block]:
            cells = row.children  # some records keep the status and date in a two-column table
            field = _LABELS.get_field(plain_text(cells[0].text)) if len(cells) == 2 else ""
            if field in _ONE_LINE_FIELDS and section in (_UNLABELLED, "status"):
                self._add(field, plain_text(cells[1].text), row.line, cells[1].markdown)
            else:
                self._add(section, blocks_to_plain_text([row]), row.line, "")

    def _read_status_column(self, table: MarkdownBlock, section: str) -> bool:
        """Read a table that has a Status column, and return whether it is one."""
        header, *rows = table.children or [table]
        fields = [_LABELS.get_field(plain_text(cell.text)) for cell in header.children]
        is_label_and_value = len(fields) == 2 and not fields[1]
        if "status" not in fields or not rows or is_label_and_value:
            return False
        if section != "status" and (len(rows) > 1 or "status" in self or "choice" in self):
            return False  # the status of something else, such as a list of tasks
        for row in rows:
            cells = dict(zip(fields, row.children, strict=False))
            text = " ".join(plain_text(cells[f].text) for f in ("status", "date") if f in cells)
            self._add("status", text.strip(), row.line, cells["status"].markdown)
        return True

    def _add(self, field: str, text: str, line: int, markdown: str) -> None:
        if field == "status":
            self._status_label_line = self._status_label_line or line
        if text:
            self._values[field].append(_DecisionFieldValue(text, line, markdown))


# Field values


def _decision_field_for_heading(heading: MarkdownBlock) -> str:
    """Return the field that a heading introduces, ignoring any section number or emoji."""
    return _LABELS.get_field(re.sub(r"^(?:[^\w-]|\d)+", "", plain_text(heading.text)))


def _status_value_to_text(value: object) -> str:
    """Return a front matter value as text, with one line for each step of a history."""
    if isinstance(value, dict):
        is_one_step = "status" in value
        steps = [value.values()] if is_one_step else value.items()
        return "\n".join("; ".join(v for v in step if isinstance(v, str)) for step in steps)
    if isinstance(value, list):
        separator = ", " if all(isinstance(item, str) for item in value) else "\n"
        return separator.join(_status_value_to_text(v) for v in value if not isinstance(v, list))
    return value if isinstance(value, str) else ""


def _decision_field_for_paragraph(paragraph: MarkdownBlock) -> str:
    """Return the field of the label that a paragraph starts with, or an empty string."""
    parts = _LABELS.split(paragraph)
    return parts[0].field if parts else ""


def _parse_link_targets(markdown: str) -> list[str]:
    """Return the targets of the links in a value, or its text if it has no links."""
    targets = [url or page for url, page in _MARKDOWN_OR_WIKI_LINK.findall(markdown)]
    text = markdown.strip().strip("*[]. ")
    return targets or ([] if text.lower() in _NO_REFERENCE else [text])


def _parse_madr_outcome(outcome: str) -> tuple[str, str, str]:
    """Return the choice, the reason and the option's name from `Chosen option: "X", because Y`."""
    match = _MADR_OUTCOME.match(outcome)
    if match is None:
        return outcome, "", ""
    option = match[1].strip('"“”. ')
    return option + outcome[match.end() :], match[2] or "", option


def _is_same_option(option: str, chosen: str) -> bool:
    """Return whether a considered option is the chosen one, which often has a shorter name."""
    short, long = sorted((option.casefold().strip('"“”. '), chosen.casefold()), key=len)
    return bool(short) and (
        short == long
        or long.startswith(tuple(short + separator for separator in (":", " (", " -", " –", " —")))
        or long.endswith(f": {short}")
    )


# Records and logs


def _find_decision_log_entries(
    body: list[MarkdownBlock], slug: str
) -> list[_DecisionRecordSection]:
    """Return the sections that are one decision each, or none if the whole file is one."""
    chapters = list(filter(_contains_decision, _split_decision_sections(body, 1)))
    if len(chapters) > 1:
        return chapters
    sections = _split_decision_sections(body, 2)
    fields = {_decision_field_for_heading(h) for h, _ in sections if not _LOG_NAME.search(h.text)}
    is_numbered = _NUMBERED_FILE.match(slug.rpartition("/")[2])
    if {"choice", "status"} & fields or (
        is_numbered and not any(map(_contains_decision, sections))
    ):
        return []
    entries = [entry for section in sections for entry in _expand_into_subsections(section)]
    entries = [entry for entry in entries if entry.body and _is_decision_heading(entry.heading)]
    return entries if _LOG_NAME.search(slug) or any(map(_contains_decision, entries)) else []


def _expand_into_subsections(section: _DecisionRecordSection) -> list[_DecisionRecordSection]:
    """Return the subsections of a section that only groups them, by year say, or else itself."""
    body = section.body
    subsections = [
        sub for sub in _split_decision_sections(body, 3) if _is_decision_heading(sub.heading)
    ]
    starts_with_entry = bool(body) and body[0].kind == "heading" and _is_decision_heading(body[0])
    is_group = starts_with_entry or any(map(_contains_decision, subsections))
    return subsections if is_group else [section]


def _split_decision_sections(body: list[MarkdownBlock], level: int) -> list[_DecisionRecordSection]:
    sections: list[_DecisionRecordSection] = []
    blocks: list[MarkdownBlock] = []
    for block in body:
        if block.kind == "heading" and block.level <= level:
            blocks = []
            if block.level == level:
                sections.append(_DecisionRecordSection(block, blocks))
        else:
            blocks.append(block)
    return sections


def _is_decision_heading(heading: MarkdownBlock) -> bool:
    return not (
        _decision_field_for_heading(heading) or _IGNORED_SECTION.fullmatch(plain_text(heading.text))
    )


def _contains_decision(section: _DecisionRecordSection) -> bool:
    fields = DecisionFields(section.body)
    return "choice" in fields or "status" in fields


def _make_decision_from_file(
    file: SourceFile, body: list[MarkdownBlock], fields: DecisionFields, source_title: str
) -> Decision:
    """Return the decision of a file that is a single record."""
    heading = next((block for block in body if block.kind == "heading"), None)
    stem = file.slug.rpartition("/")[2]
    if heading and not _decision_field_for_heading(heading):
        title, line = plain_text(heading.text), heading.line
    else:
        title = source_title or re.sub(r"^[\d-]+", "", stem).replace("-", " ")
        line = body[0].line if body else 1
    decision = fields.to_decision(file.slug, _strip_title_number(title) or stem, file.path, line)
    return decision._replace(decided_at=decision.decided_at or find_date(stem))


def _strip_title_number(title: str) -> str:
    return _TITLE_NUMBER.sub("", title) or title


# Commits


def _is_decision_commit(commit: Commit, commit_type: str, title: str) -> bool:
    if commit.subject.lower().startswith(_IGNORED_SUBJECTS):
        return False
    if _DECISION_LABEL.search(commit.body):
        return True
    if commit.paths and all(map(_RECORD_PATH.search, commit.paths)):
        return False  # the record that it adds is the decision
    if commit_type in _DECISION_TYPES or _DECIDING_VERB.match(title):
        return True
    message = f"{title}\n{commit.body}"
    is_switch = _SWITCHING_VERB.match(title) and (
        find_rejected_option(title) or title.lower().startswith("switch")
    )
    is_explained = _REASON.search(message) or (commit_type != "fix" and commit.body.count(" ") > 5)
    return bool(announces_decision(message) or (is_switch and is_explained))
