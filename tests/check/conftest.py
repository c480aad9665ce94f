import pytest

from tests.scripted_ollama import ScriptedOllama, blames


@pytest.fixture
def ollama(monkeypatch):
    with ScriptedOllama(blames) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        yield server
