"""Convert hand-written Claude Code agents into manifests, without losing any of their content."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kei_pipeline.agents.manifest import (
    RESERVED_FRONT_MATTER_FIELDS,
    is_valid_file_name,
    read_agent_manifest,
    split_tool_names,
)
from kei_pipeline.agents.targets.serialize import format_toml_multiline
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.outputs.markers import is_generated, is_keiseikit_output
from kei_pipeline.sources.agent_sources import (
    MANIFESTS_FOLDER,
    AgentSourceFile,
    read_agent_source_file,
    read_agent_sources,
)
from kei_pipeline.sources.read_file import list_visible_dir_entries
from kei_pipeline.text.frontmatter import TOP_LEVEL_KEY_BOUNDARY, FrontMatter, split_front_matter
from kei_pipeline.workspace import Workspace

_MAX_FRONT_MATTER_VALUES = 300
_UNQUOTED_DESCRIPTION_WITH_HASH = re.compile(r"(?m)^description:[ \t]+([^\s\"'|>#].* #.*)$")


class AgentAdoptionResult(NamedTuple):
    manifests: list[str]
    warnings: list[Notice]
    """One for each agent that could not be converted."""


def find_adoptable_agents(workspace: Workspace) -> list[str]:
    """Return the paths of the hand-written agents that have no manifest yet."""
    return [file.path for _, file in _find_hand_written_agents(workspace)]


def adopt_agents(workspace: Workspace) -> AgentAdoptionResult:
    """Write a manifest for each hand-written agent. The next build replaces the agent's file."""
    result = AgentAdoptionResult([], [])
    folder = workspace.locate(Path(workspace.settings.agents_root, MANIFESTS_FOLDER))
    for subfolder, file in list(_find_hand_written_agents(workspace)):
        try:
            text = _render_agent_manifest(file, subfolder)
            name = read_agent_manifest(AgentSourceFile(file.path, text.encode())).name
            path = folder / f"{name}.toml"
            if path.exists():
                raise KeiError(f"{workspace.relative(path)} already exists")
            write_file(path, text)
            result.manifests.append(workspace.relative(path))
        except KeiError as error:
            message = f"was not converted to a manifest: {error.message}"
            result.warnings.append(Notice(file.path, None, message))
    return result


def _find_hand_written_agents(workspace: Workspace) -> Iterator[tuple[str, AgentSourceFile]]:
    """Yield the subfolder and file of each agent whose digest is in no manifest."""
    folder = workspace.absolute(workspace.settings.agents_out)
    if not folder.is_dir() or not workspace.permits(folder):
        return
    contents = (manifest.content for manifest in read_agent_sources(workspace).manifests)
    all_manifests = b"\n".join(content for content in contents if isinstance(content, bytes))
    for path in _find_markdown_files(folder, recursive=folder.name == "agents"):
        file = read_agent_source_file(workspace, path)
        if _is_hand_written_agent(file) and _hash_agent_file(file).encode() not in all_manifests:
            yield "/".join(path.relative_to(folder).parts[:-1]), file


def _find_markdown_files(folder: Path, *, recursive: bool) -> Iterator[Path]:
    """KeiSeiKit's folders, such as `_blocks` and `_generated`, are skipped."""
    for entry in list_visible_dir_entries(folder):
        if entry.is_file(follow_symlinks=False) and entry.name.lower().endswith(".md"):
            yield folder / entry.name
        elif recursive and entry.is_dir(follow_symlinks=False) and is_valid_file_name(entry.name):
            yield from _find_markdown_files(folder / entry.name, recursive=True)


def _is_hand_written_agent(file: AgentSourceFile) -> bool:
    try:
        text = file.text()
    except KeiError:
        return True  # so that the error is reported when the file is converted
    has_front_matter = bool(split_front_matter(text).fields)
    return has_front_matter and not is_generated(text) and not is_keiseikit_output(text)


def _hash_agent_file(file: AgentSourceFile) -> str:
    return digest(file.content if isinstance(file.content, bytes) else file.path)


def _render_agent_manifest(file: AgentSourceFile, subfolder: str) -> str:
    import tomlkit

    front_matter = split_front_matter(file.text())
    fields = _read_typed_front_matter(front_matter)
    strings = {
        "name": front_matter.text("name") or Path(file.path).stem,
        "folder": subfolder,
        "description": _read_agent_description(front_matter),
        "model": str(front_matter.fields.get("model", "")),
        "provider": str(front_matter.fields.get("provider", "")),
    }
    manifest: dict[str, Any] = {key: value for key, value in strings.items() if value}
    if (tools := front_matter.fields.get("tools", "")) not in ("", "null", "~"):
        manifest["tools"] = split_tool_names(tools) if isinstance(tools, str) else tools
    if "omitClaudeMd" in fields:
        manifest["omit_claude_md"] = fields["omitClaudeMd"]
    extra = {key: fields[key] for key in fields if key not in RESERVED_FRONT_MATTER_FIELDS}
    comments = [f"{line}\n" for line in front_matter.raw.split("\n") if line.startswith("#")]
    sections = [
        "".join(comments) + tomlkit.dumps(manifest),
        "# Lets the next build replace the hand-written file, if that has not changed since.\n"
        f'adopted = "{_hash_agent_file(file)}"\n',
        f"role = {format_toml_multiline(front_matter.body.strip())}\n",
        tomlkit.dumps({"frontmatter": extra}) if extra else "",
    ]
    return "\n".join(filter(None, sections))


def _read_agent_description(front_matter: FrontMatter) -> str:
    """Keep the whole of `Fixes bug #12`, although YAML reads `#12` as a comment."""
    parsed = front_matter.fields.get("description", "")
    line = _UNQUOTED_DESCRIPTION_WITH_HASH.search(front_matter.raw)
    return line[1].strip() if line and len(line[1]) > len(parsed) else str(parsed)


def _read_typed_front_matter(front_matter: FrontMatter) -> dict[str, Any]:
    """Return the fields with real numbers and booleans, which `FrontMatter` keeps as strings."""
    fields = dict(front_matter.fields)
    for entry in TOP_LEVEL_KEY_BOUNDARY.split(front_matter.raw):
        try:
            parsed = yaml.safe_load(entry)
        except (yaml.YAMLError, ValueError, RecursionError):
            continue
        if isinstance(parsed, dict):
            fields |= {key: value for key, value in parsed.items() if key in front_matter.fields}
    converted: dict[str, Any] = _to_toml_value(fields, iter(range(_MAX_FRONT_MATTER_VALUES)))
    return converted


def _to_toml_value(value: Any, allowance: Iterator[int]) -> Any:
    """Drop nulls, which TOML lacks. In front matter, a null means the same as a missing key."""
    if next(allowance, None) is None:  # a YAML alias can make a small file expand without end
        raise KeiError(f"its front matter has over {_MAX_FRONT_MATTER_VALUES} values")
    if isinstance(value, dict):
        return {str(k): _to_toml_value(v, allowance) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [_to_toml_value(item, allowance) for item in value if item is not None]
    return value if isinstance(value, str | int | float) else str(value)
