"""Plan the move of a section to a path-scoped rule or a skill. Nothing is written here.

The plan is checked by reading both files as they would be: a move that would change a rule id, or
the name of a fragment or subsection, is refused.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kei_pipeline.agents.move.destinations import (
    Destination,
    choose_rule_file,
    choose_skill_file,
    register_source,
)
from kei_pipeline.agents.move.guards import rewrite_guards_file
from kei_pipeline.agents.move.links import LinkUpdater
from kei_pipeline.agents.move.occasions import describe_skill, find_occasion
from kei_pipeline.agents.move.rewrite import FileRewrite, start_rewrite
from kei_pipeline.agents.move.sections import Section, SectionedFile
from kei_pipeline.agents.prompt_layout import join_as_code_spans
from kei_pipeline.agents.session_context import SessionContext, resolve_source_path
from kei_pipeline.agents.targets.serialize import format_front_matter
from kei_pipeline.agents.targets.skills import CLAUDE_SKILL_SYNTAX, MAX_DESCRIPTION_LENGTH
from kei_pipeline.agents.targets.tools import CLAUDE, TargetTool
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.markers import REGION_END, strip_generated_region
from kei_pipeline.records import ALWAYS, SourceFile
from kei_pipeline.roots import get_shared_rulebook_name
from kei_pipeline.sources.moved_sections import (
    INDEX_HEADING,
    assign_kept_names,
    format_name_comment,
)
from kei_pipeline.sources.rules.drafts import METADATA_FIELDS
from kei_pipeline.text.globs import MATCH_ALL_GLOBS
from kei_pipeline.text.links import find_needed_definitions
from kei_pipeline.text.words import estimate_tokens
from kei_pipeline.workspace import Workspace

_INDEX_INTRODUCTION = (
    "These sections still apply. Each is to be read before the work that it names."
)
_INDEX = re.compile(rf"(?m)^## {INDEX_HEADING}\s+(?:[^#\s].*\s+)?(?:- .*\n)+")


class MovePlan(NamedTuple):
    name: str
    destination: Destination
    tools: list[TargetTool]
    """The tools that load the section now."""
    added: FileRewrite
    shortened: FileRewrite
    links: LinkUpdater
    before: SectionedFile
    after: list[SectionedFile]

    @property
    def saved_tokens(self) -> int:
        """What every session saves. The line in the index and a skill's description remain."""
        fields = self.destination.fields
        listed = f"{fields['name']} {fields['description']}" if self.destination.is_skill else ""
        remaining = self.shortened.after + listed
        return estimate_tokens(self.shortened.before) - estimate_tokens(remaining)

    def describe_access(self, tool: TargetTool) -> str:
        """Say how a tool that loads the section now will reach it."""
        is_skill = self.destination.is_skill
        if tool in self.destination.readers:
            return "lists it as a skill" if is_skill else "loads it for the matching files"
        limit = "does not list skills from that folder" if is_skill else "cannot load it by path"
        return f"{limit}, so {self.shortened.path} says when to read it"


