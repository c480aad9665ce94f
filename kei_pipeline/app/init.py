"""Set up a workspace from the files that a project already has. No file is overwritten."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from kei_pipeline.agents.adopt import adopt_agents, find_adoptable_agents
from kei_pipeline.agents.propose import (
    RuleBlockProposal,
    add_rule_blocks_to_manifests,
    propose_rule_blocks,
)
from kei_pipeline.app.audit import find_unconfigured_rule_files
from kei_pipeline.check.audit import EnforcementStatus, audit_rules
from kei_pipeline.check.drift.proposal import format_project_area_map, propose_project_area_map
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file, write_user_file
from kei_pipeline.records import ProgressCallback, ignore_progress
from kei_pipeline.roots import GUARDS_FILE, REEF_FILE, SETTINGS_FILE
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.rulebook.sync import sync_rulebook
from kei_pipeline.settings import Settings
from kei_pipeline.sources.project import (
    SourceLocations,
    detect_source_locations,
    find_claude_memory_folder,
    read_example_files,
)
from kei_pipeline.sources.read_file import read_bytes, read_text_or_empty
from kei_pipeline.sources.unread import UnreadRuleFile
from kei_pipeline.store import Store
from kei_pipeline.text.display import pluralize
from kei_pipeline.workspace import Workspace, open_workspace, user_settings_path

_SETTINGS_TEMPLATE = """\
{store}[sources]
{rules}
{memory}
{decisions}
{agents}
[agents.rule_blocks]  # by agent name; added to the rule_blocks of its manifest
# "*" = ["code-style::*"]

[export]
targets = []  # tools to write rule files and agents for: claude, codex, cursor, copilot, gemini

[check]
model = "{model}"
paths = {check_paths}  # the files to check when none are named
"""
_DISCOVERED_RULES_TEMPLATE = """\
# kei finds the rule files of Claude Code, Codex, Copilot, Cursor and Gemini CLI at any depth.
extra_rules = {extra_rules}  # more files, folders or globs to read, such as "CONTRIBUTING.md"
# exclude = ["templates/**"]  # files not to read"""


@dataclass(frozen=True)
class InitOptions:
    """The flags of `kei init`."""

    user: bool = False
    """Set up `~/.claude` instead of a project."""
    adopt: bool = False
    """Create manifests from hand-written agent files."""
    accept: bool = False
    """Add the proposed `rule_blocks` to the manifests."""
    memory: bool = False
    """Add Claude Code's memory notes for this project as a source."""


@dataclass
class InitResult:
    root: Path
    written: list[str] = field(default_factory=list)
    found: dict[str, int] = field(default_factory=dict)
    """The number of source files, rules and decisions."""
    proposals: list[RuleBlockProposal] = field(default_factory=list)
    accepted: bool = False
    """Whether the proposals were added to the manifests."""
    offers: list[str] = field(default_factory=list)
    """Suggestions of more flags that would be useful in this workspace."""
    warnings: list[Notice] = field(default_factory=list)
    counts: dict[EnforcementStatus, int] = field(default_factory=dict)
    """The number of rules with each status of `kei audit`."""
    unread: list[UnreadRuleFile] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        proposals = [proposal._asdict() for proposal in self.proposals]
        unread = [file.path for file in self.unread]
        return asdict(self) | {"root": str(self.root), "proposals": proposals, "unread": unread}


def init_workspace(
    workspace: Workspace, options: InitOptions, progress: ProgressCallback = ignore_progress
) -> InitResult:
    """Write `kei.toml`, and test the derived guards on recent commits.

    It is safe to call this again: it then does only what the options newly ask for.
    """
    result = InitResult(workspace.root, accepted=options.accept)
    settings_file = workspace.locate(SETTINGS_FILE)
    if not settings_file.exists():
        write_file(settings_file, _render_kei_toml(detect_source_locations(workspace), options))
        result.written.append(SETTINGS_FILE)
        if not options.user:
            _write_proposed_reef(workspace, result)
    _add_or_offer_memory_notes(workspace, options, result)
    workspace = open_workspace(workspace.root, workspace.allowed)  # with the new settings
    _adopt_or_offer_agents(workspace, options, result)
    with open_workspace_store(workspace, scratch=True) as store:
        _sync_and_count_sources(store, workspace, result)
        _add_or_offer_rule_blocks(store, workspace, options, result)
        _backtest_guards(store, workspace, result, progress)
    result.unread = find_unconfigured_rule_files(workspace)
    result.written = list(dict.fromkeys(result.written))
    return result


def ensure_claude_home_folder() -> Path:
    """Return `~/.claude`, and create it if it does not exist."""
    root = Path.home() / ".claude"
    root.mkdir(exist_ok=True)
    return root


def copy_example_workspace(workspace: Workspace) -> list[str]:
    """Copy the example workspace into the root, and return the paths written.

    Nothing is copied if that would replace a file. An existing `.gitignore` is kept.
    """
    files = {workspace.locate(name): content for name, content in read_example_files().items()}
    if (gitignore := workspace.root / ".gitignore").exists():
        del files[gitignore]
    for path, content in files.items():
        if path.exists() and read_bytes(path, workspace.relative(path)) != content:
            message = "already exists; run `kei init --example` in an empty folder"
            raise KeiError(message, workspace.relative(path))
    written = [path for path, content in files.items() if write_file(path, content)]
    return list(map(workspace.relative, written))


