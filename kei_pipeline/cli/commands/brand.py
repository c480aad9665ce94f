"""`kei brand`."""

from dataclasses import asdict

import click

from kei_pipeline.cli.brand_build import build_command
from kei_pipeline.cli.given_paths import existing
from kei_pipeline.cli.shell import (
    complain,
    current_workspace,
    json_option,
    progress_bar,
    say,
    say_json,
    warn,
)


@click.group("brand")
def command() -> None:
    """Import or build a brand's knowledge base, and override its rules."""


command.add_command(build_command)


@command.command("import")
@click.argument("folder", metavar="KB_DIR")
@click.option("--force", is_flag=True, help="Replace files that were edited since the last import.")
@click.option("--no-model", is_flag=True, help="Make no vectors now.")
@json_option
def import_command(folder: str, force: bool, no_model: bool, as_json: bool) -> None:
    """Copy a knowledge base to brands/<its name>/, and build it."""
    from kei_pipeline.navigate.counts import tally
    from kei_pipeline.navigate.importing import import_brand
    from kei_pipeline.navigate.vectors import embed_brand

    workspace = current_workspace()
    imported = import_brand(workspace, existing(workspace, folder), force=force)
    warn(imported.warnings)
    with progress_bar() as progress:
        skipped = None if no_model else embed_brand(workspace, imported.kb, progress)
    if skipped:
        complain(f"note: no vectors were made, which only `vector_search` needs: {skipped}")
    if as_json:
        files = {"written": imported.written, "removed": imported.removed}
        warnings = [asdict(warning) for warning in imported.warnings]
        about = {"brand": imported.kb.name, "path": imported.kb.source, "embedded": skipped == ""}
        say_json({**about, **imported.kb.counts, **files, "warnings": warnings})
    else:
        held = {plural: count for plural, count in imported.kb.counts.items() if count}
        say(f"Imported {imported.kb.source}: {tally(held)}")


@command.command("override")
@click.argument("action", type=click.Choice(["include", "exclude"]))
@click.argument("rule")
@click.option("--brand", required=True, help="The brand that has the rule.")
@click.option("--why", required=True, help="The reason, which every later brief shows.")
@click.option("--section", default="", help="Only for this section id.")
@click.option("--blueprint", default="", help="Only for the blueprint with this file name.")
def override_command(
    action: str, rule: str, brand: str, why: str, section: str, blueprint: str
) -> None:
    """Include or exclude a rule in every later run, whatever a navigator says."""
    from kei_pipeline.navigate.overrides import Override, add_override, overrides_path
    from kei_pipeline.navigate.runs import current_brand
    from kei_pipeline.rulebook.opening import up_to_date

    workspace = current_workspace()
    with up_to_date(workspace) as (store, warnings):
        kb, _ = current_brand(store, brand, warnings)
    add_override(workspace, kb, Override(rule, action, why, section, blueprint))
    say(f"Kept in {overrides_path(kb)}")
