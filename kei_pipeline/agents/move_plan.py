"""Plan the move of a section to a path-scoped rule or a skill. Nothing is written here.

The plan is checked by reading both files as they would be: a move that would lose a rule, or
change its id, is refused.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import unified_diff
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import tomlkit

from kei_pipeline.agents.prompt_layout import join_as_code_spans
from kei_pipeline.agents.session_context import (
    SessionContext,
    resolve_source_path,
)
from kei_pipeline.agents.targets.serialize import UnquotedString, format_front_matter
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    COPILOT,
    CURSOR,
    TargetTool,
    list_rule_folder_owners,
    resolve_output_path,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import REGION_END, strip_generated_region
from kei_pipeline.records import ALWAYS, Fragment, SourceFile
from kei_pipeline.sources.fragments import parse_source
from kei_pipeline.sources.git import try_git
from kei_pipeline.sources.moved_sections import KEPT_NAME_KEY, assign_kept_names
from kei_pipeline.sources.read_file import read_bytes, read_text_or_empty
from kei_pipeline.sources.readers import read_source
from kei_pipeline.sources.rules.drafts import METADATA_FIELDS
from kei_pipeline.sources.tool_paths import (
    join_tool_globs,
    split_at_rule_folder,
    to_claude_globs,
)
from kei_pipeline.text.encoding import detect_encoding, normalize_newlines
from kei_pipeline.text.globs import MATCH_ALL_GLOBS, expand_braces, path_matcher
from kei_pipeline.text.links import find_needed_definitions, heading_anchor, replace_link_addresses
from kei_pipeline.text.markdown import MarkdownBlockTree, parse_inline_markdown, plain_text
from kei_pipeline.text.slugs import make_unique_name, slugify
from kei_pipeline.workspace import SETTINGS_FILE, Workspace

INDEX_HEADING = "Sections in other files"

_INDEX_INTRODUCTION = "Each of these files holds the instructions for the work that it names."
_SHARED_SKILLS_FOLDER = ".agents/skills"
_MAX_NAME_LENGTH = 60  # a skill's name may have 64 characters, and a number may be added
_MAX_DESCRIPTION_LENGTH = 1024
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")
_NOT_RELATIVE = re.compile(r"[A-Za-z][\w+.-]*:|[/~]")


class FileRewrite(NamedTuple):
    path: str
    before: str
    after: str
    encoding: str = "utf-8"

    @property
    def data(self) -> bytes:
        return self.after.encode(self.encoding, "xmlcharrefreplace")

    @property
    def diff(self) -> str:
        old, new = (_LINE.findall(normalize_newlines(text)) for text in (self.before, self.after))
        lines = unified_diff(old, new, f"a/{self.path}" if old else "/dev/null", f"b/{self.path}")
        no_newline = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + no_newline for line in lines)


class MovePlan(NamedTuple):
    fragment: Fragment
    destination: str
    changes: list[FileRewrite]
    """In the order to write them: the section arrives before it is removed."""
    access: dict[TargetTool, str]
    """How each tool that loads the section now will reach it."""
    remaining_text: str
    """What stays in every session: the line in the index, and a skill's description."""

    @property
    def diff(self) -> str:
        return "".join(change.diff for change in self.changes)


class _Destination(NamedTuple):
    path: str
    fields: dict[str, Any]
    """Its front matter."""
    readers: list[TargetTool]
    """The tools that load it by themselves."""


