"""KeiSeiKit's two commands, `decompose-rules` and `assemble`, on kei's store and assembler.

`decompose-rules` splits a folder of rule files into a registry (the store) and writes one file per
fragment. `assemble` builds agents from manifests and that registry. Both use KeiSeiKit's paths,
validation and messages.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kei_pipeline.agents.assembly import AgentAssembler, AssembledAgent
from kei_pipeline.agents.export_result import sync_counts_as_json
from kei_pipeline.agents.manifest import KEISEIKIT_REQUIRED_KEYS, AgentManifest
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.agent_files import agent_file_name, render_agent_file
from kei_pipeline.agents.targets.tools import CLAUDE
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.hashing import digest, short_digest
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import remove_file, remove_stale_temp_files, write_file
from kei_pipeline.outputs.reconcile import compare_output_with_disk
from kei_pipeline.outputs.snapshot import read_output_file
from kei_pipeline.records import Fragment, Source
from kei_pipeline.rulebook.sync import SyncResult, sync_rulebook
from kei_pipeline.rulebook.versions import (
    BlockPath,
    adopt_keiseikit_fragments,
    default_fragment_file_path,
)
from kei_pipeline.sources.agent_sources import (
    MANIFESTS_FOLDER,
    AgentSources,
    read_agent_source_file,
    read_agent_sources,
)
from kei_pipeline.sources.read_file import read_json
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.store import Store, open_store
from kei_pipeline.store.fragment_versions import (
    FragmentVersion,
    load_active_fragment_names,
    load_active_fragment_versions,
    load_fragment_history,
    update_fragment_version_paths,
)
from kei_pipeline.store.rulebook import load_fragments, load_source_fragments, load_sources
from kei_pipeline.workspace import Workspace, open_workspace, real_path

DEFAULT_AGENT_ROOT = "~/.claude/agents"

_LAST_FOLDER_KEY = "rules folder"
_MAX_FILE_STEM_BYTES = 220
_BUILT_IN_ARTIFACTS = ("spec", "plan", "patch", "review", "research")
_OBLIGATORY_BLOCKS = ("baseline", "evidence-grading", "memory-protocol")


class DecomposeRulesPaths(NamedTuple):
    rules: Path
    registry: Path
    fragments: Path


class DecomposeRulesResult(NamedTuple):
    sync: SyncResult
    files: dict[str, Path]
    """The file of each fragment of the rules folder, by name, in KeiSeiKit's order."""
    skipped: list[Notice]
    """Rule files that could not be read. Their last good fragments are kept."""
    warnings: list[Notice]

    def as_json(self) -> dict[str, Any]:
        files = {name: str(path) for name, path in self.files.items()}
        return sync_counts_as_json(self.sync) | {"fragment_files": files}


class ManifestAssemblyResult(NamedTuple):
    manifest: Path
    output: str | None = None
    """The agent's file, relative to the parent of the agent root. None if none was written."""
    failure: str | None = None


class AssembleCommandResult(NamedTuple):
    outcomes: list[ManifestAssemblyResult]
    warnings: list[Notice]


def decompose_rules(
    paths: DecomposeRulesPaths, *, dry_run: bool = False, allow: Iterable[str] = ()
) -> DecomposeRulesResult:
    """Sync a rules folder into the registry, and write a file for each active fragment."""
    if not paths.rules.is_dir():
        raise KeiError("no such rules folder", str(paths.rules))
    folder = _RulesFolder.from_path(_open_keiseikit_workspace(paths.registry, allow), paths.rules)
    files = _FragmentFiles(paths.fragments)
    with open_store(paths.registry, scratch=dry_run) as store, store.transaction():
        synced = folder.sync(store, lambda fragment: str(files.get_path(fragment.name)))
        fragments = folder.load_fragments(store)
        if not dry_run:
            files.remove(store, synced.changes.retired)
            # Include other sources: a `kei build` that shares the registry writes no such files.
            bodies = {each.name: each.body for each in load_fragments(store) if each.kind == "rule"}
            versions = load_active_fragment_versions(store, bodies).values()
            files.write(store, ((version, bodies[version.name]) for version in versions))
    unreadable = scan_sources(folder.workspace).unreadable if synced.warnings else frozenset()
    if folder.location in unreadable:
        raise KeiError("the rules folder cannot be read", str(paths.rules))
    skipped = [
        Notice(str(folder.workspace.absolute(warning.path)), warning.line, warning.message)
        for warning in synced.warnings
        if warning.path and warning.path in unreadable
    ]
    warnings = [warning for warning in synced.warnings if warning.path not in unreadable]
    file_by_name = {fragment.name: files.get_path(fragment.name) for fragment in fragments}
    return DecomposeRulesResult(synced, file_by_name, skipped, [*warnings, *files.warnings])


