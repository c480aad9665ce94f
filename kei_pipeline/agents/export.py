"""Export agents and rule files from the store, unless nothing has changed.

The store keeps a digest of everything that the last export read and wrote. If it still matches,
no manifest is parsed, no fragment is loaded, and the rendering code is not even imported.
"""

import json
from collections.abc import Iterable
from typing import Any

from kei_pipeline.agents.export_result import ExportResult
from kei_pipeline.agents.output_history import OutputHistory
from kei_pipeline.agents.targets.tools import (
    CODEX,
    TargetTool,
    output_locations,
    parse_target_tools,
)
from kei_pipeline.hashing import digest, hash_source_code
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import remove_stale_temp_files
from kei_pipeline.outputs.snapshot import OutputLocation, snapshot_outputs
from kei_pipeline.outputs.stat_cache import EMPTY_STAT_CACHE
from kei_pipeline.roots import BUILD_RECORD_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.former_names import load_former_names, load_unrecorded_names
from kei_pipeline.rulebook.open_store import get_rulebook_version
from kei_pipeline.sources.agent_sources import AgentSources, read_agent_sources
from kei_pipeline.sources.tool_files import find_claude_files_above, find_nested_agents_files
from kei_pipeline.store import Store
from kei_pipeline.store.columns import decode_notices, encode_notices
from kei_pipeline.store.fragment_versions import fingerprint_fragment_versions
from kei_pipeline.store.outputs import load_output_stat_cache
from kei_pipeline.workspace import Workspace

_LAST_EXPORT_KEY = "export"
_LAST_WARNINGS_KEY = "export.warnings"
_UNCHECKABLE = "cannot be used, so the files that were generated from it cannot be checked"


def export_outputs(
    store: Store,
    workspace: Workspace,
    *,
    targets: Iterable[str] = (),
    check: bool = False,
    prune: bool = False,
    agent_sources: AgentSources | None = None,
) -> ExportResult:
    """Write the outputs for the targets in the settings, and for the extra `targets`.

    With `check`, read every output and report the differences, but change no file.
    With `prune`, also update the outputs of sources that are absent.
    `agent_sources` are read unless they are given.
    """
    configured_tools = parse_target_tools(workspace.settings.targets, SETTINGS_FILE)
    tools = parse_target_tools([*workspace.settings.targets, *targets])
    with store.transaction():
        last_export: dict[str, Any] = json.loads(store.get_meta(_LAST_EXPORT_KEY) or "{}")
        # Outputs of a target that was removed from the settings are deleted. A target that was
        # only given as a flag is not recorded, so its outputs stay.
        places = {OutputLocation(*fields) for fields in last_export.get("places", ())}
        history = OutputHistory(store, workspace, places)
        locations = output_locations(workspace, tools) | history.locations
        stat_cache = EMPTY_STAT_CACHE if check else load_output_stat_cache(store)
        snapshot = snapshot_outputs(workspace, locations, stat_cache)
        if not check:
            for folder in snapshot.folders:
                remove_stale_temp_files(folder)

        agent_sources = agent_sources or read_agent_sources(workspace)
        code = hash_source_code("agents", "outputs")
        inputs = _hash_export_inputs(store, workspace, configured_tools, tools)

        def hash_state(tool_files: Iterable[str]) -> str:
            consulted = snapshot_outputs(
                workspace, map(OutputLocation, [*tool_files, BUILD_RECORD_FILE, ".gitignore"])
            )
            files = (repr(sorted(each.digests.items())) for each in (consulted, snapshot))
            names = repr((load_former_names(store), load_unrecorded_names(store)))
            return digest(code, agent_sources.digest, inputs, names, *files)

        unread = history.find_unread_inputs() if check and not prune else []
        is_same = last_export.get("state") == hash_state(last_export.get("consulted", ()))
        if is_same and not unread and not history.has_outputs_no_longer_ignored():
            warnings = decode_notices(store.get_meta(_LAST_WARNINGS_KEY))
            return ExportResult(warnings=warnings, is_unchanged=True)

        from kei_pipeline.agents.generate import GenerationJob, generate_outputs

        job = GenerationJob(store, workspace, agent_sources, tools, locations, code, check)
        result, tool_files, subfolders = generate_outputs(job, snapshot, history, prune=prune)
        if check:
            errors = (Notice(place, None, _UNCHECKABLE) for place in unread)
            return result._replace(failures=(*errors, *result.failures))
        is_complete = not (result.failures or result.differences or result.has_repairs)
        this_export = {
            "places": sorted(output_locations(workspace, configured_tools) | subfolders),
            "consulted": tool_files,
            "state": hash_state(tool_files) if is_complete else None,
        }
        store.set_meta(_LAST_EXPORT_KEY, json.dumps(this_export))
        store.set_meta(_LAST_WARNINGS_KEY, encode_notices(result.warnings))
        return result


def _hash_export_inputs(
    store: Store, workspace: Workspace, configured_tools: list[TargetTool], tools: list[TargetTool]
) -> str:
    """Hash the rulebook, and the options that affect the outputs."""
    settings = workspace.settings
    options = (settings.agents_out, settings.rule_blocks, settings.export_personal)
    nested_files = find_nested_agents_files(workspace) if CODEX in tools else []
    files_above = find_claude_files_above(workspace) if tools else []
    return digest(
        repr((options, configured_tools, tools, nested_files, files_above)),
        get_rulebook_version(store),
        fingerprint_fragment_versions(store),
    )