def plan_move(
    workspace: Workspace,
    files: Mapping[str, SourceFile],
    fragment: Fragment,
    contexts: Sequence[SessionContext],
    globs: Sequence[str],
    description: str | None = None,
) -> MovePlan:
    """Plan to scope a section to `globs`, or to make it a skill if there are none.

    `files` are all the sources, by path.
    """
    file = files[fragment.source]
    _check_movable(file, fragment)
    path = resolve_source_path(workspace, file.path)
    tools = [context.tool for context in contexts if path in context.files]
    topic = plain_text(parse_inline_markdown(fragment.heading))
    purpose = " ".join((description or "").split()) or _describe_section(topic, fragment)
    if len(purpose) > _MAX_DESCRIPTION_LENGTH:
        raise KeiError(
            f"the description is over the limit of {_MAX_DESCRIPTION_LENGTH:,} characters"
        )
    candidates = (
        _list_rule_destinations(workspace, topic, globs, tools, [f.slug for f in files.values()])
        if globs
        else _list_skill_destinations(workspace, topic, purpose, tools)
    )
    destination = _choose_destination(workspace, list(candidates))
    scope = f", for {join_as_code_spans(globs)}" if globs else ""
    # Without the quotation marks, a heading such as "Use pnpm" would be read as a new rule.
    index_line = f'- `{destination.path}`: "{topic}"{scope}'
    added, removed = _split_file(workspace, file, fragment, destination, index_line)
    _check_rules_are_kept(file, fragment, added, removed)
    changes = [added, *_register_source(workspace, destination.path, is_skill=not globs), removed]
    access = {
        tool: _describe_access(tool in destination.readers, path, is_skill=not globs)
        for tool in tools
    }
    remaining = index_line if globs else f"{index_line} {destination.fields['name']} {purpose}"
    return MovePlan(fragment, destination.path, changes, access, remaining)


def _check_movable(file: SourceFile, fragment: Fragment) -> None:
    if file.kind != "rule" or file.personal:
        problem = "only a section of the project's shared rule files can be moved"
    elif fragment.selector != ALWAYS and MATCH_ALL_GLOBS.isdisjoint(fragment.selector.paths):
        problem = "it is already scoped; edit the front matter of its file instead"
    elif not fragment.heading:
        problem = "it has no heading; add a `##` heading above the text to move"
    elif fragment.heading == INDEX_HEADING:
        problem = "it is how tools find the sections that have moved"
    elif fragment.imports:
        problem = "it has an `@` import, which not every tool would follow from the new file"
    else:
        return
    raise KeiError(f"cannot move '{fragment.name}': {problem}", file.path, fragment.line)


def _describe_section(topic: str, fragment: Fragment) -> str:
    headings = (heading.text for heading in MarkdownBlockTree(fragment.body, 1).headings)
    subtopics = ", ".join(plain_text(parse_inline_markdown(text)) for text in list(headings)[:4])
    text = f"Use when the task involves: {topic}" + (f" ({subtopics})" if subtopics else "")
    return text[:_MAX_DESCRIPTION_LENGTH]


def _list_rule_destinations(
    workspace: Workspace,
    topic: str,
    globs: Sequence[str],
    tools: list[TargetTool],
    slugs: list[str],
) -> Iterator[_Destination]:
    """Yield a rule file in each tool's folder, first the one that most of `tools` load."""
    joined = join_tool_globs(each for glob in globs for each in expand_braces(glob))
    fields: dict[TargetTool, dict[str, Any]] = {
        COPILOT: {"applyTo": joined},
        CLAUDE: {"paths": list(to_claude_globs(globs))},
        CURSOR: {"globs": UnquotedString(joined), "alwaysApply": False},
    }
    readers = {
        owner: [tool for tool in tools if owner in list_rule_folder_owners(tool)]
        for owner in fields
    }
    for owner in sorted(
        fields, key=lambda tool: (-len(readers[tool]), tool not in (tools or [CLAUDE]))
    ):
        folder = resolve_output_path(workspace, owner.rules_folder)
        name = _choose_name(workspace, folder, topic, slugs)
        yield _Destination(f"{folder}/{name}{owner.rule_suffix}", fields[owner], readers[owner])


def _list_skill_destinations(
    workspace: Workspace, topic: str, description: str, tools: list[TargetTool]
) -> Iterator[_Destination]:
    folders = [*CLAUDE.skill_folders, _SHARED_SKILLS_FOLDER]
    for folder in folders if CLAUDE in tools else reversed(folders):
        real = resolve_output_path(workspace, folder)
        name = _choose_name(workspace, real, topic)
        readers = [
            tool
            for tool in tools
            if real in (resolve_output_path(workspace, each) for each in tool.skill_folders)
        ]
        fields = {"name": name, "description": description}
        yield _Destination(f"{real}/{name}/SKILL.md", fields, readers)


