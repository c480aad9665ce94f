"""Choose the file that a section moves to: one that its tools load, and that a clone will have."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tomlkit

from kei_pipeline.agents.move.rewrite import FileRewrite, start_rewrite
from kei_pipeline.agents.targets.serialize import UnquotedString
from kei_pipeline.agents.targets.skills import CLAUDE_COMMANDS_FOLDER, slugify_skill_name
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    COPILOT,
    CURSOR,
    SKILL_FILE,
    TARGET_TOOLS,
    TargetTool,
    list_rule_folder_owners,
    resolve_output_path,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.sources.git import try_git
from kei_pipeline.sources.tool_paths import join_tool_globs, split_at_rule_folder, to_claude_globs
from kei_pipeline.text.globs import expand_braces, path_matcher
from kei_pipeline.text.slugs import make_unique_name
from kei_pipeline.workspace import Workspace

_SHARED_SKILLS_FOLDER = ".agents/skills"
# For a project whose git ignores both usual folders. No tool lists the last one.
_SPARE_SKILL_FOLDERS = (COPILOT.skill_folders[0], "docs/skills")
_MAX_NAME_LENGTH = 40


class Destination(NamedTuple):
    path: str
    fields: dict[str, Any]
    """Its front matter."""
    readers: list[TargetTool]
    """The tools that load it by themselves."""

    @property
    def is_skill(self) -> bool:
        return self.path.endswith(f"/{SKILL_FILE}")


def choose_rule_file(
    workspace: Workspace,
    topic: str,
    globs: Sequence[str],
    tools: list[TargetTool],
    slugs: Iterable[str],
) -> Destination:
    """Return a file in the rule folder that most of `tools` load.

    Its name is none of `slugs`, because a source that lost its slug would get new rule ids.
    """
    joined = join_tool_globs(each for glob in globs for each in expand_braces(glob))
    fields: dict[TargetTool, dict[str, Any]] = {
        COPILOT: {"applyTo": joined},
        CLAUDE: {"paths": list(to_claude_globs(globs))},
        CURSOR: {"globs": UnquotedString(joined), "alwaysApply": False},
    }
    name = _choose_name(workspace, topic, [owner.rules_folder for owner in fields], slugs)
    candidates = [
        Destination(
            f"{resolve_output_path(workspace, owner.rules_folder)}/{name}{owner.rule_suffix}",
            fields[owner],
            [tool for tool in tools if owner in list_rule_folder_owners(tool)],
        )
        for owner in sorted(fields, key=lambda tool: tool not in (tools or [CLAUDE]))
    ]
    return _choose_usable(workspace, sorted(candidates, key=lambda each: -len(each.readers)))


def choose_skill_file(
    workspace: Workspace, topic: str, description: str, tools: list[TargetTool]
) -> Destination:
    """Return a skill in Claude Code's folder if it needs one, since it reads no other."""
    all_folders = {folder for tool in TARGET_TOOLS.values() for folder in tool.skill_folders}
    name = _choose_name(
        workspace, topic, [*all_folders, *_SPARE_SKILL_FOLDERS, CLAUDE_COMMANDS_FOLDER]
    )
    folders = [*CLAUDE.skill_folders, _SHARED_SKILLS_FOLDER]
    candidates = []
    for folder in (*(folders if CLAUDE in tools else reversed(folders)), *_SPARE_SKILL_FOLDERS):
        real = resolve_output_path(workspace, folder)
        readers = [
            tool
            for tool in tools
            if real in (resolve_output_path(workspace, each) for each in tool.skill_folders)
        ]
        fields = {"name": name, "description": description}
        candidates.append(Destination(f"{real}/{name}/{SKILL_FILE}", fields, readers))
    return _choose_usable(workspace, candidates)


def register_source(workspace: Workspace, destination: Destination) -> Iterator[FileRewrite]:
    """Yield a change to the settings, unless kei would find the new file anyway."""
    settings, path = workspace.settings, destination.path
    folders = tuple(f"{place.rstrip('/')}/" for place in (*settings.rules, *settings.extra_rules))
    is_discovered = workspace.discovers_rules and split_at_rule_folder(path)
    if (is_discovered and not destination.is_skill) or path.startswith(folders):
        return
    rewrite = start_rewrite(workspace, SETTINGS_FILE)
    document = tomlkit.parse(rewrite.before)
    sources = document.setdefault("sources", tomlkit.table())
    if not isinstance(sources.get("extra_rules"), list):
        sources["extra_rules"] = tomlkit.item(list(settings.extra_rules)).multiline(True)
    sources["extra_rules"].append(path)
    yield rewrite._replace(after=tomlkit.dumps(document))


def _choose_name(
    workspace: Workspace, topic: str, folders: Iterable[str], reserved: Iterable[str] = ()
) -> str:
    """Return a name that is valid for a skill, and that nothing in these folders has."""
    words = dict.fromkeys(slugify_skill_name(topic).split("-"))
    name = "-".join(words) or "section"
    if len(name) > _MAX_NAME_LENGTH:
        name = name[:_MAX_NAME_LENGTH].rsplit("-", 1)[0]
    files = (file for folder in folders for file in workspace.absolute(folder).glob("*"))
    return make_unique_name(
        name, {file.name.split(".")[0].lower() for file in files}.union(reserved)
    )


def _choose_usable(workspace: Workspace, candidates: list[Destination]) -> Destination:
    is_excluded = path_matcher(workspace.settings.exclude)
    for candidate in candidates:
        path = candidate.path
        is_inside = workspace.permits(workspace.absolute(path)) and not os.path.isabs(path)
        if is_inside and not (is_excluded(path) or try_git(workspace.root, "check-ignore", path)):
            return candidate
    message = "is ignored by git, excluded or outside the workspace, so the section would be lost"
    raise KeiError(message, candidates[0].path)
