"""`kei brand build`, `import`, `export`, `override` and `scope`."""

from dataclasses import asdict

import click

from kei_pipeline.cli.options import current_workspace, json_option, resolve_existing_path
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings, progress_bar


@click.group("brand")
def command() -> None:
    """Build or import a brand, export its tokens, and scope or override its rules."""


@command.command("build")
@click.argument("bible")
@click.option(
    "--brand",
    metavar="NAME",
    help="The name of the brand.  [default: the name of BIBLE's file or folder]",
)
@click.option(
    "--templates",
    metavar="FILE",
    help="A JSON library of email templates.  [default: the one next to BIBLE, if any]",
)
@click.option(
    "--model",
    metavar="NAME",
    help="The model that extracts the rules.  [default: the models.strong setting, or no model]",
)
@click.option(
    "--no-model",
    is_flag=True,
    help="Use no model. Each new or edited passage becomes one rule, word for word.",
)
@click.option("--force", is_flag=True, help="Ignore cached results, and read every passage again.")
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    default=4,
    show_default=True,
    metavar="N",
    help="The number of model calls to make at the same time.",
)
@json_option
def build_command(
    bible: str,
    brand: str | None,
    templates: str | None,
    model: str | None,
    no_model: bool,
    force: bool,
    concurrency: int,
    as_json: bool,
) -> None:
    """Build a knowledge base from a design bible.

    BIBLE is the brand's design guide, in Markdown, PDF, Word (.docx), HTML or JSON. The result is
    written to brands/NAME/.
    """
    from kei_pipeline.llm.providers import qualify_model_flag
    from kei_pipeline.navigate.extract import BrandBuildOptions, build_brand
    from kei_pipeline.rulebook.open_store import open_synced_store
    from kei_pipeline.sources.brands.bibles import resolve_bible_files

    if model and no_model:
        raise click.UsageError("--model and --no-model cannot be used together")
    workspace = current_workspace()
    model = (
        None if no_model else qualify_model_flag(model) or workspace.settings.strong_model or None
    )
    library = resolve_existing_path(workspace, templates) if templates else None
    files = resolve_bible_files(resolve_existing_path(workspace, bible), brand, library)
    inputs = [path for path in (files.bible, files.library) if path and not path.is_symlink()]
    with progress_bar() as progress:
        options = BrandBuildOptions(model, force, concurrency, progress)
        result = build_brand(workspace.with_allowed_paths(*inputs), files, options)
    echo_warnings(result.warnings)
    if not result.pending:
        with open_synced_store(workspace) as (_, warnings):
            echo_warnings(warnings)
    if as_json:
        echo_json(result.as_json())
    else:
        echo("\n".join([*result.pending, result.summary]))


@command.command("import")
@click.argument("folder", metavar="PATH")
@click.option("--brand", metavar="NAME", help="The brand that a design tokens file is added to.")
@click.option("--force", is_flag=True, help="Replace files that were edited since the last import.")
@click.option("--no-model", is_flag=True, help="Do not compute embeddings for vector search now.")
@json_option
def import_command(
    folder: str, brand: str | None, force: bool, no_model: bool, as_json: bool
) -> None:
    """Import an existing knowledge base, or a design tokens file.

    PATH is the folder of a knowledge base, or a file in the W3C design tokens format (DTCG). It is
    copied into brands/ and read into the store.
    """
    from kei_pipeline.navigate.brand.importer import import_brand
    from kei_pipeline.navigate.brand.knowledge import format_entity_counts
    from kei_pipeline.navigate.brand.token_files import import_design_tokens
    from kei_pipeline.navigate.brand.vectors import embed_brand_rules

    workspace = current_workspace()
    path = resolve_existing_path(workspace, folder)
    if path.is_dir() == bool(brand):
        raise click.UsageError("give either a brand's folder, or a design tokens file with --brand")
    if brand:
        result, no_model = import_design_tokens(workspace, path, brand, force=force), True
    else:
        result = import_brand(workspace, path, force=force)
    kb = result.kb
    echo_warnings(result.warnings)
    with progress_bar() as progress:
        failure = None if no_model else embed_brand_rules(workspace, kb, progress)
    if failure:
        echo_error(
            f"note: no embeddings were computed (only `vector_search` needs them): {failure}"
        )
    if as_json:
        summary = {
            "brand": kb.name,
            "path": kb.source,
            "embedded": not no_model and not failure,
            **kb.counts,
            "written": result.written,
            "removed": result.removed,
            "warnings": [asdict(warning) for warning in result.warnings],
        }
        echo_json(summary)
    else:
        counts = {kind: count for kind, count in kb.counts.items() if count}
        echo(f"Imported {kb.source}: {format_entity_counts(counts)}")


