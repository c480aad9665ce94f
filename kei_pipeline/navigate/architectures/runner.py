"""Run a model's agents on each section of a blueprint, and record their traces and usage."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.llm.conversation import (
    Conversation,
    ConversationRunner,
    CostBudget,
    ModelTurn,
    ToolResult,
)
from kei_pipeline.llm.parallel import parallel_map
from kei_pipeline.llm.types import ModelUsage
from kei_pipeline.navigate.architectures.agent_tools import build_agent_tools
from kei_pipeline.navigate.architectures.options import ArchitectureOptions
from kei_pipeline.navigate.architectures.prompts import (
    build_agent_prompt,
    build_agent_system_prompt,
)
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.finalize import SectionRuleSubmissionTool, record_moves_between_sections
from kei_pipeline.navigate.navigator import (
    NavigationJob,
    NavigationTrace,
    NavigatorOutput,
    NavigatorSectionOutput,
    trace_file_stem,
)
from kei_pipeline.navigate.tools import ModelTool, ToolCallError
from kei_pipeline.sources.brands.blueprints import BlueprintSection


class AgentRunner:
    """Runs agents that share one trace and one usage total. They may run in parallel threads."""

    def __init__(
        self, converse: ConversationRunner, model: str, budget: CostBudget, max_turns: int | None
    ) -> None:
        self.model = model
        self.trace = NavigationTrace()
        self.usage = ModelUsage()
        self.extra_stats: dict[str, Any] = {}
        self._converse = converse
        self._budget = budget
        self._max_turns = max_turns
        self._tool_calls = 0
        self._lock = threading.Lock()

    @property
    def stats(self) -> dict[str, Any]:
        return {
            "turns": self.usage.llm_calls,
            "tool_calls": self._tool_calls,
            "latency_s": self.trace.elapsed,
            **self.extra_stats,
        }

    def run(
        self,
        name: str,
        role: str,
        prompt: str,
        tools: Sequence[ModelTool],
        final_tool: ModelTool,
        default_max_turns: int,
    ) -> Any:
        """Run one agent until a call to `final_tool` succeeds, and return that call's result."""
        tools_by_name = {tool.name: tool for tool in (*tools, final_tool)}
        agent = _RunningAgent(self, name, tools_by_name, final_tool.name)
        conversation = Conversation(
            instructions=f"{role}\n\nFinish by calling {final_tool.name}.",
            prompt=prompt,
            tools=list(tools_by_name.values()),
            call=agent.call_tool,
            final_tool=final_tool.name,
            max_turns=self._max_turns or default_max_turns,
            budget=self._budget,
            listener=agent,
        )
        try:
            self._converse(conversation)
        except KeiError:
            raise
        except Exception as error:
            # Model clients raise undocumented errors. One of them must fail only this section,
            # because the results of the other sections have been paid for.
            raise KeiError(f"{self.model} failed: {error!r:.300}") from error
        return agent.result

    def add_usage(self, usage: ModelUsage, tool_calls: int = 0) -> None:
        with self._lock:
            self.usage += usage
            self._tool_calls += tool_calls


@dataclass(frozen=True)
class SectionNavigationTask:
    """What an architecture needs for one section. It is done when `finalize` accepts a call."""

    runner: AgentRunner
    instructions: str
    prompt: str
    tools: Mapping[str, ModelTool]
    finalize: ModelTool

    def select_tools(self, names: str) -> list[ModelTool]:
        """Return the tools with these space-separated names, skipping any that cannot run."""
        return [self.tools[name] for name in names.split() if name in self.tools]


def navigate_each_section(
    arch: str,
    job: NavigationJob,
    options: ArchitectureOptions,
    converse: ConversationRunner,
    run_section: Callable[[SectionNavigationTask], None],
    stats: Mapping[str, Any],
) -> NavigatorOutput:
    """Call `run_section` for all sections in parallel. A failed section does not stop the others.

    `stats` describes the whole run, and must have the key `model`.
    """
    budget = CostBudget(options.max_cost)
    plan = EmailPlan(job.kb, job.blueprint)
    tools = build_agent_tools(job.workspace, plan)
    instructions = build_agent_system_prompt(job.kb)

    def navigate(section: BlueprintSection) -> tuple[NavigatorSectionOutput, NavigationTrace]:
        runner = AgentRunner(converse, stats["model"], budget, options.max_turns)
        finalizer = SectionRuleSubmissionTool(job, section)
        error = None
        try:
            prompt = build_agent_prompt(plan, [section], finalizer.list_mandatory_rules())
            run_section(SectionNavigationTask(runner, instructions, prompt, tools, finalizer.tool))
        except KeiError as failure:
            error = str(failure)
        return finalizer.build_output(error, runner.usage, runner.stats), runner.trace

    try:
        results = parallel_map(
            navigate, job.sections, options.section_concurrency, job.progress, attrgetter("id")
        )
    finally:
        budget.cancelled = True  # after an interrupt, this stops the threads that are still running
    traces = {trace_file_stem(output.section): trace for output, trace in results}
    outputs = record_moves_between_sections([output for output, _ in results])
    return NavigatorOutput(arch, tuple(outputs), traces, stats)


@dataclass
class _RunningAgent:
    """Runs the tool calls of one conversation, and writes its events to the trace."""

    runner: AgentRunner
    name: str
    tools: dict[str, ModelTool]
    final_tool: str
    result: Any = None

    def call_tool(self, tool: str, arguments: Any) -> ToolResult:
        try:
            value = self._dispatch(tool, arguments)
        except ToolCallError as error:
            self._trace("tool_error", tool=tool, error=str(error))
            return ToolResult(str(error), failed=True)
        except Exception as error:
            # A bug in one tool is traced, and the model can continue with the other tools.
            self._trace("tool_crash", tool=tool, error=repr(error))
            return ToolResult(f"{tool} failed with an internal error: {error!r}", failed=True)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        self._trace(
            "tool_call", tool=tool, args=arguments, result_chars=len(text), result_preview=text
        )
        if tool == self.final_tool:
            self.result = value
            self._trace("finalize", tool=tool)
        return ToolResult(text)

    def on_turn(self, turn: ModelTurn) -> None:
        self.runner.add_usage(ModelUsage(llm_calls=1), len(turn.tool_calls))
        self._trace(
            "llm_call",
            model=self.runner.model,
            turn=turn.number,
            text=turn.text,
            tool_calls=[{"name": name, "args": arguments} for name, arguments in turn.tool_calls],
            stop_reason=turn.stop_reason,
            thinking=turn.thinking,
        )

    def on_usage(self, input_tokens: int, output_tokens: int, cost_usd: float) -> None:
        self.runner.add_usage(ModelUsage(0, input_tokens, output_tokens, cost_usd))

    def on_client_tool_result(self, tool: str, text: str) -> None:
        self._trace("sdk_tool_result", tool=tool, result_preview=text)

    def _dispatch(self, tool: str, arguments: Any) -> Any:
        if tool not in self.tools:
            raise ToolCallError(f"unknown tool '{tool}'{did_you_mean(tool, self.tools)}")
        if not isinstance(arguments, dict):
            raise ToolCallError(f"the arguments of {tool} must be one JSON object")
        return self.tools[tool].call(arguments)

    def _trace(self, kind: str, **fields: Any) -> None:
        self.runner.trace.add(kind, self.name, **fields)
