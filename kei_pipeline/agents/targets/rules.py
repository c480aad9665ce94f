"""Give each tool the rules that it lacks: once, with their scope, and within its limits."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from kei_pipeline.agents.catalog import Catalog
from kei_pipeline.agents.targets import rule_files
from kei_pipeline.agents.targets.context import (
    CODEX_MAX_BYTES,
    Context,
    context_of,
    fitted,
    size_of,
    weight_of,
)
from kei_pipeline.agents.targets.exports import Export, exports_of, index_of
from kei_pipeline.agents.targets.loading import Loading
from kei_pipeline.agents.targets.plan import Plan
from kei_pipeline.agents.targets.tools import (
    CLAUDE,
    CODEX,
    COPILOT,
    CURSOR,
    GEMINI,
    Tool,
    index_path,
    resolved,
)
from kei_pipeline.outputs.marks import REGION_END, is_generated
from kei_pipeline.records import Notice
from kei_pipeline.sources.tool_files import ToolFiles, nested_agents_files
from kei_pipeline.store.agents import priorities
from kei_pipeline.store.fragments import importing_sources

_NO_FALLBACK = """<!-- Claude Code has the rules in .claude/rules/. While this file exists, it does
not read them a second time in AGENTS.md. Your own text can go above or below these marks. -->"""


class RulePlanner:
    """`hand_edited` are outputs that a person has overwritten: they keep their claim to a path."""

    def __init__(
        self, plan: Plan, catalog: Catalog, files: ToolFiles, hand_edited: Collection[str]
    ) -> None:
        self._plan, self._workspace, self._files = plan, plan.workspace, files
        self._priorities = partial(priorities, catalog.store)
        self._exports = exports_of(catalog, files)
        self._loading = Loading(
            plan.workspace, self._exports, files, importing_sources(catalog.store)
        )
        self._sources = {path.lower() for path in catalog.sources if path not in hand_edited}
        self._taken: set[str] = set()
        self._in_agents_md: frozenset[str] = frozenset()

    def add(self, tools: Sequence[Tool]) -> None:
        others = [tool for tool in tools if tool is not CODEX]
        readers = [tool for tool in others if self._loading.reads_agents_md(tool)]
        if CODEX in tools or ((readers or CLAUDE in tools) and self._has_stray_region()):
            self._add_agents_md(shared=bool(readers) or COPILOT in tools)
        for tool in others:
            lacking = self._loading.lacking(tool)
            if tool in readers:
                rests = (export.without(self._in_agents_md) for export in lacking)
                lacking = [rest for rest in rests if rest.names]
            if tool is GEMINI:
                self._add_gemini_md(lacking)
            else:
                self._add_rule_files(tool, lacking)
            if tool is CURSOR:
                claude_md = self._files.real(CLAUDE.context)
                twice = [export for export in lacking if export.real == claude_md]
                self._note(tool, "loads these twice wherever it also reads CLAUDE.md", twice)
        if self._in_agents_md:
            self._settle_doubles(tools)

    def _has_stray_region(self) -> bool:
        """An earlier `--target codex` left one. Other tools load it, so it must be kept in step."""
        path = resolved(self._workspace, CODEX.context)
        return path not in self._plan.regions and REGION_END in (self._files.text(path) or "")

    def _settle_doubles(self, tools: Sequence[Tool]) -> None:
        """Keep Claude Code from reading a generated `AGENTS.md`, and warn of any other double."""
        loading = self._loading
        claude_md = resolved(self._workspace, CLAUDE.context)
        falls_back = not loading.has_claude_md and not loading.reads_agents_md(CLAUDE)
        if falls_back and CLAUDE in tools:
            self._plan.regions[claude_md] = _NO_FALLBACK
        elif claude_md not in self._plan.regions and self._files.text(claude_md) is not None:
            falls_back = False  # an earlier `--target claude` left one
        held = [export for export in self._exports if export.only(self._in_agents_md).names]
        for tool in (CLAUDE, CURSOR, GEMINI):
            if loading.reads_agents_md(tool) or (
                tool is CLAUDE and falls_back and tool not in tools
            ):
                twice = [export for export in held if loading.loads(tool, export.real)]
                self._note(tool, "loads these twice, since it also reads AGENTS.md", twice)
                self._note_leftovers(tool, held)
        if COPILOT in tools:
            self._note(COPILOT, "loads these twice wherever it also reads AGENTS.md", held)

    def _note_leftovers(self, tool: Tool, held: list[Export]) -> None:
        """Rule files from an earlier `--target`, whose rules `AGENTS.md` now holds too."""
        place = resolved(self._workspace, tool.rules)
        if not tool.rules or place in self._plan.places:
            return
        loss = f"loads these twice, with AGENTS.md, until you also build with --target {tool.name}"
        folder = rule_files.RuleFolder(tool, place, self._sources, set(), self._plan.stamp)
        for export in held:
            path = folder.claim(export.source.slug)
            text = self._files.text(path) or ""
            sections = export.only(self._in_agents_md).sections()
            if is_generated(text) and any(section in text for section in sections):
                self._plan.note(tool, loss, path)

    def _note(self, tool: Tool, loss: str, exports: Iterable[Export]) -> None:
        for export in exports:
            self._plan.note(tool, loss, export.source.path)

    def _add_rule_files(self, tool: Tool, exports: list[Export]) -> None:
        place = resolved(self._workspace, tool.rules)
        folder = rule_files.RuleFolder(tool, place, self._sources, self._taken, self._plan.stamp)
        indexed = [export for export in exports if tool is CLAUDE and export.on_request]
        for export in exports:
            if not (tool is CLAUDE and export.on_request):
                self._plan.add(folder.output(export))
                for loss in rule_files.losses(tool, export):
                    self._note(tool, loss, [export])
        self._note(tool, "cannot load a rule on request, so it gets an index to these", indexed)
        if indexed:
            self._plan.add_index(folder.claim("rules-index"), index_of(indexed))

    def _add_agents_md(self, *, shared: bool) -> None:
        """Where a tool that has scopes reads the file too, scoped rules are only indexed."""
        lacking = self._loading.lacking(CODEX)
        candidates = [e for e in lacking if e.always or not (shared or e.on_request)]
        indexed = [e for e in lacking if not e.always and (shared or e.on_request)]
        by_hand = self._size_by_hand()
        room = CODEX_MAX_BYTES - by_hand
        index = index_path(self._workspace, CODEX)
        context = fitted(candidates, indexed, index, room, self._priorities)
        self._in_agents_md = context.held
        self._add_context(CODEX, context, lacking)
        self._warn_of_limit(candidates, context, by_hand)

    def _size_by_hand(self) -> int:
        """What people wrote in the longest chain of `AGENTS.md` files, from the root down."""
        paths = [CODEX.context, *nested_agents_files(self._workspace)]
        sizes = {
            path.removesuffix(CODEX.context): size_of(f"{text}\n\n")
            for path in paths
            if (text := self._files.written_by_hand(path))
        }
        chains = (sum(sizes[f] for f in sizes if folder.startswith(f)) for folder in sizes)
        return max(chains, default=0)

    def _warn_of_limit(self, candidates: list[Export], context: Context, by_hand: int) -> None:
        limit = f"Codex reads {CODEX_MAX_BYTES:,} bytes"
        problems = []
        if cut := sum(len(export.without(context.held).names) for export in candidates):
            size = sum(len(f.markdown.encode()) for export in candidates for f in export.fragments)
            problems.append(
                f"{limit}, and the rules take {size:,}: the most important that fit stand in"
                f" full, and an index leads to {cut} of the {cut + len(context.held)} fragments"
            )
        if by_hand + size_of(context.text or "") > CODEX_MAX_BYTES:
            problems.append(f"{limit} and cuts the rest; up to {by_hand:,} are written by hand")
        if self._files.text("AGENTS.override.md") is not None:
            problems.append("Codex does not read it while AGENTS.override.md exists")
        self._plan.notices += [Notice(CODEX.context, None, problem) for problem in problems]

    def _add_gemini_md(self, lacking: list[Export]) -> None:
        """Gemini CLI has no limit, but scoped rules cost every prompt: few stand in it, or none."""
        path = resolved(self._workspace, GEMINI.context)
        if self._plan.regions.get(path) is not None:  # a link to AGENTS.md, which has its index
            return
        if GEMINI.context not in self._loading.gemini_names:
            if lacking and not (self._in_agents_md and self._loading.reads_agents_md(GEMINI)):
                problem = "is not read: add it to context.fileName in .gemini/settings.json"
                self._plan.notices.append(Notice(GEMINI.context, None, problem))
            elif all(not export.always for export in lacking):
                return
        few = weight_of([e for e in lacking if not e.on_request]) <= CODEX_MAX_BYTES
        inline = [e for e in lacking if e.always or (few and not e.on_request)]
        indexed = [e for e in lacking if not e.always and (e.on_request or not few)]
        index = index_path(self._workspace, GEMINI)
        self._add_context(GEMINI, context_of(inline, indexed, index, CODEX_MAX_BYTES), lacking)

    def _add_context(self, tool: Tool, context: Context, exports: list[Export]) -> None:
        self._plan.regions[resolved(self._workspace, tool.context)] = context.text
        if context.long_index is not None:
            self._plan.add_index(index_path(self._workspace, tool), context.long_index)
        loss = (
            f"cannot load by path or on request, so {tool.context} says in words when these apply"
        )
        self._note(tool, loss, (export for export in exports if not export.always))
