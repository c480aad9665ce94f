"""Run a navigator on a blueprint, with the brand and the facts that go with it."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.navigate.facts.plan import Plan
from kei_pipeline.navigate.facts.predicates import unknown_campaign
from kei_pipeline.navigate.job import Job, Navigator
from kei_pipeline.navigate.keeping import Run, keep, refuse_anothers_files
from kei_pipeline.navigate.knowledge import KnowledgeBase, brand_names, load_brand
from kei_pipeline.navigate.overrides import overrides_for
from kei_pipeline.navigate.results import Result
from kei_pipeline.navigate.select import select
from kei_pipeline.navigate.settling import settle
from kei_pipeline.navigate.wording import check_copy
from kei_pipeline.records import Notice, Progress, no_progress
from kei_pipeline.rulebook.opening import up_to_date
from kei_pipeline.sources.blueprints import Blueprint, Section, read_blueprint
from kei_pipeline.sources.brand_folders import BRANDS
from kei_pipeline.sources.brand_schema import slugged
from kei_pipeline.store import Store
from kei_pipeline.store.sources import all_sources
from kei_pipeline.workspace import Workspace


@dataclass(frozen=True)
class Options:
    """What the caller states. Facts given here come before the blueprint's own."""

    brand: str | None = None
    model: str | None = None
    sections: tuple[str, ...] = ()
    design_concept: bool = True
    audience: str | None = None
    campaign: str | None = None
    content_tags: tuple[str, ...] = ()
    progress: Progress = no_progress


def navigate(
    workspace: Workspace,
    blueprint: Path,
    options: Options,
    navigator: Navigator = select,
    out: Path | None = None,
) -> Run:
    """Navigate a blueprint's file. Without `out`, each run gets a new folder."""
    given = read_blueprint(workspace.locate(blueprint), workspace.relative(blueprint))
    if out:  # before any model is paid
        refuse_anothers_files(workspace, out)
    with up_to_date(workspace) as (store, warnings):
        kb, notices = current_brand(
            store, options.brand or brand_of(store, given, warnings), warnings
        )
    return keep(workspace, decide(workspace, kb, given, options, navigator, notices), out)


def decide(
    workspace: Workspace,
    kb: KnowledgeBase,
    given: Blueprint,
    options: Options,
    navigator: Navigator = select,
    notices: tuple[Notice, ...] = (),
) -> Result:
    """The result alone: nothing is written, and no lock is held."""
    started, blueprint = time.monotonic(), _as_stated(given, options)
    overrides, unused = overrides_for(workspace, kb, blueprint)
    sections = _chosen(blueprint, options.sections)
    outcome = navigator(Job(workspace, kb, blueprint, sections, options.model, options.progress))
    plan = Plan(kb, blueprint)
    settled = settle(plan, outcome, overrides)
    findings, seconds = tuple(check_copy(plan, settled)), time.monotonic() - started
    warnings = notices + unused + unknown_campaign(plan) + outcome.warnings + settled.warnings
    return Result(plan, outcome, settled, findings, options.design_concept, seconds, warnings)


def brand_of(store: Store, blueprint: Blueprint, warnings: tuple[Notice, ...] = ()) -> str:
    """Its `brand`; else the brand that its folder or file is named for; else the only brand.

    A sync's `warnings` tell of the brands that could not be read, which count too.
    """
    places = (Path(warning.path or "").parts for warning in warnings)
    unread = {parts[1] for parts in places if parts[1:] and parts[0] == BRANDS}
    names, path = sorted({*brand_names(store), *unread}), Path(blueprint.path)
    if stated := blueprint.brand:
        alike = [name for name in names if name.casefold() == stated.casefold()]
        return alike[0] if len(alike) == 1 else stated
    stem = f"{slugged(path.stem)}_"
    named = [n for n in names if n == path.parent.name or stem.startswith(f"{slugged(n)}_")]
    if named or len(names) == 1:
        return max(named or names, key=len)
    advice = (
        f'set "brand" in it to one of: {", ".join(names)}'
        if names
        else "add one with `kei brand import`"
    )
    raise KeiError(f"names no brand; {advice}", blueprint.path)


def current_brand(
    store: Store, name: str, warnings: tuple[Notice, ...]
) -> tuple[KnowledgeBase, tuple[Notice, ...]]:
    """A brand after a sync, with that sync's warnings about it. A broken one is as it last was."""
    path = f"{BRANDS}/{name}"
    about = tuple(w for w in warnings if f"{w.path}/".startswith(f"{path}/") or w.path == BRANDS)
    source = all_sources(store).get(path)
    faults = [warning for warning in about if not source or warning not in source.warnings]
    if faults and not source:
        raise KeiError(faults[0].message, faults[0].path, faults[0].line)
    if faults:
        about += (Notice(path, None, "is broken, so its last good state is used"),)
    return load_brand(store, name), about


def _as_stated(blueprint: Blueprint, options: Options) -> Blueprint:
    blanked = tuple(replace(section, design_concept="") for section in blueprint.sections)
    return replace(
        blueprint,
        sections=blueprint.sections if options.design_concept else blanked,
        audience=options.audience or blueprint.audience,
        campaign=slugged(options.campaign or "") or blueprint.campaign,
        content_tags=(*blueprint.content_tags, *map(slugged, options.content_tags)),
    )


def _chosen(blueprint: Blueprint, wanted: tuple[str, ...]) -> tuple[Section, ...]:
    ids = [section.id for section in blueprint.sections]
    names = [part for name in wanted for part in ([name] if name in ids else name.split(","))]
    if unknown := [name for name in names if name not in ids]:
        advice = did_you_mean(unknown[0], ids) or f"; it has: {', '.join(ids)}"
        raise KeiError(f"has no section '{unknown[0]}'{advice}", blueprint.path)
    return tuple(section for section in blueprint.sections if not names or section.id in names)
