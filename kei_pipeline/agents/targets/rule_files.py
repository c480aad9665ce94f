"""Render sources as rules for other tools.

A tool with a rules folder gets one file per source. A tool with only a context file (`AGENTS.md`,
`GEMINI.md`) gets one generated region in it: rules in full, and an index of the other sources.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from kei_pipeline.agents.prompt_layout import join_as_code_spans
from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.serialize import UnquotedString, format_front_matter
from kei_pipeline.agents.targets.tools import CLAUDE, COPILOT, CURSOR, SKILL_FILE, TargetTool
from kei_pipeline.hashing import digest
from kei_pipeline.outputs.markers import (
    add_generated_marker,
    escape_for_html_comment,
    format_generated_region,
)
from kei_pipeline.outputs.reconcile import OutputFile
from kei_pipeline.records import Fragment, Source
from kei_pipeline.roots import get_shared_rulebook_name, strip_shared_folder
from kei_pipeline.sources.fragments import parse_file_scope
from kei_pipeline.sources.gemini_syntax import escape_gemini_imports
from kei_pipeline.sources.imports import disable_imports, find_file_imports
from kei_pipeline.sources.tool_files import CodingToolFileReader
from kei_pipeline.sources.tool_paths import (
    RULE_FILES,
    expand_glob_shorthand,
    find_globs_widened_by_claude,
    is_skill_resource,
    join_tool_globs,
    strip_file_name,
    to_claude_globs,
)
from kei_pipeline.text.frontmatter import FrontMatter, split_front_matter
from kei_pipeline.text.globs import (
    MATCH_ALL_GLOBS,
    MAX_EXPANSIONS,
    GlobExpansionLimitError,
    expand_braces,
)
from kei_pipeline.text.links import OutputFolder, rebase_links
from kei_pipeline.text.slugs import make_unique_name

_MAX_INDEX_DESCRIPTION = 160
_INDEX_OPENING = (
    "# More rules\n\nRead each of these files when it applies, unless you have its rules."
)
_LEADING_DOTS = re.compile(r"(?<![^/])[.]+")

PriorityLookup = Callable[[Collection[str]], Mapping[str, int]]
"""Returns the priority of each of the named fragments."""


class ExportedSource(NamedTuple):
    """A source to export, or only those of its fragments that a tool still needs."""

    source: Source
    real_path: str
    """The absolute path, with symlinks followed."""
    fragment_names: list[str]
    catalog: FragmentCatalog
    output_folder: OutputFolder | None = None
    """Where the copy goes. With None, links stay as they are."""

    @property
    def fragments(self) -> list[Fragment]:
        names = set(self.fragment_names)
        return [each for each in self.catalog.get_fragments(self.source.path) if each.name in names]

    @property
    def all_fragment_names(self) -> list[str]:
        return self.catalog.names_by_source[self.source.path]

    @property
    def applies_always(self) -> bool:
        globs = self.source.selector.paths
        matches_all = not globs or not MATCH_ALL_GLOBS.isdisjoint(globs)
        has_exclusion = any(glob.startswith("!") for glob in globs)
        return matches_all and not has_exclusion and not self.on_request

    @property
    def on_request(self) -> bool:
        return self.source.selector.on_request or self.source.path.endswith(f"/{SKILL_FILE}")

    @property
    def was_moved(self) -> bool:
        """Whether `kei move` wrote it, so that it has fragments named after another source."""
        return not all(name.startswith(f"{self.source.slug}::") for name in self.all_fragment_names)

    @property
    def is_only_imported(self) -> bool:
        """Whether it is on request only because such a source imports it, and so names it."""
        own_scope = parse_file_scope(self.front_matter, self.source.path)
        return self.source.selector.on_request and not (own_scope.on_request or self.was_moved)

    @property
    def has_own_place(self) -> bool:
        """Whether its author keeps it out of the root's context file, as with `api/AGENTS.md`."""
        is_nested = bool(strip_file_name(strip_shared_folder(self.source.path), RULE_FILES))
        return is_nested or self.was_moved

    @property
    def front_matter(self) -> FrontMatter:
        return split_front_matter(f"---\n{self.source.header}---\n")

    def keep_only(self, names: Container[str]) -> "ExportedSource":
        return self._replace(fragment_names=[each for each in self.fragment_names if each in names])

    def exclude(self, names: Container[str]) -> "ExportedSource":
        return self.keep_only({each for each in self.fragment_names if each not in names})

    def for_output(self, root: Path, path: str) -> "ExportedSource":
        """Return the source with its links starting from the output file at `path`."""
        return self._replace(output_folder=OutputFolder.of_file(root, path))

    def render_title(self) -> str:
        """Return the source's title as a heading, or "" if the first fragment includes it."""
        first = self.fragments[0]
        is_included = not first.heading and self.source.title in first.body
        return "" if is_included or not self.source.title else f"# {self.source.title}"

    def render_sections(self) -> Iterator[str]:
        folder, output = Path(self.real_path).parent, self.output_folder
        for fragment in self.fragments:
            text = fragment.markdown
            if not self.catalog.private_sources.issuperset(fragment.imports):
                text = _replace_imports_with_mentions(text, folder, output.root if output else None)
            if get_shared_rulebook_name(fragment.source):
                text = disable_imports(text)
            yield rebase_links(text, folder, output) if output else text

    def render_markdown(self) -> str:
        return "\n\n".join(filter(None, (self.render_title(), *self.render_sections())))

    def render_index_line(self) -> str:
        """Return a list item that says where the source is, and when to read it."""
        is_inherited = get_shared_rulebook_name(self.source.path)
        overridden = self.catalog.overridden_rules if is_inherited else []
        exceptions = (  # the copy that the item points to still has these
            f"\n  - Ignore this rule in it: {each.rule.statement}"
            + (f" Instead: {each.override.text}" if each.override.text else "")
            for each in overridden
            if each.rule.source == self.source.path
        )
        return self._describe_location() + disable_imports("".join(exceptions))

    def _describe_location(self) -> str:
        source = self.source
        if source.selector.paths and not self.applies_always:
            prefix = "on request, " if self.on_request else ""
            return f"- `{source.path}`: {prefix}for {join_as_code_spans(source.selector.paths)}"
        about = " ".join((source.description or source.title).split())[:_MAX_INDEX_DESCRIPTION]
        when = "on request" if self.on_request else "always"
        return f"- `{source.path}`: {when}" + (f" ({about})" if about else "")


