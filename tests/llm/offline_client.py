"""Run a command whose coding clients can reach only the scripted API.

The command runs in a network namespace that has nothing but loopback. The API's socket is opened
inside the namespace and handed to the test's process, which answers the requests.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tests.llm.scripted_api import RecordedRequest, serve_script
from tests.support import REPOSITORY, skip_or_fail

NPM_PROGRAMS = REPOSITORY / ".local/clients/node_modules/.bin"
NODE = shutil.which("node")  # at import, before `PATH` is scrubbed
NAMESPACE = [
    *("unshare", "--map-root-user", "--net"),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"),
]
API_PORT = 8080  # always free, because each command has a namespace of its own
API_URL = f"http://127.0.0.1:{API_PORT}"
SEND_LISTENER_AND_EXEC = f"""\
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel:
    with socket.create_server(("127.0.0.1", {API_PORT})) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""

CLAUDE_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
)  # fmt: skip
CODEX_ONLINE_FEATURES = (
    "apps", "plugins", "remote_plugin", "plugin_sharing", "tool_suggest", "daemon_auto_start",
    "daemon_updates", "in_app_updates", "api_key_model_discovery", "model_catalog_lookup",
    "skill_mcp_dependency_install", "unbounded_connection_retries", "enable_request_compression",
    "system_proxy_fallback", "image_generation", "browser_use", "computer_use",
)  # fmt: skip
CODEX_SETTINGS = """\
model = "gpt-5.5"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
""" + "".join(f"features.{name} = false\n" for name in CODEX_ONLINE_FEATURES)
CODEX_PROVIDER = f"""\
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{API_URL}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_max_retries = 0
"""
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},
    "model": {"name": "gemini-2.5-pro"},
}


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    asked: list[RecordedRequest]


def link_client(name, folder):
    """Link the client from its maker's package into a folder. One on `PATH` is never used."""
    if name == "claude":
        sdk = find_spec("claude_agent_sdk") or skip_or_fail("needs claude-agent-sdk")
        program = Path(sdk.origin).with_name("_bundled") / name
    else:
        program = NPM_PROGRAMS / name
        (folder / "node").symlink_to(NODE or skip_or_fail("needs Node.js"))
    if not program.exists():
        skip_or_fail(f"needs {program}, which .ci/run installs")
    (folder / name).symlink_to(program)


def configure_clients(logged_in=True):
    """Write the clients' settings in the home folder, and return their environment."""
    environment = {name: os.environ[name] for name in ("HOME", "PATH", "TMPDIR", "OLLAMA_HOST")}
    environment |= dict.fromkeys(CLAUDE_SWITCHES, "1") | {"COPILOT_AUTO_UPDATE": "false"}
    codex, gemini = CODEX_SETTINGS, GEMINI_SETTINGS
    if logged_in:
        codex += CODEX_PROVIDER
        gemini = gemini | {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        environment |= {
            "ANTHROPIC_BASE_URL": API_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "OPENAI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": API_URL,
            "GEMINI_API_KEY": "dummy",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": API_URL,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4",
        }
    files = {".codex/config.toml": codex, ".gemini/settings.json": json.dumps(gemini)}
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(exist_ok=True)
        (Path.home() / name).write_text(text, encoding="utf-8")
    return environment


@contextmanager
def start_offline(command, script, **options):
    """Yield the process and the server. Afterwards, end whatever the command left running."""
    if not shutil.which("unshare") or subprocess.run([*NAMESPACE, "true"]).returncode:
        skip_or_fail("needs `unshare`, `ip` and the right to create a network namespace")
    ours, theirs = socket.socketpair()
    launcher = [*NAMESPACE, sys.executable, "-c", SEND_LISTENER_AND_EXEC, str(theirs.fileno())]
    with theirs:
        process = subprocess.Popen(
            [*launcher, *command],
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            encoding="utf-8",
            **options,
        )
    with ours, process:
        try:
            _, (listener,), *_ = socket.recv_fds(ours, 1, 1)
            with serve_script(socket.socket(fileno=listener), script) as server:
                yield process, server
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run_offline(command, reply=None):
    """The API gives `reply` to each request. Without a reply, no client is logged in."""
    environment = configure_clients(logged_in=reply is not None)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start_offline(command, lambda _: reply, env=environment, **pipes) as (process, server):
        stdout, stderr = process.communicate()
    return Outcome(process.returncode, stdout, stderr, server.asked)
