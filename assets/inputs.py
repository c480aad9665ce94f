"""The assets that read the sources, once per run, and hand what they read to later assets.

Each one's data version is that of its source, as it was when the asset read it.
"""

from collections.abc import Iterator

import dagster as dg

from kei_pipeline import __version__
from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.assets import sources
from kei_pipeline.assets.metadata import (
    Metadata,
    Row,
    describe_rows,
    make_check_result,
    make_table,
)
from kei_pipeline.assets.resources import WorkspaceResource
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.records import SourceKind
from kei_pipeline.sources import git
from kei_pipeline.sources.agent_sources import AgentSources
from kei_pipeline.sources.brands.bibles import find_bibles
from kei_pipeline.sources.brands.blueprints import find_blueprints, read_blueprint
from kei_pipeline.sources.scan import SourceScanResult
from kei_pipeline.text.display import pluralize

MAX_LISTED_COMMITS = 20

SOURCE_BY_INPUT = {
    "rule_files": sources.RULES,
    "decision_files": sources.DECISIONS,
    "brand_files": sources.BRANDS,
    "commits": sources.GIT,
    "manifests": sources.AGENT_SOURCES,
    "checked_files": sources.DOCUMENTS,
    "blueprints": sources.BLUEPRINT_FILES,
    "brand_bibles": sources.BIBLES,
}

_SCANNED_KINDS: dict[str, tuple[str, tuple[SourceKind, ...]]] = {
    "rule_files": ("rule file", ("rule", "memory")),
    "decision_files": ("decision record", ("decision",)),
    "brand_files": ("brand", ("brand",)),
}
_SCAN_DESCRIPTIONS = {
    "rule_files": "Rule files, the files that they import, and memory notes.",
    "decision_files": "Decision records.",
    "brand_files": "Each brand's reviewed knowledge base, under brands/.",
}
_BRAND_KB = dg.AssetKey("brand_kb")


@dg.multi_observable_source_asset(specs=sources.SOURCE_SPECS, can_subset=True)  # type: ignore[untyped-decorator]
def observe_sources(
    context: dg.AssetExecutionContext, workspace: WorkspaceResource
) -> Iterator[dg.ObserveResult]:
    inputs = workspace.read_inputs()
    for key in sorted(context.selected_asset_keys):
        version = dg.DataVersion(sources.read_source_version(inputs, key))
        yield dg.ObserveResult(asset_key=key, data_version=version)


@dg.multi_asset(
    outs={
        name: dg.AssetOut(
            dagster_type=SourceScanResult,
            description=text,
            is_required=False,
            group_name="brands" if name == "brand_files" else "rulebook",
        )
        for name, text in _SCAN_DESCRIPTIONS.items()
    },
    deps=[sources.RULES, sources.DECISIONS, sources.BRANDS, _BRAND_KB],
    internal_asset_deps={
        "rule_files": {sources.RULES},
        "decision_files": {sources.DECISIONS},
        "brand_files": {sources.BRANDS, _BRAND_KB},
    },
    code_version=__version__,
    can_subset=True,
)
def scan_source_files(
    context: dg.AssetExecutionContext, workspace: WorkspaceResource
) -> Iterator[dg.MaterializeResult[SourceScanResult]]:
    """One scan finds all three kinds, since a file's name depends on the others."""
    inputs = workspace.read_inputs()
    for name, (noun, kinds) in _SCANNED_KINDS.items():
        if dg.AssetKey(name) in context.selected_asset_keys:
            files = [file for file in inputs.scan.files if file.kind in kinds]
            rows: list[Row] = [
                {"path": file.path, "kind": file.kind, "characters": len(file.text)}
                for file in files
            ]
            yield dg.MaterializeResult(
                asset_key=name, value=inputs.scan, **_describe_files(inputs, name, noun, rows)
            )


