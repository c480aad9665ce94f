"""`kei check`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kei_pipeline.cli.options import (
    blueprint_option,
    brand_option,
    current_workspace,
    global_options,
    json_option,
    judge_model_option,
    no_model_option,
    resolve_and_allow_path,
    resolve_new_path,
    resolve_path,
    time_budget_option,
)
from kei_pipeline.cli.output import (
    echo_error,
    echo_json,
    echo_styled,
    echo_utf8,
    echo_warnings,
    progress_bar,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.records import ignore_progress
from kei_pipeline.roots import BASELINE_FILE, SETTINGS_FILE
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from kei_pipeline.check.report import CheckReport


@click.command("check")
@click.argument("files", nargs=-1, metavar="[FILE...|-]")
@click.option(
    "--kind",
    type=click.Choice(["prose", "code", "commit", "command", "edit"]),
    help="The kind of input. 'commit' is a commit message, 'command' is a shell command, and 'edit'"
    " checks whether an agent may write FILE.  [default: inferred from the file name]",
)
@click.option(
    "--edited",
    multiple=True,
    metavar="FILE",
    help="With --kind command: a file that was edited before the command, for rules such as"
    " 'run the tests before you commit'. Can be repeated.",
)
@click.option("--staged", is_flag=True, help="Check the changes that are staged in git.")
@click.option(
    "--commit", metavar="REV", help="Check the message and changed lines of a commit or a range."
)
@click.option("--commit-msg", metavar="FILE", help="Check the commit message in this file.")
@click.option(
    "--intent",
    metavar="TEXT",
    help="What the work is meant to do. kei reports if the work is in a different area of the"
    " project, using the map in reef.json.",
)
@click.option(
    "--placement",
    metavar="FILE",
    help="Like --intent, but another tool has already worked out the areas. Its JSON file gives"
    " the area that the work was meant for ('intent') and the area that it changed ('landed').",
)
@brand_option
@blueprint_option
@judge_model_option
@no_model_option
@time_budget_option("file")
@click.option(
    "--show-context",
    is_flag=True,
    help="Show the rules and context that are sent to the model for each chunk of text.",
)
@click.option(
    "--show-hidden",
    is_flag=True,
    help="Include the findings of a model that has not passed its calibration.",
)
@click.option(
    "--no-silence",
    is_flag=True,
    help="Include findings that are suppressed by kei-ignore comments, the baseline or feedback.",
)
@click.option(
    "--update-baseline",
    is_flag=True,
    help="Record the findings in kei-baseline.json, so that they are not reported again.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["guard"]),
    help="Fail if a guard has findings, or if a rule source, guard or baseline cannot be used.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif", "github"]),
    help="The format of the report.  [default: text]",
)
@json_option
def command(files: tuple[str, ...], output_format: str | None, as_json: bool, **flags: Any) -> None:
    """Report the rules that a file, a commit or a shell command breaks.

    FILE is a file, a folder, or '-' for standard input. By default, the files in the check.paths
    setting are checked.

    Findings do not change the exit code unless you use --fail-on. A model's findings never do.
    """
    from kei_pipeline.check.suppression import update_baseline

    if as_json and output_format not in (None, "json"):
        raise click.UsageError(f"--json and --format {output_format} cannot be used together")
    # The git hooks that release 0.1.0 installed stop a commit only on exit code 1.
    error_code = 1 if flags["fail_on"] and (flags["staged"] or flags["commit_msg"]) else 2
    try:
        workspace = current_workspace().with_settings(model=flags["model"], budget=flags["budget"])
        report = _run_check_from_flags(workspace, files, flags)
    except KeiError as error:
        if error.path not in (BASELINE_FILE, SETTINGS_FILE):
            raise
        echo_error(f"error: {error}")
        raise click.exceptions.Exit(error_code) from None
    errors = report.errors if flags["fail_on"] and not flags["update_baseline"] else ()
    echo_warnings(warning for warning in report.warnings if warning not in errors)
    _print_check_report(workspace, report, "json" if as_json else output_format or "text")
    if flags["update_baseline"]:
        echo_error(f"Findings accepted in {BASELINE_FILE}: {update_baseline(workspace, report)}")
    elif errors:
        for notice in errors:
            echo_error(f"error: {notice}")
        echo_error("The check is incomplete, so --fail-on guard does not let it pass.")
        raise click.exceptions.Exit(error_code)
    elif flags["fail_on"] and any(finding.exact for finding in report.findings):
        raise click.exceptions.Exit(1)


def _run_check_from_flags(
    workspace: Workspace, files: tuple[str, ...], flags: dict[str, Any]
) -> "CheckReport":
    from kei_pipeline.app.emails import make_brand_check
    from kei_pipeline.check.checker import CheckOptions
    from kei_pipeline.check.request import CheckRequest, run_check

    resolve = resolve_new_path if flags["kind"] == "edit" else resolve_path
    request = CheckRequest(
        files=tuple(resolve(workspace, name) for name in files if name != "-"),
        piped=sys.stdin.buffer if "-" in files else None,
        kind=flags["kind"],
        edited=tuple(resolve_path(workspace, name) for name in flags["edited"]),
        folder=Path.cwd() if flags["kind"] == "command" and not global_options().root else None,
        staged=flags["staged"],
        revisions=flags["commit"],
        message_file=resolve_path(workspace, flags["commit_msg"]) if flags["commit_msg"] else None,
        intent=flags["intent"],
        placement=resolve_path(workspace, flags["placement"]) if flags["placement"] else None,
    )
    workspace, blueprint = resolve_and_allow_path(workspace, flags["blueprint"])
    with nullcontext(ignore_progress) if flags["no_model"] else progress_bar() as progress:
        options = CheckOptions(
            model=not flags["no_model"],
            show_hidden=flags["show_hidden"],
            suppress=not flags["no_silence"],
            show_context=flags["show_context"],
            progress=progress,
            brand_check=make_brand_check(flags["brand"], blueprint),
        )
        return run_check(workspace, request, options)


def _print_check_report(workspace: Workspace, report: "CheckReport", output_format: str) -> None:
    from kei_pipeline.check import formats

    if output_format == "json":
        echo_json(report.as_json())
    elif output_format == "text":
        echo_styled(formats.format_report_lines(report))
    else:
        from kei_pipeline.check.ci import github, sarif

        context = (
            line
            for pack in report.context or ()
            for line in formats.format_model_context_lines(pack)
        )
        echo_styled(context, err=True)
        if output_format == "sarif":
            echo_json(sarif.format_sarif(workspace, report))
        else:
            echo_utf8("\n".join(github.format_annotations(workspace, report)))
            echo_warnings(github.append_job_summary(workspace, report))
