"""What each output was last made from, so that a build renders only what has changed."""

import json
from collections.abc import Mapping

from kei_pipeline.store.connection import Store

_SEALED = "outputs.sealed"


def recorded_outputs(store: Store) -> dict[str, tuple[str, str]]:
    """The stamp of each output's inputs and the digest of its bytes, by path."""
    return {path: (stamp, digest) for path, stamp, digest in store.rows("SELECT * FROM outputs")}


def sealed_outputs(store: Store) -> Mapping[str, str]:
    """The digests of the outputs, by their seals."""
    sealed: dict[str, str] = json.loads(store.recall(_SEALED) or "{}")
    return sealed


def record_outputs(
    store: Store, outputs: Mapping[str, tuple[str, str]], sealed: Mapping[str, str]
) -> None:
    store.remember(_SEALED, json.dumps(sealed))
    before = recorded_outputs(store)
    changed = ((path, *made) for path, made in outputs.items() if before.get(path) != made)
    store.each("DELETE FROM outputs WHERE path = ?", ((p,) for p in before if p not in outputs))
    store.each("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", changed)