def write_missing_fragment_files(
    paths: DecomposeRulesPaths, *, dry_run: bool = False, allow: Iterable[str] = ()
) -> int:
    """Write the file of each active fragment that has none, and return their number.

    No fragment is added to the registry.
    """
    folder = _RulesFolder.from_path(_open_keiseikit_workspace(paths.registry, allow), paths.rules)
    with open_store(paths.registry, scratch=True) as copy:
        folder.sync(copy)
        current_bodies = {fragment.name: fragment.body for fragment in load_fragments(copy)}
    with open_store(paths.registry, scratch=dry_run) as store, store.transaction():
        adopt_keiseikit_fragments(store)
        versions = load_active_fragment_versions(store, load_active_fragment_names(store))
        missing = [
            (version, body)
            for version in versions.values()
            if "::" in version.path or not Path(version.path).exists()
            if (body := version.body or current_bodies.get(version.name)) is not None
        ]
        if not dry_run:
            _FragmentFiles(paths.fragments).write(store, missing)
    return len(missing)


def assemble_manifests(
    root: Path,
    registry: Path,
    manifests: Sequence[Path] = (),
    *,
    in_place: bool = False,
    write: bool = True,
    allow: Iterable[str] = (),
) -> AssembleCommandResult:
    """Validate these manifests, or else all those under `root`, and write their agents.

    The registry is read from a copy, so a concurrent decompose is seen in full or not at all.
    """
    registry_workspace = _open_keiseikit_workspace(registry, allow)
    workspace = registry_workspace.with_allowed_paths(root, *manifests)
    workspace = workspace.with_settings(agents_root=str(root))
    sources = read_agent_sources(workspace)
    files = [read_agent_source_file(workspace, path) for path in manifests] or sources.manifests
    if not files:
        raise KeiError(f"no manifests found in {root / MANIFESTS_FOLDER}")
    folder = root if in_place else root / "_generated"
    validate = partial(
        _validate_keiseikit_manifest, sources=sources, artifacts=_load_artifact_schema_names(root)
    )
    outcomes = []
    with open_store(registry, scratch=True) as store:
        warnings = (
            _sync_keiseikit_registry_copy(store, registry_workspace) if registry.exists() else []
        )
        catalog = FragmentCatalog(store, share_personal=workspace.settings.export_personal)
        # The user chose the rules folder, so being outside the root does not make it private.
        catalog.private_sources = {
            path for path in catalog.private_sources if catalog.sources[path].kind == "memory"
        }
        assembler = AgentAssembler(workspace, sources, catalog)
        for file, agent in assembler.assemble_each(files, validate):
            path = workspace.absolute(file.path)
            if isinstance(agent, Notice):
                outcome = ManifestAssemblyResult(
                    path, failure=_format_assembly_failure(agent, registry)
                )
            else:
                warnings += agent.warnings
                outcome = ManifestAssemblyResult(path)
                if write:
                    outcome = _write_agent_file(workspace, agent, folder, root)
            outcomes.append(outcome)
    if write:
        remove_stale_temp_files(folder)
    return AssembleCommandResult(outcomes, warnings)


