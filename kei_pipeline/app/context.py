"""Report what the coding tools load in every session, and move sections out of that context."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kei_pipeline.agents.move.plan import MovePlan, MovePlanner
from kei_pipeline.agents.move.sections import Section, SectionedFile
from kei_pipeline.agents.move.suggestions import MoveSuggestion, suggest_moves
from kei_pipeline.agents.pack_report import ESTIMATE_NOTE
from kei_pipeline.agents.session_context import SessionContext, measure_session_contexts
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.records import SourceFile
from kei_pipeline.sources.moved_sections import INDEX_HEADING
from kei_pipeline.sources.project import list_project_files
from kei_pipeline.sources.scan import SourceScanResult, scan_sources
from kei_pipeline.text.globs import expand_braces, path_matcher
from kei_pipeline.workspace import Workspace, real_path


class ContextReport(NamedTuple):
    contexts: list[SessionContext]
    suggestions: list[MoveSuggestion]

    def as_json(self) -> dict[str, Any]:
        return {
            "tools": [context.as_json() for context in self.contexts],
            "suggestions": [suggestion.as_json() for suggestion in self.suggestions],
            "note": ESTIMATE_NOTE,
        }


class MoveResult(NamedTuple):
    plan: MovePlan
    diff: str
    written: bool
    warnings: tuple[Notice, ...]

    def as_json(self) -> dict[str, Any]:
        plan = self.plan
        return {
            "fragment": plan.name,
            "destination": plan.destination.path,
            "diff": self.diff,
            "tools": [{"tool": t.name, "access": plan.describe_access(t)} for t in plan.tools],
            "written": self.written,
        }


def build_context_report(workspace: Workspace, files: Sequence[SourceFile]) -> ContextReport:
    """Measure each tool's context, and suggest moves. `files` are all the workspace's sources."""
    contexts = measure_session_contexts(workspace)
    planner = MovePlanner(workspace, files, contexts)
    loaded = [file for file in files if file.kind == "rule" and planner.find_tools_loading(file)]
    project_files = list_project_files(workspace) if loaded else []
    return ContextReport(contexts, suggest_moves(planner, loaded, project_files))


def move_section(
    workspace: Workspace,
    name: str,
    globs: Sequence[str],
    *,
    description: str = "",
    write: bool = False,
) -> MoveResult:
    """Scope a section to `globs`, or make it a skill if there are none. Only `write` saves."""
    _validate_globs(globs)
    scan = scan_sources(workspace)
    source, section = _find_section(scan, name)
    planner = MovePlanner(workspace, scan.files, measure_session_contexts(workspace))
    plan = planner.plan(source, section, globs, description)
    changes = list(planner.list_changes(plan))
    if write:
        for change in changes:
            write_file(real_path(workspace.locate(change.path)), change.data)
    warnings = (*workspace.warnings, *scan.warnings, *_warn_about_unmatched_globs(workspace, globs))
    return MoveResult(plan, "".join(change.diff for change in changes), write, warnings)


def _find_section(scan: SourceScanResult, name: str) -> tuple[SectionedFile, Section]:
    name = unicodedata.normalize("NFC", name)
    slug = name.rpartition("::")[0]
    names = []
    rule_files = (file for file in scan.files if file.kind == "rule")
    for source in map(SectionedFile, sorted(rule_files, key=lambda file: file.slug != slug)):
        for section in source.sections:
            if name and section.name == name:
                return source, section
            names.append(section.name)
        if fragment := next((each for each in source.fragments if each.name == name), None):
            is_index = fragment.heading == INDEX_HEADING
            problem = "tools find moved sections by it" if is_index else "it has no heading"
            raise KeiError(f"cannot move '{name}': {problem}", fragment.source, fragment.line)
    for warning in scan.warnings:
        if warning.path in scan.unreadable and slug in (warning.path or ""):
            raise KeiError(warning.message, warning.path, warning.line)
    hint = did_you_mean(name, names) or "; see `kei list fragments` and `kei show FRAGMENT`"
    raise KeiError(f"no section of a rule file is named '{name}'{hint}")


def _validate_globs(globs: Sequence[str]) -> None:
    for glob in globs:
        is_outside = any(".." in each.split("/") for each in expand_braces(glob))
        if is_outside or not glob.strip("! ") or not glob.isprintable():
            raise KeiError(f"{glob!r} is not a glob of paths from the root, such as 'docs/**'")
    if globs and all(glob.startswith("!") for glob in globs):
        raise KeiError("every glob excludes files; add one that includes some")


def _warn_about_unmatched_globs(workspace: Workspace, globs: Sequence[str]) -> Iterator[Notice]:
    files = list_project_files(workspace) if globs else []
    for glob in globs:
        if not glob.startswith("!") and not any(map(path_matcher((glob,)), files)):
            yield Notice(None, None, f"'{glob}' matches no file; a folder is written as 'docs/**'")