class RuleFileNameAllocator:
    """Chooses file names in one tool's rules folder, avoiding those that are already in use.

    `source_paths` and `reserved_paths` are in lowercase, since a file system may ignore case.
    """

    def __init__(
        self, tool: TargetTool, folder: str, source_paths: Container[str], reserved_paths: set[str]
    ) -> None:
        self._tool = tool
        self._folder = folder
        self._source_paths = source_paths
        self._reserved_paths = reserved_paths

    def __contains__(self, stem: object) -> bool:
        path = f"{self._folder}/{stem}{self._tool.rule_suffix}".lower()
        return path in self._source_paths or path in self._reserved_paths

    def reserve_path(self, slug: str) -> str:
        stem = _LEADING_DOTS.sub("", slug) or "rules"  # the tools skip hidden files
        path = f"{self._folder}/{make_unique_name(stem, self)}{self._tool.rule_suffix}"
        self._reserved_paths.add(path.lower())
        return path


class ContextFileRegion(NamedTuple):
    """The generated region of a context file."""

    body: str | None
    """None if the region would be empty."""
    inlined_names: frozenset[str]
    """The fragments that it includes in full."""
    separate_index: str | None = None
    """The index, if it is too long for the region and needs a file of its own."""


def find_exportable_sources(
    catalog: FragmentCatalog, files: CodingToolFileReader
) -> list[ExportedSource]:
    """Return every source that has fragments and is neither private nor a part of a skill."""
    return [
        ExportedSource(source, files.resolve(path), catalog.names_by_source[path], catalog)
        for path, source in catalog.sources.items()
        if path in catalog.names_by_source and path not in catalog.private_sources
        if not is_skill_resource(path)
    ]


