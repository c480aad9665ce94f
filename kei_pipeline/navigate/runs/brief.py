"""Render the brief that a designer reads, in HTML and Markdown.

A brief shows titles instead of ids, and literal values instead of tokens.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kei_pipeline.grouping import group_by
from kei_pipeline.navigate.brand.conflicts import RuleConflict
from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER
from kei_pipeline.navigate.brand.tokens import HEX_COLOR
from kei_pipeline.navigate.copy_check import copy_finding_to_json
from kei_pipeline.navigate.navigator import NavigatorSectionOutput
from kei_pipeline.navigate.runs.brief_cards import BriefCardBuilder
from kei_pipeline.navigate.runs.brief_library import (
    BriefFolders,
    BriefLibraryItem,
    list_brief_library_items,
)
from kei_pipeline.navigate.runs.brief_wording import BriefWording, capitalize_first
from kei_pipeline.navigate.runs.result import NavigationResult
from kei_pipeline.outputs.markers import add_generated_marker, is_unedited_output
from kei_pipeline.records import Finding
from kei_pipeline.text.display import strip_control_codes
from kei_pipeline.text.encoding import replace_surrogates

if TYPE_CHECKING:
    from jinja2 import Environment

BRIEF_FILES = {"brief.html": "<!doctype html>\n", "brief.md": ""}
"""The name of each brief, with the text that must come before kei's marker."""

_MARKDOWN_SYNTAX = re.compile(r"([\\`*\[\]<>|]|(?<!\w)_|_(?!\w))")
_TABLE_DIVIDER = re.compile(r"[|: ]*-[-|: ]*")
_PLACE_TITLES = {
    HEADER_AND_FOOTER: "Both",
    frozenset({"top_matter"}): "Header",
    frozenset({"end_matter"}): "Footer",
}


def render_design_briefs(
    result: NavigationResult, folders: BriefFolders | None = None
) -> dict[str, str]:
    """Return the text of each brief, by file name. Without `folders`, no local file is linked."""
    context, files = _BriefContents(result, folders).as_template_variables(), {}
    for name, preamble in BRIEF_FILES.items():
        body = _load_brief_templates().get_template(f"{name}.jinja").render(context).rstrip()
        files[name] = preamble + add_generated_marker(
            name, "its blueprint", "", replace_surrogates(body)
        )
    return files


def is_unedited_design_brief(name: str, text: str) -> bool:
    return is_unedited_output(name, text.removeprefix(BRIEF_FILES[name]))


