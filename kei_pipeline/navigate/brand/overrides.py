"""Read and write a brand's `overrides.toml`, where a reviewer forces a rule in or out."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import PurePosixPath
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_user_file
from kei_pipeline.sources.brands.blueprints import BLUEPRINT_SUFFIXES, Blueprint
from kei_pipeline.sources.brands.schema import OVERRIDES_FILE
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.text.tables import InvalidKeyError, parse_toml, validate_toml_table
from kei_pipeline.workspace import Workspace

OVERRIDE_ACTIONS = ("include", "exclude")


@dataclass(frozen=True)
class BrandRuleOverride:
    """One `[[override]]` table. The fields are its keys."""

    rule: str
    action: str
    why: str
    section: str = ""
    """A section id, or empty for the whole email."""
    blueprint: str = ""
    """A file name, or empty for every blueprint of the brand."""

    def applies_to(self, blueprint: Blueprint) -> bool:
        name = PurePosixPath(self.blueprint)
        stem = name.stem if name.suffix.lower() in BLUEPRINT_SUFFIXES else name.name
        return stem in ("", PurePosixPath(blueprint.path).stem)


def brand_overrides_path(kb: BrandKnowledgeBase) -> str:
    return f"{kb.source}/{OVERRIDES_FILE}"


def load_applicable_overrides(
    workspace: Workspace, kb: BrandKnowledgeBase, blueprint: Blueprint
) -> tuple[list[BrandRuleOverride], tuple[Notice, ...]]:
    """Return a blueprint's overrides, and a warning for each with an unknown rule or section.

    An override for every blueprint may name a section that this one lacks, without a warning.
    """
    applicable, warnings = [], []
    section_ids = [section.id for section in blueprint.sections]
    for override in _read_brand_rule_overrides(workspace, kb):
        if not override.applies_to(blueprint):
            continue
        if override.rule not in kb.rules:
            warnings.append(_warn_about_unused_override(kb, "rule", override.rule, kb.rules))
        elif override.blueprint and override.section not in ("", *section_ids):
            warnings.append(
                _warn_about_unused_override(kb, "section", override.section, section_ids)
            )
        else:
            applicable.append(override)
    return applicable, tuple(warnings)


def add_brand_rule_override(
    workspace: Workspace, kb: BrandKnowledgeBase, override: BrandRuleOverride
) -> None:
    """Append an override to the file. It wins over an earlier one that is equally specific."""
    import tomlkit

    if override.rule not in kb.rules:
        raise KeiError(f"no rule '{override.rule}'{did_you_mean(override.rule, kb.rules)}")
    if not override.why.strip():
        raise KeiError("an override needs a reason; give one with --why")
    if _read_brand_rule_overrides(workspace, kb)[-1:] == [override]:
        return
    path = brand_overrides_path(kb)
    table = {key: value for key, value in asdict(override).items() if value}
    old_text = read_text_or_empty(workspace.locate(path), path).rstrip("\n")
    new_text = f"{old_text}\n\n{tomlkit.dumps({'override': [table]})}"
    write_user_file(workspace.locate(path), new_text.lstrip("\n"))


def _read_brand_rule_overrides(
    workspace: Workspace, kb: BrandKnowledgeBase
) -> list[BrandRuleOverride]:
    path = brand_overrides_path(kb)
    document = parse_toml(read_text_or_empty(workspace.locate(path), path), path)
    tables = document.pop("override", [])
    if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        raise KeiError("must contain only [[override]] tables", path)
    overrides = []
    for number, table in enumerate(tables, 1):
        try:
            overrides.append(_parse_brand_rule_override(table))
        except InvalidKeyError as error:
            raise KeiError(f"override {number}: {error.message}", path) from None
    return overrides


def _parse_brand_rule_override(table: dict[str, Any]) -> BrandRuleOverride:
    types: dict[str, type] = {field.name: str for field in fields(BrandRuleOverride)}
    override = BrandRuleOverride(
        **validate_toml_table(table, types, required=("rule", "action", "why"))
    )
    if override.action not in OVERRIDE_ACTIONS:
        raise InvalidKeyError(f"'action' must be {' or '.join(OVERRIDE_ACTIONS)}", "action")
    return override


def _warn_about_unused_override(
    kb: BrandKnowledgeBase, kind: str, name: str, known: Iterable[str]
) -> Notice:
    message = f"no {kind} '{name}', so its override is not used{did_you_mean(name, known)}"
    return Notice(brand_overrides_path(kb), None, message)