def _choose_name(workspace: Workspace, folder: str, topic: str, slugs: Iterable[str] = ()) -> str:
    """Return a name that is valid for a skill, and that nothing in the folder has.

    It is none of `slugs` either: a source that lost its slug would get new rule ids.
    """
    name = slugify(topic.encode("ascii", "ignore").decode())[:_MAX_NAME_LENGTH].strip("-")
    taken = {path.name.partition(".")[0].lower() for path in workspace.absolute(folder).glob("*")}
    return make_unique_name(name or "section", taken.union(slugs))


def _choose_destination(workspace: Workspace, candidates: list[_Destination]) -> _Destination:
    """Return the first candidate that kei will read, and that a fresh clone will have."""
    is_excluded = path_matcher(workspace.settings.exclude)
    for candidate in candidates:
        path = candidate.path
        is_inside = workspace.permits(workspace.absolute(path)) and not os.path.isabs(path)
        if is_inside and not (is_excluded(path) or try_git(workspace.root, "check-ignore", path)):
            return candidate
    message = "is ignored by git, excluded or outside the workspace, so the section would be lost"
    raise KeiError(message, candidates[0].path)


def _split_file(
    workspace: Workspace,
    file: SourceFile,
    fragment: Fragment,
    destination: _Destination,
    index_line: str,
) -> tuple[FileRewrite, FileRewrite]:
    """Return the new file and the shortened one. Every line keeps its own line end."""
    path = resolve_source_path(workspace, file.path)
    data = read_bytes(workspace.locate(path), path)
    encoding = detect_encoding(data)
    original = data.decode(encoding)
    text = original.lstrip("\ufeff")
    byte_order_mark = original.removesuffix(text)
    line_end = match[0] if (match := _LINE_END.search(text)) else "\n"

    lines = _LINE.findall(text)
    first = fragment.line - 1
    end = (
        fragment.body_line + fragment.body.count("\n") if fragment.body else fragment.body_line - 1
    )
    following = next((i for i in range(end, len(lines)) if lines[i].strip()), len(lines))
    section, rest = "".join(lines[first:end]), "".join(lines[:first] + lines[following:])
    if REGION_END in section:
        message = "kei's generated region is inside this section; move it to the end of the file"
        raise KeiError(message, path, fragment.line)

    section, rest = (
        _append_blocks(part, find_needed_definitions(part, other), line_end)
        for part, other in ((section, rest), (rest, section))
    )
    section, rest = _update_links(workspace, file.path, destination.path, section, rest)
    header = _format_header(file, fragment, destination).replace("\n", line_end)
    # A tool finds front matter only at the very start of a file that it reads as UTF-8.
    added = FileRewrite(destination.path, "", header + section.rstrip("\r\n") + line_end)
    shortened = byte_order_mark + _add_to_index(rest, index_line, line_end)
    return added, FileRewrite(path, original, shortened, encoding)


def _format_header(file: SourceFile, fragment: Fragment, destination: _Destination) -> str:
    """Return the front matter, and the title that the section was under, which its rules use."""
    document = parse_source(file)
    inherited = {key: document.front_matter.text(key) or None for key in METADATA_FIELDS}
    metadata = format_front_matter({KEPT_NAME_KEY: fragment.name}).removeprefix("---\n")
    fields = format_front_matter(destination.fields | inherited).removesuffix("---\n")
    line = fragment.line - document.front_matter.body_line
    titles = [each.text for each in document.headings if each.level == 1 and each.first < line]
    title = titles[-1] if titles else document.front_matter.text("title")
    return f"{fields}metadata:\n  {metadata}\n" + (f"# {title}\n\n" if title else "")


def _append_blocks(text: str, blocks: Sequence[str], line_end: str) -> str:
    if not blocks:
        return text
    parts = (text.rstrip("\r\n"), *(block.rstrip("\r") for block in blocks))
    return (line_end * 2).join(filter(None, parts)) + line_end


def _add_to_index(text: str, line: str, line_end: str) -> str:
    """Add a line to the index, which is a section of its own so that no other fragment changes."""
    heading = f"## {INDEX_HEADING}"
    if index := re.search(rf"{heading}\s+(?:[^#\s].*\s+)?(?:- [^\r\n]*(?:\r\n?|\n))+", text):
        return text[: index.end()] + line + line_end + text[index.end() :]
    blocks = [heading, _INDEX_INTRODUCTION, line]
    before, marker, region = text.partition("<!-- kei:begin ")
    if region.rstrip().endswith(REGION_END):
        return _append_blocks(before, blocks, line_end) + line_end + marker + region
    return _append_blocks(text, blocks, line_end)


