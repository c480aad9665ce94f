"""Keep the current name of each former rule id that the team's files still refer to.

Guards, baselines and manifests are committed, so every clone must resolve their names alike. They
use these names, and not the store's aliases, which only one checkout has. Every sync comes here,
so the work is in `name_resolution`, which is imported only if something has changed.
"""

import json
from contextlib import suppress
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.notices import Notice
from kei_pipeline.roots import BASELINE_FILE, BUILD_RECORD_FILE, GUARDS_FILE, REEF_FILE
from kei_pipeline.sources.agent_sources import read_manifests
from kei_pipeline.sources.git import try_git
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace

_META_KEY = "former_names"


def load_former_names(store: Store) -> dict[str, str]:
    return dict(_load_state(store).get("names", {}))


def resolve_former_name(store: Store, name: str) -> str:
    """Return the current name for a former rule id or fragment name, or else the name as it is."""
    return load_former_names(store).get(name, name)


def load_unrecorded_names(store: Store) -> list[str]:
    """Return the former names that only this store can resolve."""
    return list(_load_state(store).get("unrecorded", ()))


def warn_about_unrecorded_names(store: Store) -> list[Notice]:
    if not (names := load_unrecorded_names(store)):
        return []
    message = f"only this checkout knows the new id of '{names[0]}'"
    return [Notice(None, None, f"{message}; run `kei build`, and commit {BUILD_RECORD_FILE}")]


def refresh_former_names(store: Store, workspace: Workspace) -> None:
    """Resolve the names again if the rules, or the files that refer to them, have changed."""
    texts = _read_referring_files(workspace)
    if not (texts or workspace.settings.rule_blocks):
        store.set_meta(_META_KEY, "")
        return
    inputs = (store.get_meta("sources"), repr(workspace.settings.rule_blocks), repr(texts))
    key, state = digest(hash_source_code(), *inputs), _load_state(store)
    if state.get("key") == key and (
        state["history"] is None or state["history"] == _describe_history(workspace)
    ):
        return
    from kei_pipeline.rulebook.name_resolution import NameResolver, list_referenced_names

    resolver = NameResolver(store, workspace)
    names = resolver.resolve_all(list_referenced_names(workspace, texts))
    state = {
        "key": key,
        "names": names,
        "unrecorded": sorted(resolver.unrecorded),
        "history": _describe_history(workspace) if resolver.depends_on_history else None,
    }
    store.set_meta(_META_KEY, json.dumps(state))


def _describe_history(workspace: Workspace) -> str:
    return try_git(workspace.root, "rev-parse", "HEAD", "--is-shallow-repository") or ""


def _load_state(store: Store) -> dict[str, Any]:
    return dict(json.loads(store.get_meta(_META_KEY) or "{}"))


def _read_referring_files(workspace: Workspace) -> dict[str, str]:
    """Return the text of each file that may name a rule, by path.

    A file that cannot be read is left out. The command that uses it reports the error.
    """
    texts = {}
    for name in (GUARDS_FILE, BASELINE_FILE, REEF_FILE, BUILD_RECORD_FILE):
        with suppress(KeiError):
            texts[name] = read_text_or_empty(workspace.locate(name), name)
    with suppress(KeiError, OSError):
        for file in read_manifests(workspace):
            with suppress(KeiError):
                texts[file.path] = file.text()
    return {name: text for name, text in texts.items() if "::" in text}
