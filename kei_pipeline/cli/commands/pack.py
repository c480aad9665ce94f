"""`kei pack`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.options import current_workspace, json_option, resolve_path
from kei_pipeline.cli.output import echo, echo_json, echo_styled, echo_table, echo_warnings

if TYPE_CHECKING:
    from kei_pipeline.agents.pack_report import PackReport

_MAX_ROWS = 40


@click.command("pack")
@click.option("--agent", metavar="NAME", help="Show the fragments selected for this agent.")
@click.option("--path", metavar="FILE", help="Show the fragments that apply to this file.")
@click.option(
    "--task", metavar="TEXT", help="Show the fragments relevant to this task description."
)
@click.option(
    "--all",
    "show_all",
    is_flag=True,
    help="List every fragment that is left out, without grouping.",
)
@json_option
def command(
    agent: str | None, path: str | None, task: str | None, show_all: bool, as_json: bool
) -> None:
    """Show which fragments are selected for an agent, a file or a task, and why.

    Also shows the fragments that are left out, and the size of each in tokens. Use --agent alone,
    or --path, --task or both. With none of them, shows what each coding tool loads in every
    session, and which sections `kei move` could scope.
    """
    from kei_pipeline.agents.pack_report import build_pack_report
    from kei_pipeline.rulebook.open_store import open_synced_store

    if agent is None and path is None and task is None:
        _print_session_context(as_json=as_json)
        return
    if bool(agent) == bool(path or task):
        raise click.UsageError("use either --agent alone, or --path, --task or both")
    workspace = current_workspace()
    if path and workspace.contains(Path.cwd()):  # otherwise, the path starts at the root
        path = str(resolve_path(workspace, path))
    with open_synced_store(workspace) as (store, warnings):
        report = build_pack_report(store, workspace, agent=agent, path=path, task=task)
    echo_warnings((*warnings, *report.warnings))
    if as_json:
        echo_json(report.as_json())
    else:
        _print_pack_report(report, show_all=show_all)


def _print_session_context(*, as_json: bool) -> None:
    from kei_pipeline.agents.pack_report import ESTIMATE_NOTE
    from kei_pipeline.app.context import build_context_report
    from kei_pipeline.cli.context_summary import format_context_summary
    from kei_pipeline.sources.scan import scan_sources

    workspace = current_workspace()
    scan = scan_sources(workspace)
    report = build_context_report(workspace, scan.files)
    echo_warnings((*workspace.warnings, *scan.warnings))
    if as_json:
        echo_json(report.as_json())
    else:
        echo_styled(format_context_summary(report))
        echo(f"\n{ESTIMATE_NOTE}")


def _print_pack_report(report: "PackReport", *, show_all: bool) -> None:
    from kei_pipeline.agents.pack_report import ESTIMATE_NOTE

    if report.pack.taken:
        rows = ((c.item.name, report.sizes[c.item.name], c.reason) for c in report.pack.taken)
        echo_table(("fragment", "tokens", "why"), rows)
        echo()
    if report.pack.left_out:
        echo_table(
            ("left out", "tokens", "why"), _list_left_out_fragments(report, show_all=show_all)
        )
        echo()
    echo(f"{report.summary}\n{ESTIMATE_NOTE}")


def _list_left_out_fragments(
    report: "PackReport", *, show_all: bool
) -> Iterator[tuple[str, int, str]]:
    """Yield a row per fragment. In a long list, fragments with a common reason share one row."""
    choices = report.pack.left_out
    counts, tokens = Counter[str](), Counter[str]()
    for choice in choices:
        counts[choice.reason] += 1
        tokens[choice.reason] += report.sizes[choice.item.name]
    grouped = []
    if len(choices) > _MAX_ROWS and not show_all:
        rows_per_reason = max(1, _MAX_ROWS // len(counts))
        grouped = [reason for reason, count in counts.items() if count > rows_per_reason]
    for choice in choices:
        if choice.reason not in grouped:
            yield choice.item.name, report.sizes[choice.item.name], choice.reason
    for reason in grouped:
        yield f"{counts[reason]} fragments (see --all)", tokens[reason], reason