@dg.asset(deps=[sources.GIT], group_name="rulebook", kinds={"git"}, code_version=__version__)
def commits(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """The current commit and its history."""
    inputs = workspace.read_inputs()
    head = inputs.head
    latest = git.read_commits(inputs.workspace.root, head, MAX_LISTED_COMMITS) if head else []
    rows: list[Row] = [
        {"commit": c.sha[:7], "date": c.committed_at, "subject": c.subject} for c in latest
    ]
    return dg.MaterializeResult(
        data_version=dg.DataVersion(inputs.hash_head()),
        metadata={
            "summary": f"up to {head[:7]}" if head else "no commits",
            **make_table("latest commits", rows),
        },
    )


@dg.asset(deps=[sources.AGENT_SOURCES], group_name="agents", code_version=__version__)
def manifests(workspace: WorkspaceResource) -> dg.MaterializeResult[AgentSources]:
    """Agent manifests, and the blocks, roles and capabilities that they can use."""
    inputs = workspace.read_inputs()
    found = inputs.agent_sources
    rows: list[Row] = [
        {"path": file.path, "kind": kind}
        for kind, named in found.parts.items()
        for file in named.values()
    ]
    details = _describe_files(inputs, "manifests", "file", rows)
    count = len(found.manifests)
    details["metadata"] |= {"summary": pluralize(count, "manifest"), "manifests": count}
    return dg.MaterializeResult(value=found, **details)


@dg.asset(deps=[sources.DOCUMENTS], group_name="checks", code_version=__version__)
def checked_files(workspace: WorkspaceResource) -> dg.MaterializeResult[list[CheckTarget]]:
    """The files that match `paths` under [check]."""
    inputs = workspace.read_inputs()
    rows: list[Row] = [{"path": t.path, "characters": len(t.text)} for t in inputs.checked_files]
    details = _describe_files(inputs, "checked_files", "checked file", rows)
    return dg.MaterializeResult(value=inputs.checked_files, **details)


@dg.asset(
    deps=[sources.BLUEPRINT_FILES],
    group_name="briefs",
    code_version=__version__,
    check_specs=[
        dg.AssetCheckSpec(
            "every_blueprint_is_valid", asset="blueprints", description="Each one can be read."
        )
    ],
)
def blueprints(workspace: WorkspaceResource) -> Iterator[dg.MaterializeResult[None]]:
    """Blueprints, which list the sections of a piece that needs brand rules."""
    inputs = workspace.read_inputs()
    rows: list[Row] = []
    problems = []
    for file in find_blueprints(inputs.workspace):
        path = inputs.workspace.relative(file)
        try:
            rows.append({"path": path, "sections": len(read_blueprint(file, path).sections)})
        except KeiError as error:
            rows.append({"path": path, "sections": None})
            problems.append(Notice(error.path or path, error.line, error.message))
    yield dg.MaterializeResult(
        **_describe_files(inputs, "blueprints", "blueprint", rows),
        check_results=[make_check_result("every_blueprint_is_valid", problems)],
    )


@dg.asset(deps=[sources.BIBLES], group_name="brands", code_version=__version__)
def brand_bibles(workspace: WorkspaceResource) -> dg.MaterializeResult[None]:
    """Each brand's design bible."""
    inputs = workspace.read_inputs()
    paths = (inputs.workspace.relative(files.bible) for files in find_bibles(inputs.workspace))
    rows: list[Row] = [{"path": path} for path in paths]
    return dg.MaterializeResult(**_describe_files(inputs, "brand_bibles", "design bible", rows))


def _describe_files(inputs: WorkspaceInputs, name: str, noun: str, rows: list[Row]) -> Metadata:
    """Return the data version and the metadata of an input, as keyword arguments."""
    version = sources.VERSION_READERS[SOURCE_BY_INPUT[name]](inputs)
    metadata = {
        "summary": pluralize(len(rows), noun),
        "files": len(rows),
        "folder": dg.MetadataValue.path(inputs.workspace.root),
        **describe_rows(rows),
    }
    return {"data_version": dg.DataVersion(version), "metadata": metadata}
