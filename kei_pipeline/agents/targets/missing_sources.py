"""Find the sources, or parts of sources, that a tool gets only if kei exports them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.agents.targets.loaded_files import LoadedSources
from kei_pipeline.agents.targets.pointers import (
    find_indexed_paths,
    find_linked_context_files,
    is_pointer,
)
from kei_pipeline.agents.targets.rule_files import ExportedSource
from kei_pipeline.agents.targets.tools import TARGET_TOOLS, TargetTool
from kei_pipeline.records import ALWAYS, Selector
from kei_pipeline.sources.tool_paths import RULE_FILES, strip_file_name
from kei_pipeline.workspace import real_path


class MissingSources(NamedTuple):
    to_export: list[ExportedSource]
    linked: list[ExportedSource]
    """The files that the tool's own context file links to, but does not import."""


class MissingSourceFinder:
    def __init__(self, exports: list[ExportedSource], native: LoadedSources) -> None:
        index_by_source = _find_indexed_sources(exports, native)
        self.index_sizes = Counter(index_by_source.values())
        """How many sources each hand-written index lists. These sources are not exported."""
        self._exports = [each for each in exports if each.source.path not in index_by_source]
        self._native = native
        self._pointers = _find_pointer_fragments(exports, native.importers)

    def find(self, tool: TargetTool) -> MissingSources:
        """Return what a tool does not load, without pointers and text that it has elsewhere."""
        loaded = [each for each in self._exports if self._native.loads(tool, each.real_path)]
        unloaded = [each for each in self._exports if not self._native.loads(tool, each.real_path)]
        unloaded = exclude_fragments(unloaded, self._pointers | _find_copies(unloaded, loaded))
        linked = {
            str(real_path(Path(export.real_path).parent / path))
            for export in (loaded if tool.import_depth else ())
            if _may_have_pointers(export, self._native.importers)
            for each in export.fragments
            for path in find_linked_context_files(each, is_only_pointer=each.name in self._pointers)
        }
        return MissingSources(
            [export for export in unloaded if export.real_path not in linked],
            [export for export in unloaded if export.real_path in linked],
        )

    def lacks_whole_file(self, tool: TargetTool, path: str) -> bool:
        """Return whether a tool needs all of a file in every session, and so could import it."""
        return any(
            export.real_path == path
            and export.applies_always
            and self._pointers.union(export.fragment_names).issuperset(export.all_fragment_names)
            for export in self.find(tool).to_export
        )


def exclude_fragments(
    exports: Iterable[ExportedSource], names: Collection[str]
) -> list[ExportedSource]:
    remainders = (export.exclude(names) for export in exports)
    return [export for export in remainders if export.fragment_names]


def _find_indexed_sources(exports: list[ExportedSource], native: LoadedSources) -> dict[str, str]:
    """Map each source that a root context file says when to read, to that file.

    Such a source has no scope of its own, but a copy would load it in every session. One that a
    tool loads by itself, or that is imported, is meant for every session and is not included.
    """
    unscoped = {each.source.path: each for each in exports if each.applies_always}
    indexed = {
        path: export.source.path
        for export in unscoped.values()
        if strip_file_name(export.source.path, RULE_FILES) == ""
        for fragment in export.fragments
        for path in find_indexed_paths(fragment, unscoped)
        if not any(native.loads(tool, unscoped[path].real_path) for tool in TARGET_TOOLS.values())
    }
    importers = (each for each in exports if indexed and each.source.path in native.importers)
    imported = {path for each in importers for part in each.fragments for path in part.imports}
    return {path: index for path, index in indexed.items() if path not in imported}


def _find_pointer_fragments(
    exports: list[ExportedSource], sources_with_imports: Collection[str]
) -> frozenset[str]:
    return frozenset(
        fragment.name
        for export in exports
        if _may_have_pointers(export, sources_with_imports)
        for fragment in export.fragments
        if is_pointer(fragment, Path(export.real_path).parent)
    )


def _may_have_pointers(export: ExportedSource, sources_with_imports: Collection[str]) -> bool:
    """A source on request keeps its pointers, since it says when to follow them."""
    path = export.source.path
    is_context_file = strip_file_name(path, RULE_FILES) is not None
    return (is_context_file or path in sources_with_imports) and not export.on_request


def _find_copies(exports: list[ExportedSource], loaded: list[ExportedSource]) -> set[str]:
    """Return the fragments whose text is in `loaded` too, as when a team copies files by hand."""

    def list_sections(sources: list[ExportedSource]) -> set[str]:
        return {name.rpartition("::")[2] for each in sources for name in each.fragment_names}

    def list_texts(sources: list[ExportedSource]) -> Iterator[tuple[str, str, Selector]]:
        for export in sources:
            if not shared.isdisjoint(list_sections([export])):  # most files need not be loaded
                scope = ALWAYS if export.applies_always else export.source.selector
                yield from ((f.name, f.markdown, scope) for f in export.fragments if f.body)

    shared = list_sections(exports) & list_sections(loaded)
    known = {(text, scope) for _, text, scope in list_texts(loaded)}
    # A tool that adds its block to the top of each context file leaves it in a longer fragment.
    always = [f"{text}\n\n" for text, scope in known if scope == ALWAYS]
    return {
        name
        for name, text, scope in list_texts(exports)
        if (text, scope) in known or any(each.startswith(f"{text}\n\n") for each in always)
    }
