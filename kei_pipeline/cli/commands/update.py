"""`kei update`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from kei_pipeline.cli.options import current_workspace, json_option
from kei_pipeline.cli.output import echo, echo_json, echo_warnings
from kei_pipeline.roots import LOCK_FILE, SHARED_FOLDER
from kei_pipeline.text.display import pluralize, shorten_to_one_line

if TYPE_CHECKING:
    from kei_pipeline.app.update.apply import RulebookUpdate

_SHORT_COMMIT = 12
_MAX_LISTED_FILES = 20


@click.command("update")
@click.argument("name", required=False)
@click.option("--force", is_flag=True, help="Discard local edits of the copied files.")
@json_option
def command(name: str | None, force: bool, as_json: bool) -> None:
    """Fetch the shared rulebooks that kei.toml lists under [[extends]].

    Their rules, guards and manifests are copied into the workspace, for you to review and commit.
    NAME limits the update to one rulebook.
    """
    from kei_pipeline.app.update.apply import update_rulebooks

    result = update_rulebooks(current_workspace(), name, force=force)
    echo_warnings(result.warnings)
    if as_json:
        echo_json(result.as_json())
        return
    for update in result.rulebooks:
        echo("\n".join(_format_update(update)))
    if any(each.files or each.commit != each.previous_commit for each in result.rulebooks):
        echo(f"Review {SHARED_FOLDER}/ and {LOCK_FILE}, run `kei build`, and commit.")


def _format_update(update: "RulebookUpdate") -> Iterator[str]:
    commits = dict.fromkeys(filter(None, (update.previous_commit, update.commit)))
    state = " -> ".join(commit[:_SHORT_COMMIT] for commit in commits)
    if update.commit is None:
        state = "no longer listed"
    elif update.commit == update.previous_commit and not update.files:
        state += ", up to date"
    counts = f"{len(update.changed)} changed, {len(update.removed)} removed"
    yield f"{update.name}: {state} ({pluralize(len(update.added), 'rule')} added, {counts})"
    for rule in update.added:
        yield f"  added    {shorten_to_one_line(rule.statement)} ({rule.id})"
    for old, new in update.changed:
        yield f"  changed  {shorten_to_one_line(new.statement)} ({new.id})"
        if old.statement != new.statement:
            yield f"      was  {shorten_to_one_line(old.statement)}"
        if old.selector != new.selector:
            yield f"      now  for {', '.join(new.selector.paths) or 'all files'}"
    for rule in update.removed:
        yield f"  removed  {shorten_to_one_line(rule.statement)} ({rule.id})"
    yield from (f"  file     {path}" for path in update.files[:_MAX_LISTED_FILES])
    if more := update.files[_MAX_LISTED_FILES:]:
        yield f"  and {pluralize(len(more), 'more file')}; --json lists them"
