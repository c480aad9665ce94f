import pytest

from kei_pipeline.check.report import CheckReport
from kei_pipeline.notices import ErrorNotice, Notice
from tests.support import Project

NAME = "docs/a, b: 100%.md"


@pytest.fixture
def output(project):
    project.write("rules/voice.md", 'Never write "in order to".\n\nBe kind to the reader.\n')
    project.write(NAME, "🙂 Run in order to see.\n\nStop in order\nto rest.\n")
    return lambda form: project.kei("check", NAME, "--no-model", "--format", form).stdout


@pytest.fixture
def nested(project):
    """A workspace in the folder `apps/web` of the repository `project`."""
    workspace = Project(project.root / "apps/web")
    workspace.write("rules/voice.md", 'Never write "leverage".\n')
    project.commit("Start")
    return workspace


@pytest.fixture
def incomplete():
    """A report with two errors, of which one has a location, and a plain warning."""
    errors = ErrorNotice("guards.toml", 2, "is unusable"), ErrorNotice(None, None, "no rules")
    return CheckReport(warnings=(*errors, Notice("a.md", 1, "is long")))
