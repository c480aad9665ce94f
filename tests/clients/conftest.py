import os
from contextlib import closing

import pytest

from tests.clients.sessions import SESSIONS
from tests.llm.offline_client import link_client

HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}


@pytest.fixture(params=SESSIONS)
def session(request, project, tmp_path_factory, monkeypatch):
    """A real client that is ready to start in `project`."""
    programs = tmp_path_factory.mktemp("bin")
    link_client(request.param, programs)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
    with closing(SESSIONS[request.param](project.root, programs / "client.log")) as session:
        yield session


@pytest.fixture
def install(project, session):
    """Return a function that installs kei for the session's client, with no model, and builds."""

    def install_and_build(*options):
        project.kei("install", session.name, *options)
        hooks = HOOK_FILES[session.name]
        project.write(hooks, project.read(hooks).replace("kei hook", "kei hook --no-model"))
        project.kei("build")
        project.commit("Install kei")

    return install_and_build
