"""`kei init`."""

import os
from itertools import groupby
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.options import global_options, json_option
from kei_pipeline.cli.output import echo, echo_json, echo_styled, echo_warnings, progress_bar
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from kei_pipeline.app.init import InitResult

_MAX_LISTED_FILES = 4


@click.command("init")
@click.option("--example", is_flag=True, help="Copy an example workspace into the current folder.")
@click.option("--user", is_flag=True, help="Set up ~/.claude as a workspace for your own rules.")
@click.option("--adopt", is_flag=True, help="Create a manifest from each hand-written agent file.")
@click.option(
    "--accept",
    is_flag=True,
    help="Add the fragments that kei proposes for each agent to its manifest (as rule_blocks).",
)
@click.option(
    "--memory", is_flag=True, help="Also read Claude Code's memory notes for this project."
)
@json_option
def command(example: bool, as_json: bool, **flags: bool) -> None:
    """Set up kei in a project.

    Finds the rule files, writes kei.toml, derives guards from the wording of the rules, and tests
    them on recent commits. It is safe to run again.
    """
    from kei_pipeline.app.init import (
        InitOptions,
        copy_example_workspace,
        ensure_claude_home_folder,
        init_workspace,
    )

    options, root = InitOptions(**flags), global_options().root
    if options.user and (example or root):
        raise click.UsageError(
            "--user sets up ~/.claude, so it cannot be used with --example or -C"
        )
    if example:  # it goes in this folder, even if a parent folder is a workspace
        root = root or os.environ.get("KEI_ROOT") or "."
    workspace = open_workspace(
        ensure_claude_home_folder() if options.user else root, global_options().allow
    )
    copied = copy_example_workspace(workspace) if example else []
    with progress_bar() as progress:
        result = init_workspace(workspace, options, progress)
    result.written[:0] = copied
    echo_warnings(result.warnings)
    if as_json:
        echo_json(result.as_json())
        return
    workspace = open_workspace(workspace.root, workspace.allowed)  # with the new settings
    _print_init_summary(result, workspace)
    if example:
        echo("To try a command, a path and a sequence guard, see the comments in guards.toml.\n")
    _print_next_steps(result, workspace, "kei -C ~/.claude" if options.user else "kei")


def _print_init_summary(result: "InitResult", workspace: Workspace) -> None:
    from kei_pipeline.cli.audit_summary import format_unconfigured_rule_files
    from kei_pipeline.roots import REEF_FILE

    written, found, counts = result.written, result.found, result.counts
    files = f"{len(written)} files" if len(written) > _MAX_LISTED_FILES else ", ".join(written)
    echo(f"Wrote {files}." if written else "There was nothing new to write.")
    rules, decisions = pluralize(found["rules"], "rule"), pluralize(found["decisions"], "decision")
    echo(f"Found {pluralize(found['files'], 'rule file')}, with {rules} and {decisions}.")
    if found["rules"] and counts:
        muted = f" ({counts['muted']} more muted as too noisy)" if counts["muted"] else ""
        echo(f"Guards enforce {counts['enforced']} of the rules{muted}.")
    if REEF_FILE in written:
        echo(f"{REEF_FILE} maps the project's areas, so kei can report a commit that is off topic.")
    echo_styled(format_unconfigured_rule_files(result.unread, workspace))
    for agent, proposals in groupby(result.proposals, key=lambda proposal: proposal.agent):
        echo(f"\n{'Added to' if result.accepted else 'Proposed for'} {agent}:")
        for proposal in proposals:
            echo(f"  {proposal.entry}  ({proposal.reason})")
    echo()


def _print_next_steps(result: "InitResult", workspace: Workspace, kei: str) -> None:
    """Suggest what to run next. `kei` is the command with any global options that it needs."""
    from kei_pipeline.app.audit import suggest_compile_command

    for offer in result.offers:
        echo(offer)
    if not result.found["files"]:
        echo(f"Next: put Markdown files in rules/, then run `{kei} build`.")
        return
    compile_command = suggest_compile_command(workspace).replace("kei", kei, 1)
    steps = {
        compile_command: "write guards for the other rules",
        f"{kei} audit": "see what is enforced, and what recent commits broke",
        f"{kei} build": "generate agents, and rule files for other tools",
    }
    width = max(map(len, steps))
    echo("Next:")
    for step, purpose in steps.items():
        echo(f"  {step:<{width}}  {purpose}")
