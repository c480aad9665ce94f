"""The assets that match `kei build`: from sources to the store to outputs. They use no model."""

from kei_pipeline.agents.export import export_outputs
from kei_pipeline.app import freshness
from kei_pipeline.assets.metadata import MetadataRow, StageResult
from kei_pipeline.assets.resources import PipelineRunReporter
from kei_pipeline.assets.sources import brand_files, commits, decision_files, manifests, rule_files
from kei_pipeline.assets.stage import StageAssetCheck, pipeline_stage
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.rulebook.guards.refresh import refresh_guards
from kei_pipeline.rulebook.open_store import get_rulebook_version, open_workspace_store
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.sources.fragments import (
    find_lines_outside_fragments,
    parse_source,
    split_into_fragments,
)
from kei_pipeline.sources.scan import scan_sources
from kei_pipeline.store.outputs import load_agents, load_output_hashes
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace

RULEBOOK_LAYER = "rulebook"


@pipeline_stage(
    RULEBOOK_LAYER,
    deps=[rule_files],
    check=StageAssetCheck(
        "no_line_lost", "Each line of a rule file is in its header, its title or a fragment."
    ),
)
def fragments(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """Each rule file, split at its second-level headings."""
    files = [file for file in scan_sources(workspace).files if file.kind in ("rule", "memory")]
    split_files = [split_into_fragments(parse_source(file)) for file in files]
    all_fragments = [fragment for split_file in split_files for fragment in split_file.fragments]
    return StageResult(
        digest(*(f"{fragment.name} {fragment.markdown}" for fragment in all_fragments)),
        f"{pluralize(len(all_fragments), 'fragment')} from {pluralize(len(files), 'file')}",
        {"fragments": len(all_fragments)},
        [{"fragment": f.name, "path": f.source, "line": f.line} for f in all_fragments],
        preview=all_fragments[0].markdown if all_fragments else "",
        problems=[
            Notice(file.path, line, "this line was lost when the file was split into fragments")
            for file, split_file in zip(files, split_files, strict=True)
            for line in find_lines_outside_fragments(file, split_file)
        ],
    )


@pipeline_stage(
    RULEBOOK_LAYER,
    deps=[fragments, decision_files, commits, brand_files],
    kinds=["sqlite"],
    fingerprint=freshness.fingerprint_registry,
)
def registry(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """The store: every version of every fragment, and the extracted rules and decisions."""
    with open_workspace_store(workspace) as store, store.transaction():
        synced = sync_rulebook(store, workspace)
        guard_warnings = refresh_guards(store, workspace)
        version = digest(get_rulebook_version(store), store.get_meta("head"))
    changes = synced.changes._asdict()
    totals = {"fragments": synced.fragments, "rules": synced.rules, "decisions": synced.decisions}
    extracted = f"{pluralize(synced.rules, 'rule')}, {pluralize(synced.decisions, 'decision')}"
    return StageResult(
        version,
        f"{synced.summary}; {extracted}",
        totals | {change: len(names) for change, names in changes.items()},
        [
            {"fragment": name, "change": change}
            for change, names in changes.items()
            for name in names
        ],
        warnings=[*synced.warnings, *guard_warnings],
    )


@pipeline_stage(
    RULEBOOK_LAYER,
    deps=[registry, manifests],
    kinds=["markdown"],
    fingerprint=freshness.fingerprint_agents,
    check=StageAssetCheck(
        "every_selection_resolves", "Each manifest is valid, and everything it refers to exists."
    ),
)
def agents(workspace: Workspace, reporter: PipelineRunReporter) -> StageResult:
    """Agent files with only the fragments they need. A failed agent keeps its previous file."""
    with open_workspace_store(workspace) as store, store.transaction():
        exported = export_outputs(store, workspace)
        built, outputs = load_agents(store), load_output_hashes(store)
    changes = {
        "written": exported.written,
        "removed": exported.removed,
        "failed": exported.failures,
    }
    counts = {change: len(items) for change, items in changes.items()}
    rows: list[MetadataRow] = [{"path": path, "change": "written"} for path in exported.written]
    rows += [{"path": path, "change": "removed"} for path in exported.removed]
    change_summary = ", ".join(f"{n} {change}" for change, n in counts.items() if n) or "unchanged"
    sizes = (f"{a.name}: {a.rule_tokens:,} of {a.rulebook_tokens:,} tokens of rules" for a in built)
    return StageResult(
        digest(*(f"{path} {content}" for path, (_, content) in sorted(outputs.items()))),
        f"{pluralize(len(built), 'agent')} in {workspace.settings.agents_out} ({change_summary})",
        {"agents": len(built), **counts},
        rows,
        preview="\n".join(sizes),
        warnings=exported.warnings,
        problems=exported.failures,
    )
