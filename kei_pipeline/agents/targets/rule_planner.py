"""Decide which rules to write for each tool, and where.

Each tool should get each rule exactly once, with its scope, and within the tool's size limit. So a
source that a tool already loads by itself is not exported to it, and neither is a rule that it will
read in the generated part of `AGENTS.md`. Where a duplicate cannot be avoided, there is a warning.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.loaded_files import LoadedSources, ToolFiles
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.pointers import (
    find_named_context_files,
    is_pointer,
)
from kei_pipeline.agents.targets.rule_files import (
    ContextFileRegion,
    ExportedSource,
    RuleFileNameAllocator,
    build_context_file_region,
    build_size_limited_region,
    estimate_min_rendered_bytes,
    find_exportable_sources,
    find_tool_glob_limitations,
    plan_rule_file,
    render_rules_index,
    size_with_crlf,
)
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    CODEX,
    CODEX_MAX_BYTES,
    COPILOT,
    CURSOR,
    GEMINI,
    TargetTool,
    resolve_output_path,
    rules_index_path,
)
from kei_pipeline.outputs.markers import REGION_END, is_generated
from kei_pipeline.sources.tool_files import find_claude_files_above, find_nested_agents_files
from kei_pipeline.sources.tool_paths import (
    RULE_FILES,
    strip_file_name,
)
from kei_pipeline.store.outputs import load_fragment_priorities
from kei_pipeline.text.markdown import has_visible_text
from kei_pipeline.workspace import real_path

# Claude Code ignores a file that has only comments, so the first line must be visible.
_CLAUDE_MD_PLACEHOLDER = (
    "The rules of this project are in `.claude/rules/`.\n"
    "<!-- While this file has text, Claude Code does not read them a second time in AGENTS.md.\n"
    "Your own text can go above or below these marks. -->"
)


class RuleExportPlanner:
    """Adds the rule files and context regions of each tool to an `OutputPlan`.

    `known_outputs` are the paths that kei wrote earlier. One that the user has since overwritten
    is now a source, but keeps its path in the plan, so that it is reported as edited.
    """

    def __init__(
        self,
        plan: OutputPlan,
        catalog: FragmentCatalog,
        tool_files: ToolFiles,
        known_outputs: Collection[str],
    ) -> None:
        self._plan = plan
        self._workspace = plan.workspace
        self._tool_files = tool_files
        self._files = tool_files.reader
        self._load_priorities = partial(load_fragment_priorities, catalog.store)
        self._exports = find_exportable_sources(catalog, self._files)
        self._native = LoadedSources(tool_files, catalog)
        self._pointers = _find_pointer_fragments(self._exports, self._native.importers)
        self._in_claude_rules: set[str] = set()
        self._source_paths = {path.lower() for path in catalog.sources if path not in known_outputs}
        self._reserved_paths: set[str] = set()
        self._in_agents_md: frozenset[str] = frozenset()

    def plan_rules(self, tools: Sequence[TargetTool]) -> None:
        # AGENTS.md comes first, because other tools may read it too.
        other_tools = [tool for tool in tools if tool is not CODEX]
        readers = [tool for tool in other_tools if self._native.reads_agents_md(tool)]
        has_region = False
        if CODEX in tools or ((readers or CLAUDE in tools) and self._has_leftover_region()):
            has_region = self._plan_agents_md(is_shared=bool(readers))
        for tool in other_tools:
            missing = self._find_missing(tool)
            if tool in readers:
                missing = _exclude_fragments(missing, self._in_agents_md)
            if tool is COPILOT:
                missing = self._leave_to_claude_rules(missing)
            if tool is GEMINI:
                self._plan_gemini_md(missing)
            else:
                self._plan_rule_files(tool, missing)
        if has_region:
            self._handle_duplicates(tools)
        if CLAUDE in tools:
            self._warn_about_personal_claude_files()

    def _find_missing(self, tool: TargetTool) -> list[ExportedSource]:
        """Return what to export to a tool: no pointers, and no file that they send it to."""
        unloaded = (each for each in self._exports if not self._native.loads(tool, each.real_path))
        missing = _exclude_fragments(unloaded, self._pointers)
        linked = {
            str(real_path(Path(export.real_path).parent / path))
            for export in self._exports
            if not self._pointers.isdisjoint(export.fragment_names)
            and self._native.loads(tool, export.real_path)
            and tool in (CLAUDE, GEMINI)
            for fragment in export.keep_only(self._pointers).fragments
            if not fragment.imports
            for path in find_named_context_files(fragment)
        }
        limitation = (
            f"loads these files only if the model follows the link in {tool.context_file};"
            " to load them always, import them with `@`"
        )
        self._warn(tool, limitation, (export for export in missing if export.real_path in linked))
        return [export for export in missing if export.real_path not in linked]

    def _leave_to_claude_rules(self, missing: list[ExportedSource]) -> list[ExportedSource]:
        """Return what Copilot still lacks, since it also reads the copies in `.claude/rules/`."""
        in_folder = set(self._tool_files.list_rule_files(CLAUDE))
        limitation = (
            "reads these rules from .claude/rules/ in VS Code and its CLI, so kei writes no copy;"
            " on GitHub it may not get them"
        )
        for export in self._exports:
            if export.real_path in in_folder or not self._in_claude_rules.isdisjoint(
                export.fragment_names
            ):
                self._warn(COPILOT, limitation, [export])
        return _exclude_fragments(missing, self._in_claude_rules)

    def _warn_about_personal_claude_files(self) -> None:
        """One person's file must not change shared outputs, but it can hide `AGENTS.md`."""
        if not self._tool_files.claude_falls_back:
            return
        local_file = "CLAUDE.local.md"
        imported = self._tool_files.add_imports(CLAUDE, [local_file])
        if self._files.resolve(CODEX.context_file) in imported:
            return
        paths = [
            self._workspace.relative(file) for file in find_claude_files_above(self._workspace)
        ]
        if has_visible_text(self._files.text(local_file) or ""):
            paths.append(local_file)
        for path in paths:
            message = (
                "this file stops Claude Code from reading AGENTS.md;"
                f" add the line `@AGENTS.md` to {local_file} or CLAUDE.md in the root"
            )
            self._plan.warn(message, path)

    def _has_leftover_region(self) -> bool:
        """Other tools load a region left by an earlier `--target codex`, so it must be updated."""
        path = resolve_output_path(self._workspace, CODEX.context_file)
        return path not in self._plan.regions and REGION_END in (self._files.text(path) or "")

    def _plan_rule_files(self, tool: TargetTool, exports: list[ExportedSource]) -> None:
        location = resolve_output_path(self._workspace, tool.rules_folder)
        folder = RuleFileNameAllocator(tool, location, self._source_paths, self._reserved_paths)
        indexed = []
        for export in exports:
            if tool is CLAUDE and export.on_request:
                indexed.append(export)
                continue
            path = folder.reserve_path(export.source.slug)
            copy = export.for_output(self._workspace.root, path)
            self._plan.add_file(plan_rule_file(tool, path, copy, self._plan.code_digest))
            if tool is CLAUDE:
                self._in_claude_rules.update(export.fragment_names)
            for limitation in find_tool_glob_limitations(tool, export):
                self._warn(tool, limitation, [export])
        if indexed:
            self._plan.add_index_file(
                folder.reserve_path("rules-index"), render_rules_index(indexed)
            )
            limitation = "cannot load a rule on request, so these files are only listed in an index"
            self._warn(tool, limitation, indexed)

    def _plan_agents_md(self, *, is_shared: bool) -> bool:
        """Return whether `AGENTS.md` gets a region.

        If a tool that supports scopes also reads the file, scoped rules are only indexed.
        """
        missing = self._prepare_for_context_file(CODEX, self._find_missing(CODEX))
        candidates, indexed = _split_inlined_and_indexed(missing, inline_scoped=not is_shared)
        hand_written_bytes = self._measure_hand_written_agents_md()
        region = build_size_limited_region(
            candidates,
            indexed,
            rules_index_path(self._workspace, CODEX),
            CODEX_MAX_BYTES - hand_written_bytes,
            self._load_priorities,
            for_gemini=self._native.reads_agents_md(GEMINI),
        )
        self._in_agents_md = region.inlined_names
        self._add_region(CODEX, region, missing)
        self._warn_about_agents_md(candidates, region, hand_written_bytes)
        return region.body is not None

    def _prepare_for_context_file(
        self, tool: TargetTool, exports: list[ExportedSource]
    ) -> list[ExportedSource]:
        path = resolve_output_path(self._workspace, tool.context_file)
        return [export.for_output(self._workspace.root, path) for export in exports]

    def _measure_hand_written_agents_md(self) -> int:
        """Return the most hand-written bytes in any chain of `AGENTS.md` files from the root."""
        size_by_folder = {
            path.removesuffix(CODEX.context_file): size_with_crlf(f"{text}\n\n")
            for path in (CODEX.context_file, *find_nested_agents_files(self._workspace))
            if (text := self._files.read_handwritten(path))
        }
        chains = (
            sum(size for parent, size in size_by_folder.items() if folder.startswith(parent))
            for folder in size_by_folder
        )
        return max(chains, default=0)

    def _warn_about_agents_md(
        self, candidates: list[ExportedSource], region: ContextFileRegion, hand_written_bytes: int
    ) -> None:
        warn = partial(self._plan.warn, path=CODEX.context_file)
        limit = f"Codex reads only {CODEX_MAX_BYTES:,} bytes"
        total = sum(len(export.fragment_names) for export in candidates)
        if linked := total - len(region.inlined_names):
            size = sum(len(each.markdown.encode()) for e in candidates for each in e.fragments)
            warn(
                f"{limit}, but the rules take {size:,}. The highest-priority rules are included in"
                f" full; the rest ({linked} of {total} fragments) are linked from an index"
            )
        if hand_written_bytes + size_with_crlf(region.body or "") > CODEX_MAX_BYTES:
            warn(
                f"{limit} and ignores the rest; shorten the hand-written text of your AGENTS.md"
                f" files, which takes up to {hand_written_bytes:,} bytes"
            )
        if self._files.text("AGENTS.override.md") is not None:
            warn("Codex does not read this file while AGENTS.override.md exists")

    def _plan_gemini_md(self, missing: list[ExportedSource]) -> None:
        path = resolve_output_path(self._workspace, GEMINI.context_file)
        if self._plan.regions.get(path) is not None:  # a symlink to AGENTS.md, planned already
            return
        missing = self._prepare_for_context_file(GEMINI, missing)
        # Gemini CLI has no size limit, but an inlined scoped rule is sent with every prompt.
        size = estimate_min_rendered_bytes(export for export in missing if not export.on_request)
        inlined, indexed = _split_inlined_and_indexed(
            missing, inline_scoped=size <= CODEX_MAX_BYTES
        )
        index_path = rules_index_path(self._workspace, GEMINI)
        self._add_region(
            GEMINI,
            build_context_file_region(
                inlined, indexed, index_path, CODEX_MAX_BYTES, for_gemini=True
            ),
            missing,
        )

    def _add_region(
        self, tool: TargetTool, region: ContextFileRegion, exports: list[ExportedSource]
    ) -> None:
        self._plan.regions[resolve_output_path(self._workspace, tool.context_file)] = region.body
        if region.separate_index is not None:
            index_path = rules_index_path(self._workspace, tool)
            self._plan.add_index_file(index_path, region.separate_index)
        limitation = (
            "cannot load a rule only for certain files or tasks,"
            f" so {tool.context_file} describes when these rules apply"
        )
        self._warn(tool, limitation, (export for export in exports if not export.applies_always))

    def _handle_duplicates(self, tools: Sequence[TargetTool]) -> None:
        """Stop Claude Code from reading the generated `AGENTS.md`, and warn about other tools."""
        native = self._native
        claude_md = resolve_output_path(self._workspace, CLAUDE.context_file)
        # Claude Code falls back to AGENTS.md when there is no CLAUDE.md.
        claude_falls_back = not self._tool_files.has_claude_md and not native.reads_agents_md(
            CLAUDE
        )
        if claude_falls_back and CLAUDE in tools:
            self._plan.regions[claude_md] = _CLAUDE_MD_PLACEHOLDER
            claude_falls_back = False
        elif claude_md not in self._plan.regions and has_visible_text(
            self._files.text(claude_md) or ""
        ):
            claude_falls_back = False  # an earlier `--target claude` wrote the placeholder
        inlined = [e for e in self._exports if not self._in_agents_md.isdisjoint(e.fragment_names)]
        for tool in (CLAUDE, CURSOR, GEMINI, *([COPILOT] if COPILOT in tools else [])):
            if native.reads_agents_md(tool) or (tool is CLAUDE and claude_falls_back):
                duplicates = [export for export in inlined if native.loads(tool, export.real_path)]
                self._warn(
                    tool, "loads these rules twice, since it also reads AGENTS.md", duplicates
                )
                self._warn_about_leftover_files(tool, inlined)

    def _warn_about_leftover_files(self, tool: TargetTool, inlined: list[ExportedSource]) -> None:
        """Warn about rule files of an earlier `--target` whose rules are now in `AGENTS.md` too."""
        location = resolve_output_path(self._workspace, tool.rules_folder)
        if not tool.rules_folder or location in self._plan.locations:
            return
        limitation = (
            "loads these rules twice, here and in AGENTS.md,"
            f" until you also build with --target {tool.name}"
        )
        folder = RuleFileNameAllocator(tool, location, self._source_paths, set())
        for export in inlined:
            path = folder.reserve_path(export.source.slug)
            text = self._files.text(path) or ""
            copy = export.keep_only(self._in_agents_md).for_output(self._workspace.root, path)
            sections = copy.render_sections()
            if is_generated(text) and any(section in text for section in sections):
                self._plan.add_limitation(tool, limitation, path)

    def _warn(self, tool: TargetTool, limitation: str, exports: Iterable[ExportedSource]) -> None:
        for export in exports:
            self._plan.add_limitation(tool, limitation, export.source.path)


