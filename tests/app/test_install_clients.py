"""`kei install` for the coding clients."""

import asyncio
import json
import os
import shutil
import subprocess
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from kei_pipeline.app.install.clients import CLIENTS
from kei_pipeline.app.install.hook_command import HookCommand
from kei_pipeline.text.tables import blank_json_comments
from tests.support import Project

each_client = pytest.mark.parametrize("client", CLIENTS)
needs_posix = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell and symbolic links")

SETTINGS = ".claude/settings.json"
CLAUDE_TOOLS = "Bash|Write|Edit|MultiEdit|NotebookEdit"
OTHER_SERVER = '{\n    "mcpServers": {\n        "db": {"command": "db", "args": ["é"]}\n    }\n}'
EXISTING = {
    SETTINGS: (
        '{\r\n\t"model": "opus",\r\n\t"hooks": {\r\n\t\t"PostToolUse": [\r\n\t\t\t'
        '{"matcher": "Edit", "hooks": [{"type": "command", "command": "lint é"}]}'
        "\r\n\t\t]\r\n\t}\r\n}"
    ),
    ".mcp.json": OTHER_SERVER,
    ".codex/hooks.json": '{\n  "description": "Ours"\n}\n',
    ".codex/config.toml": (
        'model   = "x"  # pinned\n\n[mcp_servers.db]\ncommand = "db"\n'
        "\n# Ours\n[features]\na = true\n"
    ),
    ".gemini/settings.json": (
        '// Team settings\n{\n  /* "hooks": {} */\n  "ui": {"url": "http://a"} // why\n}\n'
    ),
    ".cursor/hooks.json": (
        '{\n  "version": 1,\n  "hooks": {\n    "stop": [\n      {"command": "a"}\n    ]\n  }\n}\n'
    ),
    ".cursor/mcp.json": OTHER_SERVER,
    ".github/hooks/other.json": "{}",
}


def snapshot(project):
    """Every file's bytes, and every folder."""
    return {
        path.relative_to(project.root).as_posix(): path.is_file() and path.read_bytes()
        for path in project.root.rglob("*")
    }


def load(project, file):
    return json.loads(blank_json_comments(project.read(file)))


def hooks(project, client, event):
    """The matcher and command of each hook for an event."""
    groups = load(project, CLIENTS[client].hooks_file)["hooks"][event]
    return [(g.get("matcher"), hook["command"]) for g in groups for hook in g.get("hooks", [g])]


def commands(project, client):
    return {line for event in CLIENTS[client].events for _, line in hooks(project, client, event)}


def group(matcher, *lines):
    entries = [{"type": "command", "command": line, "timeout": 10} for line in lines]
    return {"matcher": matcher, "hooks": entries} if matcher else {"hooks": entries}


def write_hooks(project, **events):
    project.write(SETTINGS, json.dumps({"hooks": events}, indent=2))


def install_first_release(project, command="kei hook", original=b""):
    """Write what `kei install claude` wrote in 0.1.0."""
    events = {
        "PostToolUse": [group("Write|Edit|MultiEdit", command)],
        "UserPromptSubmit": [group(None, command)],
    }
    server = {"mcpServers": {"kei": {"command": "kei", "args": ["mcp"]}}}
    project.write(SETTINGS, json.dumps(json.loads(original or "{}") | {"hooks": events}, indent=2))
    project.write(".mcp.json", json.dumps(server, indent=2))
    project.write(".kei/.gitignore", "*\n")
    project.write(".kei/before-install/settings.json", original)
    project.write(".kei/before-install/.mcp.json", "")


@pytest.fixture
def configured(project):
    for file, text in EXISTING.items():
        project.write(file, text)
    return project


