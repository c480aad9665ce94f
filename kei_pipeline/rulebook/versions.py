"""Give fragments their versions: unchanged is a no-op, changed supersedes, deleted retires."""

from collections.abc import Callable, Collection
from itertools import product
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.records import Fragment
from kei_pipeline.sources.files import read_text
from kei_pipeline.stamps import short_digest
from kei_pipeline.store import Store, blocks
from kei_pipeline.store.fragments import replace_fragments

BlockPath = Callable[[Fragment], str]
"""What `blocks.path` holds for a new version."""


class Changes(NamedTuple):
    """The names of the fragments that a sync changed."""

    new: tuple[str, ...] = ()
    superseded: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()


def section_path(fragment: Fragment) -> str:
    return f"{fragment.source}::{fragment.name.rpartition('::')[2]}"


def register(
    store: Store, former: Collection[str], fresh: Collection[Fragment], block_path: BlockPath
) -> Changes:
    """Make `fresh` the active fragments in place of those named `former`."""
    names = {fragment.name for fragment in fresh}
    active = blocks.active_versions(store, {*former, *names})
    new: list[str] = []
    superseded: list[str] = []
    versioned = []
    for fragment in fresh:
        version = active.get(fragment.name)
        if version and _same_body(version, fragment.body):
            dna = version.dna
        else:
            dna = blocks.add_version(store, fragment.name, block_path(fragment), fragment.body_sha)
            (superseded if version else new).append(fragment.name)
            if version:
                blocks.end_version(store, version.dna, dna)
        versioned.append(fragment._replace(dna=dna))
    retired = sorted(active.keys() - names)
    for name in retired:
        blocks.end_version(store, active[name].dna, blocks.RETIRED)
    replace_fragments(store, former, versioned)
    return Changes(tuple(new), tuple(superseded), tuple(retired))


def adopt_foreign(store: Store) -> list[str]:
    """Take in the fragments of a KeiSeiKit registry, and give the names that no source claims.

    Where a crash left it two active rows of one name, the newer supersedes the older.
    """
    foreign = blocks.foreign_versions(store)
    if not foreign:
        return []
    latest = blocks.active_versions(store, {version.name for version in foreign})
    for version in foreign:
        if version.dna != latest[version.name].dna:
            blocks.end_version(store, version.dna, latest[version.name].dna)
    adopted = [
        Fragment(version.name, "", 1, "", body, 1, dna=version.dna)
        for version in latest.values()
        if version.body is None and (body := _registered_body(version)) is not None
    ]
    if adopted:
        replace_fragments(store, (), adopted)
    unclaimed = {version.dna for version in foreign}
    return [name for name, version in latest.items() if version.dna in unclaimed]


def _registered_body(version: blocks.Version) -> str | None:
    """The text of a row's fragment file, if it still is the text that was registered."""
    try:
        text = read_text(Path(version.path), version.path)
    except KeiError:
        return None
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    intact = version.body_sha in map(short_digest, (text, text.replace("\n", "\r\n")))
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if intact and filled else None


def _same_body(version: blocks.Version, body: str) -> bool:
    if version.body is not None:
        return version.body == body
    padded = ("\n" * above + body + "\n" * below for above, below in product(range(4), repeat=2))
    return version.body_sha in map(short_digest, padded)  # KeiSeiKit hashes the outer blank lines
