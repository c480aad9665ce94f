"""Parse a blueprint in Markdown or YAML into the fields that the JSON format has."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise
from typing import Any, NamedTuple

import yaml

from kei_pipeline import lexicon
from kei_pipeline.errors import KeiError
from kei_pipeline.sources.brands.schema import to_snake_case
from kei_pipeline.text.encoding import replace_surrogates
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.markdown import (
    Heading,
    MarkdownBlockTree,
    blank_out_html_comments,
    clean_pasted_text,
    parse_inline_markdown,
    plain_text,
)
from kei_pipeline.text.slugs import make_unique_name

FALSE_STRINGS = ("false", "no", "none", "null", "0", "")

_MAX_YAML_VALUES = 100_000  # aliases can multiply the values of a short file
_PROSE_FIELDS = ("email_summary", "copy_outline", "section_summary", "design_concept")
_SINGLE_FIELDS = ("brand", "campaign", "content_type", "section_id", "order")
_LINE_MARKERS = re.compile(r"\s*(?:>\s*)*(?P<item>(?:[-*+•]|\d+[.)])\s+)?(?P<heading>#+\s+)?")
_TABLE_ROW = re.compile(r"\s*\|([^|]*)\|(.*)\|\s*")
_IMAGE = re.compile(r"!\[([^\]]*)\]\([^)]*\)")
_COLOUR_AS_COMMENT = re.compile(r"[ \t]+(#(?:[0-9a-fA-F]{3}){1,2})\b")


class _Statement(NamedTuple):
    """A line of a Markdown blueprint, with the wrapped lines that continue it."""

    line: int
    markdown: str
    is_heading: bool
    follows_gap: bool


class LocatedFields(dict[str, Any]):
    """The fields of a blueprint or of a section, with the lines on which they are written."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}

    def add(self, field: str, value: Any, line: int, path: str) -> None:
        """Set a field. Text that is given several times is kept in a list."""
        if field in _SINGLE_FIELDS and _is_same_name(self.get(field), value):
            return
        if field in self and field in (*_SINGLE_FIELDS, "content_blueprint"):
            raise KeiError(f"'{field}' is already given on line {self.lines[field]}", path, line)
        if field in self:
            earlier = self[field]
            value = [*(earlier if isinstance(earlier, list) else [earlier]), value]
        self[field] = value
        self.lines.setdefault(field, line)


def find_field_line(data: object, field: str = "") -> int | None:
    """Return the line of a field, or else of its section. A JSON blueprint has no lines."""
    return data.lines.get(field, data.line) if isinstance(data, LocatedFields) else None


def parse_yaml_blueprint(text: str, path: str) -> LocatedFields:
    """Parse YAML. Sections are a list, or a mapping from their ids."""
    document = _load_yaml(_normalize(text), path)
    if not isinstance(document, LocatedFields):
        raise KeiError("a blueprint must have 'sections:', followed by a list of sections", path, 1)
    email = _rename_fields(document, "email", path)
    raw, line = email.get("content_blueprint"), email.lines.get("content_blueprint", 1)
    if isinstance(raw, LocatedFields):
        sections = [_parse_yaml_section(raw[key], raw.lines[key], path, key) for key in raw]
    elif isinstance(raw, list):
        sections = [_parse_yaml_section(item, line, path) for item in raw]
    else:
        sections = []
    if not sections:
        raise KeiError("'sections' must be a list of one or more sections", path, line)
    return _attach_sections(email, sections)


def parse_markdown_blueprint(text: str, path: str) -> LocatedFields:
    """Parse Markdown. Headings start sections, and the text before them describes the email."""
    document = split_front_matter(clean_pasted_text(_normalize(text)))
    email = LocatedFields(1)
    first_field_line = document.body_line - document.raw.count("\n") - 1
    front_matter = _load_yaml("\n" * (first_field_line - 1) + document.raw, path)
    if isinstance(front_matter, LocatedFields):
        email = _rename_fields(front_matter, "email", path)
    body = blank_out_html_comments(document.body)
    lines = list(enumerate(body.split("\n"), document.body_line))
    headings = _find_section_headings(MarkdownBlockTree(body).headings)
    if not headings:
        raise KeiError("has no sections; start each with a heading, such as '## Hero'", path, 1)
    _read_labelled_lines(email, lines[: headings[0].first], "email", path)
    sections = []
    ids: set[str] = set()
    for heading, following in pairwise([*headings, Heading(0, "", len(lines), len(lines))]):
        section = LocatedFields(lines[heading.first][0])
        _read_labelled_lines(section, lines[heading.end : following.first], "section", path)
        title = lexicon.compile_named_regex("blueprints", "section_number").sub("", heading.text)
        name, _, headline = plain_text(title).partition(": ")
        section.setdefault("headline", headline)
        section.setdefault("section_id", make_unique_name(to_snake_case(name), ids, separator="_"))
        ids.add(section["section_id"])
        sections.append(_describe_image(section))
    return _attach_sections(email, sections)


