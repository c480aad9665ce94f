"""List the templates and assets that a brief offers, with links that work from its folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.runs.brief_wording import BriefWording, capitalize_first
from kei_pipeline.records import JsonObject
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.rules import ACTIVE_STATUSES

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


@dataclass(frozen=True)
class BriefFolders:
    """Where a brief is saved, and where the files that it links to are."""

    run: Path
    brand: Path

    def link_to(self, *candidates: str) -> str:
        """Return a link to the first of these files that is in the brand's folder, or ""."""
        brand = Path(os.path.realpath(self.brand))
        for name in filter(str.isprintable, candidates):
            file = Path(os.path.realpath(brand / name))
            if file.is_relative_to(brand) and os.path.isfile(file):
                try:
                    relative = os.path.relpath(file, os.path.realpath(self.run))
                except ValueError:  # on another drive
                    return file.as_uri()
                return quote(os.fsencode(Path(relative).as_posix()))
        return ""


@dataclass(frozen=True)
class BriefLibraryItem:
    """A template or an asset."""

    id: str
    kind: str
    name: str
    description: str
    is_approved: bool
    link: str
    """Empty if the item is not approved, or has no file or web address."""
    file: str
    """The name of the file, as the brand states it."""
    conditions: tuple[str, ...]
    section_types: frozenset[str]
    group: str
    group_note: str


def list_brief_library_items(
    kb: BrandKnowledgeBase, wording: BriefWording, folders: BriefFolders | None
) -> list[BriefLibraryItem]:
    """Return the templates and then the assets that are in use, each group in its own order."""

    def position(entity: JsonObject) -> tuple[bool, str, int]:
        group, order = entity.get("group_id", ""), entity.get("group_order")
        return not group, group, order if isinstance(order, int) else 0

    return [
        _build_library_item(kb, wording, folders, kind, entity)
        for kind in ("template", "asset")
        for entity in sorted(kb.entities[kind].values(), key=position)
        if entity["status"] in ACTIVE_STATUSES and entity.get("visible_to_user") is not False
    ]


def _build_library_item(
    kb: BrandKnowledgeBase,
    wording: BriefWording,
    folders: BriefFolders | None,
    kind: str,
    entity: JsonObject,
) -> BriefLibraryItem:
    if kind == "template":
        default = f"templates/{entity['id']}.mjml"
        file = entity.get("file", default)
        candidates = (file, default)
    else:
        file = str(entity.get("uri", ""))
        candidates = (file, f"assets/{file}")
    # A draft has content that is not in the bible. Without `approved`, an item is from the bible.
    is_approved = entity.get("approved", True) is True and entity["status"] != "draft"
    if _WEB_ADDRESS.fullmatch(file) and file.isprintable():
        link = quote(file, safe="%/:?#@!$&*+,;=")
    else:
        link = folders.link_to(*candidates) if folders else ""
    group = kb.entities[f"{kind}_group"].get(entity.get("group_id", ""), {})
    its_class = kb.subtypes.get(entity.get("instance_of", ""), {})
    places = entity.get("fills_section_types") or its_class.get("fills_section_types")
    description = entity.get("description", "")
    return BriefLibraryItem(
        id=entity["id"],
        kind=kind,
        name=wording.title(entity["id"]),
        description="" if description == entity.get("name") else wording.text(description),
        is_approved=is_approved,
        link=link if is_approved else "",
        file=file.partition("?")[0].rpartition("/")[2] if link else file,
        conditions=_describe_usage_conditions(entity, wording),
        section_types=frozenset(iter_json_strings([places, entity.get("slot_compatibility")])),
        group=wording.title(group["id"]) if group else f"{kind.capitalize()}s",
        group_note=capitalize_first(wording.text(group.get("semantics", ""))),
    )


def _describe_usage_conditions(entity: JsonObject, wording: BriefWording) -> tuple[str, ...]:
    usage = entity.get("usage_conditions", {})
    conditions = {
        "Only for {}": " and ".join(map(wording.words, usage.get("requires_content_tags", ()))),
        "Not for {}": " or ".join(map(wording.words, usage.get("forbidden_content_tags", ()))),
        "At most {} per email": usage.get("max_per_email"),
        "Use with {}": ", ".join(map(wording.text, entity.get("required_pairing_token_ids", ()))),
    }
    return tuple(pattern.format(value) for pattern, value in conditions.items() if value)