class _BriefContents:
    """What both forms of a brief say, and in which order."""

    def __init__(self, result: NavigationResult, folders: BriefFolders | None) -> None:
        self._result, self._kb = result, result.plan.kb
        self._wording = BriefWording(self._kb)
        self._cards = BriefCardBuilder(result, self._wording)
        self._library = list_brief_library_items(self._kb, self._wording, folders)
        self._approved = {item.id: item for item in self._library if item.is_approved}

    def as_template_variables(self) -> dict[str, Any]:
        result, blueprint = self._result, self._result.plan.blueprint
        conflicts = [self._describe_conflict(*entry) for entry in result.resolved.conflicts.items()]
        return {
            "brand": self._wording.heading(self._kb.name),
            "name": self._wording.heading(Path(blueprint.path).stem.replace("-", "_")),
            "blueprint": blueprint,
            "arch": result.output.arch,
            "audience": self._describe_audience(),
            "campaign": self._wording.words(blueprint.campaign or ""),
            "warnings": [str(warning) for warning in result.warnings],
            "conflicts": [conflict for conflict in conflicts if not conflict["winner"]],
            "resolved_conflicts": [conflict for conflict in conflicts if conflict["winner"]],
            "findings": list(map(self._describe_finding, result.findings)),
            "sections": list(map(self._describe_section, result.output.sections)),
            "chapters": self._list_email_wide_chapters(),
            "approved": self._approved,
            "library": group_by(self._approved.values(), lambda item: item.group),
            "unapproved": [item for item in self._library if not item.is_approved],
        }

    def _describe_audience(self) -> str:
        """Return the audience. An inferred one is shown only if some rule depends on it."""
        plan = self._result.plan
        matters = any(rule.selector.allowed("audience") for rule in self._kb.in_force)
        if not plan.blueprint.audience and not matters:
            return ""
        return " or ".join(map(self._wording.words, sorted(plan.audiences or ())))

    def _describe_finding(self, finding: Finding) -> dict[str, Any]:
        data, wording = copy_finding_to_json(finding), self._wording
        return data | {
            "where": wording.heading(data["section_id"] or "whole email"),
            "why": wording.reason(data["why"]),
            "rule": wording.title(data["rule_id"]) if data["rule_id"] else "",
        }

    def _describe_conflict(self, conflict: RuleConflict, section_ids: list[str]) -> dict[str, Any]:
        wording = self._wording
        sides = [
            {
                "id": rule_id,
                "title": wording.title(rule_id),
                "value": wording.value(value),
                "text": wording.rule_text(rule_id),
            }
            for rule_id, value in zip(conflict.rules, conflict.values, strict=True)
        ]
        is_everywhere = len(section_ids) == len(self._result.resolved.packs) > 1
        about = (wording.words if any(conflict.values) else wording.reason)(conflict.about)
        return {
            "about": capitalize_first(about).rstrip("."),
            "where": "every section"
            if is_everywhere
            else ", ".join(map(wording.heading, section_ids)),
            "sides": sides,
            "winner": next((side for side in sides if side["id"] == conflict.winner), None),
            "loser": next(side for side in sides if side["id"] != conflict.winner),
            "because": wording.reason(conflict.because),
        }

    def _describe_section(self, output: NavigatorSectionOutput) -> dict[str, Any]:
        wording, section = self._wording, output.section
        pack = self._result.resolved.packs.get(section.id)
        targeted = self._cards.targeted(section.id) if pack else []
        highlighted = self._cards.highlighted(section.id) if pack else []
        groups = {
            "Rules for this section": [card for card in targeted if not card.is_uncertain],
            "Email-wide rules that matter here": [c for c in highlighted if not c.is_uncertain],
            "Check whether these apply": [c for c in (*targeted, *highlighted) if c.is_uncertain],
        }
        return {
            "plan": section,
            "title": wording.heading(section.id),
            "types": [wording.words(name) for name in output.section_types if name != section.id],
            "error": output.error,
            "colours": self._cards.chosen_colours(section.id) if pack else [],
            "library": self._list_library_items_for(output.section_types),
            "groups": {title: cards for title, cards in groups.items() if cards},
            "count": len(targeted) + len(highlighted),
            "left_out": [
                {"id": c.item, "title": wording.title(c.item), "why": wording.reason(c.reason)}
                for c in (pack.left_out if pack else ())
            ],
        }

    def _list_email_wide_chapters(self) -> list[dict[str, Any]]:
        """Divide the email-wide rules into chapters. Uncertain rules are listed separately."""
        cards = self._cards.email_wide()
        general = sorted((card for card in cards if not card.places), key=lambda card: card.group)
        header_and_footer = {
            title: [card for card in cards if card.places == places and not card.is_uncertain]
            for places, title in _PLACE_TITLES.items()
        }
        header_and_footer["Check whether these apply"] = [
            c for c in cards if c.places and c.is_uncertain
        ]
        chapters: list[dict[str, Any]] = [
            {
                "anchor": "header-and-footer",
                "title": "Header and footer",
                "note": "Every email has both, even if its plan does not list them.",
                "groups": {title: group for title, group in header_and_footer.items() if group},
                "library": self._list_library_items_for(HEADER_AND_FOOTER),
            },
            {
                "anchor": "email",
                "title": "Every section",
                "note": "These rules apply throughout the email.",
                "groups": group_by((c for c in general if not c.is_uncertain), lambda c: c.group),
                "library": [],
            },
            {
                "anchor": "may-apply",
                "title": "Rules that may apply",
                "note": "The plan does not show whether these apply. Check each one.",
                "groups": group_by((c for c in general if c.is_uncertain), lambda c: c.group),
                "library": [],
            },
        ]
        return [
            chapter | {"count": sum(map(len, chapter["groups"].values()))}
            for chapter in chapters
            if chapter["groups"] or chapter["library"]
        ]

    def _list_library_items_for(self, section_types: Iterable[str]) -> list[BriefLibraryItem]:
        types = set(section_types)
        return [item for item in self._approved.values() if item.section_types & types]


# Jinja and its filters


@cache
def _load_brief_templates() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "with_swatches": _add_html_colour_swatches,
        "escape_markdown": _escape_markdown,
        "split_tables": _split_tables,
    }
    return environment


def _split_tables(text: str) -> list[str | list[list[str]]]:
    """Split text into prose and Markdown tables. A table is a list of rows, its heading first."""
    blocks: list[str | list[list[str]]] = []
    for is_table, group in groupby(text.splitlines(), lambda line: line.lstrip().startswith("|")):
        lines = [line.strip() for line in group]
        if is_table and len(lines) > 1 and _TABLE_DIVIDER.fullmatch(lines[1]):
            rows = (
                re.split(r"(?<!\\)\|", line[1:].removesuffix("|"))
                for line in (lines[0], *lines[2:])
            )
            blocks.append([[cell.strip().replace("\\|", "|") for cell in row] for row in rows])
        elif prose := "\n".join(lines).strip():
            blocks.append(prose)
    return blocks


def _add_html_colour_swatches(text: str) -> str:
    """Escape text for HTML, with a swatch before each colour. Only hex digits reach a style."""
    from markupsafe import Markup

    swatch = Markup('<span class="colour"><i style="background:{0}"></i>{0}</span>')
    parts = re.split(f"({HEX_COLOR.pattern})", text)
    return Markup().join(swatch.format(part) if n % 2 else part for n, part in enumerate(parts))


def _escape_markdown(text: str) -> str:
    """Return text as one escaped line. Colours become code, for which GitHub shows a swatch."""
    line = strip_control_codes(" ".join(text.split()))
    return HEX_COLOR.sub(r"`\g<0>`", _MARKDOWN_SYNTAX.sub(r"\\\1", line))