def _is_same_name(one: object, other: object) -> bool:
    return to_snake_case(str(one)) == to_snake_case(str(other))


def _normalize(text: str) -> str:
    """Undo what word processors do to text: no-break spaces, and accents as separate characters."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _find_section_headings(headings: list[Heading]) -> list[Heading]:
    """Return the top headings, below the title and after any that describe the whole email."""
    top = headings[0] if headings else None
    while headings:
        first, others = headings[0], headings[1:]
        named = sum(not _find_field(other.text, "section") for other in others)
        is_title = all(other.level > first.level for other in others) and (
            first.level == 1 or (first is top and named > 1)
        )
        if not (is_title or _find_field(first.text, "email")):
            break
        headings = others
    level = min((heading.level for heading in headings), default=0)
    return [heading for heading in headings if heading.level == level]


def _read_labelled_lines(
    fields: LocatedFields, lines: list[tuple[int, str]], scope: str, path: str
) -> None:
    """Add the labelled lines to their fields. Other text is the summary, or the section's copy."""
    default = "email_summary" if scope == "email" else "copy_outline"
    current = default  # the field of the last label that had no value on its own line
    under_heading = has_text = False
    for number, markdown, is_heading, follows_gap in _iter_statements(lines, scope):
        text = _strip_markup(markdown)
        label, colon, value = text.partition(":")
        field = _find_field(label, scope) if colon or is_heading else None
        if field and value.strip() and field != "content_blueprint":
            fields.add(field, value.strip(), number, path)
            current = default
        elif field:
            current = default if field == "content_blueprint" else field
            under_heading, has_text = is_heading and field in _PROSE_FIELDS, False
        else:
            # A label takes the next block, and a heading takes all prose up to the next label.
            takes_one_line = current in (*_SINGLE_FIELDS, "headline")
            is_over = takes_one_line or (follows_gap and not under_heading)
            if is_heading or (has_text and is_over):
                current = default
            fields.add(current, text, number, path)
            has_text = True


def _strip_markup(markdown: str) -> str:
    return plain_text(parse_inline_markdown(markdown)).replace("`", "").strip()


def _iter_statements(lines: list[tuple[int, str]], scope: str) -> Iterator[_Statement]:
    """Yield the lines, each joined to the one it continues, unless that is a one-line value."""
    pending: _Statement | None = None
    follows_gap = can_continue = False
    for number, line in lines:
        markers = _LINE_MARKERS.match(line)
        assert markers  # every part of the pattern is optional
        row = _TABLE_ROW.fullmatch(line)
        text = f"{row[1].strip()}: {row[2]}" if row else line[markers.end() :]
        text = _IMAGE.sub(r"Image: \1 (supplied)", text).strip()
        if not re.search(r"[^\W_]", text):
            follows_gap, can_continue = True, False
            continue
        label, colon, value = _strip_markup(text).partition(":")
        field = _find_field(label, scope) if colon else None
        is_heading = bool(markers["heading"])
        if pending and can_continue and not (field or row or markers["item"] or is_heading):
            pending = pending._replace(markdown=f"{pending.markdown} {text}")
            continue
        if pending:
            yield pending
        pending, follows_gap = _Statement(number, text, is_heading, follows_gap), False
        is_prose = field is None or (field in (*_PROSE_FIELDS, "clinical_fact_covered") and value)
        can_continue = bool(is_prose) and not (is_heading or row)
    if pending:
        yield pending


def _parse_yaml_section(raw: Any, line: int, path: str, name: str = "") -> LocatedFields:
    """Parse a section: its fields, or `name: fields`, or `name: copy`."""
    if not isinstance(raw, LocatedFields):
        if not name:
            raise KeiError("each section must be a mapping, such as '- id: hero'", path, line)
        section = LocatedFields(line)
        section.update(section_id=name, copy_outline=_flatten(raw))
        return section
    names = lexicon.load_toml("blueprints")["section_names"]
    by_label = {to_snake_case(label): value for label, value in raw.items()}
    name = name or next((to_snake_case(str(by_label[n])) for n in names if by_label.get(n)), "")
    if len(raw) == 1 and not name and not _find_field(key := next(iter(raw)), "section"):
        return _parse_yaml_section(raw[key], raw.line, path, key)
    section = _rename_fields(raw, "section", path)
    for label, value in raw.items():
        if to_snake_case(label) == "order":
            section.add("order", value, raw.lines[label], path)
        # As in Markdown, other text is copy. With the keys of JSON, it is ignored as it is there.
        elif not (_find_field(label, "section") or to_snake_case(label) in names) and (
            value and "section_id" not in raw
        ):
            section.add("copy_outline", _flatten({label: value}), raw.lines[label], path)
    if not section.setdefault("section_id", name):
        raise KeiError("the section needs an 'id'", path, section.line)
    return _describe_image(section)


