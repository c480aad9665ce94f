import base64
import math
import os
import subprocess
import sys

import pytest

from kei_pipeline.llm.ollama import ChatRequest, ModelInfo, OllamaServer, connect_ollama
from kei_pipeline.llm.types import BadModelReplyError, ModelTimeoutError, ModelUnavailableError
from tests.scripted_ollama import DIE, HANG, TRICKLE, ScriptedOllama, chat_reply

MODEL = ModelInfo("qwen2.5:7b", "digest-1")
SCHEMA = {"type": "object"}


@pytest.fixture
def scripted():
    with ScriptedOllama() as server:
        yield server


@pytest.fixture
def ollama(scripted):
    with connect_ollama([scripted.host], MODEL.name) as connection:
        yield connection.servers[0]


def prompt(text="Is it?", model=MODEL, window=4096, seconds=60):
    return ChatRequest(model, text, "", window, seconds)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("gpu1", "http://gpu1:11434"),
        ("gpu1:8000", "http://gpu1:8000"),
        (":8000", "http://127.0.0.1:8000"),
        ("[::1]", "http://[::1]:11434"),
        (' "http://gpu1:8000/" ', "http://gpu1:8000"),
        ("https://gpu1/ollama", "https://gpu1/ollama"),
    ],
)
def test_a_host_is_parsed_as_ollama_parses_it(host, url):
    assert OllamaServer(host).url == url


@pytest.mark.parametrize("host", ["gpu1:port", "ftp://gpu1", "[::1"])
def test_an_invalid_address_is_refused(host):
    with pytest.raises(ModelUnavailableError, match="is not a valid Ollama address"):
        OllamaServer(host)


def test_a_password_in_an_address_is_not_shown():
    assert OllamaServer("http://user:secret@gpu1:8000").name == "Ollama at gpu1:8000"


def test_a_proxy_never_sees_the_text(scripted, monkeypatch):
    with ScriptedOllama() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.host}")
        with connect_ollama([scripted.host], "all-minilm") as connection:
            assert connection.model == ModelInfo("all-minilm", "digest-2", 32768)
    assert proxy.requests == []


def test_the_package_sends_no_key_and_uses_no_host_from_the_environment(scripted, monkeypatch):
    with ScriptedOllama() as other:
        monkeypatch.setenv("OLLAMA_API_KEY", "for-the-cloud")
        monkeypatch.setenv("OLLAMA_HOST", other.host)
        monkeypatch.setenv("HTTP_PROXY", f"http://{other.host}")
        with connect_ollama([scripted.host], "all-minilm") as connection:
            assert len(connection.servers[0].embed(connection.model, ["one", "two"])) == 2
    assert other.requests == []
    assert scripted.authorizations == {None}


def test_a_password_in_an_address_is_sent_with_every_request(scripted):
    with connect_ollama([f"http://user:secret@{scripted.host}"], "all-minilm") as connection:
        connection.servers[0].embed(connection.model, ["one"])
    assert scripted.authorizations == {f"Basic {base64.b64encode(b'user:secret').decode()}"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OLLAMA_HOST", "127.0.0.1:port"),
        ("ALL_PROXY", "socks4://127.0.0.1:{closed_port}"),
        ("SSL_CERT_FILE", "missing.pem"),
    ],
)
def test_the_package_loads_in_an_environment_that_it_rejects(scripted, closed_port, name, value):
    value = value.format(closed_port=closed_port)
    code = (
        "import os; from kei_pipeline.llm.ollama import OllamaServer;"
        f"print(OllamaServer({scripted.host!r}).find_model('all-minilm').context,"
        f" os.environ[{name!r}])"
    )
    environment = os.environ | {name: value}
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=environment, encoding="utf-8"
    )
    assert output.split() == ["32768", value]


@pytest.mark.parametrize("vectors", [None, [], [[]], [["a"]], [[1.0], [1.0]]], ids=str)
def test_malformed_embeddings_are_refused(scripted, ollama, vectors):
    scripted.reply = lambda path, body: {"embeddings": vectors}
    with pytest.raises(BadModelReplyError, match="one vector per text"):
        ollama.embed(MODEL, ["a lone surrogate: \ud800"])


def test_an_embedding_that_never_ends_times_out(scripted, ollama):
    scripted.reply = lambda path, body: TRICKLE
    with pytest.raises(ModelTimeoutError):
        ollama.embed(MODEL, ["one"], seconds=0.2)


def test_a_request_disables_truncation_and_respects_the_context_length(scripted, ollama):
    scripted.script = lambda body: chat_reply("{}")
    assert ollama.chat_json(prompt(model=ModelInfo("m", "d", context=2048)), SCHEMA, 10) == {}
    (body,) = scripted.bodies()
    assert (body["truncate"], body["shift"], body["options"]["num_ctx"]) == (False, False, 2048)


