"""Read and write a brand's `scopes.toml`, which has the cues of each rule.

A strong model writes it once, and people review it. Every later run uses it without a model.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import short_digest
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_user_file
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import SCOPES_FILE
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.text.display import pluralize, shorten_to_one_line, strip_control_codes
from kei_pipeline.text.tables import (
    InvalidKeyError,
    find_toml_key_line,
    parse_toml,
    validate_toml_table,
    validate_value_type,
)
from kei_pipeline.workspace import Workspace

_TYPES: dict[str, type] = {"cues": tuple, "written_for": str}
_COMMENT = """\
# For each rule, the words in a section's plan that show that the rule matters there.
# No cues: it applies to every section alike. Edit them freely, and commit this file.
"""

CuesByRule = Mapping[str, tuple[str, ...]]


class BrandScopes(NamedTuple):
    cues: CuesByRule
    """A rule that has not been scoped, or has changed since, is left out."""
    warnings: tuple[Notice, ...] = ()


def load_brand_scopes(workspace: Workspace, kb: BrandKnowledgeBase) -> BrandScopes:
    """An entry of the file replaces the cues that `kei brand build` put in the rule itself."""
    entities = {rule.id: rule.facets.entity for rule in kb.in_force}
    cues = {
        name: tuple(iter_json_strings(e["cues"])) for name, e in entities.items() if "cues" in e
    }
    stale = []
    for name, entry in _read_entries(workspace, kb).items():
        if name not in entities:
            continue
        if entry.get("written_for") in (None, _hash_rule(kb.rules[name])):
            cues[name] = entry.get("cues", ())
        elif name not in cues:
            stale.append(name)
    message = f"the text of {pluralize(len(stale), 'rule')} has changed; run `kei brand scope`"
    return BrandScopes(cues, (Notice(get_scopes_path(kb), None, message),) if stale else ())


def save_brand_scopes(workspace: Workspace, kb: BrandKnowledgeBase, cues: CuesByRule) -> None:
    """Add or replace these entries. The others stay as they are, with their comments."""
    import tomlkit

    path = get_scopes_path(kb)
    document = tomlkit.parse(read_text_or_empty(workspace.locate(path), path) or _COMMENT)
    for name, phrases in cues.items():
        table = tomlkit.table()
        table.add(
            tomlkit.comment(
                shorten_to_one_line(strip_control_codes(kb.rules[name].facets.summary), 95)
            )
        )
        table.update({"cues": list(phrases), "written_for": _hash_rule(kb.rules[name])})
        document[name] = table
    write_user_file(workspace.locate(path), tomlkit.dumps(document))


def get_scopes_path(kb: BrandKnowledgeBase) -> str:
    return f"{kb.source}/{SCOPES_FILE}"


def _read_entries(workspace: Workspace, kb: BrandKnowledgeBase) -> dict[str, dict[str, Any]]:
    path = get_scopes_path(kb)
    text, entries = read_text_or_empty(workspace.locate(path), path), {}
    for name, table in parse_toml(text, path).items():
        try:
            entries[name] = validate_toml_table(validate_value_type(name, table, dict), _TYPES)
        except InvalidKeyError as error:
            raise KeiError(error.message, path, find_toml_key_line(text, name)) from None
    return entries


def _hash_rule(rule: Rule) -> str:
    return short_digest(" ".join(rule.statement.split()))
