"""The GitHub Action: linted, and its steps run on local repositories as a runner would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from kei_pipeline import __version__
from tests.support import REPOSITORY, Project, skip_or_fail

FOLDER = REPOSITORY / ".github/actions/check"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text(encoding="utf-8"))
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
NO_COMMIT = "0" * 40
BAD = "We leverage it.\n"


def find_tool(name):
    path = os.pathsep.join([str(REPOSITORY / ".local/actionlint/bin"), os.environ["PATH"]])
    return shutil.which(name, path=path) or skip_or_fail(f"needs {name}, which .ci/run installs")


def actionlint(project, workflow):
    """Return the problems of a workflow, in a repository that has the action."""
    project.copy(FOLDER, ".github/actions/check")
    project.write(".github/workflows/kei.yml", workflow)
    project.git("init", "-q")
    command = [find_tool("actionlint"), "-shellcheck", find_tool("shellcheck")]
    process = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert bool(process.returncode) == bool(process.stdout), process.stderr
    return process.stdout


def test_the_workflow_in_the_docs_passes_actionlint(project):
    page = (REPOSITORY / "docs/integrations.md").read_text(encoding="utf-8")
    (workflow,) = re.findall(r"```yaml\n(name: kei\n.*?)```", page, re.S)
    assert actionlint(project, workflow) == ""
    # actionlint checks an action's metadata and inputs only if the action is local.
    local = workflow.replace("OWNER/kei/", "./").replace("check@main", "check")
    assert actionlint(project, local) == ""
    assert "is not defined" in actionlint(project, local.replace("build-check", "other"))
    assert [name for name in ACTION["inputs"] if f"| `{name}` |" not in page] == []


def test_the_steps_of_the_action_pass_actionlint(project):
    """actionlint skips the steps of a composite action, so they become those of a workflow."""
    inputs = {name: spec | {"type": "string"} for name, spec in ACTION["inputs"].items()}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflow = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"check": job}})
    assert actionlint(project, workflow) == ""
    assert "not defined" in actionlint(project, workflow.replace("inputs.fail-on", "inputs.other"))
    assert "SC2086" in actionlint(project, workflow.replace(r"\"$source\"", "$source"))


def test_the_script_passes_shellcheck():
    command = [find_tool("shellcheck"), FOLDER / "check.sh"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "")


def test_no_expression_is_put_into_shell_text():
    assert [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")] == []


def run_step(name, folder, context, **variables):
    """Run a step with the variables of its `env`. `context` maps an expression to its value."""

    def evaluate(expression):
        names = expression.removeprefix("${{").removesuffix("}}").split("||")
        return next(filter(None, (context.get(name.strip()) for name in names)), "")

    (temp := folder.parent / "temp").mkdir(exist_ok=True)
    for file in ("output", "summary"):
        (temp / file).write_text("")
    environment = {
        **os.environ,
        "GITHUB_ACTION_PATH": str(FOLDER),
        "GITHUB_WORKSPACE": str(folder),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "RUNNER_TEMP": str(temp),
        **{key: evaluate(value) for key, value in STEPS[name]["env"].items()},
        **variables,
    }
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return SimpleNamespace(
        status=process.returncode,
        log=process.stdout + process.stderr,
        marked=sorted(re.findall(r"^::warning file=(.*?),line=(\d+)", process.stdout, re.M)),
        outputs=dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines()),
        summary=(temp / "summary").read_text(encoding="utf-8"),
    )


@pytest.mark.slow
def test_the_action_installs_its_own_copy_of_kei(project, tmp_path):
    source = Project(tmp_path / "action source")
    for name in Project(REPOSITORY).git("ls-files", "-z").strip("\0").split("\0"):
        if (REPOSITORY / name).is_file() and not name.startswith("tests/"):
            source.write(name, (REPOSITORY / name).read_bytes())
    result = run_step(
        "install",
        project.root,
        {"steps.python.outputs.python-path": sys.executable},
        GITHUB_ACTION_PATH=str(source.root / ".github/actions/check"),
        PIP_NO_DEPS="1",  # the pinned dependencies are those that run this test
    )
    assert result.status == 0, result.log
    kei = Path(result.outputs["kei"])
    assert kei.is_file()
    assert list(kei.parents[1].glob(f"lib/*/site-packages/kei_pipeline-{__version__}.dist-info"))


class Runner:
    """Checks out a commit of `origin` in a subfolder of the job's folder, and runs the action."""

    def __init__(self, origin, folder):
        self.origin, self.folder = origin, folder

    def check_out(self, sha, *, shallow=True):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.sha, self.clone = sha, Project(self.folder / "my repo")
        self.clone.git("init", "-q")
        self.clone.git("remote", "add", "origin", self.origin.root.as_uri())
        history = ["--depth=1"] if shallow else ["+refs/heads/*:refs/remotes/origin/*"]
        self.clone.git("fetch", "-q", "origin", sha, *history)
        self.clone.git("checkout", "-q", sha)
        return self

    def run(self, event, payload=(), branch="main", **inputs):
        values = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
        values["workspace"] = "my repo/apps/web"
        values |= {name.replace("_", "-"): value for name, value in inputs.items()}
        context = {
            "steps.install.outputs.kei": shutil.which("kei"),
            "github.event.repository.default_branch": "main",
            **{f"github.event.{name}": value for name, value in dict(payload).items()},
            **{f"inputs.{name}": value for name, value in values.items()},
        }
        github = {"EVENT_NAME": event, "SHA": self.sha, "REF": f"refs/heads/{branch}"}
        variables = {f"GITHUB_{name}": value for name, value in github.items()}
        return run_step("check", self.folder, context, **variables)


