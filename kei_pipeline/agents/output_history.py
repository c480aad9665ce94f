"""What earlier builds generated, and from what. It decides which files a build may remove.

That is in the committed build record, so that every clone decides alike. The store adds only the
files that git ignores, and stands in for the record in a workspace that has none yet.
"""

import json
import os
from collections.abc import Collection, Iterable

from kei_pipeline.agents.targets.tools import (
    TARGET_TOOLS,
    output_locations,
    parse_target_tools,
)
from kei_pipeline.outputs.build_record import BuildRecord, read_build_record, write_build_record
from kei_pipeline.outputs.markers import INDEX_ORIGIN
from kei_pipeline.outputs.snapshot import OutputLocation
from kei_pipeline.rulebook.former_names import refresh_former_names
from kei_pipeline.rulebook.sync import load_absent_sources
from kei_pipeline.sources.git.checkout import (
    find_ignored_paths,
    find_paths_not_checked_out,
    is_within,
)
from kei_pipeline.sources.git.file_versions import was_ever_committed
from kei_pipeline.store import Store
from kei_pipeline.store.outputs import load_output_hashes
from kei_pipeline.text.globs import is_glob, path_matcher
from kei_pipeline.workspace import Workspace

_IGNORED_OUTPUTS_KEY = "outputs.ignored"


class OutputHistory:
    """The outputs of earlier builds, and their inputs.

    `stored_locations` are the places where this checkout's last build wrote.
    """

    def __init__(
        self, store: Store, workspace: Workspace, stored_locations: Collection[OutputLocation]
    ) -> None:
        self._store, self._workspace = store, workspace
        record = read_build_record(workspace)
        self._has_record, self._record = record is not None, record or BuildRecord()
        self._ignored = set(json.loads(store.get_meta(_IGNORED_OUTPUTS_KEY) or "[]"))
        self.outputs = self._ignored.union(record.outputs if record else load_output_hashes(store))
        """The paths of the files that this workspace has generated."""

        tools = (tool for name, tool in TARGET_TOOLS.items() if name in self._record.targets)
        self.locations = output_locations(workspace, tools)
        """Where the last build wrote because of the settings, and not because of a flag."""
        if record:
            self.locations.update(map(OutputLocation, record.agent_folders))
        self.locations.update(
            location
            for location in stored_locations
            if not record or any(is_within(path, [location.path]) for path in self._ignored)
        )

    def is_owned(self, path: str, origin: str) -> bool:
        """Return whether this workspace generated a file, which may have been copied here."""
        if path in self.outputs or self._has_record:
            return path in self.outputs
        workspace = self._workspace
        origins = {origin, os.path.normpath(f"{workspace.settings.agents_root}/{origin}")}
        return origin == INDEX_ORIGIN or any(
            os.path.exists(workspace.root / each) or was_ever_committed(workspace.root, each)
            for each in origins
        )

    def find_absent_inputs(self, inputs: Collection[str]) -> list[str]:
        """Return the places that outputs were made from, and that this checkout cannot read.

        An example is a submodule that is not checked out. A deleted source does not count.
        """
        workspace, lost = self._workspace, self._record.inputs.difference(inputs)
        if self._has_record and not lost:
            return []
        absent_sources = load_absent_sources(self._store)
        places = {*absent_sources, *find_paths_not_checked_out(workspace.root)}
        if not os.path.isdir(agents_root := workspace.absolute(workspace.settings.agents_root)):
            places.add(workspace.relative(agents_root))
        if self._has_record:
            return sorted(place for place in places if _covers_any(place, lost))
        needed = {*absent_sources, workspace.relative(agents_root)}
        return sorted(each for each in places & needed if not _covers_any(each, inputs))

    def find_unread_inputs(self) -> list[str]:
        """Return the inputs that the last sync could not read, even if the store has old text."""
        places = load_absent_sources(self._store)
        return [place for place in places if _covers_any(place, self._record.inputs)]

    def has_outputs_no_longer_ignored(self) -> bool:
        """Return whether git has stopped ignoring an output, which the record must then list."""
        inside = {path for path in self._ignored if not self._workspace.is_outside_root(path)}
        return inside != find_ignored_paths(self._workspace.root, inside)

    def save(
        self,
        inputs: Iterable[str],
        outputs: Collection[str],
        agent_folders: Iterable[str],
        *,
        is_partial: bool,
    ) -> bool:
        """Record a build, and return whether the record changed.

        An earlier output stays in the record while it exists, since a flag may have asked for it.
        A partial build, which lacked some sources, only adds to the record.
        """
        from kei_pipeline.rulebook.name_resolution import find_names_to_record  # slow to import

        if is_partial and not self._has_record:
            return False  # a record without the absent sources would let the next build drop them
        workspace = self._workspace
        remaining = {path for path in self.outputs if os.path.lexists(workspace.root / path)}
        inputs, outputs = set(inputs), remaining.union(outputs)
        ignored = find_ignored_paths(workspace.root, inputs | outputs)
        ignored.update(filter(workspace.is_outside_root, inputs | outputs))
        self._store.set_meta(_IGNORED_OUTPUTS_KEY, json.dumps(sorted(outputs & ignored)))
        former_names = find_names_to_record(self._store, workspace)
        if load_absent_sources(self._store):  # their rules will be back
            former_names = {**self._record.former_names, **former_names}
        record = BuildRecord(former_names=former_names)
        if shared := frozenset(outputs - ignored):
            record = record._replace(
                targets=frozenset(t.name for t in parse_target_tools(workspace.settings.targets)),
                agent_folders=frozenset(agent_folders),
                inputs=frozenset(inputs - ignored),
                outputs=shared,
            )
        record = self._record.merge(record) if is_partial else record
        changed = write_build_record(workspace, record)
        refresh_former_names(self._store, workspace)
        return changed


def _covers_any(place: str, paths: Iterable[str]) -> bool:
    matches = path_matcher((place,)) if is_glob(place) else None
    return any(is_within(path, [place]) or (matches and matches(path)) for path in paths)
