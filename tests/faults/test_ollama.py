"""When Ollama fails, every command that uses it ends, reports why, and changes no file."""

import pytest

from kei_pipeline.llm.ollama_http import OllamaHttp
from tests.faults.inputs import BIBLE, BLUEPRINT, DRAFT
from tests.scripted_ollama import DIE, HANG, ScriptedOllama, chat_reply

MODEL = ("--model", "qwen2.5:7b")
BUDGET = ("--budget", "0.5")
EXIT_CODES = {
    ("check", DRAFT, *BUDGET): 0,
    ("check", "--commit-msg", "message.txt", *BUDGET): 0,
    ("eval", "guide", *BUDGET): 0,
    ("brand", "import", "elsewhere/acme"): 0,
    ("navigate", "--blueprint", BLUEPRINT, *MODEL): 0,
    ("compile", *MODEL): 2,
    ("fix", DRAFT, "--write", "--no-model", "--fixer", "qwen2.5:7b"): 2,
    ("brand", "build", BIBLE, *MODEL): 0,
}
MAX_WAITS = 6


@pytest.fixture
def ollama(monkeypatch):
    """A server that lists its models, and fails all other requests. Timeouts are shortened."""
    call = OllamaHttp.call

    def call_with_short_timeout(http, path, body, seconds):
        return call(http, path, body, 0.1 if seconds > 60 else seconds)

    with ScriptedOllama() as server:
        normal_reply, server.waits = server.reply, 0

        def reply(path, body):
            if path in ("/api/tags", "/api/show"):
                return normal_reply(path, body)
            server.waits += 1
            return server.fault

        server.reply = reply
        monkeypatch.setattr(OllamaHttp, "call", call_with_short_timeout)
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        yield server


@pytest.mark.parametrize("fault", [DIE, HANG])
@pytest.mark.parametrize("arguments", EXIT_CODES, ids=lambda arguments: " ".join(arguments[:2]))
def test_a_failing_ollama_is_reported_and_not_retried_for_long(example, ollama, arguments, fault):
    ollama.fault = fault
    example.write("guide/rules/style.md", "## Words\n\nNever blame the reader.\n")
    example.write(BLUEPRINT, '{"content_blueprint": [{"order": 1, "section_id": "undecided"}]}')
    kept = [DRAFT, "guards.toml", "brands/tidepool/rules/rule_tidepool_passage_prices.json"]
    before = list(map(example.read, kept))
    output = example.kei(*arguments, exit_code=EXIT_CODES[arguments]).output
    assert f"Ollama at {ollama.host} " in output
    assert fault == DIE or ollama.waits <= MAX_WAITS
    assert list(map(example.read, kept)) == before


def test_a_busy_ollama_is_called_busy(example, ollama):
    ollama.fault = (503, {"error": "the queue is full"})
    output = example.kei("check", DRAFT, *BUDGET).output
    assert f"Ollama at {ollama.host} is busy (HTTP 503: the queue is full)" in output
    assert "restart" not in output


def test_a_model_that_always_thinks_is_asked_once(example, monkeypatch):
    with ScriptedOllama() as server:
        server.script = lambda body: chat_reply("", done_reason="length")
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        output = example.kei("check", DRAFT).output
    assert "always thinks before it answers, so it cannot be the judge" in output
    assert len(server.bodies()) == 1