def _find_pointer_fragments(
    exports: list[ExportedSource], sources_with_imports: Collection[str]
) -> frozenset[str]:
    """A source on request keeps its pointers, since it says when to follow them."""
    return frozenset(
        fragment.name
        for export in exports
        if export.source.path in sources_with_imports
        or strip_file_name(export.source.path, RULE_FILES) is not None
        if not export.on_request
        for fragment in export.fragments
        if is_pointer(fragment, Path(export.real_path).parent)
    )


def _exclude_fragments(
    exports: Iterable[ExportedSource], names: Collection[str]
) -> list[ExportedSource]:
    remainders = (export.exclude(names) for export in exports)
    return [export for export in remainders if export.fragment_names]


def _split_inlined_and_indexed(
    exports: list[ExportedSource], *, inline_scoped: bool
) -> tuple[list[ExportedSource], list[ExportedSource]]:
    """Split sources into those to include in a context file, and those to list in its index.

    A file such as `api/AGENTS.md` is only listed: its author chose to keep it out of the root.
    """
    inlined: list[ExportedSource] = []
    indexed: list[ExportedSource] = []
    for export in exports:
        is_nested = bool(strip_file_name(export.source.path, RULE_FILES))
        is_inlined = export.applies_always or (
            inline_scoped and not export.on_request and not is_nested
        )
        (inlined if is_inlined else indexed).append(export)
    return inlined, indexed
