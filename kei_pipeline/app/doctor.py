"""Diagnose a workspace and suggest fixes. Nothing is changed."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from kei_pipeline.agents.export import export_outputs
from kei_pipeline.app.audit import find_unconfigured_rule_files
from kei_pipeline.app.install.client_setup import diagnose_client_setup
from kei_pipeline.app.install.git_hooks import diagnose_git_hooks
from kei_pipeline.check.drift.reef import load_project_area_map
from kei_pipeline.check.judge.calibration import Calibration, Calibrator
from kei_pipeline.errors import KeiError
from kei_pipeline.llm.providers import open_judge_servers
from kei_pipeline.llm.types import ModelError
from kei_pipeline.notices import Notice
from kei_pipeline.roots import SETTINGS_FILE
from kei_pipeline.rulebook.guards.refresh import refresh_guards
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.rulebook.similarity import find_duplicates_and_contradictions
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.sources.fragments import parse_scope_globs
from kei_pipeline.sources.project import (
    detect_source_locations,
    has_handwritten_source,
    list_project_files,
)
from kei_pipeline.sources.tool_paths import find_globs_ignored_by_tool, translate_tool_globs
from kei_pipeline.store import Store
from kei_pipeline.store.outputs import find_unused_fragments, load_agents
from kei_pipeline.store.reports import count_model_feedback
from kei_pipeline.store.rulebook import load_fragments, load_rules, load_sources
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.workspace import Workspace

_MAX_QUOTE_LENGTH = 100

# The title of each check, and how to fix what it finds.
_CHECKS = {
    "sources": ("Sources", "fix each file, or list it under [sources] in kei.toml"),
    "unread": (
        "Unread files that may contain rules",
        "in kei.toml, add each file to sources.extra_rules to read it, or to sources.exclude",
    ),
    "agents": (
        "Agent manifests",
        "fix each manifest that is named; a tool's limitation needs no fix",
    ),
    "outputs": ("Generated files", "run `kei build`"),
    "duplicates": ("Duplicate rules", "keep one copy, and select it wherever it is needed"),
    "contradictions": ("Likely contradictions", "remove one rule, or give them different paths"),
    "globs": ("Globs that match no file", "correct the glob, or remove the rule file"),
    "unheld": ("Fragments that no agent uses", "add each one to a manifest's rule_blocks"),
    "guards": ("Guards", "run `kei compile`, or edit guards.toml"),
    "hooks": ("Hooks in coding clients", "until this is fixed, a client may not run kei"),
    "git_hooks": ("Git hooks", "until this is fixed, git may not run kei as you intend"),
    "reef": ("Map of project areas", "edit reef.json"),
    "model": ("Local model", "until this is fixed, `kei check` uses only guards"),
}


@dataclass(frozen=True)
class DoctorCheckResult:
    """The result of one check of `kei doctor`."""

    check: str
    title: str
    advice: str
    problems: tuple[Notice, ...]
    details: tuple[str, ...] = ()
    """What was measured, whether or not there is a problem."""

    def as_json(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "title": self.title,
            "mend": self.advice,
            "problems": [asdict(problem) for problem in self.problems],
            "details": list(self.details),
            "ok": not self.problems,
        }


def diagnose_workspace(workspace: Workspace) -> list[DoctorCheckResult]:
    """Run every check on a temporary copy of the store."""
    with open_workspace_store(workspace, scratch=True) as store:
        store.verify()  # no other command reads all the history, which only a backup can restore
        sync_warnings = sync_rulebook(store, workspace).warnings
        unlisted = list(_find_sources_not_in_settings(store, workspace))
        export = export_outputs(store, workspace, check=True)
        calibration, model_errors = _diagnose_model_setup(workspace)
        details = {"model": tuple(_describe_calibration(store, calibration))}
        problems: dict[str, Iterable[Notice]] = {
            "sources": [*sync_warnings, *unlisted],
            "unread": _find_other_ignored_rule_files(workspace, unlisted),
            "agents": [*export.failures, *export.warnings],
            "outputs": [Notice(path, None, f"is {state}") for path, state in export.differences],
            **_report_rule_clashes(store),
            "globs": _report_unmatched_globs(store, workspace),
            "unheld": _report_unused_fragments(store),
            "guards": refresh_guards(store, workspace),
            "hooks": diagnose_client_setup(workspace),
            "git_hooks": diagnose_git_hooks(workspace),
            "reef": _diagnose_reef_file(workspace),
            "model": (Notice(None, None, message) for message in model_errors),
        }
        return [
            DoctorCheckResult(check, title, advice, tuple(problems[check]), details.get(check, ()))
            for check, (title, advice) in _CHECKS.items()
        ]


def _find_sources_not_in_settings(store: Store, workspace: Workspace) -> Iterator[Notice]:
    """Report the usual locations that contain sources but are left out by the settings."""
    sources, settings = load_sources(store), workspace.settings
    if not sources:
        yield Notice(None, None, f"no rule file was found in {', '.join(settings.rules)}")
    listed = (*settings.rules, *settings.extra_rules, *settings.memory, *settings.decisions)
    detected = detect_source_locations(workspace)
    is_excluded = path_matcher(settings.exclude)
    for location in (*detected.rules, *detected.extra_rules, *detected.memory, *detected.decisions):
        is_read = any(f"{path}/".startswith(f"{location}/") for path in (*sources, *listed))
        if not (is_read or is_excluded(location)) and has_handwritten_source(workspace, location):
            yield Notice(location, None, f"is not read, because {SETTINGS_FILE} does not list it")


def _find_other_ignored_rule_files(
    workspace: Workspace, unlisted: list[Notice]
) -> Iterator[Notice]:
    already_reported = tuple(f"{notice.path}/" for notice in unlisted)
    for path, reason in find_unconfigured_rule_files(workspace):
        if not f"{path}/".startswith(already_reported):
            yield Notice(path, None, reason)


def _report_rule_clashes(store: Store) -> dict[str, list[Notice]]:
    duplicates, contradictions = [], []
    for pair in find_duplicates_and_contradictions(load_rules(store)):
        first, second = pair.first, pair.second
        location = f"{first.source}:{first.line}"
        if pair.kind == "duplicate":
            quote = shorten_to_one_line(second.statement, _MAX_QUOTE_LENGTH)
            message = f"“{quote}” repeats the rule at {location}"
            duplicates.append(Notice(second.source, second.line, message))
        else:
            message = f"“{second.statement}” and “{first.statement}” ({location}): {pair.reason}"
            contradictions.append(Notice(second.source, second.line, message))
    return {"duplicates": duplicates, "contradictions": contradictions}


def _report_unmatched_globs(store: Store, workspace: Workspace) -> Iterator[Notice]:
    """Report the globs that match no file, as their author wrote them."""
    scoped = [source for source in load_sources(store).values() if source.selector.paths]
    files = list_project_files(workspace) if scoped else []
    matches_any_file = cache(lambda globs: any(map(path_matcher(globs), files)))
    for source in scoped:
        header = split_front_matter(f"---\n{source.header}---\n")
        globs = [glob for glob in parse_scope_globs(header) if not glob.startswith("!")]
        unmatched = [
            glob
            for glob in globs
            if not matches_any_file(translate_tool_globs([glob], source.path))
        ]
        if unmatched:
            effect = ", so its rules never apply" if unmatched == globs else ""
            yield Notice(source.path, None, f"no file matches {', '.join(unmatched)}{effect}")
        if ignored := find_globs_ignored_by_tool(globs, source.path):
            message = f"Claude Code matches no file with {', '.join(ignored)}; remove the ./"
            yield Notice(source.path, None, message)


def _report_unused_fragments(store: Store) -> Iterator[Notice]:
    """Report the rule fragments that no agent uses, unless the workspace has no agents."""
    unused = set(find_unused_fragments(store)) if load_agents(store) else set()
    for fragment in load_fragments(store):
        if fragment.name in unused and fragment.kind == "rule":
            yield Notice(fragment.source, fragment.line, f"no agent uses {fragment.name}")


def _diagnose_reef_file(workspace: Workspace) -> Iterable[Notice]:
    try:
        reef = load_project_area_map(workspace)
    except KeiError as error:
        return [Notice.from_error(error)]
    return reef.warnings if reef else []


def _diagnose_model_setup(workspace: Workspace) -> tuple[Calibration | None, list[str]]:
    """Return the saved calibration, if the model can be reached, and the problems."""
    try:
        with open_judge_servers(workspace) as (model, _, server_errors):
            calibration = Calibrator(model, workspace.settings.window).result
    except ModelError as error:
        return None, [error.message]
    problems = list(server_errors)
    if calibration.status == "chance":
        problems.append(calibration.summary)
    elif calibration.status == "unfinished":
        problems.append(f"{calibration.summary}; run `kei check --budget 900` on any file")
    return calibration, problems


def _describe_calibration(store: Store, calibration: Calibration | None) -> Iterator[str]:
    if calibration is None or calibration.status != "passed":
        return
    yield calibration.summary
    yield f"cut-offs: {_format_cutoffs(calibration, 0)}"
    for rule_id, feedback in sorted(count_model_feedback(store).items()):
        if feedback:
            yield f"after feedback on {rule_id}: {_format_cutoffs(calibration, feedback)}"


def _format_cutoffs(calibration: Calibration, feedback: int) -> str:
    prose, code = (each.adjust(feedback).finding for each in (calibration.prose, calibration.code))
    return f"{prose:.3f} for prose, {code:.3f} for code"