def _write_proposed_reef(workspace: Workspace, result: InitResult) -> None:
    if not workspace.absolute(REEF_FILE).exists() and (reef := propose_project_area_map(workspace)):
        write_file(workspace.locate(REEF_FILE), format_project_area_map(reef))
        result.written.append(REEF_FILE)


def _add_or_offer_memory_notes(
    workspace: Workspace, options: InitOptions, result: InitResult
) -> None:
    folder = find_claude_memory_folder(workspace)
    if folder is None and options.memory:
        raise KeiError("Claude Code has no memory folder for this project in ~/.claude/projects")
    if folder is None or folder in workspace.settings.memory:
        return
    if not options.memory:
        result.offers.append(f"`kei init --memory` adds your notes in {folder} as a source.")
        return
    detected = detect_source_locations(workspace).memory
    if _append_to_list_setting(workspace.locate(SETTINGS_FILE), "sources.memory", folder, detected):
        result.written.append(SETTINGS_FILE)
    # The folder is outside the root, so the user's own settings must allow it.
    if _append_to_list_setting(user_settings_path(), "allow", folder):
        result.written.append(workspace.relative(user_settings_path()))


def _adopt_or_offer_agents(workspace: Workspace, options: InitOptions, result: InitResult) -> None:
    if options.adopt:
        adoption = adopt_agents(workspace)
        result.written += adoption.manifests
        result.warnings += adoption.warnings
    elif agents := find_adoptable_agents(workspace):
        count = pluralize(len(agents), "agent")
        result.offers.append(f"`kei init --adopt` creates manifests from your {count}.")


def _sync_and_count_sources(store: Store, workspace: Workspace, result: InitResult) -> None:
    counts = sync_rulebook(store, workspace)
    result.found = {"files": counts.files, "rules": counts.rules, "decisions": counts.decisions}
    result.warnings += counts.warnings


def _add_or_offer_rule_blocks(
    store: Store, workspace: Workspace, options: InitOptions, result: InitResult
) -> None:
    result.proposals = list(propose_rule_blocks(store, workspace))
    if options.accept:
        add_rule_blocks_to_manifests(workspace, result.proposals)
        result.written += [proposal.manifest for proposal in result.proposals]
    elif result.proposals:
        result.offers.append("`kei init --accept` adds the proposed rule_blocks to the manifests.")


def _backtest_guards(
    store: Store, workspace: Workspace, result: InitResult, progress: ProgressCallback
) -> None:
    try:
        report = audit_rules(store, workspace, write=True, progress=progress)
    except KeiError as error:  # an invalid guards.toml or baseline need not stop the setup
        result.warnings.append(Notice.from_error(error))
        return
    result.counts = report.counts
    if report.newly_muted:
        result.written.append(GUARDS_FILE)


def _render_kei_toml(detected: SourceLocations, options: InitOptions) -> str:
    """Return the text of a new `kei.toml`.

    A project's rule files are not listed, so that kei also discovers those that are added later.
    In `~/.claude`, the registry is at the top and the agents are in `agents/`, as in KeiSeiKit.
    """
    if options.user:
        rules = _render_source_paths_setting(
            "rules", detected.rules + detected.extra_rules, "rules"
        )
    else:
        rules = _DISCOVERED_RULES_TEMPLATE.format(
            extra_rules=_format_toml_list(detected.extra_rules)
        )
    defaults = Settings()
    return _SETTINGS_TEMPLATE.format(
        store='store = "registry.sqlite"\n\n' if options.user else "",
        rules=rules,
        memory=_render_source_paths_setting("memory", detected.memory, "memory"),
        decisions=_render_source_paths_setting("decisions", detected.decisions, "docs/adr"),
        agents='\n[agents]\nroot = "agents"\nout = "agents"\n' if options.user else "",
        model=defaults.model,
        check_paths=_format_toml_list(() if options.user else defaults.check_paths),
    )


def _render_source_paths_setting(key: str, locations: tuple[str, ...], example: str) -> str:
    if locations:
        return f"{key} = {_format_toml_list(locations)}"
    return f'# {key} = ["{example}"]  # if this is not set, the default locations are read'


def _format_toml_list(values: Iterable[str]) -> str:
    return tomlkit.item(list(values)).as_string()


def _append_to_list_setting(file: Path, key: str, value: str, default: Iterable[str] = ()) -> bool:
    """Add a value to the list at a dotted key, keeping comments. Return whether it was added.

    If the file does not set the key, the list starts as `default`.
    """
    document = tomlkit.parse(read_text_or_empty(file, str(file)))
    table_name, _, name = key.rpartition(".")
    table = document.setdefault(table_name, tomlkit.table()) if table_name else document
    current = table.get(name, list(default))
    values = [current] if isinstance(current, str) else current
    if value in values:
        return False
    values.append(value)
    table[name] = values
    return write_user_file(file, tomlkit.dumps(document))
