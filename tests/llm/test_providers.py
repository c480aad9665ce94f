import json
import shlex
import socket
import sys

import pytest

from kei_pipeline.errors import KeiError
from kei_pipeline.llm import command, hosted
from kei_pipeline.llm.providers import CompletionRequest, open_strong_model, qualify_model_flag
from kei_pipeline.llm.types import HOSTED_PROVIDERS
from tests.llm.scripted_api import scripted_api, serve_script

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}


def ask(project, name, prompt="Count.", schema=None):
    (reply,) = open_strong_model(name, project.workspace).ask([CompletionRequest(prompt, schema)])
    return reply


def python_command(code):
    return "command:" + shlex.join([sys.executable, "-c", code])


def test_a_command_reads_the_prompt_in_an_empty_folder_with_no_shell(project):
    code = "import json, os, sys; print(json.dumps([sys.stdin.read(), os.listdir(), sys.argv[1:]]))"
    prompt = "é" * 200_000
    reply = ask(project, python_command(code) + " $HOME ; *", prompt)
    assert json.loads(reply.text) == [prompt, [], ["$HOME", ";", "*"]]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise SystemExit('no credit')", "exit code 1: no credit"),
        ("pass", "an empty answer"),
        ("print('Sorry.')", "is not JSON"),
    ],
)
def test_a_failure_is_returned_as_a_reply(project, code, reason):
    reply = ask(project, python_command(code), schema=SCHEMA)
    assert reply.status == "failed"
    assert reason in reply.reason


def test_a_command_that_hangs_is_killed(project, monkeypatch):
    monkeypatch.setattr(command, "ANSWER_TIMEOUT_SECONDS", 0.2)
    assert "no answer in 0.2 s" in ask(project, "command:sleep 60").reason


@pytest.mark.parametrize(
    "answer", ['{"a": 1}', 'So {x}:\n```json\n{"a": 1}\n```\nOK', 'So: {"a": 1}.']
)
def test_json_is_found_among_remarks(project, answer):
    assert ask(project, python_command(f"print({answer!r})"), schema=SCHEMA).data == {"a": 1}


def test_a_folder_request_is_pending_until_it_is_answered(project):
    assert ask(project, "folder:asks", schema=SCHEMA).status == "pending"
    (request,) = (project.root / "asks").iterdir()
    answer = request.name.replace("request.md", "answer.json")
    assert all(
        part in request.read_text(encoding="utf-8")
        for part in (answer, "Count.", json.dumps(SCHEMA))
    )

    project.write(f"asks/{answer}", '{"a": 1}\r\n'.encode("utf-16"))
    assert ask(project, "folder:asks", schema=SCHEMA).data == {"a": 1}
    assert ask(project, "folder:asks", "Count again.", SCHEMA).status == "pending"


def test_an_answer_that_links_outside_is_not_read(project, home):
    waiting = ask(project, "folder:asks").reason.removeprefix("waiting for ")
    (home / "private").write_text("mine", encoding="utf-8")
    (project.root / waiting).symlink_to(home / "private")
    reply = ask(project, "folder:asks")
    assert (reply.status, reply.text) == ("failed", "")


@pytest.mark.parametrize("name", ["anthropic:scripted", "openai:scripted", "gemini:scripted"])
def test_a_hosted_model_answers_or_fails_in_one_line(project, monkeypatch, name):
    with scripted_api(monkeypatch) as server:
        server.script = lambda asked: '{"a": 1}'
        assert ask(project, name, schema=SCHEMA).data == {"a": 1}
        assert "Count." in server.asked[0].text
        server.script = lambda asked: (
            503 if len(server.asked) < (3 if "gemini" in name else 6) else "At last."
        )
        assert ask(project, name).text == "At last."
        server.script = lambda asked: 401
        reply = ask(project, name)
    assert reply.status == "failed"
    assert "401" in reply.reason
    assert "\n" not in reply.reason


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", "no model is specified"),
        ("folder:", "is incomplete"),
        ("command:no-such-program -p", "cannot find `no-such-program`"),
        ("command:say 'it", "cannot parse the command"),
        ("anthropic:any", "needs an API key: set ANTHROPIC_API_KEY"),
        ("gemini:any", "needs an API key: set GEMINI_API_KEY or GOOGLE_API_KEY"),
    ],
)
def test_a_missing_requirement_is_reported_when_the_model_is_opened(project, name, message):
    with pytest.raises(KeiError, match=message):
        open_strong_model(name, project.workspace)