def plan_rule_file(
    tool: TargetTool, path: str, export: ExportedSource, code_digest: str
) -> OutputFile:
    input_digest = digest(code_digest, export.source.digest, *export.fragment_names)
    return OutputFile(path, input_digest, partial(_render_rule_file, tool, path, export))


def find_tool_glob_limitations(tool: TargetTool, export: ExportedSource) -> Iterator[str]:
    """Yield each problem that a tool has with a source's globs, for `add_limitation`."""
    globs = export.source.selector.paths
    if _expand_glob_braces(globs) is None:
        yield f"may match no file if the globs have over {MAX_EXPANSIONS:,} expansions"
    if tool is not CLAUDE and any(glob.startswith("!") for glob in globs):
        yield "has no documented way to exclude paths with `!`"
    if tool is CLAUDE and find_globs_widened_by_claude(globs):
        yield "also matches subfolders with a glob that ends in `/*`"
    if tool is COPILOT and any(
        "/" not in glob and glob != "**" for glob in expand_glob_shorthand(globs)
    ):
        yield "matches a file name in every folder, but these rules mean it only in the root"


def render_rules_index(exports: Iterable[ExportedSource]) -> str:
    lines = [export.render_index_line() for export in exports]
    return "\n".join((_INDEX_OPENING, "", *lines))


def build_context_file_region(
    inlined: Sequence[ExportedSource],
    indexed: Sequence[ExportedSource],
    index_path: str,
    max_bytes: int,
    *,
    for_gemini: bool,
    hides_index: bool = False,
) -> ContextFileRegion:
    """Return a region with all of `inlined`, and an index of `indexed`.

    An index that would take most of `max_bytes` is replaced by a link to `index_path`.
    `hides_index` puts it in a comment, which Claude Code removes and the other tools keep.
    """
    names = frozenset(name for export in inlined for name in export.fragment_names)
    parts = [_render_inlined_source(export) for export in inlined]
    index = render_rules_index(indexed) if indexed else None
    separate_index = None
    if index is not None and _is_rules_index_too_long(index, max_bytes):
        index, separate_index = _render_rules_index_link(index_path), index
    if index is not None and hides_index:
        index = f"<!-- For every tool except Claude Code:\n\n{escape_for_html_comment(index)}\n-->"
    body = "\n\n".join(filter(None, [*parts, index]))
    body = escape_gemini_imports(body) if for_gemini else body
    return ContextFileRegion(body or None, names, separate_index)


def build_size_limited_region(
    candidates: Sequence[ExportedSource],
    indexed: Sequence[ExportedSource],
    index_path: str,
    max_bytes: int,
    load_priorities: PriorityLookup,
    *,
    for_gemini: bool,
    hides_index: bool,
) -> ContextFileRegion:
    """Return a region that fits, by moving the lowest-priority fragments to its index."""
    build = partial(build_context_file_region, for_gemini=for_gemini, hides_index=hides_index)
    if estimate_min_rendered_bytes(candidates) <= max_bytes:
        complete = build(candidates, indexed, index_path, max_bytes)
        if _region_fits_byte_limit(complete, max_bytes):
            return complete
    longest_index = render_rules_index([*candidates, *indexed])
    if _is_rules_index_too_long(longest_index, max_bytes):
        longest_index = _render_rules_index_link(index_path)
    available = max_bytes - size_with_crlf(format_generated_region(longest_index))
    chosen = _choose_fragments_by_priority(candidates, available, load_priorities)
    while True:
        names = set(chosen)
        inlined = [part for each in candidates if (part := each.keep_only(names)).fragment_names]
        incomplete = [each for each in candidates if not names.issuperset(each.fragment_names)]
        region = build(inlined, [*incomplete, *indexed], index_path, max_bytes)
        if not chosen or _region_fits_byte_limit(region, max_bytes):
            return region
        chosen.pop()


def size_with_crlf(text: str) -> int:
    """Return the size in bytes after a checkout on Windows, which adds one byte per line."""
    return len(text.encode()) + text.count("\n")


def estimate_min_rendered_bytes(exports: Iterable[ExportedSource]) -> int:
    """Return a lower bound for the rendered size in bytes, without rendering."""
    return sum(len(fragment.body) for export in exports for fragment in export.fragments)


