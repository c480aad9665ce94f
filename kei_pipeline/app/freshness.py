"""Versions of a workspace's inputs and outputs, which show what has to be built again.

A version is a hash of content, never of timestamps, and no unrelated file is read for it. It does
not include kei's own code: after an upgrade, a running sensor still has the old code, and its
versions would never equal those of the runs that it starts.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from kei_pipeline.agents.targets.tools import output_locations, parse_target_tools
from kei_pipeline.check.target_files import read_configured_files
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.runs.runner import hash_blueprints
from kei_pipeline.outputs.snapshot import snapshot_outputs
from kei_pipeline.records import SourceKind
from kei_pipeline.roots import BASELINE_FILE, REEF_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.guards.config import list_guards_files
from kei_pipeline.rulebook.open_store import get_rulebook_version, open_workspace_store
from kei_pipeline.settings import SETTING_FIELDS
from kei_pipeline.sources import git
from kei_pipeline.sources.agent_sources import AgentSources, read_agent_sources
from kei_pipeline.sources.brands.bibles import hash_bibles
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.brands.schema import OVERRIDES_FILE, SCOPES_FILE
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.sources.scan import SourceScanResult, scan_sources
from kei_pipeline.store import Store
from kei_pipeline.store.agent_findings import count_agent_findings
from kei_pipeline.workspace import Workspace

T = TypeVar("T")


class WorkspaceInputs:
    """A workspace's inputs at one moment. Each is read once, when it is first needed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def scan(self) -> SourceScanResult:
        return scan_sources(self.workspace)

    @cached_property
    def agent_sources(self) -> AgentSources:
        return read_agent_sources(self.workspace)

    @cached_property
    def checked_files(self) -> list[CheckTarget]:
        return read_configured_files(self.workspace)

    def hash_settings(self) -> str:
        """Hash the settings that the user has set."""
        workspace = self.workspace
        names = (SETTING_FIELDS[key].name for key in sorted(workspace.explicit_keys))
        return digest(repr({name: getattr(workspace.settings, name) for name in names}))

    def hash_rules(self) -> str:
        settings = self.workspace.settings
        places = (*settings.rules, *settings.extra_rules, *settings.memory)
        unreadable = (path for path in self.scan.unreadable if not path.startswith(BRANDS_DIR))
        return self._hash_sources(
            ("rule", "memory"), *self.scan.missing.intersection(places), *unreadable
        )

    def hash_decisions(self) -> str:
        missing = self.scan.missing.intersection(self.workspace.settings.decisions)
        return self._hash_sources(("decision",), *missing)

    def hash_brands(self) -> str:
        folders = (file.path for file in self.scan.files if file.kind == "brand")
        overrides = (
            self._hash_file(f"{folder}/{name}")
            for folder in folders
            for name in (OVERRIDES_FILE, SCOPES_FILE)
        )
        errors = (str(w) for w in self.scan.warnings if (w.path or "").startswith(BRANDS_DIR))
        return self._hash_sources(("brand",), *overrides, *errors)

    @cached_property
    def head(self) -> str:
        """The current commit, or "" if there is none or commits are not read."""
        workspace = self.workspace
        return git.read_head_commit_hash(workspace.root) if workspace.settings.commits else ""

    def hash_head(self) -> str:
        return digest(self.head)

    def hash_manifests(self) -> str:
        return self.agent_sources.digest

    def hash_checked_files(self) -> str:
        return digest(*(digest(t.path, t.text, t.unreadable) for t in self.checked_files))

    def hash_blueprints(self) -> str:
        return digest(repr(hash_blueprints(self.workspace)))

    def hash_bibles(self) -> str:
        return hash_bibles(self.workspace)

    def hash_guards_file(self) -> str:
        *inherited, own = map(self._hash_file, list_guards_files(self.workspace))
        return digest(*inherited, own) if inherited else own

    def hash_reef(self) -> str:
        return self._hash_file(REEF_FILE)

    def hash_baseline(self) -> str:
        return self._hash_file(BASELINE_FILE)

    def hash_hook_events(self) -> str:
        with open_workspace_store(self.workspace) as store:
            return digest(repr(count_agent_findings(store)))

    def _hash_sources(self, kinds: Iterable[SourceKind], *other_facts: str) -> str:
        files = (file for file in self.scan.files if file.kind in kinds)
        texts = (repr(file._replace(digest="")) for file in files)  # `digest` includes kei's code
        return digest(*texts, *sorted(other_facts))

    def _hash_file(self, path: str) -> str:
        """For a missing or unreadable file, hash the error instead."""
        try:
            return digest(read_bytes(self.workspace.locate(path), path))
        except KeiError as error:
            return digest(str(error))


def hash_stored_rulebook(store: Store) -> str:
    return digest(get_rulebook_version(store), store.get_meta("head"))


def hash_generated_files(workspace: Workspace) -> str:
    tools = parse_target_tools(workspace.settings.targets, SETTINGS_FILE)
    snapshot = snapshot_outputs(workspace, output_locations(workspace, tools))
    return digest(repr(sorted(snapshot.digests.items())))


class BuildFingerprint(NamedTuple):
    inputs: str
    outputs: str
    """A person or another process can change these too."""

    @property
    def digest(self) -> str:
        return digest(self.inputs, self.outputs)


def fingerprint_build(workspace: Workspace) -> BuildFingerprint:
    """Return one version for all that `kei build` reads, and one for all that it writes."""
    inputs = WorkspaceInputs(workspace)
    sources = (inputs.hash_rules(), inputs.hash_decisions(), inputs.hash_brands())
    others = (inputs.hash_settings(), inputs.hash_manifests(), inputs.hash_guards_file())
    with open_workspace_store(workspace) as store:
        outputs = digest(hash_stored_rulebook(store), hash_generated_files(workspace))
    return BuildFingerprint(digest(*sources, *others, inputs.hash_head()), outputs)


def run_with_fingerprint(workspace: Workspace, build: Callable[[], T]) -> tuple[T, str]:
    """Run a build, and return its result with the digest of the fingerprint afterwards.

    The digest is "" if the inputs changed during the build, so that it is done again.
    """
    before = fingerprint_build(workspace)
    result = build()
    after = fingerprint_build(workspace)
    return result, after.digest if after.inputs == before.inputs else ""