def _update_links(
    workspace: Workspace, source: str, destination: str, section: str, rest: str
) -> tuple[str, str]:
    """Return the section and the rest of its file, with links that lead where they did before."""
    real_source = resolve_source_path(workspace, source)
    headings = MarkdownBlockTree(normalize_newlines(section), 1).headings
    moved = {f"#{heading_anchor(plain_text(parse_inline_markdown(h.text)))}" for h in headings}

    def link(target: str, origin: str) -> str:
        folder = workspace.absolute(origin).parent
        return os.path.relpath(workspace.absolute(target), folder).replace(os.sep, "/")

    def from_section(address: str) -> str:
        if _NOT_RELATIVE.match(address) or unquote(address) in moved:
            return address
        if address.startswith("#"):
            return quote(link(real_source, destination)) + address
        # If the source is a symbolic link, its author may have started from either folder.
        folders = [posixpath.dirname(path) or "." for path in (real_source, source)]
        target = unquote(re.split("[#?]", address)[0])
        existing = (f for f in folders if os.path.exists(workspace.root / f / target))
        return (
            f"{quote(link(next(existing, folders[0]), destination))}/{address.removeprefix('./')}"
        )

    def from_rest(address: str) -> str:
        is_moved = unquote(address) in moved
        return quote(link(destination, real_source)) + address if is_moved else address

    return replace_link_addresses(section, from_section), replace_link_addresses(rest, from_rest)


def _check_rules_are_kept(
    file: SourceFile, fragment: Fragment, added: FileRewrite, removed: FileRewrite
) -> None:
    remaining = strip_generated_region(normalize_newlines(removed.after.lstrip("\ufeff")))
    slug = added.path.removesuffix(".md")
    new_file = SourceFile(added.path, "rule", slug, "", "", normalize_newlines(added.after))
    new_file, old_file = assign_kept_names([new_file, file._replace(text=remaining)])
    old_file = old_file._replace(moved_sections=(*file.moved_sections, *old_file.moved_sections))
    kept = {rule.id for each in (new_file, old_file) for rule in read_source(each).rules}
    for rule in read_source(file).rules:
        if rule.id not in kept:
            problem = "this rule depends on the text around it, and would change"
            raise KeiError(f"cannot move '{fragment.name}': {problem}", file.path, rule.line)


def _register_source(workspace: Workspace, path: str, *, is_skill: bool) -> Iterator[FileRewrite]:
    """Yield a change to the settings, unless kei would find the new file anyway."""
    settings = workspace.settings
    folders = tuple(f"{place.rstrip('/')}/" for place in (*settings.rules, *settings.extra_rules))
    is_discovered = workspace.discovers_rules and split_at_rule_folder(path) and not is_skill
    if is_discovered or path.startswith(folders):
        return
    file = workspace.locate(SETTINGS_FILE)
    document = tomlkit.parse(read_text_or_empty(file, SETTINGS_FILE))
    sources = document.setdefault("sources", tomlkit.table())
    if not isinstance(sources.get("extra_rules"), list):
        sources["extra_rules"] = tomlkit.item(list(settings.extra_rules)).multiline(True)
    sources["extra_rules"].append(path)
    data = read_bytes(file, SETTINGS_FILE) if file.exists() else b""
    encoding = detect_encoding(data)
    before = data.decode(encoding)
    after = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in before else "\n")
    byte_order_mark = before.removesuffix(before.lstrip("\ufeff"))
    yield FileRewrite(SETTINGS_FILE, before, byte_order_mark + after, encoding)


def _describe_access(is_reader: bool, source: str, *, is_skill: bool) -> str:
    if is_reader:
        return "lists it as a skill" if is_skill else "loads it for the matching files"
    limitation = "does not list skills from that folder" if is_skill else "cannot load it by path"
    return f"{limitation}, so {source} says when to read it"
