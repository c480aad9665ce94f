"""`command:` and `client:` models: programs that read a prompt and print the answer.

A `client:` model is a known coding client, such as Claude Code, run with its tools turned off.
Programs run without a shell and in an empty folder, so that they find no project to read or edit.
"""

import atexit
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.llm.types import (
    ANSWER_TIMEOUT_SECONDS,
    BadModelReplyError,
    ModelCompletion,
    ModelError,
    ModelTimeoutError,
    ModelUnavailableError,
)
from kei_pipeline.text.display import strip_terminal_codes
from kei_pipeline.workspace import Workspace


class CodingAgentCli(NamedTuple):
    """How to run a coding client without a terminal."""

    program: str
    arguments: tuple[str, ...]
    """Make it read the prompt from standard input and print the answer, with limited tools."""
    login_command: str
    environment: Mapping[str, str] = {}


CODING_CLIENTS = {
    "claude": CodingAgentCli(
        "claude",
        ("--print", "--tools=", "--safe-mode", "--strict-mcp-config", "--no-session-persistence"),
        login_command="claude auth login",
        # Otherwise `@path` in a rule would send that file to the model, even with no tools.
        environment={"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
    ),
    "codex": CodingAgentCli(
        "codex",
        (
            "exec",
            "--skip-git-repo-check",
            "--ephemeral",
            "--sandbox=read-only",
            "--config=approval_policy=never",
            "--config=web_search=disabled",
            "--disable=shell_tool",
            "--disable=view_image",
            "--disable=multi_agent",
            "--disable=apps",
        ),
        login_command="codex login",
    ),
    "gemini": CodingAgentCli(
        "gemini",
        (
            "--skip-trust",
            "--approval-mode=default",
            f"--policy={Path(__file__).with_name('gemini_policy.toml')}",
            "--extensions=none",
            "--allowed-mcp-server-names=none",
            "--output-format=text",
        ),
        login_command="gemini",
    ),
    "cursor": CodingAgentCli(
        "cursor-agent",
        ("--print", "--trust", "--mode=ask", "--output-format=text"),
        login_command="cursor-agent login",
    ),
    "copilot": CodingAgentCli(
        "copilot",
        # An empty list of tools would mean all of them.
        (
            "--silent",
            "--available-tools=none",
            "--disable-builtin-mcps",
            "--no-custom-instructions",
        ),
        login_command="copilot login",
    ),
}

_MAX_CAUSE_LENGTH = 200

_running_pids: set[int] = set()
_start_lock = threading.Lock()
"""Held from the start of a program until it is recorded, so that none is missed at exit."""


class _ProgramFailedError(ModelError):
    """The program ended with an exit code other than 0."""

    def __init__(self, program: str, exit_code: int, stdout: str, stderr: str) -> None:
        self.lines = strip_terminal_codes(f"{stdout.strip()}\n{stderr.strip()}").splitlines()
        # An indented line is a hint or a stack frame below the actual message.
        messages = [line for line in self.lines if line[:1].strip()]
        cause = messages[-1][:_MAX_CAUSE_LENGTH] if messages else "no message"
        super().__init__(f"`{program}` failed with exit code {exit_code}: {cause}")


def find_installed_coding_agents() -> list[str]:
    """Return the model names of the clients on `PATH`, such as `client:claude`. None is run."""
    return [
        f"client:{name}" for name, client in CODING_CLIENTS.items() if shutil.which(client.program)
    ]


def make_command_llm_backend(
    command_line: str, workspace: Workspace
) -> Callable[[str], ModelCompletion]:
    """Return a function that sends a prompt to the program of a command line."""
    try:
        program, *arguments = _split_command_line(command_line)
    except ValueError as error:
        raise ModelUnavailableError(f"cannot parse the command `{command_line}`: {error}") from None
    command = [_find_program(program, workspace), *arguments]
    return lambda prompt: _run_program(command, program, prompt, {})


def make_coding_agent_backend(spec: str, workspace: Workspace) -> Callable[[str], ModelCompletion]:
    """Return a function that sends a prompt to a coding client.

    `spec` is `NAME` or `NAME:MODEL`. Without a model, the client uses its own default.
    """
    name, _, model = spec.partition(":")
    if name not in CODING_CLIENTS:
        choices = ", ".join(CODING_CLIENTS)
        raise ModelUnavailableError(f"unknown client '{name}'; choose one of {choices}")
    client = CODING_CLIENTS[name]
    command = [_find_program(client.program, workspace), *client.arguments]
    if model:
        command.append(f"--model={model}")

    def complete(prompt: str) -> ModelCompletion:
        try:
            completion = _run_program(command, client.program, prompt, client.environment)
        except _ProgramFailedError as error:
            raise _diagnose_coding_agent_failure(client, error, prompt) from None
        last_paragraph = completion.text.strip().rpartition("\n\n")[2]
        notice = lexicon.compile_named_regex("client_errors", "token_limit").search(last_paragraph)
        if notice and notice[0] not in prompt:
            raise BadModelReplyError(f"the answer from `{client.program}` was cut off: {notice[0]}")
        return completion

    return complete


def _diagnose_coding_agent_failure(
    client: CodingAgentCli, error: _ProgramFailedError, prompt: str
) -> ModelError:
    """Return an error that gives the fix, if the client's output shows a known problem."""
    advice_by_problem = {
        "logged_out": f"is not logged in; run `{client.login_command}` to log in",
        "unknown_option": "lacks an option that kei needs; update it, or use a command: model",
    }
    prompt_lines = set(prompt.splitlines())  # Codex echoes the prompt
    for problem, advice in advice_by_problem.items():
        pattern = lexicon.compile_named_regex("client_errors", problem)
        for line in reversed(error.lines):
            if line not in prompt_lines and pattern.search(line):
                cause = line.strip()[:_MAX_CAUSE_LENGTH]
                return ModelUnavailableError(f"`{client.program}` {advice}. Its message: {cause}")
    return error


def _split_command_line(command_line: str) -> list[str]:
    """Split a command line as a POSIX shell does. On Windows, a backslash is not an escape."""
    lexer = shlex.shlex(command_line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""
    return list(lexer)


def _find_program(program: str, workspace: Workspace) -> str:
    """Return the absolute path of a program, given its name or its path from the workspace root."""
    found = shutil.which(str(workspace.absolute(program)) if os.path.dirname(program) else program)
    if not found:
        raise ModelUnavailableError(f"cannot find `{program}`; install it, or choose another model")
    # Windows searches the current folder before `PATH`, and that may be a cloned repository.
    if sys.platform == "win32" and not os.path.isabs(found):
        raise ModelUnavailableError(
            f"refusing to run {found} from the current folder; remove it, or give its path in a"
            " command: model"
        )
    return os.path.abspath(found)


def _run_program(
    command: Sequence[str], program: str, prompt: str, environment: Mapping[str, str]
) -> ModelCompletion:
    """Run a command in an empty folder, and return its output. `program` names it in errors."""
    with tempfile.TemporaryDirectory(prefix="kei-", ignore_cleanup_errors=True) as folder:
        try:
            exit_code, stdout, stderr = _send_prompt_to_subprocess(
                command, folder, prompt, environment
            )
        except subprocess.TimeoutExpired as error:
            raise ModelTimeoutError(f"`{program}` gave no answer in {error.timeout:g} s") from None
        except OSError as error:
            raise ModelUnavailableError(f"cannot run `{program}`: {error.strerror}") from None
    if exit_code:
        raise _ProgramFailedError(program, exit_code, stdout, stderr)
    return ModelCompletion(stdout)


def _send_prompt_to_subprocess(
    command: Sequence[str], folder: str, prompt: str, environment: Mapping[str, str]
) -> tuple[int, str, str]:
    with _start_lock:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **environment, "PWD": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # gives it a process group to kill; ignored on Windows
        )
        _running_pids.add(process.pid)
    with process:
        try:
            stdout, stderr = process.communicate(prompt, timeout=ANSWER_TIMEOUT_SECONDS)
        except BaseException:  # a timeout, or Ctrl-C, which does not reach another session
            _kill_process_tree(process.pid)
            raise
        finally:
            _running_pids.discard(process.pid)
    return process.returncode, stdout, stderr


def _kill_process_tree(pid: int) -> None:
    """Kill a program and the processes that it started."""
    if sys.platform == "win32":
        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run([taskkill, "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        # macOS raises PermissionError if every process in the group has already exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


@atexit.register
def _kill_running_programs() -> None:
    """Stop the programs of other threads at exit, since only the main thread receives Ctrl-C."""
    _start_lock.acquire()  # never released, so that no thread starts another program
    for pid in tuple(_running_pids):
        _kill_process_tree(pid)
