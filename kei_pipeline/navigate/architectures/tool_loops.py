"""Architectures A, B and C, in which a model calls the knowledge base tools in a loop.

A is one agent with every tool. B is an orchestrator that asks three specialists, each in a new
conversation. C is four shards that search their own rule classes in parallel, and a composer that
merges their reports.
"""

import json
from dataclasses import asdict, dataclass
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.llm.parallel import parallel_map
from kei_pipeline.llm.tool_loop import ToolCallingLoop, open_tool_loop
from kei_pipeline.navigate.architectures.options import ArchitectureOptions
from kei_pipeline.navigate.architectures.runner import SectionNavigationTask, navigate_each_section
from kei_pipeline.navigate.navigator import NavigationJob, NavigatorOutput
from kei_pipeline.navigate.tools import ModelTool

_SINGLE_AGENT_TURNS = 60
_ORCHESTRATOR_TURNS = 16
_SPECIALIST_TURNS = 10
_SHARD_TURNS = 12
_COMPOSER_TURNS = 8

_ORCHESTRATOR_ROLE = "Do not search yourself. Ask the specialists, and evaluate their reports."
_SPECIALISTS = {
    "vector": ("finds rules by meaning", "vector_search"),
    "graph": (
        "follows the links among sections, classes, templates, tokens and rules",
        "rules_for_section rules_for_subtype rules_for_template rules_for_token neighbors"
        " related_rules list_templates get_entity resolve_token",
    ),
    "lexical": (
        "finds rules and tokens by exact words and by filters",
        "keyword_search list_dir read_file grep query_rules query_tokens search_tokens",
    ),
}
"""The description and the tools of each specialist."""

_COMMON_SHARD_TOOLS = (
    "query_rules keyword_search vector_search get_rules rules_for_section get_section_vocab"
)
_SHARDS = {
    "color_typography": (
        "color_application, typography",
        "query_tokens search_tokens resolve_token rules_for_token",
    ),
    "imagery_assets": ("imagery, iconography", "get_entity neighbors rules_for_token"),
    "layout_assembly": (
        "layout, assembly, spacing, cta",
        "list_templates rules_for_template rules_for_subtype resolve_token",
    ),
    "copy_governance": ("copy_editorial, voice_tone, accessibility", "related_rules neighbors"),
}
"""The rule classes and the additional tools of each shard."""
_COMPOSER_ROLE = """Four shards have searched for you. Merge their reports. If a shard failed, do
its work. Prefer email-wide for a rule that has no selector or is evaluated over the whole email."""


# The name and docstring of a class that a tool takes are sent to the model in the tool's schema.
@dataclass
class Candidate:
    rule_id: str
    evidence: str = ""
    confidence: float | str = ""
    note: str = ""


@dataclass
class ReportedRule:
    rule_id: str
    evidence: str = ""


def navigate_with_single_agent(job: NavigationJob, options: ArchitectureOptions) -> NavigatorOutput:
    """Run architecture A."""
    loop = _open_navigator_tool_loop(job).with_thinking(options.thinking_effort, options.max_tokens)
    return navigate_each_section("a", job, options, loop, _run_single_agent, {"model": loop.name})


def navigate_with_specialists(job: NavigationJob, options: ArchitectureOptions) -> NavigatorOutput:
    """Run architecture B."""
    loop = _open_navigator_tool_loop(job)
    return navigate_each_section(
        "b", job, options, loop, _run_orchestrator_agent, {"model": loop.name}
    )


def navigate_with_shards(job: NavigationJob, options: ArchitectureOptions) -> NavigatorOutput:
    """Run architecture C."""
    loop = _open_navigator_tool_loop(job)
    return navigate_each_section("c", job, options, loop, _run_composer_agent, {"model": loop.name})


def report_candidates(candidates: list[Candidate], notes: str = "") -> dict[str, Any]:
    """Send the rules that answer the question to the orchestrator, and finish."""
    return {"candidates": [asdict(candidate) for candidate in candidates], "notes": notes}


def report_findings(
    targeted: list[ReportedRule], email_wide: list[ReportedRule], notes: str = ""
) -> dict[str, Any]:
    """Send the rules that you found in your rule classes to the composer, and finish."""
    return {
        "targeted": [asdict(rule) for rule in targeted],
        "email_wide": [asdict(rule) for rule in email_wide],
        "notes": notes,
    }


def _open_navigator_tool_loop(job: NavigationJob) -> ToolCallingLoop:
    settings = job.workspace.settings
    return open_tool_loop(job.model or settings.strong_model or settings.model, job.workspace)


def _run_single_agent(task: SectionNavigationTask) -> None:
    tools = list(task.tools.values())
    task.runner.run(
        "navigator", task.instructions, task.prompt, tools, task.finalize, _SINGLE_AGENT_TURNS
    )


def _run_orchestrator_agent(task: SectionNavigationTask) -> None:
    role = f"{task.instructions}\n\n{_ORCHESTRATOR_ROLE}"
    tools = task.select_tools("get_rules get_section_vocab describe_entity")
    tools += [
        _make_ask_specialist_tool(task, name)
        for name, (_, tool_names) in _SPECIALISTS.items()
        if task.select_tools(tool_names)
    ]
    task.runner.run("orchestrator", role, task.prompt, tools, task.finalize, _ORCHESTRATOR_TURNS)


def _make_ask_specialist_tool(task: SectionNavigationTask, name: str) -> ModelTool:
    skill, tool_names = _SPECIALISTS[name]
    role = f"{task.instructions}\n\nYou are the specialist who {skill}. Answer one question."
    tools = task.select_tools(f"{tool_names} get_rules get_section_vocab")

    def ask(question: str) -> Any:
        prompt = f"{task.prompt}\n\n# Question\n{question}"
        report = ModelTool.from_function(report_candidates)
        return task.runner.run(f"{name}_specialist", role, prompt, tools, report, _SPECIALIST_TURNS)

    return ModelTool(f"ask_{name}_specialist", f"Ask the specialist who {skill}.", ask)


def _run_composer_agent(task: SectionNavigationTask) -> None:
    reports = dict(
        parallel_map(lambda shard: (shard, _run_rule_shard_agent(task, shard)), list(_SHARDS))
    )
    errors = {shard: report["error"] for shard, report in reports.items() if "error" in report}
    sizes = {
        shard: len(report["targeted"]) + len(report["email_wide"])
        for shard, report in reports.items()
        if shard not in errors
    }
    task.runner.extra_stats["shard_errors"] = errors
    task.runner.trace.add("shard_reports", "composer", sizes=sizes)
    role = f"{task.instructions}\n\n{_COMPOSER_ROLE}"
    prompt = f"{task.prompt}\n\n# Reports\n{json.dumps(reports, ensure_ascii=False)}"
    tools = task.select_tools("get_rules")
    task.runner.run("composer", role, prompt, tools, task.finalize, _COMPOSER_TURNS)


def _run_rule_shard_agent(task: SectionNavigationTask, shard: str) -> Any:
    """Return the shard's report, or its error, so that the composer can work without it."""
    classes, tool_names = _SHARDS[shard]
    role = f"{task.instructions}\n\nYou are the {shard} shard. Cover only the classes {classes}."
    tools = task.select_tools(f"{_COMMON_SHARD_TOOLS} {tool_names}")
    report = ModelTool.from_function(report_findings)
    try:
        return task.runner.run(shard, role, task.prompt, tools, report, _SHARD_TURNS)
    except KeiError as error:
        return {"error": str(error)}
