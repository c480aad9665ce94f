"""Run git and read its output.

A folder outside a repository, or on a machine without git, is treated as having no history.
"""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.records import Commit
from kei_pipeline.roots import find_nearest_with

# A repository's own settings must not run programs or change the output that is parsed here.
_SETTINGS = (
    "core.fsmonitor=false",
    "core.quotePath=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
)


def run_git(root: Path, *arguments: str, stdin: str = "", settings: Iterable[str] = ()) -> bytes:
    """Return git's output. A failure raises `KeiError` with git's own message."""
    import subprocess

    command = ["git", *(part for s in (*_SETTINGS, *settings) for part in ("-c", s)), *arguments]
    data, environment = os.fsencode(stdin), _make_environment(root)
    try:
        process = subprocess.run(
            command, cwd=root, env=environment, input=data, capture_output=True
        )
    except OSError as error:
        raise KeiError(f"cannot run git: {error.strerror}") from None
    if process.returncode != 0:
        message = process.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise KeiError(f"git {arguments[0]}: {message.removeprefix('fatal: ') or 'failed'}")
    return process.stdout


def _make_environment(root: Path) -> dict[str, str] | None:
    """Return the environment for git, or None to inherit it.

    In a worktree's hooks git sets GIT_DIR. Without GIT_WORK_TREE, git would then treat the current
    folder as the top of the working tree.
    """
    if "GIT_DIR" not in os.environ or (top := find_repository_root(root)) is None:
        return None
    folders = {name: str(top / os.environ.get(name, "")) for name in ("GIT_DIR", "GIT_WORK_TREE")}
    return {**os.environ, **folders}


def find_repository_root(root: Path) -> Path | None:
    """Return the top folder of the working tree that contains `root`, if there is one."""
    top = find_nearest_with(".git", str(root))
    return Path(top) if top else None


def try_git(root: Path, *arguments: str, stdin: str = "") -> str | None:
    """Return git's output as text, or None if it fails or there is no repository."""
    if find_repository_root(root) is None:
        return None
    try:
        return run_git(root, *arguments, stdin=stdin).decode(errors="replace")
    except KeiError:
        return None


def read_head_commit_hash(root: Path) -> str:
    """Return the hash of the current commit, or an empty string if there is none."""
    return (try_git(root, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip()


def list_committed_files(root: Path) -> set[str]:
    """Return the files under the root that are in the current commit."""
    return set((try_git(root, "ls-tree", "-r", "-z", "--name-only", "HEAD") or "").split("\0")[:-1])


def list_staged_files(root: Path) -> tuple[str, ...]:
    listed = try_git(root, "diff", "--cached", "--name-only", "--relative", "--no-ext-diff", "-z")
    return tuple((listed or "").split("\0")[:-1])


def is_ancestor_commit(root: Path, older: str, newer: str) -> bool:
    return (
        try_git(root, "merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None
    )


def read_commits(root: Path, revisions: str, limit: int) -> list[Commit]:
    """Return the commits that change files under the root, newest first, without merges."""
    pathspec = [] if (root / ".git").exists() else ["."]
    options = ["--no-merges", "--name-only", "--relative", "--no-renames", f"--max-count={limit}"]
    log_format = "--format=%x00%H%x00%at%x00%s%x00%b%x00"
    log = try_git(root, "log", *options, log_format, "--end-of-options", revisions, "--", *pathspec)
    parts = (log or "").split("\0")[1:]
    return [
        Commit(sha, format_timestamp(int(seconds)), subject, body.strip(), _nonempty_lines(paths))
        for sha, seconds, subject, body, paths in zip(*[iter(parts)] * 5, strict=False)
    ]


def _nonempty_lines(text: str) -> tuple[str, ...]:
    return tuple(line for line in text.split("\n") if line)


def format_timestamp(seconds: float) -> str:
    """Format a Unix time as the store does: ISO 8601 in UTC, which sorts as text."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
