"""Where and how each coding client declares a project's hooks and MCP servers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kei_pipeline.sources.discovery import CODEX_SETTINGS, GEMINI_SETTINGS

_TIMEOUT_SECONDS = 10


class McpConfig(NamedTuple):
    """A file that lists MCP servers, and what kei's entry in it needs."""

    file: str
    table: str = "mcpServers"
    options: Mapping[str, Any] = {}
    allows_bare_servers: bool = False


class Client(NamedTuple):
    name: str
    title: str
    hooks_file: str
    events: Mapping[str, str]
    """Each event that kei handles, and its matcher. An empty matcher selects everything."""
    mcp: McpConfig
    trust_steps: tuple[str, ...]
    timeout: Mapping[str, int] = {"timeout": _TIMEOUT_SECONDS}
    """A hook's time limit, with the client's key and unit."""
    required_keys: Mapping[str, Any] = {}
    """What the hooks file must have at its top level."""
    groups_hooks: bool = True
    """Whether an event lists groups of hooks that share a matcher, or the hooks themselves."""
    allows_comments: bool = False
    needs_client_flag: bool = True
    forces_exit_zero: bool = True
    """Whether the command ends in `exit 0`, so that a missing or outdated kei blocks nothing."""
    reads_only_repository_root: bool = False

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.hooks_file, self.mcp.file)))


SHARED_MCP_CONFIG = McpConfig(".mcp.json", allows_bare_servers=True)
"""Claude Code, Copilot CLI and VS Code all read this file."""

_CLAUDE = Client(
    name="claude",
    title="Claude Code",
    hooks_file=".claude/settings.json",
    events={
        "PreToolUse": "Bash|Write|Edit|MultiEdit|NotebookEdit",
        "PostToolUse": "Bash|Write|Edit|MultiEdit|NotebookEdit",
        "PostToolUseFailure": "Bash",
        "UserPromptSubmit": "",
        "Stop": "",
        "SubagentStop": "",
        "SessionStart": "compact",
    },
    mcp=SHARED_MCP_CONFIG,
    trust_steps=(
        "Start Claude Code in this folder, and trust the folder.",
        "Approve the MCP server `kei` when Claude Code asks.",
    ),
    needs_client_flag=False,
)
_CODEX = Client(
    name="codex",
    title="Codex",
    hooks_file=".codex/hooks.json",
    events={
        "PreToolUse": "Bash|apply_patch",
        "PostToolUse": "Bash|apply_patch",
        "UserPromptSubmit": "",
        "Stop": "",
        "SubagentStop": "",
        "SessionStart": "compact",
    },
    mcp=McpConfig(CODEX_SETTINGS, table="mcp_servers"),
    trust_steps=(
        "Start Codex in this folder, and trust the project.",
        "Run /hooks in Codex, and trust kei's hooks. Codex skips new or changed hooks until then.",
    ),
)
_GEMINI = Client(
    name="gemini",
    title="Gemini CLI",
    hooks_file=GEMINI_SETTINGS,
    events={
        "BeforeTool": "run_shell_command|write_file|replace",
        "AfterTool": "run_shell_command|write_file|replace",
        "BeforeAgent": "",
        "AfterAgent": "",
    },
    mcp=McpConfig(GEMINI_SETTINGS),
    trust_steps=("Start Gemini CLI in this folder, not in a subfolder, and trust the folder.",),
    timeout={"timeout": _TIMEOUT_SECONDS * 1000},
    allows_comments=True,
)
_CURSOR = Client(
    name="cursor",
    title="Cursor",
    hooks_file=".cursor/hooks.json",
    events={
        "beforeShellExecution": "",
        "preToolUse": "Write|Delete",
        "postToolUse": "Shell|Write|Delete",
        "beforeSubmitPrompt": "",
        "stop": "",
        "preCompact": "",
    },
    # The editor may start a server in the home folder. The CLI starts it in the project, but does
    # not expand the variable, so `-C` would fail there.
    mcp=McpConfig(
        ".cursor/mcp.json",
        options={"type": "stdio", "env": {"KEI_PROJECT_DIR": "${workspaceFolder}"}},
    ),
    trust_steps=(
        "Open this folder in Cursor, and trust the workspace.",
        "Turn on the MCP server `kei` under Customize.",
    ),
    required_keys={"version": 1},
    groups_hooks=False,
    allows_comments=True,
    # Cursor appends the event to the command as a here-document, so kei must come last.
    forces_exit_zero=False,
)
_COPILOT = Client(
    name="copilot",
    title="Copilot",
    hooks_file=".github/hooks/kei.json",
    events={
        "preToolUse": "bash|powershell|create|edit|str_replace_editor|apply_patch",
        "postToolUse": "bash|powershell|create|edit|str_replace_editor|apply_patch",
        "userPromptSubmitted": "",
        "agentStop": "",
        "preCompact": "",
    },
    mcp=SHARED_MCP_CONFIG,
    trust_steps=(
        "Start Copilot CLI in this folder, or open it in VS Code, and trust the folder.",
        "For the cloud agent, install kei in .github/workflows/copilot-setup-steps.yml.",
    ),
    timeout={"timeoutSec": _TIMEOUT_SECONDS},
    required_keys={"version": 1},
    groups_hooks=False,
    reads_only_repository_root=True,
)

CLIENTS = {client.name: client for client in (_CLAUDE, _CODEX, _GEMINI, _CURSOR, _COPILOT)}