def _rename_fields(raw: LocatedFields, scope: str, path: str) -> LocatedFields:
    """Return the fields that have a known label, under their JSON names."""
    fields = LocatedFields(raw.line)
    for label, value in raw.items():
        if (field := _find_field(label, scope)) and value is not None:
            flat = value if field == "content_blueprint" else _flatten(value)
            fields.add(field, flat, raw.lines[label], path)
    return fields


def _flatten(value: Any) -> Any:
    """Turn mappings back into text: YAML reads the copy `- Button: Book now` as one."""
    if isinstance(value, dict):
        pairs = ((key, _flatten(item)) for key, item in value.items())
        return [
            f"{k}: {'; '.join(map(str, v)) if isinstance(v, list) else v or ''}" for k, v in pairs
        ]
    return [_flatten(item) for item in value] if isinstance(value, list) else value


def _describe_image(section: LocatedFields) -> LocatedFields:
    """Add the description of an image, as in `Image: a loaf on a board`, to the design."""
    image = section.get("assigned_images")
    if isinstance(image, str) and to_snake_case(image).partition("_")[0] in FALSE_STRINGS:
        del section["assigned_images"]
    elif isinstance(image, str) and " " in image:
        section["design_concept"] = [section.get("design_concept"), f"Image: {image}"]
    return section


def _attach_sections(email: LocatedFields, sections: list[LocatedFields]) -> LocatedFields:
    for position, section in enumerate(sections, 1):
        section.setdefault("order", position)
    email["content_blueprint"] = sections
    return email


def _find_field(label: str, scope: str) -> str | None:
    return _load_labels(scope).get(to_snake_case(label))


@cache
def _load_labels(scope: str) -> dict[str, str]:
    table = lexicon.load_toml("blueprints")[scope]
    return {label: field for field, labels in table.items() for label in (field, *labels.split())}


def _load_yaml(text: str, path: str) -> Any:
    """Parse YAML. Scalars stay text, so that `06:30` and `No` mean what they say."""
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return _YamlConverter(text, path).convert(root) if root else None
    except yaml.MarkedYAMLError as error:
        problem = str(error.problem)
        advice = "; put text that contains ': ' in quotes" if "mapping values" in problem else ""
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise KeiError(f"not valid YAML: {problem}{advice}", path, line) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise KeiError(f"not valid YAML: {error.reason}", path, line) from None
    except RecursionError:
        raise KeiError("not valid YAML: nested too deeply", path) from None


class _YamlConverter:
    """Turns YAML nodes into text, lists and `LocatedFields`."""

    def __init__(self, text: str, path: str) -> None:
        self._text = text
        self._path = path
        self._values = count()

    def convert(self, node: yaml.Node) -> Any:
        if next(self._values) > _MAX_YAML_VALUES:
            raise KeiError(f"exceeds the limit of {_MAX_YAML_VALUES:,} values", self._path)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item) for item in node.value]
        if not isinstance(node, yaml.ScalarNode):
            return self._convert_mapping(node)
        if not node.style and (colour := _COLOUR_AS_COMMENT.match(self._text, node.end_mark.index)):
            message = f"YAML reads '{colour[1]}' as a comment; put the value in quotes"
            raise KeiError(message, self._path, node.end_mark.line + 1)
        return None if node.tag.endswith(":null") else replace_surrogates(node.value)

    def _convert_mapping(self, node: yaml.Node) -> LocatedFields:
        fields = LocatedFields(node.start_mark.line + 1)
        merged: dict[str, Any] = {}
        for key, value in node.value:
            name, line = str(self.convert(key)), key.start_mark.line + 1
            if name in fields:
                message = f"'{name}' is already given on line {fields.lines[name]}"
                raise KeiError(message, self._path, line)
            if isinstance(item := self.convert(value), dict) and name == "<<":
                merged = item
            else:
                fields[name], fields.lines[name] = item, line
        for name in [name for name in merged if name not in fields]:
            fields[name], fields.lines[name] = merged[name], fields.line
        return fields