def expand_path(path: str) -> Path:
    """Expand `~` and make a path absolute, without following symlinks."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def _open_keiseikit_workspace(registry: Path, allow: Iterable[str]) -> Workspace:
    """Open the workspace that would own this registry, so that `kei build` can share it."""
    folder = real_path(registry.parent)
    root = folder.parent if folder.name == ".kei" else folder
    if root.is_dir():
        return open_workspace(root, allow)
    return Workspace(root).with_allowed_paths(*map(expand_path, allow))


class _RulesFolder(NamedTuple):
    """One folder of rule files. Syncing it leaves the registry's other sources unchanged."""

    workspace: Workspace
    location: str

    @classmethod
    def from_path(cls, workspace: Workspace, folder: Path) -> "_RulesFolder":
        location = workspace.relative(real_path(folder.parent) / folder.name)
        only_this_folder = workspace.with_settings(
            rules=(location,), extra_rules=(), exclude=(), memory=(), decisions=()
        )
        return cls(only_this_folder.with_allowed_paths(folder), location)

    @classmethod
    def find_last_decomposed(cls, store: Store, workspace: Workspace) -> "_RulesFolder | None":
        """The default is `rules` beside the registry, as in KeiSeiKit. None if it is missing."""
        folder = workspace.absolute(store.get_meta(_LAST_FOLDER_KEY) or "rules")
        return cls.from_path(workspace, folder) if folder.is_dir() else None

    def sync(self, store: Store, block_path: BlockPath = default_fragment_file_path) -> SyncResult:
        """If the last decomposed folder no longer exists, it is taken to have moved here."""
        last = store.get_meta(_LAST_FOLDER_KEY)
        moved_from = last if last and not self.workspace.absolute(last).exists() else None

        def is_in_folder(source: Source) -> bool:
            return source.kind == "rule" and source.place in (self.location, moved_from)

        result = sync_rulebook(store, self.workspace, only=is_in_folder, block_path=block_path)
        store.set_meta(_LAST_FOLDER_KEY, self.location)
        return result

    def load_fragments(self, store: Store) -> list[Fragment]:
        paths = [path for path, each in load_sources(store).items() if each.place == self.location]
        return sorted(load_source_fragments(store, paths), key=lambda each: each.source.split("/"))


class _FragmentFiles:
    """The folder with one file per active fragment, which KeiSeiKit's own assembler reads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.warnings: list[Notice] = []

    def get_path(self, name: str) -> Path:
        *folders, stem = name.replace("::", "__").split("/")
        if len(stem.encode()) > _MAX_FILE_STEM_BYTES:
            prefix = stem.encode()[:_MAX_FILE_STEM_BYTES].decode(errors="ignore")
            stem = f"{prefix}-{short_digest(name)}"
        safe_folders = (folder for folder in folders if folder.strip("."))
        return self._folder.joinpath(*safe_folders, f"{stem}.md")

    def write(self, store: Store, bodies: Iterable[tuple[FragmentVersion, str]]) -> None:
        """Write the file of each version, and record its path in the registry."""
        new_paths, folders = {}, set()
        for version, body in bodies:
            path = self.get_path(version.name)
            folders.add(path.parent)
            content = read_output_file(path)
            if content is None or not _matches_fragment_version(version, content):
                if content is not None and not _matches_any_stored_version(
                    store, version.name, content
                ):
                    self._back_up_edit(path, content)
                write_file(path, body)
            if version.path != str(path):
                new_paths[version.dna] = str(path)
        update_fragment_version_paths(store, new_paths)
        for folder in folders:
            remove_stale_temp_files(folder)

    def remove(self, store: Store, names: Iterable[str]) -> None:
        """Remove the files of these fragments, unless they were edited by hand."""
        for name in names:
            path = self.get_path(name)
            content = read_output_file(path)
            if content is not None and _matches_any_stored_version(store, name, content):
                remove_file(path)

    def _back_up_edit(self, path: Path, content: bytes) -> None:
        backup = path.with_name(f"{path.name}.edited-{digest(content)[:8]}")
        write_file(backup, content)
        message = (
            "was edited by hand, so it is written again from its rule file; your text is kept as"
            f" {backup.name}. To make the edit permanent, move it to the rule file"
        )
        self.warnings.append(Notice(str(path), None, message))


def _matches_fragment_version(version: FragmentVersion, content: bytes) -> bool:
    """A file that KeiSeiKit wrote differs from kei's body in leading and trailing blank lines."""
    return digest(content)[:8] == version.body_sha or (
        version.body is not None and content.strip() == version.body.encode().strip()
    )


def _matches_any_stored_version(store: Store, name: str, content: bytes) -> bool:
    return any(
        _matches_fragment_version(each, content) for each in load_fragment_history(store, name)
    )


def _sync_keiseikit_registry_copy(store: Store, workspace: Workspace) -> list[Notice]:
    """Sync the copy with the rule files, so that no agent gets an outdated rule."""
    adopt_keiseikit_fragments(store)
    folder = _RulesFolder.find_last_decomposed(store, workspace)
    if folder is None:
        return []
    result = folder.sync(store)
    warnings = list(result.warnings)
    if result.changes.superseded or result.changes.retired:
        message = (
            "has changed since it was decomposed; the agents get the current rules."
            " Run `kei decompose-rules` to update the registry"
        )
        warnings.append(Notice(str(workspace.absolute(folder.location)), None, message))
    return warnings


