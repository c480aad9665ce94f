"""`kei build`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings
from kei_pipeline.notices import Notice
from kei_pipeline.roots import BUILD_RECORD_FILE

if TYPE_CHECKING:
    from kei_pipeline.app.build import WorkspaceBuildResult

_MAX_LISTED_FILES = 20
_MAX_REPEATED_WARNINGS = 3
_STATE_LABELS = {"stale": "stale", "edited": "edited by hand", "orphaned": "orphaned"}


@click.command("build")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="TOOL",
    help="Also write files for this tool: claude, codex, cursor, copilot or gemini. Can be"
    " repeated, and adds to the export.targets setting.",
)
@click.option(
    "--check", is_flag=True, help="Write nothing. Exit with 1 if a generated file is out of date."
)
@click.option(
    "--prune",
    is_flag=True,
    help="Drop the fragments and generated text of a source that is missing. Without this flag,"
    " they are kept.",
)
@json_option
def command(targets: tuple[str, ...], check: bool, prune: bool, as_json: bool) -> None:
    """Read your rule files, and generate agent files and rule files for other tools."""
    from kei_pipeline.app.build import build_workspace

    tools = [tool for target in targets for tool in target.split(",")]
    result = build_workspace(
        current_workspace(), targets=tools, check=check, prune=prune, parallel=True
    )
    if as_json:
        echo_warnings(result.warnings)
        echo_json(result.as_json())
    else:
        echo_warnings(_collapse_repeated_warnings(result))
        echo("\n".join(_format_outdated_outputs(result) if check else format_build_summary(result)))
    for failure in result.failures:
        echo_error(f"error: {failure}")
    if result.failures:
        raise click.exceptions.Exit(2)
    if check and result.export.differences:
        raise click.exceptions.Exit(1)


def format_build_summary(result: "WorkspaceBuildResult") -> Iterator[str]:
    yield result.sync.summary
    yield from _format_changed_paths("wrote", result.export.written)
    yield from _format_changed_paths("removed", result.export.removed)
    if result.export.has_new_record:
        yield f"updated {BUILD_RECORD_FILE}; commit it with your changes"


def _collapse_repeated_warnings(result: "WorkspaceBuildResult") -> list[Notice]:
    """Replace the warnings that the previous build already printed with a count, if many."""
    repeated = set(result.export.warnings) if result.export.is_unchanged else set()
    if len(repeated) <= _MAX_REPEATED_WARNINGS:
        return list(result.warnings)
    summary = f"{len(repeated)} earlier warnings about outputs still apply; --json lists them"
    return [*(w for w in result.warnings if w not in repeated), Notice(None, None, summary)]


def _format_changed_paths(verb: str, paths: Sequence[str]) -> list[str]:
    if len(paths) > _MAX_LISTED_FILES:
        return [f"{verb} {len(paths)} files; --json lists them"]
    return [f"{verb} {path}" for path in paths]


def _format_outdated_outputs(result: "WorkspaceBuildResult") -> list[str]:
    if result.export.differences:
        return [f"{_STATE_LABELS[state]}: {path}" for path, state in result.export.differences]
    return [
        "Some outputs could not be built." if result.failures else "Every output is up to date."
    ]
