"""Shared test helpers: a temporary project, third-party data, and the live Ollama server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kei_pipeline.cli.main import main
from kei_pipeline.workspace import open_workspace

REPOSITORY = Path(__file__).parents[1]
CASES = REPOSITORY / "tests" / "cases"
SHARED = Path(os.environ.get("KEI_SHARED_DATA") or REPOSITORY.parent / "shared" / "data")
LIVE_OLLAMA = os.environ.get("KEI_TEST_OLLAMA")
LIVE_REQUIRED = bool(os.environ.get("KEI_TEST_REQUIRE_LIVE"))
KEI = [sys.executable, "-m", "kei_pipeline"]


def shared_data(relative):
    """Return a path in the third-party data, or skip the test if the data is not there."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs {relative} in ../shared/data")
    return SHARED / relative


def skip_or_fail(reason):
    """Skip a test that needs a real service, or fail it if KEI_TEST_REQUIRE_LIVE is set."""
    (pytest.fail if LIVE_REQUIRED else pytest.skip)(reason)


class Project:
    """A workspace in a temporary folder, with methods for what a user does in one."""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    @property
    def workspace(self):
        return open_workspace(self.root)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def copy(self, folder, to="."):
        """Copy a folder's files into the project. The copies are always writable."""
        for file in folder.rglob("*"):
            if file.is_file():
                self.write(Path(to) / file.relative_to(folder), file.read_bytes())
        return self

    def kei(self, *arguments, stdin=None, exit_code=0):
        """Run a command in this process, from the root, and check its exit code unless None."""
        argv = ["-C", str(self.root), *map(str, arguments)]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            result = CliRunner().invoke(main, argv, input=stdin, catch_exceptions=False)
        assert exit_code in (None, result.exit_code), result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self.kei(*arguments, "--json", **options).stdout)

    def git(self, *arguments, **environment):
        process = subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            env=os.environ | environment,
            check=True,
            capture_output=True,
            encoding="utf-8",
        )
        return process.stdout.strip()

    def commit(self, message, date="2026-01-01T12:00:00Z"):
        """Commit all files and return the commit's id. The first call creates the repository."""
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        self.git("commit", "-q", "--allow-empty", "-m", message, **dates)
        return self.git("rev-parse", "HEAD")

    def clone(self, folder, *options):
        """Return a fresh clone, as a teammate or CI has it."""
        self.git("clone", "-q", *options, self.root.as_uri(), str(folder))
        return Project(folder)

    def remove(self, name):
        path = self.root / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()
