"""`kei hook`."""

import os
import sys
import threading
from contextlib import chdir, suppress

import click

from kei_pipeline.cli.shell import Invocation, complain, invocation, say_json
from kei_pipeline.workspace import open_workspace

MAX_SECONDS = 8.0  # `kei install claude` gives it 10


# Exit 2 would erase the user's prompt, so not even a wrong flag may cause it.
@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option("--no-model", is_flag=True, help="Do not have the model judge edits afterwards.")
@click.option("--work", is_flag=True, hidden=True)
def command(no_model: bool, work: bool) -> None:
    """Answer a Claude Code event from standard input. Always exits 0."""
    if work:
        from kei_pipeline.app.advice.later import judge_waiting

        judge_waiting(open_workspace(invocation().root, invocation().allow))
        return
    # In a thread, since no signal interrupts SQLite while it waits for a lock.
    thread = threading.Thread(target=_answer, args=(invocation(), not no_model), daemon=True)
    thread.start()
    thread.join(MAX_SECONDS)
    if thread.is_alive():
        advice = "`kei build` and then one `kei check` prepare a large rulebook"
        complain(f"kei hook: gave up after {MAX_SECONDS:g} s; {advice}")
        os._exit(0)


def _answer(given: Invocation, model: bool) -> None:
    try:
        from kei_pipeline.serve.hook import answer, read_event

        event = read_event(sys.stdin.buffer)
        with chdir("." if given.root else event.get("cwd") or "."):
            workspace = open_workspace(given.root, given.allow)
        if output := answer(workspace, event, model=model):
            say_json(output)
    except Exception as error:  # whatever it is, Claude Code must be able to go on
        with suppress(OSError):
            complain(f"kei hook: {error}")