@pytest.mark.parametrize(
    ("client", "event", "expected"),
    [
        ("claude", "PreToolUse", group(CLAUDE_TOOLS, "kei hook --fail-on guard; exit 0")),
        (
            "codex",
            "SessionStart",
            group("compact", "kei hook --fail-on guard --client codex; exit 0"),
        ),
        (
            "gemini",
            "AfterAgent",
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": "kei hook --fail-on guard --client gemini; exit 0",
                        "timeout": 10_000,
                    }
                ]
            },
        ),
        (
            "cursor",
            "preToolUse",
            {
                "matcher": "Write|Delete",
                "type": "command",
                "command": "kei hook --fail-on guard --client cursor",
                "timeout": 10,
            },
        ),
        (
            "copilot",
            "agentStop",
            {
                "type": "command",
                "command": "kei hook --fail-on guard --client copilot; exit 0",
                "timeoutSec": 10,
            },
        ),
    ],
)
def test_each_client_gets_hooks_in_its_own_format(project, client, event, expected):
    project.kei("install", client, "--fail-on", "guard")
    settings = load(project, CLIENTS[client].hooks_file)
    assert settings["hooks"][event] == [expected]
    assert list(settings["hooks"]) == list(CLIENTS[client].events)
    assert settings.get("version") == (1 if client in ("cursor", "copilot") else None)


def test_each_client_gets_the_mcp_server(project):
    for client in CLIENTS:
        project.kei("install", client)
    server = {"command": "kei", "args": ["mcp"]}
    assert load(project, ".mcp.json") == {"mcpServers": {"kei": server}}
    assert load(project, ".gemini/settings.json")["mcpServers"] == {"kei": server}
    assert tomllib.loads(project.read(".codex/config.toml")) == {"mcp_servers": {"kei": server}}
    assert load(project, ".cursor/mcp.json")["mcpServers"]["kei"] == {
        **server,
        "type": "stdio",
        "env": {"KEI_PROJECT_DIR": "${workspaceFolder}"},
    }


@pytest.mark.parametrize(
    ("client", "start", "expands_variables"),
    [("claude", "sub", False), ("cursor", "sub", False), ("cursor", "..", True)],
)
def test_the_server_finds_the_workspace_from_another_folder(
    project, client, start, expands_variables
):
    project.write("kei.toml", "")
    project.write("rules/zoo.md", "Never feed the zebras.")
    project.write("sub/a.txt", "")
    project.kei("install", client)
    entry = load(project, CLIENTS[client].mcp.file)["mcpServers"]["kei"]
    variables = entry.get("env", {})
    if expands_variables:
        variables = dict.fromkeys(variables, str(project.root))
    server = StdioServerParameters(
        command=entry["command"],
        args=entry["args"],
        env=os.environ | variables,
        cwd=project.root / start,
    )

    async def search():
        async with Client(server) as session:
            return await session.call_tool("search", {"query": "zebras"})

    assert "Never feed the zebras." in asyncio.run(search()).content[0].text


@each_client
def test_the_trust_steps_are_named(project, client):
    steps = project.json("install", client)["trust_steps"]
    assert "trust" in steps[0]
    assert all(step in project.kei("install", client).stdout for step in steps)


@each_client
def test_existing_lines_stay_and_a_second_run_changes_nothing(configured, client):
    changed = configured.json("install", client)["changed"]
    assert changed == list(CLIENTS[client].files)
    assert configured.json("install", client)["changed"] == []
    for file in set(changed) & set(EXISTING):
        text = (configured.root / file).read_bytes().decode()
        lines = iter(text.replace(",", "").split("\n"))
        assert all(line in lines for line in EXISTING[file].replace(",", "").split("\n"))


@each_client
def test_the_mode_can_be_switched_and_undo_restores_the_exact_bytes(configured, client):
    before = snapshot(configured)
    configured.kei("install", client)
    advising = snapshot(configured)
    configured.kei("install", client, "--fail-on", "guard")
    assert all("--fail-on guard" in line for line in commands(configured, client) if "kei" in line)
    configured.kei("install", client)
    assert snapshot(configured) == advising
    configured.kei("install", client, "--undo")
    assert snapshot(configured) == before
    assert configured.json("install", client, "--undo")["changed"] == []


@each_client
def test_undo_in_a_clone_needs_no_backup(configured, client):
    before = snapshot(configured)
    configured.kei("install", client)
    configured.remove(".kei")
    configured.kei("install", client, "--fail-on", "guard")
    configured.kei("install", client, "--undo")
    assert snapshot(configured) == before


@each_client
def test_undo_removes_what_was_created(project, client):
    project.kei("install", client)
    project.kei("install", client, "--undo")
    assert snapshot(project) == {}


