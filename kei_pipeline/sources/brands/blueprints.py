"""Find and read blueprints. A blueprint is the plan of one email, section by section."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.sources.brands.blueprint_formats import (
    FALSE_STRINGS,
    find_field_line,
    parse_markdown_blueprint,
    parse_yaml_blueprint,
)
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import CONTENT_TYPES, to_snake_case
from kei_pipeline.sources.read_file import list_visible_dir_entries, read_text
from kei_pipeline.text.globs import find_matching_files, is_glob
from kei_pipeline.text.tables import parse_json
from kei_pipeline.workspace import Workspace

_PARSERS: dict[str, Callable[[str, str], Any]] = {
    ".json": parse_json,
    ".md": parse_markdown_blueprint,
    ".markdown": parse_markdown_blueprint,
    ".yaml": parse_yaml_blueprint,
    ".yml": parse_yaml_blueprint,
}
BLUEPRINT_SUFFIXES = tuple(_PARSERS)


@dataclass(frozen=True)
class BlueprintSection:
    id: str
    order: int
    headline: str = ""
    copy: str = ""
    """The text of the section, or an outline of it."""
    summary: str = ""
    design_concept: str = ""
    clinical_fact: str = ""
    has_image: bool = False
    content_tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Blueprint:
    path: str
    sections: tuple[BlueprintSection, ...]
    """The sections, in the order in which they appear in the email."""
    summary: str = ""
    content_type: str = "email"
    brand: str | None = None
    audience: str | None = None
    campaign: str | None = None
    """The campaign's slug, `none` if there is no campaign, or None if it is not stated."""
    content_tags: tuple[str, ...] = ()

    def position(self, section: BlueprintSection) -> str:
        """Return `first`, `middle` or `last`."""
        if section == self.sections[0]:
            return "first"
        return "last" if section == self.sections[-1] else "middle"


def find_blueprints(workspace: Workspace) -> list[Path]:
    """Return the files that `navigate.blueprints` names. Folders are read two levels deep."""
    candidates: list[Path] = []
    for location in workspace.settings.blueprints:
        path = workspace.locate(location)
        if path.is_dir():
            for child in map(Path, list_visible_dir_entries(path)):
                candidates += (
                    map(Path, list_visible_dir_entries(child)) if child.is_dir() else [child]
                )
        elif is_glob(location):
            candidates += find_matching_files(workspace.root, [location])
        else:
            candidates.append(path)
    files = (file for file in candidates if _has_blueprint_name(file) and file.is_file())
    return sorted(set(filter(workspace.permits, files)))


def read_blueprint(path: Path, display_path: str) -> Blueprint:
    """Read and validate a blueprint. Unknown keys are ignored."""
    parse = _PARSERS.get(path.suffix.lower(), parse_json)
    data = parse(read_text(path, display_path), display_path)
    if not isinstance(data, dict):
        raise KeiError("a blueprint must be a JSON object with 'content_blueprint'", display_path)
    raw_sections = data.get("content_blueprint")
    if not isinstance(raw_sections, list) or not raw_sections:
        raise KeiError("'content_blueprint' must be a list of one or more sections", display_path)
    sections: dict[str, BlueprintSection] = {}
    for index, raw in enumerate(raw_sections):
        section = _parse_blueprint_section(raw, f"content_blueprint[{index}]", display_path)
        if section.id in sections:
            message = f"the section id '{section.id}' is used more than once"
            raise KeiError(message, display_path, find_field_line(raw, "section_id"))
        sections[section.id] = section
    return Blueprint(
        path=display_path,
        sections=tuple(sorted(sections.values(), key=lambda section: section.order)),
        summary=_get_field_as_text(data, "email_summary"),
        content_type=_get_enum_field(data, "content_type", CONTENT_TYPES, display_path) or "email",
        brand=_get_field_as_text(data, "brand") or None,
        audience=to_snake_case(_get_field_as_text(data, "audience")) or None,
        campaign=to_snake_case(_get_field_as_text(data, "campaign")) or None,
        content_tags=_get_content_tags(data),
    )


def _has_blueprint_name(file: Path) -> bool:
    """Return whether a file is in a blueprint's format, and is not a README or the like."""
    suffix, name = file.suffix.lower(), file.name.lower().partition(".")[0]
    is_other = (
        not name or name[0] == "_" or name in lexicon.load_word_list("blueprints", "other_files")
    )
    return suffix == ".json" or (suffix in _PARSERS and not is_other)


def _parse_blueprint_section(data: Any, label: str, display_path: str) -> BlueprintSection:
    if not isinstance(data, dict):
        raise KeiError(f"{label} must be a JSON object", display_path)
    label = "the section" if find_field_line(data) else label
    section_id = data.get("section_id")
    if type(section_id) not in (str, int) or not str(section_id).strip():
        raise KeiError(f"{label} needs a 'section_id'", display_path, find_field_line(data))
    order = str(data.get("order")).strip().removesuffix(".0")
    if not order.removeprefix("-").isdecimal():
        message = f"{label} ('{section_id}') needs an 'order' that is a whole number"
        raise KeiError(message, display_path, find_field_line(data, "order"))
    return BlueprintSection(
        id=str(section_id).strip(),
        order=int(order),
        headline=_get_field_as_text(data, "headline"),
        copy=_get_field_as_text(data, "copy_outline"),
        summary=_get_field_as_text(data, "section_summary"),
        design_concept=_get_field_as_text(data, "design_concept"),
        clinical_fact=_get_field_as_text(data, "clinical_fact_covered"),
        has_image=_get_field_as_bool(data, "use_uploaded_image")
        or _get_field_as_bool(data, "assigned_images"),
        content_tags=_get_content_tags(data),
    )


def _get_field_as_text(data: Mapping[str, Any], key: str) -> str:
    """Return a field as text. An outline may be a list, and a headline or campaign a number."""
    value = data.get(key)
    return (
        str(value) if type(value) in (int, float) else "\n".join(iter_json_strings(value)).strip()
    )


def _get_field_as_bool(data: Mapping[str, Any], key: str) -> bool:
    """Return whether a field is set. A spreadsheet may export false as a string, such as `No`."""
    value = data.get(key)
    return bool(value) and str(value).strip().lower() not in FALSE_STRINGS


def _get_content_tags(data: Mapping[str, Any]) -> tuple[str, ...]:
    tags = (tag for text in iter_json_strings(data.get("content_tags")) for tag in text.split(","))
    return tuple(filter(None, map(to_snake_case, tags)))


def _get_enum_field(
    data: Mapping[str, Any], key: str, allowed: tuple[str, ...], display_path: str
) -> str | None:
    value = to_snake_case(_get_field_as_text(data, key))
    if value and value not in allowed:
        advice = did_you_mean(value, allowed) or f"; use one of {', '.join(allowed)}"
        raise KeiError(
            f"unknown {key} '{data[key]}'{advice}", display_path, find_field_line(data, key)
        )
    return value or None
