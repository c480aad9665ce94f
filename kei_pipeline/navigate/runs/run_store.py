"""Save a run to its folder and to the store, and read a saved run back."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.brand.documents import format_json
from kei_pipeline.navigate.runs.brief import (
    BRIEF_FILES,
    is_unedited_design_brief,
    render_design_briefs,
)
from kei_pipeline.navigate.runs.brief_library import BriefFolders
from kei_pipeline.navigate.runs.result import NavigationResult
from kei_pipeline.outputs.filesystem import (
    make_state_dir,
    make_unique_folder,
    remove_file,
    write_file,
)
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.sources.read_file import read_bytes, read_json
from kei_pipeline.store.navigation import NavigationRunRow, SectionRuleRow, replace_navigation_run
from kei_pipeline.text.encoding import normalize_newlines
from kei_pipeline.workspace import Workspace

RESULT_FILE = "result.json"


@dataclass(frozen=True)
class NavigationRun:
    """A result, and the folder that it was saved to."""

    result: NavigationResult
    folder: Path


@dataclass(frozen=True)
class SavedNavigationRun:
    """The parts of a `result.json` that are needed to compare or score it."""

    folder: Path
    arch: str
    targeted: Mapping[str, frozenset[str]]
    """The ids of the targeted rules, by section id."""
    email_wide: frozenset[str]
    stats: Mapping[str, Any]
    brand: str
    """Empty if the file does not state it."""
    blueprint: str
    """The blueprint's path, or empty if the file does not state it."""
    highlighted: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The ids of the highlighted email-wide rules, by section id."""
    failed: frozenset[str] = frozenset()
    """The ids of the sections that have an error instead of rules."""


def save_navigation_run(
    workspace: Workspace, result: NavigationResult, out: Path | None = None
) -> NavigationRun:
    """Write the result, briefs and traces to `out` or a new folder, and store the rule sets."""
    folder = workspace.locate(out) if out else _make_run_folder(workspace, result)
    folders = BriefFolders(run=folder, brand=workspace.absolute(result.plan.kb.source))
    files = result.trace_files() | render_design_briefs(result, folders)
    files[RESULT_FILE] = format_json(result.as_json())
    for name in _find_unedited_trace_files(workspace, folder) - files.keys():
        remove_file(folder / name)
    for name, text in files.items():
        write_file(workspace.locate(folder / name), text.encode(errors="replace"))
    blueprint = result.plan.blueprint
    row = NavigationRunRow(
        brand=result.plan.kb.name,
        blueprint=blueprint.path,
        arch=result.output.arch,
        navigated_at=datetime.now(UTC).isoformat(timespec="seconds"),
        folder=workspace.relative(folder),
        conflicts=len(result.resolved.conflicts),
        findings=len(result.findings),
    )
    skipped = [s.id for s in blueprint.sections if s.id not in result.resolved.packs]
    with open_workspace_store(workspace) as store, store.transaction():
        replace_navigation_run(store, row, _iter_selected_rule_rows(result), skipped)
    return NavigationRun(result, folder)


def require_overwritable_run_folder(workspace: Workspace, folder: Path) -> None:
    """Raise an error if saving a run would overwrite a file that the user wrote or edited."""
    for name in (*BRIEF_FILES, RESULT_FILE):
        path, display_path = workspace.locate(folder / name), workspace.relative(folder / name)
        content = read_bytes(path, display_path) if path.exists() else b""
        if content and not _is_generated_run_file(name, path, content):
            problem = "was edited, or was not written by `kei navigate`"
            raise KeiError(f"{problem}; move it, or choose another --out", display_path)


def remove_generated_run_files(workspace: Workspace, folder: Path) -> None:
    """Remove a run's briefs and result, except those that the user has edited."""
    for name in (*BRIEF_FILES, RESULT_FILE):
        with suppress(KeiError):
            path = workspace.locate(folder / name)
            if _is_generated_run_file(name, path, read_bytes(path, name)):
                remove_file(path)


def read_saved_navigation_run(path: Path) -> SavedNavigationRun:
    """Read a run from its folder or its `result.json`. A passage counts as its rules."""
    file = path / RESULT_FILE if path.is_dir() else path
    result = read_json(file, str(file))

    def read_rule_ids(entries: Any) -> frozenset[str]:
        details = result.get("rules", {})
        groups = (details.get(e["id"], {}).get("rule_ids") or [e["id"]] for e in entries)
        return frozenset(str(rule_id) for group in groups for rule_id in group)

    try:
        return SavedNavigationRun(
            folder=file.parent,
            targeted={
                s["section_id"]: read_rule_ids(s["targeted_rules"]) for s in result["sections"]
            },
            email_wide=read_rule_ids(result["email_wide_rules"]),
            stats=dict(result.get("stats", {})),
            arch=str(result["arch"]),
            brand=str(result.get("brand") or ""),
            blueprint=str(result.get("blueprint_path") or ""),
            highlighted={
                s["section_id"]: read_rule_ids(s.get("highlighted_rules", ()))
                for s in result["sections"]
            },
            failed=frozenset(s["section_id"] for s in result["sections"] if s.get("error")),
        )
    except KeyError as key:
        raise KeiError(f"is not the result of a run: the key {key} is missing", str(file)) from None
    except (TypeError, AttributeError, ValueError):
        message = "is not the result of a run; give a folder that `kei navigate` wrote"
        raise KeiError(message, str(file)) from None


def _make_run_folder(workspace: Workspace, result: NavigationResult) -> Path:
    parts = (result.output.arch, result.plan.kb.name, Path(result.plan.blueprint.path).stem)
    parent = workspace.locate(make_state_dir(workspace.state_dir) / "outputs")
    return make_unique_folder(parent, f"{datetime.now():%Y%m%d_%H%M%S}_{'_'.join(parts)}")


def _is_generated_run_file(name: str, path: Path, content: bytes) -> bool:
    if name != RESULT_FILE:
        return is_unedited_design_brief(name, normalize_newlines(content.decode(errors="replace")))
    try:
        read_saved_navigation_run(path)
    except KeiError:
        return False
    return True


def _find_unedited_trace_files(workspace: Workspace, folder: Path) -> set[str]:
    """Return the traces that the last run wrote to a folder, except those edited since."""
    unedited = set()
    with suppress(KeiError, LookupError, TypeError, AttributeError):  # no valid earlier result
        digests = read_json(workspace.locate(folder / RESULT_FILE), RESULT_FILE)["traces"]
        for file in workspace.locate(folder / "traces").glob("*.jsonl"):
            name = f"traces/{file.name}"
            if digests.get(name) == digest(read_bytes(workspace.locate(file), name)):
                unedited.add(name)
    return unedited


def _iter_selected_rule_rows(result: NavigationResult) -> Iterator[SectionRuleRow]:
    for position, section in enumerate(result.plan.blueprint.sections, 1):
        if pack := result.resolved.packs.get(section.id):
            buckets = [(c, "email_wide" if c.shared else "targeted") for c in pack.taken]
            buckets += ((choice, "excluded") for choice in pack.left_out)
            for choice, bucket in buckets:
                yield SectionRuleRow(
                    section.id, position, choice.item, bucket, choice.reason, choice.uncertain
                )