@pytest.fixture
def runner(project, nested, tmp_path):
    nested.write("old.md", BAD)
    nested.write("page.md", "".join(f"Paragraph {number}.\n\n" for number in range(5)))
    project.commit("Add pages")
    return Runner(project, tmp_path / "job")


def add_page(project, name):
    project.write(f"apps/web/{name}.md", BAD)
    return project.commit(f"Add {name}")


def pages(*names):
    return [(f"apps/web/{name}.md", "1") for name in names]


@pytest.mark.parametrize("shallow", [True, False])
def test_a_pull_request_is_marked_at_its_head_and_uploaded_at_its_merge(
    project, nested, runner, shallow
):
    base, page = project.git("rev-parse", "HEAD"), nested.read("page.md")
    add_page(project, "on-main")
    project.git("switch", "-qc", "topic")
    nested.write("page.md", page + BAD)
    head = project.commit("Add leverage")
    project.git("switch", "-q", "main")
    nested.write("page.md", "# Title\n\n" + page)
    project.commit("Add a title")
    project.git("switch", "-qc", "merge")
    project.git("merge", "-q", "--no-edit", "topic")

    runner.check_out(project.git("rev-parse", "HEAD"), shallow=shallow)
    payload = {"pull_request.base.sha": base, "pull_request.head.sha": head}
    result = runner.run("pull_request", payload, upload_sarif="true")
    assert (result.status, result.marked) == (1, [("apps/web/page.md", "11")]), result.log
    assert f"commit:{head[:12]}:1" in result.summary

    (run,) = json.loads(Path(result.outputs["sarif-file"]).read_bytes())["runs"]
    locations = [entry["locations"][0]["physicalLocation"] for entry in run["results"]]
    assert [
        (at["artifactLocation"]["uri"], str(at["region"]["startLine"])) for at in locations
    ] == [
        *pages("old", "on-main"),
        ("apps/web/page.md", "13"),
    ]
    assert result.outputs["checkout-path"] == str(runner.clone.root)
    assert result.outputs["category"] == "kei/apps/web/"
    assert set(re.findall(r"steps\.check\.outputs\.([\w-]+)", str(ACTION))) == set(result.outputs)


def test_a_merge_group(project, runner):
    base, _, head = (add_page(project, name) for name in "abc")
    payload = {"merge_group.base_sha": base, "merge_group.head_sha": head}
    assert runner.check_out(head).run("merge_group", payload).marked == pages("b", "c")


def test_pushes_to_a_branch(project, runner):
    def push(before, after):
        result = runner.check_out(after).run("push", {"before": before}, "topic")
        assert result.status == bool(result.marked), result.log
        return result.marked

    project.git("switch", "-qc", "topic")
    assert push(NO_COMMIT, project.git("rev-parse", "HEAD")) == []
    first, second = add_page(project, "a"), add_page(project, "b")
    assert push(NO_COMMIT, second) == pages("a", "b")
    assert push(first, second) == pages("b")
    project.git("switch", "-q", "main")
    add_page(project, "on-main")
    project.git("rebase", "-q", "main", "topic")
    assert push(second, project.git("rev-parse", "HEAD")) == pages("a", "b")


def test_pushes_to_the_default_branch(project, runner):
    def push(before):
        runner.check_out(project.git("rev-parse", "HEAD"))
        return runner.run("push", {"before": before}).marked

    before, replaced = add_page(project, "a"), add_page(project, "b")
    assert push(before) == pages("b")
    project.git("reset", "-q", "--hard", before)
    add_page(project, "c")
    assert push(replaced) == pages("c")
    assert push("1" * 40) == push(NO_COMMIT) == pages("a", "c", "old")


def test_the_inputs_choose_the_commits_and_what_fails(project, nested, runner):
    nested.write("kei.toml", '[export]\ntargets = ["codex"]\n')
    nested.kei("build")
    runner.check_out(add_page(project, "a"))
    result = runner.run("schedule", fail_on="none", build_check="true")
    assert (result.status, result.marked, result.outputs) == (0, pages("a", "old"), {}), result.log
    assert runner.run("workflow_dispatch", commits="HEAD").marked == pages("a")
    runner.clone.write("apps/web/rules/voice.md", 'Never write "synergy".\n')
    assert runner.run("schedule").status == 0
    assert runner.run("schedule", build_check="true").status == 1


def test_a_shallow_checkout_that_cannot_be_deepened_fails_with_the_cause(project, runner, tmp_path):
    before = project.git("rev-parse", "HEAD")
    runner.check_out(project.commit("Change nothing"))
    runner.clone.git("remote", "set-url", "origin", str(tmp_path / "gone"))
    result = runner.run("push", {"before": before})
    assert result.status == 2
    assert re.fullmatch(r"::error .*shallow checkout.*fetch-depth: 0.*gone.*\n", result.log)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"fail_on": "all"}, "fail-on must be 'guard' or 'none', not 'all'"),
        ({"build_check": "yes"}, "build-check must be 'true' or 'false'"),
        ({"workspace": "$HOME\n100%"}, "'$HOME%0A100%25' is not a folder"),
        ({"workspace": "."}, "is not in a git checkout"),
        ({"commits": "nowhere..HEAD"}, "nowhere..HEAD"),
    ],
)
def test_a_bad_input_fails_with_the_cause(project, runner, inputs, cause):
    result = runner.check_out(project.git("rev-parse", "HEAD")).run("schedule", **inputs)
    assert result.status == 2
    assert cause in result.log.splitlines()[-1]