class MovePlanner:
    def __init__(
        self, workspace: Workspace, files: Sequence[SourceFile], contexts: Sequence[SessionContext]
    ) -> None:
        self._workspace = workspace
        self._slugs = [file.slug for file in files]
        self._contexts = contexts

    def find_tools_loading(self, file: SourceFile) -> list[TargetTool]:
        path = resolve_source_path(self._workspace, file.path)
        return [context.tool for context in self._contexts if path in context.files]

    def plan(
        self, source: SectionedFile, section: Section, globs: Sequence[str], description: str = ""
    ) -> MovePlan:
        """Plan to scope a section to `globs`, or to make it a skill if there are none."""
        workspace, file = self._workspace, source.file
        rewrite = start_rewrite(workspace, resolve_source_path(workspace, file.path))
        _check_movable(source, section, rewrite.before)
        tools = self.find_tools_loading(file)
        if globs:
            destination = choose_rule_file(workspace, section.topic, globs, tools, self._slugs)
            when = f", for {join_as_code_spans(globs)}"
        else:
            occasion = None if description else find_occasion(section)
            description = _validate_description(description) or describe_skill(source, section)
            destination = choose_skill_file(workspace, section.topic, description, tools)
            if CLAUDE in destination.readers:
                _check_skill_syntax(source, section)
            is_news = occasion and occasion.lower() not in section.topic.lower()
            when = f", when {occasion}" if is_news else ""

        copied, moved = ([s.heading for s in each] for each in (section.ancestors, section.walk()))
        headings = source.document.headings
        links = LinkUpdater(workspace, file.path, destination.path, headings, copied, moved)
        text, rest = _format_section(source, section), _remove_section(source, section, rewrite)
        text, rest = (
            _append_blocks(part, find_needed_definitions(part, other))
            for part, other in ((text, rest), (rest, text))
        )
        text = _format_front_matter(source, destination) + links.update_section(text)
        index_line = f"- `{destination.path}`: {section.topic}{when}"
        rest = _add_to_index(links.update_remainder(rest), index_line)

        added = FileRewrite(destination.path, "", text, rewrite.line_end)
        shortened = rewrite._replace(after=rest)
        after = _read_as_moved(file, added, shortened)
        _check_names_are_kept(source, section, after)
        return MovePlan(section.name, destination, tools, added, shortened, links, source, after)

    def list_changes(self, plan: MovePlan) -> Iterator[FileRewrite]:
        """Yield all changes in the order to write them: a section arrives before it is removed."""
        yield plan.added
        yield from register_source(self._workspace, plan.destination)
        yield plan.shortened
        yield from rewrite_guards_file(self._workspace, plan.before, plan.after)
        yield from plan.links.rewrite_other_files()


def _check_movable(source: SectionedFile, section: Section, saved_text: str) -> None:
    file, selector = source.file, section.fragment.selector
    lines = slice(section.start - 1, section.end - 1)
    saved = "\n".join(saved_text.split("\n")[lines][: len(source.lines[lines])])
    if file.personal or get_shared_rulebook_name(file.path):
        problem = "only a section of the project's shared rule files can be moved"
    elif selector != ALWAYS and MATCH_ALL_GLOBS.isdisjoint(selector.paths):
        problem = "it is already scoped; edit the front matter of its file instead"
    elif section.is_title:
        problem = "it is the title of its file"
    elif any(section.start <= line < section.end for line, _ in file.imports):
        problem = "it has an `@` import, which not every tool would follow from the new file"
    elif saved.strip("\n") != source.get_text(section.start, section.end):
        problem = "kei's generated region is in the way; move that to the end of the file"
    else:
        return
    raise KeiError(f"cannot move '{section.name}': {problem}", file.path, section.line)


def _check_skill_syntax(source: SectionedFile, section: Section) -> None:
    for line in range(section.line, section.end):
        if found := CLAUDE_SKILL_SYNTAX.search(source.lines[line - 1]):
            problem = f"in a skill, Claude Code would run or replace '{found[0]}'; use --paths"
            raise KeiError(f"cannot move '{section.name}': {problem}", source.file.path, line)


def _validate_description(description: str) -> str:
    description = " ".join(description.split())
    if len(description) > MAX_DESCRIPTION_LENGTH:
        limit = f"{MAX_DESCRIPTION_LENGTH:,} characters"
        raise KeiError(f"the description is over the limit of {limit}")
    return description


def _format_front_matter(source: SectionedFile, destination: Destination) -> str:
    """The priority, category and date in the old file's front matter apply to the new one too."""
    inherited = {key: source.document.front_matter.text(key) or None for key in METADATA_FIELDS}
    return f"{format_front_matter(destination.fields | inherited)}\n"


