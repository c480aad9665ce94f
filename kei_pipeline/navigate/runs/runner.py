"""Run a navigator on one blueprint, or on every blueprint of a workspace."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.hashing import digest
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase, list_brands, load_synced_brand
from kei_pipeline.navigate.brand.overrides import load_applicable_overrides
from kei_pipeline.navigate.brand.scopes import load_brand_scopes
from kei_pipeline.navigate.copy_check import check_email_copy
from kei_pipeline.navigate.facts.audiences import choose_audience
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.facts.predicates import check_campaign_name
from kei_pipeline.navigate.navigator import NavigationJob, Navigator
from kei_pipeline.navigate.resolve import resolve_email_rule_sets
from kei_pipeline.navigate.runs.result import NavigationResult
from kei_pipeline.navigate.runs.run_store import (
    NavigationRun,
    remove_generated_run_files,
    require_overwritable_run_folder,
    save_navigation_run,
)
from kei_pipeline.navigate.select import SELECT_ARCH, select_brand_rules
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import make_state_dir
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.rulebook.sync import load_sync_warnings
from kei_pipeline.sources.brands.blueprints import (
    Blueprint,
    BlueprintSection,
    find_blueprints,
    read_blueprint,
)
from kei_pipeline.sources.brands.folders import BRANDS_DIR
from kei_pipeline.sources.brands.schema import REGISTRIES_FILE, to_snake_case
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.store import Store
from kei_pipeline.store.navigation import delete_navigation_run, load_navigation_runs
from kei_pipeline.workspace import Workspace

BRIEFS_FOLDER = "briefs"


@dataclass(frozen=True)
class NavigationOptions:
    """The caller's choices. A brand, audience or campaign here replaces the blueprint's own."""

    brand: str | None = None
    model: str | None = None
    sections: tuple[str, ...] = ()
    design_concept: bool = True
    audience: str | None = None
    campaign: str | None = None
    content_tags: tuple[str, ...] = ()
    progress: ProgressCallback = ignore_progress


@dataclass(frozen=True)
class WorkspaceNavigationResult:
    runs: tuple[NavigationRun, ...]
    warnings: tuple[Notice, ...]
    failures: tuple[Notice, ...]
    """One for each blueprint that has no brief."""

    @property
    def version(self) -> str:
        """A digest that changes with any rule set, rule or finding, but not with timings."""
        timed_keys = dict.fromkeys(("stats", "sections", "traces"))
        results = (run.result.as_json() | timed_keys for run in self.runs)
        packs = (run.result.resolved.packs for run in self.runs)
        return digest(*map(repr, results), *map(repr, packs))


def navigate_blueprint(
    workspace: Workspace,
    file: Path,
    options: NavigationOptions,
    navigator: Navigator = select_brand_rules,
    out: Path | None = None,
) -> NavigationRun:
    """Navigate a blueprint and save the run. Without `out`, each run gets a new folder."""
    blueprint = read_blueprint(workspace.locate(file), workspace.relative(file))
    if out:
        require_overwritable_run_folder(workspace, out)  # before any model call costs money
    with open_synced_store(workspace) as (store, sync_warnings):
        brand = options.brand or find_blueprint_brand(store, blueprint, sync_warnings)
        kb, brand_warnings = load_synced_brand(store, brand, sync_warnings)
    result = navigate_without_saving(workspace, kb, blueprint, options, navigator, brand_warnings)
    return save_navigation_run(workspace, result, out)


def navigate_all_blueprints(
    store: Store, workspace: Workspace, model: str | None = None
) -> WorkspaceNavigationResult:
    """Run the default navigator on every blueprint, with a store that has been synced.

    A blueprint that fails loses its brief, so that nobody works from an outdated one.
    """
    runs, failures = [], []
    owners: dict[Path, str] = {}
    for file in find_blueprints(workspace):
        make_state_dir(workspace.state_dir)
        path = workspace.relative(file)
        if (owner := owners.setdefault(_locate_brief(workspace, path), path)) != path:
            failures.append(Notice(path, None, f"would replace the brief of {owner}; rename it"))
            continue
        try:
            runs.append(_update_design_brief(store, workspace, file, model))
        except KeiError as error:
            failures.append(Notice(error.path or path, error.line, error.message))
            remove_generated_run_files(workspace, _locate_brief(workspace, path))
    _delete_obsolete_rule_sets(store, workspace, runs)
    warnings = (warning for run in runs for warning in run.result.warnings)
    return WorkspaceNavigationResult(tuple(runs), tuple(dict.fromkeys(warnings)), tuple(failures))


def navigate_without_saving(
    workspace: Workspace,
    kb: BrandKnowledgeBase,
    blueprint: Blueprint,
    options: NavigationOptions,
    navigator: Navigator = select_brand_rules,
    brand_warnings: tuple[Notice, ...] = (),
) -> NavigationResult:
    """Navigate a blueprint without saving anything and without holding a lock."""
    started = time.monotonic()
    blueprint = _apply_options_to_blueprint(blueprint, options)
    blueprint, audience_warnings = choose_audience(kb, blueprint, options.audience)
    overrides, override_warnings = load_applicable_overrides(workspace, kb, blueprint)
    sections = _choose_blueprint_sections(blueprint, options.sections)
    job = NavigationJob(workspace, kb, blueprint, sections, options.model, options.progress)
    output = navigator(job)
    scopes = load_brand_scopes(workspace, kb)
    plan = EmailPlan(kb, blueprint, scopes.cues)
    resolved = resolve_email_rule_sets(plan, output, overrides)
    return NavigationResult(
        plan=plan,
        output=output,
        resolved=resolved,
        findings=tuple(check_email_copy(plan, resolved)),
        design_concept_used=options.design_concept,
        seconds=time.monotonic() - started,
        warnings=(
            *brand_warnings,
            *audience_warnings,
            *override_warnings,
            *scopes.warnings,
            *check_campaign_name(plan),
            *output.warnings,
            *resolved.warnings,
        ),
    )


def find_blueprint_brand(
    store: Store, blueprint: Blueprint, sync_warnings: tuple[Notice, ...] = ()
) -> str:
    """Return the brand that a blueprint states, or that its path names, or else the only brand.

    `sync_warnings` reveal the brands that could not be read, which count too.
    """
    warned_paths = (Path(warning.path or "").parts for warning in sync_warnings)
    unreadable = {parts[1] for parts in warned_paths if len(parts) > 1 and parts[0] == BRANDS_DIR}
    brands = sorted({*list_brands(store), *unreadable} - {REGISTRIES_FILE})
    if stated := blueprint.brand:
        matches = [brand for brand in brands if brand.casefold() == stated.casefold()]
        return matches[0] if len(matches) == 1 else stated
    path = Path(blueprint.path)
    stem = f"{to_snake_case(path.stem)}_"
    named = [b for b in brands if b == path.parent.name or stem.startswith(f"{to_snake_case(b)}_")]
    if named or len(brands) == 1:
        return max(named or brands, key=len)
    hint = f'set "brand" in it to one of: {", ".join(brands)}'
    if not brands:
        hint = "add one with `kei brand import`"
    raise KeiError(f"names no brand; {hint}", blueprint.path)


def hash_blueprints(workspace: Workspace) -> dict[str, str]:
    """Return a digest of each blueprint, by path."""
    files = find_blueprints(workspace)
    return {workspace.relative(file): _hash_file(workspace, file) for file in files}


def _apply_options_to_blueprint(blueprint: Blueprint, options: NavigationOptions) -> Blueprint:
    sections = blueprint.sections
    if not options.design_concept:
        sections = tuple(replace(section, design_concept="") for section in sections)
    return replace(
        blueprint,
        sections=sections,
        campaign=to_snake_case(options.campaign or "") or blueprint.campaign,
        content_tags=(*blueprint.content_tags, *map(to_snake_case, options.content_tags)),
    )


def _choose_blueprint_sections(
    blueprint: Blueprint, arguments: tuple[str, ...]
) -> tuple[BlueprintSection, ...]:
    """Return the named sections, or all if none is named. An argument can be a comma list."""
    ids = [section.id for section in blueprint.sections]
    wanted = [part for text in arguments for part in ([text] if text in ids else text.split(","))]
    if unknown := [section_id for section_id in wanted if section_id not in ids]:
        hint = did_you_mean(unknown[0], ids) or f"; it has: {', '.join(ids)}"
        raise KeiError(f"has no section '{unknown[0]}'{hint}", blueprint.path)
    return tuple(section for section in blueprint.sections if not wanted or section.id in wanted)


def _update_design_brief(
    store: Store, workspace: Workspace, file: Path, model: str | None
) -> NavigationRun:
    """Navigate one of the workspace's blueprints into its fixed folder."""
    blueprint = read_blueprint(file, workspace.relative(file))
    sync_warnings = load_sync_warnings(store)
    brand = find_blueprint_brand(store, blueprint, sync_warnings)
    kb, warnings = load_synced_brand(store, brand, sync_warnings)
    options = NavigationOptions(model=model)
    result = navigate_without_saving(workspace, kb, blueprint, options, brand_warnings=warnings)
    return save_navigation_run(workspace, result, _locate_brief(workspace, blueprint.path))


def _locate_brief(workspace: Workspace, blueprint_path: str) -> Path:
    path = Path(blueprint_path)  # absolute if the blueprint is outside the root
    return workspace.state_dir / BRIEFS_FOLDER / path.relative_to(path.anchor).with_suffix("")


def _delete_obsolete_rule_sets(
    store: Store, workspace: Workspace, runs: list[NavigationRun]
) -> None:
    """Delete the stored rule sets of blueprints that were deleted or now have another brand."""
    brands = {run.result.plan.blueprint.path: run.result.plan.kb.name for run in runs}
    with store.transaction():
        for row in load_navigation_runs(store):
            has_new_brand = (
                row.arch == SELECT_ARCH and brands.get(row.blueprint, row.brand) != row.brand
            )
            if has_new_brand or not workspace.absolute(row.blueprint).exists():
                delete_navigation_run(store, row)


def _hash_file(workspace: Workspace, file: Path) -> str:
    try:
        return digest(read_bytes(workspace.locate(file), workspace.relative(file)))
    except KeiError as error:
        return digest(str(error))