def _write_agent_file(
    workspace: Workspace, agent: AssembledAgent, folder: Path, root: Path
) -> ManifestAssemblyResult:
    manifest = workspace.absolute(agent.manifest.path)
    try:
        path = workspace.locate(folder) / agent_file_name(CLAUDE, agent)
        status = compare_output_with_disk(
            path, render_agent_file(CLAUDE, agent), {agent.manifest.adopted}
        )
        if status.content is None:
            raise KeiError(status.problem, str(path))
        write_file(path, status.content)
    except KeiError as error:
        return ManifestAssemblyResult(manifest, failure=str(error))
    return ManifestAssemblyResult(manifest, path.relative_to(root.parent).as_posix())


def _format_assembly_failure(failure: Notice, registry: Path) -> str:
    line = f"line {failure.line}: " if failure.line else ""
    needs_registry = "rule_block '" in failure.message and not registry.exists()
    hint = f" (there is no registry at {registry}; run decompose-rules)" if needs_registry else ""
    return f"{line}{failure.message}{hint}"


def _load_artifact_schema_names(root: Path) -> list[str]:
    """Return the names of the artifact schemas that a manifest may refer to."""
    for folder in (root, expand_path(DEFAULT_AGENT_ROOT)):
        if (file := folder / "artifacts" / "schemas.json").exists():
            document = read_json(file, str(file))
            schemas = document.get("schemas") if isinstance(document, dict) else None
            if not isinstance(schemas, list | dict):
                raise KeiError('must have the form {"schemas": ["name", ...]}', str(file))
            return [*_BUILT_IN_ARTIFACTS, *map(str, schemas)]
    return list(_BUILT_IN_ARTIFACTS)


def _validate_keiseikit_manifest(
    manifest: AgentManifest, sources: AgentSources, artifacts: Collection[str]
) -> None:
    """Run KeiSeiKit's checks, which are stricter than those of `kei build`, in its order.

    Only the first failure is reported. Roles and rule blocks are checked during assembly.
    """
    if problem := next(_find_manifest_problems(manifest, sources, artifacts), None):
        raise KeiError(problem)


def _find_manifest_problems(
    manifest: AgentManifest, sources: AgentSources, artifacts: Collection[str]
) -> Iterator[str]:
    given = manifest.given_keys | {"handoff"}  # a missing handoff has its own message
    yield from (f"missing field `{key}`" for key in KEISEIKIT_REQUIRED_KEYS if key not in given)
    missing_blocks = (block for block in _OBLIGATORY_BLOCKS if block not in manifest.blocks)
    yield from (f"missing obligatory block: {block}" for block in missing_blocks)
    if not manifest.handoff:
        yield "at least one handoff required"
    # These lookups raise an error if a file is missing.
    for block in manifest.blocks:
        sources.get_part("block", block)
    for handoff in manifest.handoff:
        sources.get_part("manifest", handoff.target)
    lists = {"domain_in": manifest.domain_in, "forbidden_domain": manifest.forbidden_domain}
    yield from (f"{key} must have at least one entry" for key in lists if not lists[key])
    for key, text in _iter_manifest_strings(manifest):
        if "}}" in text.partition("{{")[2]:
            yield f"{key} holds an unsubstituted placeholder: {{{{…}}}}"
    used = [manifest.produces_artifact]
    used += [name for h in manifest.handoff for name in (h.expects_artifact, h.produces_artifact)]
    for name in filter(None, used):
        if name not in artifacts:
            yield f"unknown artifact schema '{name}'{did_you_mean(name, artifacts)}"


def _iter_manifest_strings(manifest: AgentManifest) -> Iterator[tuple[str, str]]:
    """Yield the key and text of each value that KeiSeiKit checks for placeholders."""
    strings = ("name", "description", "model", "role", "substrate_role")
    for key in (*strings, "memory_project", "project_claudemd"):
        yield key, getattr(manifest, key)
    lists = ("tools", "blocks", "domain_in", "forbidden_domain", "output_extra_fields")
    for key in (*lists, "references"):
        yield from ((key, item) for item in getattr(manifest, key))
    for handoff in manifest.handoff:
        yield from (("handoff", text) for text in (handoff.target, handoff.trigger))
