import os
from contextlib import closing

import pytest

from tests.clients.sessions import SESSIONS
from tests.llm.offline_client import link_client


@pytest.fixture(params=SESSIONS)
def session(request, project, tmp_path_factory, monkeypatch):
    """A real client that is ready to start in `project`."""
    programs = tmp_path_factory.mktemp("bin")
    link_client(request.param, programs)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
    with closing(SESSIONS[request.param](project.root, programs / "client.log")) as session:
        yield session
