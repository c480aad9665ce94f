"""`kei install git` beside the real husky, lefthook, simple-git-hooks and pre-commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kei_pipeline.app.install.git_hooks import diagnose_git_hooks
from kei_pipeline.app.install.lefthook_config import LefthookConfig
from tests.support import REPOSITORY, Project, skip_or_fail

MODULES = REPOSITORY / ".local/tools/node_modules"
NODE = shutil.which("node")
PROGRAMS = {
    "husky": ["husky/bin.js"],
    "husky-8": ["husky-8/lib/bin.js", "install"],
    "lefthook": ["lefthook/bin/index.js"],
    "simple-git-hooks": ["simple-git-hooks/cli.js"],
}
RULE = "# Debugging\n\nNever commit a call to `breakpoint()`.\n"
GATE = ("install", "git", "--fail-on", "guard")
HUSKY_8_START = '#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n'
LEFTHOOK_JOBS = "# Ours\npre-commit:\n  jobs:\n    - run: echo own hook ran # keep\n"
RELEASED_BLOCK = """\
# kei:begin .
kei_python=/home/ann/venv/bin/python
if [ ! -d . ]; then :
elif command -v kei >/dev/null; then kei -C . check --no-model --staged || :
fi
# kei:end
"""


@pytest.fixture
def repository(project, monkeypatch):
    """A repository on a machine where kei is not on PATH."""
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    project.write("rules/debugging.md", RULE)
    project.commit("Start")
    return project


def run_tool(project, tool, *arguments):
    script, *first = PROGRAMS[tool]
    if not NODE or not (MODULES / script).exists():
        skip_or_fail(f"needs Node, and {tool} in .local/tools: see .ci/run")
    argv = [NODE, MODULES / script, *first, *arguments]
    process = subprocess.run(argv, cwd=project.root, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def commit(project, text="breakpoint()\n", name="app.py"):
    project.write(name, text)
    project.git("add", "-A")
    argv = ["git", "commit", "-m", "Add the app"]
    process = subprocess.run(argv, cwd=project.root, capture_output=True, encoding="utf-8")
    return process.returncode, process.stdout + process.stderr


def assert_stopped(project, name="app.py"):
    code, output = commit(project, name=name)
    assert (code, output.count("app.py:1:1")) == (1, 1), output


def add_released_block(project, name):
    first, rest = project.read(name).split("\n", 1)
    project.write(name, f"{first}\n{RELEASED_BLOCK}{rest}")


@pytest.mark.parametrize(
    ("tool", "folder", "root", "start"),
    [("husky", "web/.husky", "my app", ""), ("husky-8", ".husky", ".", HUSKY_8_START)],
)
def test_the_gate_survives_husky_and_is_undone(repository, tool, folder, root, start):
    own = f"{start}# Ours\necho own hook ran"
    repository.write(f"{folder}/pre-commit", own).chmod(0o755 if start else 0o644)
    workspace = Project(repository.root / root)
    workspace.write("rules/debugging.md", RULE)
    run_tool(repository, tool, folder)
    workspace.kei(*GATE)
    run_tool(repository, tool, folder)
    assert workspace.json(*GATE)["changed"] == []
    assert diagnose_git_hooks(workspace.workspace) == []
    assert repository.read(f"{folder}/pre-commit").startswith(f"{start}# kei:begin")
    assert_stopped(repository, f"{root}/app.py")
    code, output = commit(repository, "pass\n", f"{root}/app.py")
    assert (code, output.count("own hook ran")) == (0, 1), output
    workspace.kei("install", "git", "--undo")
    assert repository.read(f"{folder}/pre-commit") == own
    assert sorted(os.listdir(repository.root / folder)) == ["_", "pre-commit"]


@pytest.mark.parametrize("install", [("husky",), ("lefthook", "install")])
def test_the_committed_gate_works_for_a_teammate(repository, tmp_path, monkeypatch, install):
    if install == ("husky",):
        repository.write(".husky/pre-commit", "true\n")
    else:
        repository.write("lefthook.yml", LEFTHOOK_JOBS)
    repository.git("add", "-A")
    repository.kei(*GATE)  # before the manager has installed its hooks
    assert_stopped(repository)
    repository.remove("app.py")
    repository.git("add", "-A")
    repository.git("commit", "--no-verify", "-m", "Add the gate")
    assert sys.executable not in repository.git("show")

    repository.git("clone", ".", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    run_tool(clone, *install)
    code, output = commit(clone)
    assert code == 1
    assert "kei is not installed" in output
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    assert_stopped(clone)
    assert clone.json(*GATE)["changed"] == [".git/config"]


@pytest.mark.parametrize(
    ("install", "generated", "moved_to"),
    [
        (("husky",), ".husky/_/pre-commit", ".husky/pre-commit"),
        (("lefthook", "install"), ".git/hooks/pre-commit", ".lefthook/pre-commit/kei.sh"),
    ],
)
def test_a_block_in_a_generated_script_is_moved(repository, install, generated, moved_to):
    repository.write("lefthook.yml", LEFTHOOK_JOBS)
    run_tool(repository, *install)
    original = repository.read(generated)
    add_released_block(repository, generated)
    assert moved_to in [notice.path for notice in diagnose_git_hooks(repository.workspace)]
    repository.kei("install", "git")
    assert repository.read(generated) == original
    assert "# kei:begin" in repository.read(moved_to)


def test_a_block_above_the_line_of_husky_8_is_moved_below_it(repository):
    repository.write(".husky/pre-commit", HUSKY_8_START).chmod(0o755)
    run_tool(repository, "husky-8")
    add_released_block(repository, ".husky/pre-commit")
    repository.kei("install", "git")
    assert repository.read(".husky/pre-commit").startswith(f"{HUSKY_8_START}# kei:begin")
    assert "/home/ann" not in repository.read(".husky/pre-commit")


def test_a_linked_husky_script_still_runs(repository):
    repository.write("shared.sh", "echo own hook ran; exit 1\n")
    run_tool(repository, "husky")
    (repository.root / ".husky/pre-commit").symlink_to("../shared.sh")
    repository.kei("install", "git")
    assert "own hook ran" in commit(repository)[1]


def test_the_gate_survives_lefthook_in_a_worktree(repository, tmp_path):
    repository.write("lefthook.yml", LEFTHOOK_JOBS)
    repository.write("my app/rules/debugging.md", RULE)
    repository.commit("Add lefthook")
    repository.git("worktree", "add", "--detach", str(tmp_path / "my tree"))
    tree, workspace = Project(tmp_path / "my tree"), Project(tmp_path / "my tree/my app")
    run_tool(tree, "lefthook", "install")
    assert "run `lefthook install`" in workspace.kei(*GATE).stderr
    run_tool(tree, "lefthook", "install")
    assert workspace.json(*GATE)["changed"] == []
    assert diagnose_git_hooks(workspace.workspace) == []
    assert_stopped(tree, "my app/app.py")
    code, output = commit(tree, "pass\n", "my app/app.py")
    assert (code, "own hook ran" in output, "commit-msg" in output) == (0, True, True), output

    tree.kei("install", "git")
    workspace.kei("install", "git", "--undo")
    assert diagnose_git_hooks(tree.workspace) == []
    tree.kei("install", "git", "--undo")
    assert tree.read("lefthook.yml") == LEFTHOOK_JOBS
    assert not (tree.root / ".lefthook").exists()


def test_lefthook_does_not_displace_a_hook_that_it_does_not_manage(repository):
    repository.write("lefthook.yml", LEFTHOOK_JOBS)
    repository.write(".git/hooks/commit-msg", "#!/bin/sh\necho change id\n").chmod(0o755)
    run_tool(repository, "lefthook", "install")
    repository.kei(*GATE)
    run_tool(repository, "lefthook", "install")
    assert "echo change id" in repository.read(".git/hooks/commit-msg")
    assert diagnose_git_hooks(repository.workspace) == []
    repository.write("lefthook.yml", LEFTHOOK_JOBS)
    [problem] = diagnose_git_hooks(repository.workspace)
    assert str(problem).startswith("lefthook.yml: pre-commit does not run kei")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lefthook.yml", "# Nothing yet\n"),
        ("lefthook.yml", "pre-commit: # ours\r\n    commands:\r\n        a:\r\n            run: x"),
        (".lefthook.yaml", "pre-commit: {commands: {a: {run: x}}}\n\n# End\n"),
        ("lefthook-local.yml", "---\ncommit-msg:\n  # Fast\n  parallel: true\n"),
        (".config/lefthook.toml", '# Ours\n[pre-commit.commands.a]\nrun = "x"  # keep\n'),
        ("lefthook.json", "{}\n"),
        ("lefthook.jsonc", '{\n\t// Ours\n\t"pre-commit": {"commands": {"a": {"run": "x"}}}\n}\n'),
    ],
)
def test_each_form_of_lefthook_configuration_is_edited_and_restored(repository, name, text):
    path = repository.write(name, text)
    repository.kei("install", "git")
    assert run_tool(repository, "lefthook", "dump").count("kei.sh") == 2
    repository.kei("install", "git", "--undo")
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "lefthook.json",
            '{\n  "a": 1,\n  "pre-commit": {\n    "commands": {"kei": {"run": "RUN"}}\n  }\n}',
            '{\n  "a": 1\n}',
        ),
        (
            "lefthook.yml",
            "pre-commit:\n  commands:\n    # Ours\n    kei:\n      run: RUN\n      tags:\n"
            "        - a\n\n# Next\na: 1\n",
            "    # Ours\n\n# Next\na: 1\n",
        ),
    ],
)
def test_a_command_that_the_team_has_reformatted_is_removed(name, text, expected):
    config = LefthookConfig(Path(name), name, text.replace("RUN", "sh .lefthook/pre-commit/kei.sh"))
    config.remove_command("pre-commit")
    assert config.text == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\npre-commit: ]\n", "lefthook.yml:2: cannot be parsed"),
        ("- a\n", "must be a mapping"),
        ("pre-commit: 3\n", "must be mappings"),
        ("pre-commit: &a\n  piped: true\npre-push: *a\n", "runs `sh .lefthook/pre-commit/kei.sh`"),
        ("commit-msg:\n  commands:\n    kei:\n      run: x\n", "already has a command named kei"),
    ],
)
def test_a_lefthook_configuration_that_cannot_be_edited_changes_nothing(repository, text, message):
    repository.write("lefthook.yml", text)
    repository.commit("Add lefthook")
    assert message in repository.kei("install", "git", exit_code=2).stderr
    assert repository.git("status", "--short") == ""


def test_the_gate_survives_pre_commit(repository):
    repository.write(".pre-commit-config.yaml", "repos: []\n")
    install = [sys.executable, "-m", "pre_commit", "install"]
    subprocess.run(install, cwd=repository.root, check=True, capture_output=True)
    assert ".pre-commit-config.yaml" in repository.kei(*GATE).stderr
    subprocess.run(install, cwd=repository.root, check=True, capture_output=True)
    assert_stopped(repository)
    repository.kei("install", "git", "--undo")
    assert not (repository.root / ".git/hooks/pre-commit.legacy").exists()


def test_simple_git_hooks_gives_a_warning_and_doctor_notices_the_loss(repository):
    repository.write("package.json", '{"simple-git-hooks": {"pre-push": "true"}}')
    run_tool(repository, "simple-git-hooks")
    warning = repository.kei(*GATE).stderr
    assert "`kei check --no-model --fail-on guard --staged` for pre-commit" in warning
    run_tool(repository, "simple-git-hooks")
    problems = diagnose_git_hooks(repository.workspace)
    assert ["block is missing" in problem.message for problem in problems] == [True, True]


def test_the_script_of_overcommit_is_not_renamed(repository):
    script = "#!/usr/bin/env ruby\n# Entrypoint for Overcommit hook integration.\n"
    repository.write(".git/hooks/pre-commit", script).chmod(0o755)
    assert ".overcommit.yml" in repository.kei("install", "git", exit_code=2).stderr
    assert repository.read(".git/hooks/pre-commit") == script
