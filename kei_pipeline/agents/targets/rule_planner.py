"""Decide which rules to write for each tool, and where.

Each tool should get each rule exactly once, with its scope, and within the tool's size limit. So a
source that a tool already loads by itself is not exported to it, and neither is a rule that it will
read in the generated part of `AGENTS.md`. Where a duplicate cannot be avoided, there is a warning.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from kei_pipeline.agents.selection import FragmentCatalog
from kei_pipeline.agents.targets.codex_limit import CodexLimit, explain_indexed_rules
from kei_pipeline.agents.targets.loaded_files import LoadedSources, ToolFiles
from kei_pipeline.agents.targets.missing_sources import MissingSourceFinder, exclude_fragments
from kei_pipeline.agents.targets.output_plan import OutputPlan
from kei_pipeline.agents.targets.pointers import find_named_paths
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
)
from kei_pipeline.agents.targets.skills import SkillPlanner
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    CODEX,
    CODEX_MAX_BYTES,
    COPILOT,
    CURSOR,
    GEMINI,
    TargetTool,
    list_rule_folder_owners,
    resolve_output_path,
    rules_index_path,
)
from kei_pipeline.outputs.markers import REGION_END, is_generated, is_generated_region_edited
from kei_pipeline.sources.gemini_syntax import find_gemini_imports
from kei_pipeline.sources.git import try_git
from kei_pipeline.sources.tool_files import find_claude_files_above
from kei_pipeline.store.outputs import load_fragment_priorities
from kei_pipeline.text.markdown import has_visible_text

_AGENTS_MD_IMPORT = "@./AGENTS.md"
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
        tools: Sequence[TargetTool],
        known_outputs: Collection[str],
    ) -> None:
        self._plan = plan
        self._workspace = plan.workspace
        self._tool_files = tool_files
        self._files = tool_files.reader
        self._load_priorities = partial(load_fragment_priorities, catalog.store)
        self._exports = find_exportable_sources(catalog, self._files)
        self._native = LoadedSources(tool_files, catalog)
        self._missing = MissingSourceFinder(self._exports, self._native)
        self._skills = SkillPlanner(plan, tool_files, self._native, tools)
        self._tools = tools
        self._indexed_in_agents_md: set[str] = set()
        self.in_claude_rules: set[str] = set()
        """The fragments that get a copy in `.claude/rules/`."""
        self._source_paths = {path.lower() for path in catalog.sources if path not in known_outputs}
        self._reserved_paths: set[str] = set()
        self._in_agents_md: frozenset[str] = frozenset()
        self._inlined_by_file: dict[str, frozenset[str]] = {}
        self._codex_reads_all = True

    def plan_rules(self) -> None:
        # AGENTS.md comes first, because other tools may read it too.
        tools = self._tools
        other_tools = [tool for tool in tools if tool is not CODEX]
        for tool in (CLAUDE, GEMINI):
            self._plan_agents_md_import(tool)
        readers = [tool for tool in other_tools if self._native.reads_agents_md(tool)]
        has_region = False
        if CODEX in tools or ((readers or CLAUDE in tools) and self._has_leftover_region()):
            has_region = self._plan_agents_md(is_shared=any(t.rules_folder for t in readers))
        for tool in other_tools:
            missing = self._find_missing(tool)
            if tool in readers:
                missing = exclude_fragments(missing, self._in_agents_md)
            if tool is COPILOT:
                missing = self._leave_to_claude_rules(missing)
            self._warn_about_leftover_claude_files(tool, missing)
            missing = self._skills.plan_skills(tool, missing)
            if tool is GEMINI:
                self._plan_gemini_md(missing)
            else:
                self._plan_rule_files(tool, missing)
        self._skills.warn_about_ignored_skills()
        for path, count in self._missing.index_sizes.items():
            message = (
                f"this file says when to read {count} rule files, so kei does not copy them;"
                " to load one in every session, import it with `@`"
            )
            self._plan.warn(message, path)
        if has_region:
            self._handle_duplicates()
        if CLAUDE in tools:
            self._warn_about_personal_claude_files()

    def find_inherited_fragments(self, tool: TargetTool) -> set[str]:
        """Return the fragments that a tool gives every agent in full. Call `plan_rules` first."""
        if tool.rules_folder or (tool is CODEX and not self._codex_reads_all):
            return set()
        paths = self._native.find_root_context_files(tool)
        if any(is_generated_region_edited(self._files.text(path) or "") for path in paths):
            return set()  # kei does not update such a region
        names = {name for path in paths for name in self._inlined_by_file.get(path, ())}
        return names.union(
            fragment.name
            for export in self._exports
            if export.real_path in paths
            for fragment in export.fragments
            if tool is not GEMINI or self._survives_gemini_import(fragment.markdown)
        )

    def _find_missing(self, tool: TargetTool) -> list[ExportedSource]:
        """Return what to export to a tool, and warn about what it only has a link to."""
        missing, linked = self._missing.find(tool)
        limitation = (
            f"loads these files only if the model follows the link in {tool.context_file};"
            " to load them always, import them with `@`"
        )
        self._warn(tool, limitation, linked)
        return missing

    def _plan_agents_md_import(self, tool: TargetTool) -> None:
        """Give a tool one line that imports `AGENTS.md`, if that can replace a copy."""
        path = resolve_output_path(self._workspace, tool.context_file)
        regions = self._plan.regions
        if tool in self._tools and path == tool.context_file and self._should_import(tool):
            regions[path] = _AGENTS_MD_IMPORT
        # An earlier `--target` may have written the line, or the file may be a link to one with it.
        leftover = "" if path in regions else self._files.text(path) or ""
        if regions.get(path) == _AGENTS_MD_IMPORT or f"-->\n{_AGENTS_MD_IMPORT}\n" in leftover:
            self._native.add_import(tool, CODEX.context_file)

    def _should_import(self, tool: TargetTool) -> bool:
        if self._native.reads_agents_md(tool):
            return False
        text = self._files.read_handwritten(CODEX.context_file)
        if text is None:  # Copilot would read the rules both there and in `.claude/rules/`
            is_needed = tool is CLAUDE and CODEX in self._tools and COPILOT in self._tools
        else:
            is_needed = self._missing.lacks_whole_file(
                tool, self._files.resolve(CODEX.context_file)
            )
        if not is_needed or (tool is GEMINI and not self._survives_gemini_import(text or "")):
            return False
        if CODEX not in self._tools and not self._has_leftover_region():
            return True
        missing = self._missing.find(CODEX).to_export
        inlined, _ = _split_inlined_and_indexed(missing, inline_scoped=True)
        is_repeated = any(self._native.loads(tool, each.real_path) for each in inlined)
        return not is_repeated and bool(text or inlined)

    def _survives_gemini_import(self, text: str) -> bool:
        """Gemini CLI replaces an `@word` that is not a file with an error."""
        return all(self._files.text(path) is not None for path in find_gemini_imports(text))

    def _leave_to_claude_rules(self, missing: list[ExportedSource]) -> list[ExportedSource]:
        """Return what Copilot still lacks, since it also reads the copies in `.claude/rules/`."""
        in_folder = set(self._tool_files.list_rule_files(CLAUDE))
        for export in self._exports:
            is_copied = not self.in_claude_rules.isdisjoint(export.fragment_names)
            is_inlined = not self._in_agents_md.isdisjoint(export.fragment_names)
            if is_copied and (is_inlined or self._native.loads(COPILOT, export.real_path)):
                limitation = "loads these rules twice, since it also reads .claude/rules/"
            elif (is_copied or export.real_path in in_folder) and not is_inlined:
                limitation = (
                    "reads these rules from .claude/rules/ in VS Code and its CLI, so kei writes"
                    " no copy; on GitHub it may not get them"
                )
            else:
                continue
            self._warn(COPILOT, limitation, [export])
        return exclude_fragments(missing, self.in_claude_rules)

    def _warn_about_leftover_claude_files(
        self, tool: TargetTool, missing: list[ExportedSource]
    ) -> None:
        """Warn if a tool also reads what an earlier `--target claude` wrote."""
        if resolve_output_path(self._workspace, CLAUDE.rules_folder) in self._plan.locations:
            return
        paths = self._tool_files.list_skill_files(CLAUDE) & self._tool_files.list_skill_files(tool)
        if CLAUDE in list_rule_folder_owners(tool):
            paths.update(self._tool_files.list_rule_files(CLAUDE))
        origins = self._tool_files.find_origins(paths)
        limitation = "loads these rules twice, until you also build with --target claude"
        self._warn(tool, limitation, (each for each in missing if each.source.path in origins))

    def _warn_about_personal_claude_files(self) -> None:
        """One person's file must not change shared outputs, but it can hide `AGENTS.md`."""
        if not self._tool_files.claude_falls_back:
            return
        local_file = "CLAUDE.local.md"
        imported = self._files.add_imports(
            [local_file], CLAUDE.import_depth, self._files.read_handwritten, as_gemini=False
        )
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
                self.in_claude_rules.update(export.fragment_names)
            for limitation in find_tool_glob_limitations(tool, export):
                self._warn(tool, limitation, [export])
        if indexed:
            self._plan.add_index_file(
                folder.reserve_path("rules-index"), render_rules_index(indexed)
            )
            limitation = (
                "gets these files only in an index, since kei cannot write to .claude/skills/"
            )
            self._warn(tool, limitation, indexed)

    def _plan_agents_md(self, *, is_shared: bool) -> bool:
        """Return whether `AGENTS.md` gets a region.

        If a tool that supports scopes also reads the file, scoped rules are only indexed.
        """
        missing = self._prepare_for_context_file(CODEX, self._find_missing(CODEX))
        candidates, indexed = _split_inlined_and_indexed(missing, inline_scoped=not is_shared)
        indexed = _exclude_named(indexed, self._files.read_handwritten(CODEX.context_file) or "")
        limit = CodexLimit(self._workspace, self._files)
        region = build_size_limited_region(
            candidates,
            indexed,
            rules_index_path(self._workspace, CODEX),
            limit.available_bytes,
            self._load_priorities,
            for_gemini=self._native.reads_agents_md(GEMINI),
            hides_index=CLAUDE in self._tools and self._native.reads_agents_md(CLAUDE),
        )
        self._in_agents_md = region.inlined_names
        self._indexed_in_agents_md = {export.source.path for export in indexed}
        self._add_region(CODEX, region, [*candidates, *indexed])
        unread = list(limit.explain_unread_text(region))
        self._codex_reads_all = not unread
        for message in (*explain_indexed_rules(candidates, region), *unread):
            self._plan.warn(message, CODEX.context_file)
        return region.body is not None

    def _prepare_for_context_file(
        self, tool: TargetTool, exports: list[ExportedSource]
    ) -> list[ExportedSource]:
        path = resolve_output_path(self._workspace, tool.context_file)
        return [export.for_output(self._workspace.root, path) for export in exports]

    def _plan_gemini_md(self, missing: list[ExportedSource]) -> None:
        path = resolve_output_path(self._workspace, GEMINI.context_file)
        if self._plan.regions.get(path) not in (None, _AGENTS_MD_IMPORT):  # a link to AGENTS.md
            return
        context = [self._files.read_handwritten(path)]
        if self._native.reads_agents_md(GEMINI):
            context.append(self._files.read_handwritten(CODEX.context_file))
            missing = [e for e in missing if e.source.path not in self._indexed_in_agents_md]
        missing = self._prepare_for_context_file(GEMINI, missing)
        # Gemini CLI has no size limit, but an inlined scoped rule is sent with every prompt.
        size = estimate_min_rendered_bytes(export for export in missing if not export.on_request)
        inlined, indexed = _split_inlined_and_indexed(
            missing, inline_scoped=size <= CODEX_MAX_BYTES
        )
        indexed = _exclude_named(indexed, "\n".join(filter(None, context)))
        index_path = rules_index_path(self._workspace, GEMINI)
        region = build_context_file_region(
            inlined, indexed, index_path, CODEX_MAX_BYTES, for_gemini=True
        )
        self._add_region(GEMINI, region, [*inlined, *indexed])

    def _add_region(
        self, tool: TargetTool, region: ContextFileRegion, exports: list[ExportedSource]
    ) -> None:
        path = resolve_output_path(self._workspace, tool.context_file)
        parts = (self._plan.regions.get(path), region.body)  # the first may be an import
        self._plan.regions[path] = "\n\n".join(filter(None, parts)) or None
        self._inlined_by_file[self._files.resolve(path)] = region.inlined_names
        if region.separate_index is not None:
            index_path = rules_index_path(self._workspace, tool)
            self._plan.add_index_file(index_path, region.separate_index)
            if try_git(self._workspace.root, "check-ignore", index_path):
                self._plan.warn(f"git ignores this file, but {path} refers to it", index_path)
        limitation = (
            "cannot load a rule only for certain files or tasks,"
            f" so {tool.context_file} describes when these rules apply"
        )
        self._warn(tool, limitation, (export for export in exports if not export.applies_always))

    def _handle_duplicates(self) -> None:
        """Stop Claude Code from reading the generated `AGENTS.md`, and warn about other tools."""
        native, tools = self._native, self._tools
        claude_md = resolve_output_path(self._workspace, CLAUDE.context_file)
        # Claude Code falls back to AGENTS.md when there is no CLAUDE.md.
        claude_falls_back = not (self._tool_files.has_claude_md or native.reads_agents_md(CLAUDE))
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


def _exclude_named(exports: Iterable[ExportedSource], text: str) -> list[ExportedSource]:
    """Leave out of an index the files that a tool's own context already sends it to."""
    named = find_named_paths(text)
    return [export for export in exports if export.source.path not in named]


def _split_inlined_and_indexed(
    exports: list[ExportedSource], *, inline_scoped: bool
) -> tuple[list[ExportedSource], list[ExportedSource]]:
    """Split sources into those to include in a context file, and those to list in its index."""
    inlined: list[ExportedSource] = []
    indexed: list[ExportedSource] = []
    for export in exports:
        is_inlined = export.applies_always or (
            inline_scoped and not export.on_request and not export.has_own_place
        )
        (inlined if is_inlined else indexed).append(export)
    return inlined, indexed