@pytest.mark.parametrize("provider", HOSTED_PROVIDERS)
def test_the_gemini_key_goes_only_to_gemini(project, monkeypatch, provider):
    with scripted_api(monkeypatch) as server:
        server.script = lambda asked: "Hello."
        assert ask(project, f"{provider}:scripted").text == "Hello."
    (asked,) = server.asked
    is_gemini = provider in ("gemini", "google")
    assert asked.google_key == ("gemini-key" if is_gemini else None)
    assert "gemini-key" not in f"{asked.authorization} {asked.text}"


def test_the_gemini_key_does_not_follow_a_redirect(project, monkeypatch):
    listener = socket.create_server(("127.0.0.1", 0))
    with scripted_api(monkeypatch) as server, serve_script(listener, lambda _: "Hello.") as other:
        server.moved_to = f"http://127.0.0.1:{other.server_address[1]}"
        server.script = lambda asked: 307
        assert ask(project, "gemini:scripted").status == "failed"
    assert (len(server.asked), other.asked) == (1, [])


@pytest.mark.parametrize("provider", HOSTED_PROVIDERS)
def test_a_repository_cannot_name_a_hosted_model(project, provider):
    project.write("kei.toml", f"[models]\nstrong = '{provider}:any'")
    assert not project.workspace.settings.strong_model


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("claude-sonnet-5-5", "anthropic:"),
        ("gpt-6.1-sol", "openai:"),
        ("gemini-2.5-pro", "gemini:"),
        ("gpt-oss", ""),
        ("gpt-oss-safeguard", ""),
        ("claude-like:7b", ""),
        ("gpt-fans/tiny", ""),
        ("gemma3", ""),
        ("openai:gpt-6.1-sol", ""),
    ],
)
def test_a_bare_hosted_name_in_a_flag_gets_its_provider(name, prefix):
    assert qualify_model_flag(name) == prefix + name


def test_a_missing_extra_says_how_to_install_it(project, monkeypatch):
    monkeypatch.setattr(hosted, "find_spec", lambda name: None)
    with pytest.raises(KeiError, match=r"kei-pipeline\[models\]"):
        open_strong_model("openai:any", project.workspace)


def test_an_absent_ollama_is_a_failure(project):
    assert "ollama serve" in ask(project, "qwen2.5:7b").reason


@pytest.mark.live
def test_ollama_follows_the_schema(project, live_ollama):
    assert isinstance(ask(project, "smollm2:135m", "Set a to 1.", SCHEMA).data["a"], int)


@pytest.mark.parametrize(
    ("provider", "stop_reason"),
    [
        ("openai", "length"),
        ("openai", "content_filter"),
        ("anthropic", "max_tokens"),
        ("anthropic", "model_context_window_exceeded"),
        ("anthropic", "refusal"),
        ("gemini", "MAX_TOKENS"),
        ("google", "SAFETY"),
    ],
)
def test_an_answer_that_the_provider_cut_off_fails(project, monkeypatch, provider, stop_reason):
    pytest.importorskip("pydantic_ai")
    with scripted_api(monkeypatch) as server:
        server.script, server.stop_reason = lambda request: "The first half", stop_reason
        reply = ask(project, f"{provider}:scripted")
    assert reply.status == "failed"
    assert "cut off" in reply.reason