@pytest.mark.parametrize(
    "content",
    [None, b"", b"{}", b'\xef\xbb\xbf{"a":1}', '{"hooks": {"stop": []}}'.encode("utf-16")],
)
def test_undo_keeps_what_existed_even_if_it_was_empty(project, content):
    (project.root / ".cursor").mkdir()
    if content is not None:
        project.write(".cursor/hooks.json", content)
    before = snapshot(project)
    project.kei("install", "cursor")
    assert hooks(project, "cursor", "stop") == [(None, "kei hook --client cursor")]
    project.kei("install", "cursor", "--undo")
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("client", "file", "old", "new"),
    [
        ("claude", SETTINGS, "opus", "sonnet"),
        ("gemini", ".gemini/settings.json", "// why", "// a better reason"),
        ("codex", ".codex/config.toml", "# pinned", "# not pinned"),
    ],
)
@pytest.mark.parametrize("install_again", [False, True])
def test_undo_keeps_later_edits(configured, client, file, old, new, install_again):
    configured.kei("install", client)
    path = configured.root / file
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    if install_again:
        configured.kei("install", client, "--fail-on", "guard")
    configured.kei("install", client, "--undo")
    assert path.read_bytes().decode() == EXISTING[file].replace(old, new)


def test_undo_keeps_the_comment_above_a_later_toml_table(project):
    project.kei("install", "codex")
    later = "\n# Ours\n[features]\na = true\n"
    project.write(".codex/config.toml", "a = 1\n\n" + project.read(".codex/config.toml") + later)
    project.kei("install", "codex", "--undo")
    assert project.read(".codex/config.toml") == "a = 1\n" + later


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { db = { command = "db" } }  # ours\n',
        'mcp_servers.db.command = "db"  # ours',
        '[mcp_servers]\ndb = { command = "db" }  # ours\n',
        '[mcp_servers.db]\ncommand = "db"  # ours\n[features]\n',
    ],
)
def test_any_toml_spelling_of_the_servers_is_extended(project, text):
    project.write(".codex/config.toml", text)
    project.kei("install", "codex")
    assert list(tomllib.loads(project.read(".codex/config.toml"))["mcp_servers"]) == ["db", "kei"]
    project.remove(".kei")
    project.kei("install", "codex", "--undo")
    assert tomllib.loads(project.read(".codex/config.toml")) == tomllib.loads(text)
    assert "# ours" in project.read(".codex/config.toml")


def test_servers_at_the_top_level_of_mcp_json_stay_visible(project):
    project.write(".mcp.json", '{"db": {"command": "db"}}')
    project.kei("install", "copilot")
    assert list(load(project, ".mcp.json")) == ["db", "kei"]


@pytest.mark.parametrize("order", [list(CLIENTS), list(reversed(CLIENTS))])
def test_all_clients_can_be_installed_and_undone_in_any_order(configured, order):
    before = snapshot(configured)
    for client in CLIENTS:
        configured.kei("install", client)
    for client in order:
        assert "kei" in load(configured, ".mcp.json")["mcpServers"]
        assert configured.kei("install", client, "--undo").stderr == ""
    assert snapshot(configured) == before


@needs_posix
def test_a_link_to_mcp_json_gets_the_entry_that_every_client_understands(project):
    project.write(".mcp.json", OTHER_SERVER)
    (project.root / ".cursor").mkdir()
    (project.root / ".cursor/mcp.json").symlink_to("../.mcp.json")
    project.kei("install", "cursor")
    project.kei("install", "claude")
    project.kei("install", "claude", "--undo")
    assert load(project, ".cursor/mcp.json")["mcpServers"]["kei"].keys() == {"command", "args"}
    project.kei("install", "cursor", "--undo")
    assert project.read(".cursor/mcp.json") == OTHER_SERVER


@needs_posix
@pytest.mark.parametrize("flags", [[], ["--undo"]])
def test_a_link_to_another_clients_hooks_is_refused(project, flags):
    project.kei("install", "claude")
    (project.root / ".codex").mkdir()
    (project.root / ".codex/hooks.json").symlink_to(f"../{SETTINGS}")
    assert f"links to {SETTINGS}" in project.kei("install", "codex", *flags, exit_code=2).stderr
    assert commands(project, "claude") == {"kei hook; exit 0"}


