"""Turn an agent's `rule_blocks`, and those of its categories, into its pack."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kei_pipeline.agents.catalog import Catalog, name_matcher
from kei_pipeline.agents.manifest import Manifest
from kei_pipeline.errors import KeiError
from kei_pipeline.records import Choice, Fragment, Pack
from kei_pipeline.workspace import SETTINGS_FILE

Categories = Mapping[str, Sequence[str]]
"""`[agents.rule_blocks]`: entries by a glob of agents' names."""

_PERSONAL = "it is personal: name it, or set `personal = true` under [export]"


class Selection(NamedTuple):
    pack: Pack[Fragment]
    """Left out are only the fragments that an entry reached."""
    named: frozenset[str]
    """What the manifest asks for by its exact name."""


class _Entry(NamedTuple):
    text: str
    category: str | None
    fragments: list[Fragment]

    @property
    def where(self) -> str:
        place = "the manifest" if self.category is None else f"category '{self.category}'"
        return f"'{self.text}' in {place}"

    @property
    def is_own_name(self) -> bool:
        return self.category is None and self.text == self.fragments[0].name


def select_for(manifest: Manifest, categories: Categories, catalog: Catalog) -> Selection:
    entries = list(_entries(manifest, categories, catalog))
    wanted = [entry for entry in entries if not entry.text.startswith("!")]
    named = frozenset(entry.text for entry in wanted if entry.is_own_name)
    excluded = {
        fragment.name: f"left out by {entry.where}"
        for entry in entries
        if entry.text.startswith("!")
        for fragment in entry.fragments
        if entry.category is None or fragment.name not in named  # the manifest has the last word
    }
    picker = _Picker(catalog, excluded)
    for entry in wanted:
        picker.add(entry)
    left_out = (choice for name, choice in picker.refused.items() if name not in picker.held)
    pack = Pack(manifest.name, tuple(picker.taken), tuple(left_out))
    return Selection(pack, named)


def _entries(manifest: Manifest, categories: Categories, catalog: Catalog) -> Iterator[_Entry]:
    listed: list[tuple[str | None, Sequence[str]]] = [(None, manifest.rule_blocks)]
    listed += [item for item in categories.items() if name_matcher(item[0])(manifest.name)]
    for category, texts in listed:
        for text in texts:
            try:
                yield _Entry(
                    text.strip(), category, catalog.matching(text.strip().removeprefix("!"))
                )
            except KeiError as error:
                if category is None:
                    raise KeiError(error.message, manifest.path, manifest.line_of(text)) from None
                place = f"{SETTINGS_FILE}, [agents.rule_blocks] '{category}'"
                raise KeiError(f"{place}: {error.message}", manifest.path) from None


class _Picker:
    def __init__(self, catalog: Catalog, excluded: Mapping[str, str]) -> None:
        self._catalog = catalog
        self._excluded = excluded
        self._repeatable: set[str] = set()
        self.held: set[str] = set()
        self.taken: list[Choice[Fragment]] = []
        self.refused: dict[str, Choice[Fragment]] = {}

    def add(self, entry: _Entry) -> None:
        reason = f"selected by {entry.where}"
        if entry.is_own_name and entry.text in self._repeatable:  # as KeiSeiKit does
            self.taken.append(Choice(entry.fragments[0], reason))
            return
        if entry.is_own_name and entry.text not in self.held and entry.text not in self._excluded:
            self._repeatable.add(entry.text)
        # An entry asks for personal fragments if it spells something, and reaches nothing else.
        only_personal = all(f.source in self._catalog.withheld for f in entry.fragments)
        asked = only_personal and re.search(r"\w", entry.text) is not None
        waiting = [(fragment, reason, asked) for fragment in reversed(entry.fragments)]
        while waiting:
            waiting += reversed(self._take(*waiting.pop()))

    def _take(
        self, fragment: Fragment, reason: str, asked: bool
    ) -> list[tuple[Fragment, str, bool]]:
        """Take a fragment unless it is held or refused, and give what it imports."""
        if fragment.name in self.held:
            return []
        withheld = fragment.source in self._catalog.withheld and not asked
        if refusal := self._excluded.get(fragment.name, _PERSONAL if withheld else ""):
            self.refused.setdefault(fragment.name, Choice(fragment, refusal))
            return []
        self.held.add(fragment.name)
        self.taken.append(Choice(fragment, reason))
        return [
            (imported, f"imported by {fragment.name}", asked)
            for source in fragment.imports
            for imported in self._catalog.of_source(source)
        ]