def _replace_imports_with_mentions(markdown: str, folder: Path, root: Path | None) -> str:
    """Turn each `@path` import into a path from the root, since that file is exported too."""
    lines = markdown.split("\n")
    for line, raw_path, target in find_file_imports(markdown, folder):
        path = raw_path
        if root and target and target.is_relative_to(root):
            path = target.relative_to(root).as_posix()
        lines[line - 1] = lines[line - 1].replace(f"@{raw_path}", f"`{path}`")
    return "\n".join(lines)


def _render_rule_file(tool: TargetTool, path: str, export: ExportedSource) -> str:
    header = format_front_matter(_rule_file_front_matter(tool, export))
    return add_generated_marker(
        posixpath.basename(path), export.source.path, header, export.render_markdown()
    )


def _rule_file_front_matter(tool: TargetTool, export: ExportedSource) -> dict[str, Any]:
    source = export.source
    # With globs, a tool would load an on-request rule without being asked.
    paths = () if export.on_request else source.selector.paths
    if tool is CLAUDE:
        return {"paths": to_claude_globs(paths) or None}
    if expanded := _expand_glob_braces(paths):
        globs = join_tool_globs(expanded)
    else:
        globs = ",".join(paths)
    description = source.description or None
    always = not paths and not export.on_request
    if tool is CURSOR:  # Cursor reads quotes, and spaces after commas, as part of a glob
        return {"description": description, "globs": UnquotedString(globs), "alwaysApply": always}
    fields = {"description": description, "applyTo": "**" if always else globs or None}
    if "excludeAgent" in source.header:
        fields["excludeAgent"] = export.front_matter.get("excludeAgent")
    return fields


@lru_cache(maxsize=4096)
def _expand_glob_braces(globs: tuple[str, ...]) -> list[str] | None:
    """Expand braces, since Cursor and Copilot split globs at commas. None if over the limit."""
    try:
        expanded = list(dict.fromkeys(each for glob in globs for each in expand_braces(glob)))
    except GlobExpansionLimitError:
        return None
    return expanded if len(expanded) <= MAX_EXPANSIONS else None


def _choose_fragments_by_priority(
    candidates: Sequence[ExportedSource], available: int, load_priorities: PriorityLookup
) -> list[str]:
    """Return the fragments that fit: first those that apply always, then by priority."""
    pairs = [(export, fragment) for export in candidates for fragment in export.fragments]
    priority = load_priorities([fragment.name for _, fragment in pairs])
    pairs.sort(key=lambda pair: (not pair[0].applies_always, -priority.get(pair[1].name, 0)))
    chosen, started_sources = [], set()
    for export, fragment in pairs:
        if len(fragment.body) > available:
            continue
        if fragment.source in started_sources:
            text = fragment.markdown
        else:  # the first fragment also pays for the heading of its source
            text = _render_inlined_source(export.keep_only({fragment.name}))
        if (cost := size_with_crlf(f"{text}\n\n")) <= available:
            available -= cost
            started_sources.add(fragment.source)
            chosen.append(fragment.name)
    return chosen


def _render_inlined_source(export: ExportedSource) -> str:
    """Each source gets a top-level heading, which ends the scope of the source before it."""
    source = export.source
    if export.applies_always:
        has_title = export.render_title() or export.fragments[0].body.startswith("# ")
        markdown = export.render_markdown()
        return markdown if has_title else f"# {source.slug}\n\n{markdown}"
    scope = (
        f"These rules apply only to files that match {join_as_code_spans(source.selector.paths)}."
    )
    return "\n\n".join((f"# {source.title or source.slug}", scope, *export.render_sections()))


def _render_rules_index_link(index_path: str) -> str:
    return f"# More rules\n\nRead `{index_path}`: it says which other files to read, and when."


def _is_rules_index_too_long(index: str, max_bytes: int) -> bool:
    return size_with_crlf(format_generated_region(index)) > max_bytes * 3 // 4


def _region_fits_byte_limit(region: ContextFileRegion, max_bytes: int) -> bool:
    return region.body is None or size_with_crlf(format_generated_region(region.body)) <= max_bytes