def test_a_file_in_place_of_the_folder_is_named(project):
    project.write(".codex", "")
    assert ".codex: is a file" in project.kei("install", "codex", exit_code=2).stderr


def test_a_first_release_installation_is_upgraded_with_its_flags(project):
    install_first_release(project, "kei hook --no-model")
    assert project.json("install", "claude", "--fail-on", "guard")["changed"] == [SETTINGS]
    line = "kei hook --fail-on guard --no-model; exit 0"
    assert commands(project, "claude") == {line}
    assert hooks(project, "claude", "PostToolUse") == [(CLAUDE_TOOLS, line)]


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("original", [b"", b'{"permissions": {"allow": ["Read"]}}'])
def test_a_first_release_installation_is_undone(project, original, upgrade):
    install_first_release(project, original=original)
    if upgrade:
        project.kei("install", "claude")
    project.kei("install", "claude", "--undo")
    assert snapshot(project) == ({".claude": False, SETTINGS: original} if original else {})


@pytest.mark.parametrize(
    ("launcher", "server"),
    [
        ("uv run kei", ["uv", "run", "kei", "mcp"]),
        ("python -m kei_pipeline", ["python", "-m", "kei_pipeline", "mcp"]),
        ("/home/me/bin/kei", ["kei", "mcp"]),
        ('"$CLAUDE_PROJECT_DIR/.venv/bin/kei" -C "$CLAUDE_PROJECT_DIR"/app', ["kei", "mcp"]),
        ("command -v kei >/dev/null 2>&1 && kei", ["kei", "mcp"]),
    ],
)
def test_the_users_launcher_is_kept_and_reused(project, launcher, server):
    write_hooks(project, PostToolUse=[group("Write|Edit", f"{launcher} hook")])
    before = snapshot(project)
    project.kei("install", "claude")
    assert commands(project, "claude") == {f"{launcher} hook; exit 0"}
    entry = load(project, ".mcp.json")["mcpServers"]["kei"]
    assert [entry["command"], *entry["args"]] == server
    assert SETTINGS in project.kei("install", "claude", "--undo").stderr
    assert snapshot(project) == before


def test_the_users_own_server_is_neither_changed_nor_removed(project):
    own = '{"mcpServers": {"kei": {"command": "kei", "args": ["mcp"], "env": {"A": "1"}}}}'
    project.write(".mcp.json", own)
    assert project.json("install", "claude")["changed"] == [SETTINGS]
    project.remove(".kei")
    assert ".mcp.json" in project.kei("install", "claude", "--undo").stderr
    assert project.read(".mcp.json") == own


@pytest.mark.parametrize("lines", [["lint", "kei hook"], ["lint && kei hook"]])
def test_another_program_never_runs_for_more_tools_and_is_never_removed(project, lines):
    write_hooks(project, PostToolUse=[group("Write|Edit", *lines)])
    project.kei("install", "claude")
    found = hooks(project, "claude", "PostToolUse")
    assert found[0] == ("Write|Edit", lines[0])
    assert found[-1] == ("Bash|MultiEdit|NotebookEdit", "kei hook; exit 0")
    assert project.json("install", "claude")["changed"] == []
    project.kei("install", "claude", "--undo")
    assert load(project, SETTINGS) == {"hooks": {"PostToolUse": [group("Write|Edit", lines[0])]}}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("kei hook --client=x --no-model", "kei hook --no-model --client codex; exit 0"),
        ("kei hook --fail-on guard || true", "kei hook --client codex || true"),
        ("kei hook 2>/dev/null", "kei hook --client codex 2>/dev/null; exit 0"),
        ("bash -lc 'kei hook'", "bash -lc 'kei hook --client codex'; exit 0"),
        ("kei.exe hook # ours", "kei.exe hook --client codex # ours"),
        ("kei hook && notify", "kei hook --client codex && notify"),
        ("./kei-hook.sh", None),
        ("monkei hook", None),
        ("kei check && git hook run a", None),
        ("echo 'kei hook is off'", None),
    ],
)
def test_only_a_call_of_kei_hook_is_rewritten(line, expected):
    command = HookCommand.parse(line)
    assert (command and str(command.configure(CLIENTS["codex"], deny=False))) == expected