def _format_section(source: SectionedFile, section: Section) -> str:
    """Return the section below the headings that it was under, since its rules depend on them."""
    blocks = [f"{'#' * each.heading.level} {each.heading.text}" for each in section.ancestors]
    title = source.document.front_matter.text("title")
    levels = [each.heading.level for each in (*section.ancestors, section)]
    # The first fragment starts at the `##` heading if there is one, or else at the top.
    blocks.insert(levels.index(2) if 2 in levels else 0, format_name_comment(section.name))
    if title and 1 not in levels:
        blocks.insert(0, f"# {title}")
    inner = [each for each in section.walk() if each is not section and each.heading.level == 2]
    text = _add_name_comments(source.lines, inner, section.line, section.end)
    return _append_blocks("", [*blocks, text.strip("\n")])


def _remove_section(source: SectionedFile, section: Section, rewrite: FileRewrite) -> str:
    """Return the rest of the file. A chapter that was in a moved fragment starts one of its own."""
    lines = rewrite.before.split("\n")
    orphans = [
        each
        for each in source.sections
        if each.heading.level == 1
        and each.fragment.heading
        and section.line <= each.fragment.line < section.end <= each.line
    ]
    above = "\n".join(lines[: section.start - 1])
    end = section.start + source.get_text(section.start, section.end).count("\n") + 1
    below = _add_name_comments(lines, orphans, end, len(lines) + 1).lstrip("\n")
    return _append_blocks(above, [below.removesuffix("\n")])


def _add_name_comments(lines: list[str], sections: list[Section], start: int, end: int) -> str:
    """Return a range of lines, with a comment above each of these sections that has none."""
    names = {each.line: each.name for each in sections if each.start == each.line}
    return "\n".join(
        f"{format_name_comment(names[number])}\n\n{line}" if number in names else line
        for number, line in enumerate(lines[start - 1 : end - 1], start)
    )


def _append_blocks(text: str, blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, (text.rstrip("\n"), *blocks))) + "\n"


def _add_to_index(text: str, line: str) -> str:
    """Add a line to the index, which is a section of its own so that no other fragment changes."""
    if index := _INDEX.search(text):
        return f"{text[: index.end()]}{line}\n{text[index.end() :]}"
    blocks = [f"## {INDEX_HEADING}", _INDEX_INTRODUCTION, line]
    before, marker, region = text.partition("<!-- kei:begin ")
    if region.rstrip().endswith(REGION_END):
        return f"{_append_blocks(before, blocks)}\n{marker}{region}"
    return _append_blocks(text, blocks)


def _read_as_moved(
    file: SourceFile, added: FileRewrite, shortened: FileRewrite
) -> list[SectionedFile]:
    new_file = SourceFile(added.path, "rule", added.path.removesuffix(".md"), "", "", added.after)
    old_file = file._replace(text=strip_generated_region(shortened.after))
    new_file, old_file = assign_kept_names([new_file, old_file])
    old_file = old_file._replace(moved_sections=(*file.moved_sections, *old_file.moved_sections))
    return [SectionedFile(new_file), SectionedFile(old_file)]


def _check_names_are_kept(
    before: SectionedFile, section: Section, after: list[SectionedFile]
) -> None:
    def refuse(problem: str, line: int) -> KeiError:
        return KeiError(f"cannot move '{section.name}': {problem}", before.file.path, line)

    counts = Counter(rule.id for file in after for rule in file.rules)
    for rule in before.rules:
        if (count := counts.pop(rule.id, 0)) != 1:
            problem = "would be in both files" if count else "depends on the text around it"
            raise refuse(f"this rule {problem}, so its id would change", rule.line)
    if counts:
        raise refuse("it would gain a rule without the text around it", section.line)
    for name, line in before.lines_by_name.items():
        if not any(name in file.lines_by_name for file in after):
            raise refuse(f"'{name}' would lose its name; give it a heading of its own", line)