def test_examples_are_sent_as_turns_before_the_question(scripted, ollama):
    scripted.script = lambda body: chat_reply("Yes")
    examples = (("Is snow cold?", "Yes"), ("Is fire cold?", "No"))
    ollama.yes_probability(ChatRequest(MODEL, "Is ice cold?", "Be brief.", 4096, 60, examples))
    assert [(m["role"], m["content"]) for m in scripted.bodies()[0]["messages"]] == [
        ("system", "Be brief."),
        ("user", "Is snow cold?"),
        ("assistant", "Yes"),
        ("user", "Is fire cold?"),
        ("assistant", "No"),
        ("user", "Is ice cold?"),
    ]


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (chat_reply("{}", prompt_eval_count=4096), BadModelReplyError, "too long"),
        (chat_reply("{}", prompt_eval_count=2050), BadModelReplyError, "too long"),
        (
            (400, {"error": "the input length exceeds the context length"}),
            BadModelReplyError,
            "too long",
        ),
        (chat_reply("{}", done_reason="length"), BadModelReplyError, "cut off"),
        (chat_reply("{}", done=False), BadModelReplyError, "mid-reply"),
        ({"message": None}, BadModelReplyError, "no message"),
        ({"error": "out of memory"}, BadModelReplyError, "out of memory"),
        ((200, b"<html>"), BadModelReplyError, "is a web page"),
        ((404, {"error": "not found"}), ModelUnavailableError, "ollama pull qwen2.5:7b"),
        ((500, {"error": "runner crashed"}), ModelUnavailableError, "runner crashed"),
        (DIE, ModelUnavailableError, "mid-reply"),
    ],
)
def test_an_unusable_reply_is_refused(scripted, ollama, reply, error, message):
    scripted.script = lambda body: reply
    with pytest.raises(error, match=message):
        ollama.chat_json(prompt(), SCHEMA, 10)


@pytest.mark.parametrize("fault", [HANG, TRICKLE])
def test_a_reply_that_never_ends_times_out(scripted, ollama, fault):
    scripted.script = lambda body: fault
    with pytest.raises(ModelTimeoutError):
        ollama.chat_json(prompt(seconds=0.2), SCHEMA, 10)


def test_complete_json_followed_by_padding_is_accepted(scripted, ollama):
    scripted.script = lambda body: chat_reply('{"a": 1}' + "\n" * 40, done_reason="length")
    assert ollama.chat_json(prompt(), SCHEMA, 10) == {"a": 1}


def test_a_crashed_runner_is_retried(scripted, ollama):
    replies = iter([(500, {"error": "runner crashed"}), chat_reply("{}")])
    scripted.script = lambda body: next(replies)
    assert ollama.chat_json(prompt(), SCHEMA, 10) == {}


@pytest.mark.parametrize(("status", "delays"), [(503, [0.5, 1, 2, 4]), (500, [])])
def test_chat_waits_for_a_busy_server(scripted, ollama, monkeypatch, status, delays):
    slept = []
    monkeypatch.setattr("kei_pipeline.llm.ollama_http.time.sleep", slept.append)
    scripted.script = lambda body: (status, {"error": "not now"})
    with pytest.raises(ModelUnavailableError, match="not now"):
        ollama.chat(prompt().model, "Count.", window=2048, max_tokens=10)
    assert (slept, len(scripted.bodies())) == (delays, max(len(delays) + 1, 2))


def test_the_spellings_of_an_answer_are_added_up(scripted, ollama):
    probabilities = {"Yes": 0.2, " yes": 0.1, "NO": 0.1, "Not": 0.3, "The": 0.3}
    top = [{"token": token, "logprob": math.log(p)} for token, p in probabilities.items()]
    scripted.script = lambda body: chat_reply("Not", logprobs=[{"top_logprobs": top}])
    assert ollama.yes_probability(prompt()) == pytest.approx(0.75)
    assert "format" not in scripted.bodies()[0]


def test_without_logprobs_the_word_decides(scripted, ollama):
    replies = iter([chat_reply("Yes"), chat_reply("no."), chat_reply("Maybe")])
    scripted.script = lambda body: next(replies)
    assert [ollama.yes_probability(prompt()), ollama.yes_probability(prompt())] == [1, 0]
    with pytest.raises(BadModelReplyError, match="neither yes nor no"):
        ollama.yes_probability(prompt())


def test_a_local_name_for_a_cloud_model_is_refused(scripted):
    listed = {"models": [{"name": "mine:latest", "digest": "d", "remote_host": "elsewhere"}]}
    scripted.reply = lambda path, body: listed
    with pytest.raises(ModelUnavailableError, match="runs in the cloud"):
        OllamaServer(scripted.host).find_model("mine")


def test_only_hosts_with_the_same_digest_are_used(scripted, closed_port):
    with ScriptedOllama() as other:
        other.models[MODEL.name] = "older"
        with connect_ollama(
            [f"127.0.0.1:{closed_port}", scripted.host, other.host], MODEL.name
        ) as found:
            assert [server.url for server in found.servers] == [f"http://{scripted.host}"]
    assert "ollama serve" in found.host_errors[0]
    assert "another version" in found.host_errors[1]


@pytest.mark.live
class TestRealOllama:
    @pytest.fixture
    def real(self, live_ollama):
        with connect_ollama([live_ollama], "smollm2:135m") as connection:
            yield connection.servers[0], connection.model

    def test_a_model_has_a_digest_and_a_context_length(self, real):
        assert (len(real[1].digest), real[1].context) == (64, 8192)

    def test_a_long_prompt_is_refused_and_not_truncated(self, real):
        server, model = real
        with pytest.raises(BadModelReplyError, match="too long"):
            server.yes_probability(prompt("shelf " * 5000, model))

    def test_logprobs_give_a_probability(self, real):
        server, model = real
        assert 0 < server.yes_probability(prompt("Is snow cold? Answer yes or no.", model)) < 1

    def test_curly_quotes_do_not_change_an_embedding(self, live_ollama):
        with connect_ollama([live_ollama], "all-minilm") as found:
            curly, straight, empty = found.servers[0].embed(found.model, ["don’t", "don't", ""])
        assert curly == pytest.approx(straight, abs=1e-3)
        assert math.hypot(*empty) == pytest.approx(1, abs=1e-3)