@pytest.mark.parametrize(
    ("client", "file", "text", "error"),
    [
        ("claude", ".mcp.json", '{\n"mcpServers": ', ":2: not valid JSON"),
        ("claude", ".mcp.json", "\n[]", ":2: the file must be an object"),
        ("copilot", ".mcp.json", '{\n\n"mcpServers": []}', ":3: 'mcpServers' must be an object"),
        ("claude", SETTINGS, "{\n// a\n}", ":2: not valid JSON"),
        ("claude", SETTINGS, '{"hooks": {\n"Stop": {}}}', ":2: 'hooks.Stop' must be a list"),
        ("cursor", ".cursor/hooks.json", '{"hooks": {"stop": [\n1]}}', ":2: 'hooks.stop[0]' must"),
        ("gemini", ".gemini/settings.json", '/* a\nb */ {"hooks": null}', ":2: 'hooks' must be"),
        ("codex", ".codex/config.toml", "a = 1\nb =\n", ":2: not valid TOML"),
        ("codex", ".codex/config.toml", "a = 1\nmcp_servers = 1", ":2: 'mcp_servers' must be"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--undo"]])
def test_an_invalid_file_is_named_and_nothing_changes(project, client, file, text, error, flags):
    if flags:
        project.kei("install", client)
    project.write(file, text)
    before = snapshot(project)
    assert file + error in project.kei("install", client, *flags, exit_code=2).stderr
    assert snapshot(project) == before


@needs_posix
@each_client
@pytest.mark.parametrize("shell", ["sh", "pwsh"])
def test_a_teammate_without_kei_is_not_blocked(project, client, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"needs {shell}")
    project.kei("install", client, "--fail-on", "guard")
    (line,) = commands(project, client)
    environment = os.environ | {"PATH": "/usr/bin:/bin", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    result = subprocess.run(
        [program, "-c", line], input=b"{}", capture_output=True, env=environment
    )
    assert b"kei" in result.stderr
    assert result.stdout == b""
    assert result.returncode != 2 if client == "cursor" else result.returncode == 0


def test_a_workspace_that_the_client_or_kei_would_miss_gets_a_warning(project):
    assert "run `kei init`" in project.kei("install", "codex").stderr
    project.commit("Start")
    assert "kei init" not in project.kei("install", "copilot").stderr
    inner = Project(project.write("app/kei.toml", "").parent)
    assert "only at the top of the repository" in inner.kei("install", "copilot").stderr


def test_doctor_names_the_clients_and_their_modes(project):
    assert "Installed hooks: none" in project.kei("doctor").stdout
    project.kei("install", "gemini", "--fail-on", "guard")
    project.kei("install", "cursor")
    assert "Installed hooks: Gemini CLI (deny), Cursor (advise)" in project.kei("doctor").stdout
    found = [(hook["client"], hook["mode"]) for hook in project.json("doctor")["hooks"]]
    assert found == [("gemini", "deny"), ("cursor", "advise")]


def test_doctor_reports_outdated_and_invalid_hooks(project):
    install_first_release(project)
    project.write(".codex/hooks.json", "{")
    project.kei("install", "cursor")
    (check,) = [check for check in project.json("doctor")["checks"] if check["check"] == "hooks"]
    found = {
        problem["path"]: problem["message"] for problem in check["problems"] if problem["path"]
    }
    assert list(found) == [SETTINGS, ".codex/hooks.json"]
    assert "run `kei install claude`" in found[SETTINGS]


def test_flags_in_another_order_are_left_as_they_are(project):
    project.kei("install", "codex", "--fail-on", "guard")
    edited = project.read(".codex/hooks.json").replace("kei hook", "kei hook --no-model")
    project.write(".codex/hooks.json", edited)
    assert project.json("install", "codex", "--fail-on", "guard")["changed"] == []


def test_a_file_that_git_ignores_is_reported(project):
    project.write(".gitignore", ".claude/\n")
    project.commit("Ignore Claude Code's folder")
    warnings = project.kei("install", "claude").stderr
    assert f"{SETTINGS}: git ignores this file" in warnings
    assert ".mcp.json: git ignores" not in warnings
