"""The assets that turn the sources into the rulebook: fragments, the store, and guards."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.app.freshness import hash_stored_rulebook
from kei_pipeline.assets import sources
from kei_pipeline.assets.inputs import commits
from kei_pipeline.assets.metadata import (
    Row,
    describe_rows,
    describe_warnings,
    make_check_result,
    make_table,
)
from kei_pipeline.assets.resources import StoreResource, WorkspaceResource
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.records import SourceKind
from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.sync import find_lost_lines, load_source_digests, store_source_changes
from kei_pipeline.sources.changes import SourceChanges, parse_changed_sources
from kei_pipeline.sources.scan import SourceScanResult
from kei_pipeline.store.rulebook import count_by_source, load_sources
from kei_pipeline.text.display import pluralize

GROUP = "rulebook"

_RULE_KINDS: tuple[SourceKind, ...] = ("rule", "memory")
_AFTER_AGENTS = {"dagster/priority": -1}  # so that a save reaches its agent sooner


@dg.asset(group_name=GROUP, code_version=__version__)
def fragments(
    rule_files: SourceScanResult | None, workspace: WorkspaceResource, store: StoreResource
) -> dg.MaterializeResult[SourceChanges]:
    """Each rule file, split at its second-level headings. Only the changed files are parsed."""
    scan = rule_files or workspace.read_inputs().scan
    base, counts = {}, {}
    with suppress(KeiError), store.open() as opened:  # `registry` reports a damaged store
        base, counts = load_source_digests(opened), count_by_source(opened, "fragments")
    changes = parse_changed_sources(scan, base, kinds=_RULE_KINDS)

    counts |= {each.source.path: len(each.fragments) for each in changes.parsed}
    files = [file for file in scan.files if file.kind in _RULE_KINDS]
    total = sum(counts.get(file.path, 0) for file in files)
    rows: list[Row] = [{"path": f.path, "fragments": counts.get(f.path, 0)} for f in files]
    return dg.MaterializeResult(
        value=changes,
        data_version=dg.DataVersion(digest(*(file.digest for file in files))),
        metadata={
            "summary": f"{pluralize(total, 'fragment')} from {pluralize(len(files), 'file')}",
            "fragments": total,
            "parsed_files": len(changes.parsed),
            **describe_rows(rows),
        },
    )


@dg.asset(
    deps=[commits, sources.SETTINGS],
    group_name=GROUP,
    kinds={"sqlite"},
    code_version=__version__,
    check_specs=[
        dg.AssetCheckSpec(
            "every_source_is_read",
            asset="registry",
            description="No source keeps its former content because it cannot be read.",
        )
    ],
)
def registry(
    fragments: SourceChanges | None,
    decision_files: SourceScanResult | None,
    brand_files: SourceScanResult | None,
    workspace: WorkspaceResource,
    store: StoreResource,
) -> Iterator[dg.MaterializeResult[None]]:
    """The store: every version of every fragment, and the extracted rules and decisions."""
    inputs = workspace.read_inputs()
    scan = fragments.scan if fragments else decision_files or brand_files or inputs.scan
    with store.open() as opened:
        changes = parse_changed_sources(scan, load_source_digests(opened), reuse=fragments)
        with opened.transaction():
            synced = store_source_changes(opened, inputs.workspace, changes)
            version, stored = hash_stored_rulebook(opened), load_sources(opened)
            counts = {table: count_by_source(opened, table) for table in ("fragments", "rules")}
    store.mark_synced()

    of_brands = {
        table: sum(
            n for path, n in by_source.items() if path in stored and stored[path].kind == "brand"
        )
        for table, by_source in counts.items()
    }
    rows: list[Row] = [
        {"path": path, "kind": source.kind} | {t: n.get(path, 0) for t, n in counts.items()}
        for path, source in stored.items()
    ]
    changed = synced.changes._asdict()
    summary = f"{synced.summary}; {pluralize(synced.rules, 'rule')}"
    summary += f", {pluralize(synced.decisions, 'decision')}"
    if of_brands["fragments"]:
        summary += f"; brands have {of_brands['fragments']:,} of the fragments"
        summary += f" and {of_brands['rules']:,} of the rules"
    unread = [warning for warning in scan.warnings if warning.path in scan.unreadable]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(version),
        metadata={
            "summary": summary,
            "fragments": synced.fragments,
            "rules": synced.rules,
            "decisions": synced.decisions,
            **{change: len(names) for change, names in changed.items()},
            "path": dg.MetadataValue.path(inputs.workspace.store_path),
            **make_table(
                "changes",
                [{"fragment": n, "change": change} for change in changed for n in changed[change]],
            ),
            **describe_rows(rows),
            **describe_warnings(synced.warnings),
        },
        check_results=[
            make_check_result(
                "every_source_is_read", [*unread, *changes.failures], dg.AssetCheckSeverity.WARN
            )
        ],
    )


@dg.asset_check(asset=fragments, additional_deps=[registry], op_tags=_AFTER_AGENTS)
def no_line_lost(
    fragments: SourceChanges | None, workspace: WorkspaceResource, store: StoreResource
) -> dg.AssetCheckResult:
    """Each line of a stored rule file is in its header, its title or a stored fragment."""
    scan = fragments.scan if fragments else workspace.read_inputs().scan
    with store.open() as opened:
        lost = find_lost_lines(opened, [file for file in scan.files if file.kind in _RULE_KINDS])
    message = "this line is in no stored fragment"
    return make_check_result("no_line_lost", [Notice(path, line, message) for path, line in lost])


@dg.asset(
    deps=[registry, sources.GUARDS_FILE],
    group_name=GROUP,
    kinds={"sqlite"},
    code_version=__version__,
    op_tags=_AFTER_AGENTS,
    check_specs=[
        dg.AssetCheckSpec(
            "every_guard_is_usable",
            asset="guards",
            description="Each entry of guards.toml is valid, and its rule is as it was.",
        )
    ],
)
def guards(
    context: dg.AssetExecutionContext, workspace: WorkspaceResource, store: StoreResource
) -> Iterator[dg.MaterializeResult[None]]:
    """The exact tests of the rules: those in guards.toml, and those derived from their wording."""
    with store.open_synced(context) as opened:
        loaded = load_guards(opened, workspace.open())
    rows: list[Row] = [
        {
            "rule": active.rule.id,
            "kind": ", ".join(active.guard.kind) or "text",
            "origin": "derived" if active.layer == "derived" else "guards.toml",
            "statement": active.rule.statement,
        }
        for active in loaded.active
    ]
    derived = Counter(active.layer for active in loaded.active)["derived"]
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest(loaded.to_json())),
        metadata={
            "summary": f"{pluralize(len(rows), 'guard')} ({derived:,} derived)",
            "guards": len(rows),
            "derived": derived,
            **describe_rows(rows),
            **describe_warnings(loaded.warnings),
        },
        check_results=[
            make_check_result("every_guard_is_usable", loaded.warnings, dg.AssetCheckSeverity.WARN)
        ],
    )
