"""`kei install git`, with real git running the hooks."""

import subprocess

import pytest
import yaml

from kei_pipeline.app.install.git_hooks import diagnose_git_hooks
from tests.support import REPOSITORY, Project

RULE = "# Debugging\n\nNever commit a call to `breakpoint()`.\n"


@pytest.fixture
def repository(project):
    project.write("rules/debugging.md", RULE)
    project.commit("Start")
    return project


def commit(project, name="app.py"):
    project.write(name, "breakpoint()\n")
    project.git("add", "-A")
    argv = ["git", "commit", "-m", "Add the app"]
    return subprocess.run(argv, cwd=project.root, capture_output=True, encoding="utf-8")


def test_git_hooks_advise_and_stop_a_commit_only_when_asked(repository):
    repository.kei("install", "git", "--fail-on", "guard")
    assert commit(repository).returncode == 1
    repository.kei("install", "git")
    assert repository.json("install", "git")["changed"] == []
    process = commit(repository)
    assert process.returncode == 0
    assert "app.py:1:1" in process.stderr
    repository.kei("install", "git", "--undo")
    assert not (repository.root / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("is_gate", [False, True])
@pytest.mark.parametrize("cause", ["not valid TOML", "kei is not installed"])
def test_a_check_that_cannot_run_stops_a_commit_only_in_a_gate(
    repository, monkeypatch, cause, is_gate
):
    repository.kei("install", "git", *(["--fail-on", "guard"] if is_gate else []))
    if cause == "not valid TOML":
        repository.write("kei.toml", "nonsense")
    else:
        repository.git("config", "kei.python", "/usr/bin/false")
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
    process = commit(repository)
    assert process.returncode == is_gate
    assert cause in process.stderr
    assert ("git commit --no-verify" in process.stderr) == is_gate


def test_removing_the_gate_gives_a_warning(repository):
    repository.kei("install", "git", "--fail-on", "guard")
    assert "no longer stop a commit" in repository.kei("install", "git").stderr


def test_doctor_reports_a_lost_or_outdated_block(repository):
    def problems():
        return [str(notice) for notice in diagnose_git_hooks(repository.workspace)]

    assert problems() == []
    repository.kei("install", "git", "--fail-on", "guard")
    assert problems() == []
    repository.remove(".git/hooks/commit-msg")
    repository.write(".git/hooks/pre-commit", "#!/bin/sh\n# kei:begin .\nkei check\n# kei:end\n")
    assert problems() == [
        ".git/hooks/pre-commit: kei's block is outdated; run `kei install git --fail-on guard`",
        ".git/hooks/commit-msg: kei's block is missing; run `kei install git --fail-on guard`",
    ]
    assert "block is outdated" in repository.kei("doctor", exit_code=None).stdout
    repository.kei("install", "git", "--undo")
    assert problems() == []
    assert "kei" not in repository.read(".git/config")


@pytest.mark.parametrize(
    "script",
    [
        '#!/usr/bin/env bash\nset -e\necho "ran $(basename "$0")" >&2\nexit 1\n',
        '#!/usr/bin/env python3\nraise SystemExit("ran pre-commit")\n',
    ],
)
def test_an_existing_hook_still_runs_and_is_restored(repository, script):
    repository.git("config", "core.hooksPath", ".githooks")
    repository.write(".githooks/pre-commit", script).chmod(0o755)
    repository.kei("install", "git")
    process = commit(repository)
    assert process.returncode == 1
    assert "app.py:1:1" in process.stderr
    assert "ran pre-commit\n" in process.stderr
    repository.kei("install", "git", "--undo")
    assert [hook.name for hook in (repository.root / ".githooks").iterdir()] == ["pre-commit"]
    assert repository.read(".githooks/pre-commit") == script


def test_a_linked_hook_is_not_edited(repository):
    shared = repository.write("shared.sh", "#!/bin/sh\n")
    hook = repository.root / ".git/hooks/commit-msg"
    hook.symlink_to(shared)
    repository.kei("install", "git")
    assert shared.read_text(encoding="utf-8") == "#!/bin/sh\n"
    repository.kei("install", "git", "--undo")
    assert hook.readlink() == shared


def test_a_workspace_below_the_top_of_a_worktree(project, tmp_path):
    project.write("my app/rules/debugging.md", RULE)
    project.commit("Start")
    project.git("worktree", "add", str(tmp_path / "tree"))
    Project(tmp_path / "tree/my app").kei("install", "git")
    assert "\napp.py:1:1" in "\n" + commit(Project(tmp_path / "tree"), "my app/app.py").stderr


def test_hooks_outside_the_repository_must_be_allowed(repository, tmp_path):
    repository.git("config", "core.hooksPath", str(tmp_path / "everyone"))
    assert "outside the workspace" in repository.kei("install", "git", exit_code=2).stderr
    assert not (tmp_path / "everyone").exists()


def test_the_pre_commit_manifest_is_valid_and_its_commands_run(repository):
    from pre_commit.clientlib import load_manifest

    manifest = REPOSITORY / ".pre-commit-hooks.yaml"
    assert len(load_manifest(str(manifest))) == 2
    staged, message = yaml.safe_load(manifest.read_text(encoding="utf-8"))
    repository.write("app.py", "breakpoint()\n")
    repository.git("add", "app.py")
    assert "app.py:1:1" in repository.kei(*staged["entry"].split()[1:]).stdout
    file = repository.write(".git/COMMIT_EDITMSG", "Add the app\n")
    repository.kei(*message["entry"].split()[1:], *message["args"], file)
