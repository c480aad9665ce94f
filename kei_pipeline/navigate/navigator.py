"""The interface of a navigator: its job, its output, its trace, and the prompts that all share.

A navigator chooses the rules for each section of a blueprint. Its answer for a section is a `Pack`
of rule ids, in which a `shared` choice is an email-wide rule and any other is a targeted rule.
"""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from kei_pipeline.llm.types import ModelUsage
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.notices import Notice
from kei_pipeline.records import JsonObject, Pack, PackItemChoice, ProgressCallback, ignore_progress
from kei_pipeline.sources.brands.blueprints import Blueprint, BlueprintSection
from kei_pipeline.sources.brands.schema import to_snake_case
from kei_pipeline.text.display import collapse_whitespace
from kei_pipeline.workspace import Workspace

MAX_REASON_LENGTH = 200
"""The number of characters that are kept of a model's reason for taking or leaving out a rule."""
DEFAULT_REASON = "chosen by the navigator"

_TRACE_FIELD_LIMITS = {
    "text": 400,
    "thinking": 400,
    "error": 400,
    "args": 800,
    "result_preview": 300,
}


class NavigationTrace:
    """A timed log of what a navigator did. Long texts are truncated."""

    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        """The seconds since the trace was created."""
        return round(time.monotonic() - self._started, 3)

    def add(self, kind: str, agent: str, **fields: Any) -> None:
        self.events.append(
            {"t": self.elapsed, "kind": kind, "agent": agent, **_truncate_trace_fields(fields)}
        )

    def to_json_lines(self) -> str:
        return "".join(json.dumps(event, default=str) + "\n" for event in self.events)


@dataclass(frozen=True)
class NavigationJob:
    """The input of a navigator."""

    workspace: Workspace
    kb: BrandKnowledgeBase
    blueprint: Blueprint
    """The blueprint, with the caller's options applied."""
    sections: tuple[BlueprintSection, ...]
    """The sections to navigate."""
    model: str | None = None
    progress: ProgressCallback = ignore_progress


@dataclass(frozen=True)
class RuleMove:
    """A rule that is not in the list where an agent put it."""

    id: str
    submitted_as: Literal["targeted", "excluded", "omitted"]
    moved_to: Literal["targeted", "email_wide", "excluded"]
    why: str


@dataclass(frozen=True)
class NavigatorSectionOutput:
    """A navigator's answer for one section."""

    section: BlueprintSection
    pack: Pack[str] | None
    """The ids of the section's rules, or None if the navigator failed."""
    error: str | None = None
    usage: ModelUsage = field(default_factory=ModelUsage)
    stats: JsonObject = field(default_factory=dict)
    """`turns`, `tool_calls`, `latency_s`, and any that the architecture adds."""
    section_types: tuple[str, ...] = ()
    auto_included: tuple[str, ...] = ()
    """The email-wide rules that the finalize tool added."""
    moves: tuple[RuleMove, ...] = ()


@dataclass(frozen=True)
class NavigatorOutput:
    """A navigator's answer for a whole job."""

    arch: str
    sections: tuple[NavigatorSectionOutput, ...]
    traces: Mapping[str, NavigationTrace] = field(default_factory=dict)
    """By file name, without the suffix."""
    stats: JsonObject = field(default_factory=dict)
    usage: ModelUsage | None = None
    """Set if the model calls belong to no single section. Otherwise the sections' are summed."""
    passages: Mapping[str, JsonObject] | None = None
    """Set if the packs contain passages instead of rules: each passage by ref, with `rule_ids`."""
    warnings: tuple[Notice, ...] = ()


Navigator = Callable[[NavigationJob], NavigatorOutput]


def build_section_rule_pack(
    section_id: str,
    targeted: Mapping[str, str],
    email_wide: Mapping[str, str],
    excluded: Mapping[str, str] | None = None,
) -> Pack[str]:
    """Return a section's rule set. Each mapping has the reason for each rule id."""
    taken = [PackItemChoice(rule_id, reason) for rule_id, reason in targeted.items()]
    taken += (
        PackItemChoice(rule_id, reason, shared=True) for rule_id, reason in email_wide.items()
    )
    left_out = (PackItemChoice(rule_id, reason) for rule_id, reason in (excluded or {}).items())
    return Pack(section_id, tuple(taken), tuple(left_out))


def shorten_reason(reason: str) -> str:
    return collapse_whitespace(reason, MAX_REASON_LENGTH)


def trace_file_stem(section: BlueprintSection) -> str:
    """Return a safe name for a section's trace file. A section id can be any text."""
    is_safe = all(character.isalnum() or character in "_-" for character in section.id)
    return f"{section.order:02}_{(section.id if is_safe else to_snake_case(section.id))[:60]}"


def build_section_prompt(job: NavigationJob, section: BlueprintSection) -> str:
    email = format_email_outline(job.blueprint)
    return f"{email}\n\n{format_section_outline(job.blueprint, section)}"


def format_email_outline(blueprint: Blueprint, audience: str | None = None) -> str:
    fields = {
        "Summary": blueprint.summary,
        "Content type": blueprint.content_type,
        "Audience": audience or blueprint.audience,
        "Campaign": blueprint.campaign,
        "Content tags": ", ".join(blueprint.content_tags),
        "Sections, in order": ", ".join(section.id for section in blueprint.sections),
    }
    return format_titled_fields("The email", fields)


def format_section_outline(blueprint: Blueprint, section: BlueprintSection) -> str:
    fields = {
        "Position": blueprint.position(section),
        "Headline": section.headline,
        "Summary": section.summary,
        "Copy": section.copy,
        "Clinical fact": section.clinical_fact,
        "Has an uploaded image": "yes" if section.has_image else "no",
        "Design concept": section.design_concept,
        "Content tags": ", ".join(section.content_tags),
    }
    return format_titled_fields(f"Section: {section.id}", fields)


def format_titled_fields(title: str, fields: Mapping[str, str | None]) -> str:
    return "\n".join([f"# {title}", *(f"{name}: {text}" for name, text in fields.items() if text)])


def _truncate_trace_fields(fields: JsonObject) -> dict[str, Any]:
    truncated = dict(fields)
    for key, value in fields.items():
        if (limit := _TRACE_FIELD_LIMITS.get(key)) and value is not None:
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            truncated[key] = value if len(text) <= limit else text[:limit]
        elif key == "tool_calls" and isinstance(value, list):
            truncated[key] = [_truncate_trace_fields(call) for call in value]
    return truncated
