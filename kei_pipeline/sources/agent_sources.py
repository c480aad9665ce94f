"""Read the files that agents are built from: manifests, blocks, roles and capabilities."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.hashing import digest
from kei_pipeline.limits import MAX_DEPTH
from kei_pipeline.sources.read_file import list_visible_dir_entries, read_bytes
from kei_pipeline.text.conflicts import reject_conflict_marks
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.workspace import Workspace

MANIFESTS_FOLDER = "_manifests"

# For each kind of part: its folder, the suffix of its files, and the maximum depth of subfolders.
_PARTS = {
    "manifest": (MANIFESTS_FOLDER, ".toml", 0),
    "block": ("_blocks", ".md", MAX_DEPTH),
    "role": ("_roles", ".toml", 0),
    "capability": ("_capabilities", "/text.md", 2),
}
AGENT_SOURCE_FOLDERS = tuple(folder for folder, _, _ in _PARTS.values())


class AgentSourceFile(NamedTuple):
    path: str
    """Relative to the root, as shown in messages."""
    content: bytes | KeiError
    """An error fails only the agents that need the file."""

    def text(self) -> str:
        if isinstance(self.content, KeiError):
            raise self.content
        text = decode_file_text(self.content, self.path)
        reject_conflict_marks(text, self.path, outside_code=True)
        return text


class AgentSources(NamedTuple):
    parts: Mapping[str, Mapping[str, AgentSourceFile]]
    """By kind, then by the name that manifests use for it."""

    @property
    def manifests(self) -> list[AgentSourceFile]:
        return list(self.parts["manifest"].values())

    @property
    def files(self) -> list[AgentSourceFile]:
        return [file for named in self.parts.values() for file in named.values()]

    @property
    def digest(self) -> str:
        return digest(*(p if isinstance(p, bytes) else str(p) for f in self.files for p in f))

    def get_part(self, kind: str, name: str) -> AgentSourceFile:
        if name not in self.parts[kind]:
            folder, suffix, _ = _PARTS[kind]
            expected = f"{folder}/{name.replace('::', '/')}{suffix}"
            suggestion = did_you_mean(name, self.parts[kind])
            raise KeiError(f"{kind} '{name}' not found: there is no {expected}{suggestion}")
        return self.parts[kind][name]


def read_agent_sources(workspace: Workspace) -> AgentSources:
    return AgentSources({kind: _read_parts(workspace, kind) for kind in _PARTS})


def read_manifests(workspace: Workspace) -> list[AgentSourceFile]:
    return list(_read_parts(workspace, "manifest").values())


def _read_parts(workspace: Workspace, kind: str) -> dict[str, AgentSourceFile]:
    """The project's own file replaces an inherited one of the same name."""
    folder_name, suffix, depth = _PARTS[kind]
    roots = (*(each.folder for each in workspace.settings.extends), workspace.settings.agents_root)
    folders = (workspace.absolute(root) / folder_name for root in roots)
    separator = "::" if kind == "capability" else "/"
    return {
        name[: -len(suffix)].replace("/", separator): read_agent_source_file(workspace, path)
        for folder in folders
        if folder.is_dir()
        for name, path in _walk_agent_source_folder(workspace, folder, depth)
        if name.lower().endswith(suffix)
    }


def read_agent_source_file(workspace: Workspace, path: Path) -> AgentSourceFile:
    name = workspace.relative(path)
    try:
        if not name.isprintable():
            name = ascii(name)
            raise KeiError("has a file name with unprintable characters; rename it", name)
        is_link = path.is_symlink()
        return AgentSourceFile(name, read_bytes(workspace.locate(path) if is_link else path, name))
    except KeiError as error:
        return AgentSourceFile(name, error)


def _walk_agent_source_folder(
    workspace: Workspace, folder: Path, depth: int
) -> Iterator[tuple[str, Path]]:
    """Yield each file, with its path relative to the folder."""
    for entry in list_visible_dir_entries(workspace.locate(folder)):
        path = folder / entry.name
        if not entry.is_dir():
            yield entry.name, path
        elif depth and workspace.permits(path) and not folder.is_relative_to(path.resolve()):
            inside = _walk_agent_source_folder(workspace, path, depth - 1)
            yield from ((f"{entry.name}/{name}", file) for name, file in inside)
