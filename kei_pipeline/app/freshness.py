"""Fingerprints of the stages of the pipeline. A stage is up to date until its fingerprint changes.

A fingerprint is a hash of content, never of timestamps, and no unrelated file is read for it. It
does not include kei's own code: after an upgrade, a running sensor still has the old code, and its
fingerprints would never equal those of the runs that it starts.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from kei_pipeline.agents.targets.tools import output_locations, parse_target_tools
from kei_pipeline.check.drift import REEF_FILE
from kei_pipeline.check.request import hash_checked_files
from kei_pipeline.check.suppression import BASELINE_FILE
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.runs.runner import hash_blueprints, hash_brands
from kei_pipeline.outputs.snapshot import snapshot_outputs
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.rulebook.guards.config import GUARDS_FILE
from kei_pipeline.rulebook.open_store import get_rulebook_version, open_workspace_store
from kei_pipeline.settings import SETTING_FIELDS
from kei_pipeline.sources import git
from kei_pipeline.sources.agent_sources import read_agent_sources
from kei_pipeline.sources.brands.bibles import hash_bibles
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.workspace import Workspace

T = TypeVar("T")


class StageFingerprint(NamedTuple):
    inputs: str
    outputs: str = ""
    """A hash of what the stage wrote, if a person or another process can change that."""

    @property
    def digest(self) -> str:
        return digest(self.inputs, self.outputs)


FingerprintFunction = Callable[[Workspace], StageFingerprint]


def run_with_fingerprint(
    workspace: Workspace, fingerprint: FingerprintFunction, work: Callable[[], T]
) -> tuple[T, str]:
    """Run `work`, and return its result with the digest of the fingerprint afterwards.

    The digest is "" if the inputs changed during the work, so that the work is done again.
    """
    before = fingerprint(workspace)
    result = work()
    after = fingerprint(workspace)
    return result, after.digest if after.inputs == before.inputs else ""


def fingerprint_registry(workspace: Workspace) -> StageFingerprint:
    scan = scan_sources(workspace)
    files = (repr(file._replace(digest="")) for file in scan.files)  # `digest` includes kei's code
    absent = repr((sorted(scan.unreadable), sorted(scan.missing)))
    inputs = _hash_with_settings(workspace, *files, absent, _hash_files(workspace, [GUARDS_FILE]))
    return StageFingerprint(inputs, _read_rulebook_version(workspace))


def fingerprint_commits(workspace: Workspace) -> StageFingerprint:
    return StageFingerprint(
        git.read_head_commit_hash(workspace.root) if workspace.settings.commits else ""
    )


def fingerprint_agents(workspace: Workspace) -> StageFingerprint:
    version, manifests = _read_rulebook_version(workspace), read_agent_sources(workspace).digest
    return StageFingerprint(
        _hash_with_settings(workspace, version, manifests), _hash_generated_files(workspace)
    )


def fingerprint_build(workspace: Workspace) -> StageFingerprint:
    """Return one fingerprint for the registry, commits and agents, which a build updates."""
    registry, commits = fingerprint_registry(workspace), fingerprint_commits(workspace)
    inputs = digest(registry.inputs, commits.inputs, read_agent_sources(workspace).digest)
    return StageFingerprint(inputs, digest(registry.outputs, _hash_generated_files(workspace)))


def fingerprint_embeddings(workspace: Workspace) -> StageFingerprint:
    return StageFingerprint(_hash_with_settings(workspace, _read_rulebook_version(workspace)))


def fingerprint_check_reports(workspace: Workspace) -> StageFingerprint:
    version = _read_rulebook_version(workspace)
    configuration = _hash_files(workspace, [GUARDS_FILE, REEF_FILE, BASELINE_FILE])
    checked_files = repr(hash_checked_files(workspace))
    return StageFingerprint(_hash_with_settings(workspace, version, configuration, checked_files))


def fingerprint_commit_reports(workspace: Workspace) -> StageFingerprint:
    head = fingerprint_commits(workspace).inputs
    return StageFingerprint(digest(head, _hash_files(workspace, [REEF_FILE])))


def fingerprint_section_rulesets(workspace: Workspace) -> StageFingerprint:
    files = repr((hash_brands(workspace), hash_blueprints(workspace)))
    return StageFingerprint(_hash_with_settings(workspace, files))


def fingerprint_brand_knowledge(workspace: Workspace) -> StageFingerprint:
    return StageFingerprint(_hash_with_settings(workspace, hash_bibles(workspace)))


def _hash_with_settings(workspace: Workspace, *parts: str) -> str:
    """Hash the parts together with the settings that the user has set."""
    settings = {
        key: getattr(workspace.settings, SETTING_FIELDS[key].name)
        for key in sorted(workspace.explicit_keys)
    }
    return digest(repr(settings), *parts)


def _read_rulebook_version(workspace: Workspace) -> str:
    with open_workspace_store(workspace) as store:
        return get_rulebook_version(store)


def _hash_generated_files(workspace: Workspace) -> str:
    tools = parse_target_tools(workspace.settings.targets, SETTINGS_FILE)
    snapshot = snapshot_outputs(workspace, output_locations(workspace, tools))
    return digest(repr(sorted(snapshot.digests.items())))


def _hash_files(workspace: Workspace, paths: Iterable[str]) -> str:
    """Hash the contents of files. For a missing or unreadable file, hash the error instead."""

    def read(path: str) -> str | bytes:
        try:
            return read_bytes(workspace.locate(path), path)
        except KeiError as error:
            return str(error)

    return digest(*(digest(path, read(path)) for path in paths))