@command.command("export")
@click.option("--brand", required=True, metavar="NAME", help="The brand to export.")
@click.option(
    "--format",
    type=click.Choice(["dtcg"]),
    default="dtcg",
    show_default=True,
    expose_value=False,
    help="The format. dtcg is the W3C design tokens format.",
)
def export_command(brand: str) -> None:
    """Print a brand's tokens as a design tokens file."""
    from kei_pipeline.navigate.brand.knowledge import load_synced_brand
    from kei_pipeline.navigate.brand.token_files import export_design_tokens
    from kei_pipeline.rulebook.open_store import open_synced_store

    workspace = current_workspace()
    with open_synced_store(workspace) as (store, sync_warnings):
        kb, warnings = load_synced_brand(store, brand, sync_warnings)
    exported = export_design_tokens(workspace, kb)
    echo_warnings(warnings)
    if exported.untyped:
        echo_error(
            f"note: the format has no type for {len(exported.untyped)} of {len(kb.tokens)} tokens,"
            " so they are in $extensions, which other tools do not read"
        )
    echo_json(exported.document)


@command.command("override")
@click.argument("action", type=click.Choice(["include", "exclude"]))
@click.argument("rule")
@click.option("--brand", required=True, metavar="NAME", help="The brand that the rule belongs to.")
@click.option("--why", required=True, help="The reason. It is shown in every later brief.")
@click.option(
    "--section",
    default="",
    metavar="ID",
    help="Apply the override only to this section.  [default: all sections]",
)
@click.option(
    "--blueprint",
    default="",
    metavar="NAME",
    help="Apply the override only to the blueprint with this file name.  [default: all]",
)
def override_command(
    action: str, rule: str, brand: str, why: str, section: str, blueprint: str
) -> None:
    """Always include or always exclude a brand rule.

    RULE is the rule's id. The override applies to every later run of `kei navigate`.
    """
    from kei_pipeline.navigate.brand.knowledge import load_synced_brand
    from kei_pipeline.navigate.brand.overrides import (
        BrandRuleOverride,
        add_brand_rule_override,
        brand_overrides_path,
    )
    from kei_pipeline.rulebook.open_store import open_synced_store

    workspace = current_workspace()
    with open_synced_store(workspace) as (store, warnings):
        kb, _ = load_synced_brand(store, brand, warnings)
    add_brand_rule_override(workspace, kb, BrandRuleOverride(rule, action, why, section, blueprint))
    echo(f"Saved the override in {brand_overrides_path(kb)}")


@command.command("scope")
@click.option("--brand", required=True, metavar="NAME", help="The brand.")
@click.option(
    "--model", metavar="NAME", help="A strong model.  [default: the models.strong setting]"
)
@click.option("--force", is_flag=True, help="Ask again about every rule, and replace your edits.")
@json_option
def scope_command(brand: str, model: str | None, force: bool, as_json: bool) -> None:
    """Have a model say, once, where in an email each rule matters.

    The answers are written to brands/NAME/scopes.toml. Later runs of `kei navigate` use them with
    no model.
    """
    from kei_pipeline.navigate.brand.knowledge import load_synced_brand
    from kei_pipeline.navigate.scope_rules import scope_brand_rules
    from kei_pipeline.rulebook.open_store import open_synced_store

    workspace = current_workspace()
    if not (model := model or workspace.settings.strong_model):
        raise click.UsageError("name a model with --model, such as client:claude")
    with open_synced_store(workspace) as (store, warnings):
        kb, brand_warnings = load_synced_brand(store, brand, warnings)
    echo_warnings(brand_warnings)
    with progress_bar() as progress:
        result = scope_brand_rules(workspace, kb, model, force=force, progress=progress)
    if as_json:
        echo_json(asdict(result))
    else:
        echo("\n".join([*result.pending, result.summary]))
    for failure in result.failures:
        echo_error(f"error: {failure}")
    if result.failures:
        raise click.exceptions.Exit(2)
