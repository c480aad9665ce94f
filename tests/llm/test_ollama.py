import base64
import json
import math
import os
import subprocess
import sys
from contextlib import closing
from email.utils import formatdate

import httpx
import pytest

from kei_pipeline.llm.ollama import ChatRequest, ModelInfo, OllamaServer, connect_ollama
from kei_pipeline.llm.ollama_address import parse_ollama_address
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


def ask_for_json(ollama, model=MODEL, seconds=60):
    reply = ollama.chat(model, "Is it?", schema=SCHEMA, window=4096, max_tokens=10, seconds=seconds)
    return json.loads(reply.text)


class MockedNetwork:
    """Replaces the network, for a test that needs response headers or the default address.

    It plays the `responses` in order, and repeats the last. It is also the clock.
    """

    def __init__(self):
        self.responses, self.requests, self.delays = [], [], []

    def respond(self, request):
        self.requests.append(request)
        response = self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]
        if isinstance(response, Exception):
            raise response
        return response

    def sleep(self, seconds):
        self.delays.append(seconds)

    def monotonic(self):
        return sum(self.delays)

    def time(self):
        return 0


@pytest.fixture
def network(monkeypatch):
    network = MockedNetwork()
    monkeypatch.setattr(httpx, "HTTPTransport", lambda verify: httpx.MockTransport(network.respond))
    monkeypatch.setattr("kei_pipeline.llm.ollama_http.time", network)
    return network


def failure(status, error="not now", headers=None):
    return httpx.Response(status, json={"error": error}, headers=headers)


def ask(host="127.0.0.1", seconds=60):
    with closing(OllamaServer(parse_ollama_address(host))) as server:
        return server.yes_probability(prompt(seconds=seconds))


def test_a_proxy_never_sees_the_text(scripted, monkeypatch):
    with ScriptedOllama() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.host}")
        with connect_ollama([scripted.host], "all-minilm") as connection:
            assert connection.model == ModelInfo("all-minilm", "digest-2", 32768)
    assert proxy.requests == []


def test_the_key_goes_only_to_the_host_that_was_named(scripted, monkeypatch):
    with ScriptedOllama() as other:
        monkeypatch.setenv("OLLAMA_API_KEY", "secret")
        monkeypatch.setenv("OLLAMA_HOST", other.host)
        monkeypatch.setenv("HTTP_PROXY", f"http://{other.host}")
        with connect_ollama([scripted.host], "all-minilm") as connection:
            assert len(connection.servers[0].embed(connection.model, ["one", "two"])) == 2
    assert other.requests == []
    assert scripted.authorizations == {"Bearer secret"}


def test_the_default_host_gets_no_key(network, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    network.responses = [httpx.Response(200, json={"models": [{"name": "m"}]})]
    with connect_ollama([], "m"):
        pass
    sent = {(r.url.netloc, r.headers.get("Authorization")) for r in network.requests}
    assert sent == {(b"127.0.0.1:11434", None)}


def test_a_redirect_is_not_followed(network, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    network.responses = [httpx.Response(307, headers={"Location": "http://127.0.0.1:2/api/chat"})]
    with pytest.raises(ModelUnavailableError, match="set OLLAMA_HOST to the final address"):
        ask()
    assert len(network.requests) == 1


@pytest.mark.parametrize(
    ("host", "status", "detail", "fix"),
    [
        ("127.0.0.1", 401, "secret is unknown", r"401: \*\*\* is unknown\); check OLLAMA_API_KEY"),
        ("me:secret@127.0.0.1", 403, "", r"403\); check the user name and password"),
        ("", 401, "unauthorized", "set both OLLAMA_HOST and OLLAMA_API_KEY.*ollama signin"),
    ],
)
def test_refused_access_is_explained(network, monkeypatch, host, status, detail, fix):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    network.responses = [failure(status, detail)]
    with pytest.raises(ModelUnavailableError, match=f"refused access .*{fix}") as raised:
        ask(host)
    assert "secret" not in str(raised.value)
    assert len(network.requests) == 1


def test_a_password_in_an_address_is_sent_instead_of_the_key(scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "unused")
    with connect_ollama([f"http://user:s#c@r%2Ft@{scripted.host}"], "all-minilm") as connection:
        connection.servers[0].embed(connection.model, ["one"])
    assert scripted.authorizations == {f"Basic {base64.b64encode(b'user:s#c@r/t').decode()}"}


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
        "import os; from kei_pipeline.llm.ollama import connect_ollama\n"
        f"with connect_ollama([{scripted.host!r}], 'all-minilm') as found:"
        f" print(found.model.context, os.environ[{name!r}])"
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
    assert ask_for_json(ollama, ModelInfo("m", "d", context=2048)) == {}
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
        ask_for_json(ollama)


@pytest.mark.parametrize("fault", [HANG, TRICKLE])
def test_a_reply_that_never_ends_times_out(scripted, ollama, fault):
    scripted.script = lambda body: fault
    with pytest.raises(ModelTimeoutError):
        ask_for_json(ollama, seconds=0.2)


def test_complete_json_followed_by_padding_is_accepted(scripted, ollama):
    scripted.script = lambda body: chat_reply('{"a": 1}' + "\n" * 40, done_reason="length")
    assert ask_for_json(ollama) == {"a": 1}


def test_a_crashed_runner_is_retried(scripted, ollama):
    replies = iter([(500, {"error": "runner crashed"}), chat_reply("{}")])
    scripted.script = lambda body: next(replies)
    assert ask_for_json(ollama) == {}


@pytest.mark.parametrize("status", [429, 502, 503])
def test_a_temporary_failure_is_retried_with_a_doubling_delay(network, status):
    network.responses = [*[failure(status)] * 6, httpx.Response(200, json=chat_reply("Yes"))]
    assert ask() == 1
    assert network.delays == [0.5, 1, 2, 4, 8, 8]


def test_an_embedding_waits_for_a_busy_server(network):
    network.responses = [failure(503), httpx.Response(200, json={"embeddings": [[1.0]]})]
    assert OllamaServer(parse_ollama_address("")).embed(MODEL, ["one"]) == [[1.0]]


@pytest.mark.parametrize(
    ("header", "delay"),
    [("7", 7), (formatdate(20, usegmt=True), 20), ("0", 0.5), ("soon", 0.5), ("nan", 0.5)],
)
def test_the_server_can_ask_for_a_longer_delay(network, header, delay):
    busy = failure(429, headers={"Retry-After": header})
    network.responses = [busy, httpx.Response(200, json=chat_reply("Yes"))]
    assert (ask(), network.delays) == (1, [delay])


@pytest.mark.parametrize(
    ("responses", "seconds", "waited"),
    [
        ([failure(503)], 5, 3.5),
        ([failure(503)], 900, 119.5),
        ([failure(429, headers={"Retry-After": "3600"})], 900, 0),
        ([failure(503), httpx.ReadTimeout("")], 0.6, 0.5),
    ],
)
def test_a_server_that_stays_busy_is_called_busy(network, responses, seconds, waited):
    network.responses = list(responses)
    with pytest.raises(ModelUnavailableError, match=r"is busy \(HTTP \d+: not now\); try again"):
        ask(seconds=seconds)
    assert sum(network.delays) == waited


def test_a_slow_reply_after_a_short_wait_is_a_timeout(network):
    network.responses = [failure(503), httpx.ReadTimeout("")]
    with pytest.raises(ModelTimeoutError):
        ask()


def test_a_server_error_is_retried_only_once(network):
    network.responses = [failure(500)]
    with pytest.raises(ModelUnavailableError, match="failed with HTTP 500: not now"):
        ask()
    assert (len(network.requests), network.delays) == (2, [])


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


def thinking_reply(thinking, content="", **more):
    return chat_reply(content, **more) | {"message": {"content": content, "thinking": thinking}}


def first_token(token, content):
    """Return a reply of one token, in which "No" is a distant alternative."""
    top = [{"token": token, "logprob": -0.001}, {"token": "No", "logprob": -20.0}]
    logprobs = [{"token": token, "top_logprobs": top}]
    return chat_reply(content, done_reason="length", eval_count=1, logprobs=logprobs)


@pytest.mark.parametrize(
    "reply",
    [
        first_token("<|channel|>", ""),
        first_token("<think>", "<think>"),
        chat_reply("", done_reason="length"),
        chat_reply("", eval_count=12),
        thinking_reply("Okay", done_reason="length"),
    ],
)
def test_a_model_that_always_thinks_cannot_be_the_judge(scripted, ollama, reply):
    scripted.script = lambda body: reply
    with pytest.raises(ModelUnavailableError, match=r"always thinks.*cannot be the judge"):
        ollama.yes_probability(prompt())


def serve_template(network, rendered):
    replies = [
        first_token("Okay", "Okay"),
        {"capabilities": ["completion", "thinking"], "model_info": {}},
        {"_debug_info": {"rendered_template": rendered}, "done": False},
        first_token("Okay", "Okay"),
    ]
    network.responses = [httpx.Response(200, json=reply) for reply in replies]
    return OllamaServer(parse_ollama_address(""))


def test_a_model_whose_template_starts_the_thinking_cannot_be_the_judge(network):
    with pytest.raises(ModelUnavailableError, match="cannot be the judge"):
        serve_template(network, "Is it?\nassistant\n<think>\n").yes_probability(prompt())


def test_a_model_that_can_stop_thinking_is_examined_once(network):
    server = serve_template(network, "Is it?\nassistant\n<think>\n\n</think>\n")
    assert [server.yes_probability(prompt()) for _ in range(2)] == [0, 0]
    assert len(network.requests) == 4


def test_white_space_before_an_answer_is_not_thinking(scripted, ollama):
    scripted.script = lambda body: first_token("\n", "")
    assert ollama.yes_probability(prompt()) == 0


@pytest.mark.parametrize(
    ("text", "reply", "answer"),
    [
        ("Count.", thinking_reply("Easy.", "One."), "One."),
        ("Count.", chat_reply("<think>Easy.</think>\n\nOne."), "One."),
        ("Count.", chat_reply("Easy.\n</think>\n\n  One."), "  One."),
        ("Fix: Ends at </think>", chat_reply("It ends at </think>."), "It ends at </think>."),
        ("Name a tag.", chat_reply('["</think>"]'), '["</think>"]'),
    ],
)
def test_a_full_answer_has_no_thinking(scripted, ollama, text, reply, answer):
    scripted.script = lambda body: reply
    assert ollama.chat(MODEL, text, window=2048, max_tokens=10).text == answer


def test_a_model_may_think_if_its_json_is_lost_otherwise(scripted, ollama):
    lost, found = chat_reply("", eval_count=3), thinking_reply("Easy.", "{}")
    scripted.script = lambda body: lost if body["think"] is False else found
    assert ollama.chat(MODEL, "Count.", schema=SCHEMA, window=2048, max_tokens=10).text == "{}"


def test_thinking_that_uses_every_token_is_reported(scripted, ollama):
    scripted.script = lambda body: thinking_reply("Hard.", done_reason="length")
    with pytest.raises(BadModelReplyError, match="still thinking; raise `window`"):
        ollama.chat(MODEL, "Count.", window=2048, max_tokens=10)
    assert len(scripted.bodies()) == 1


def test_a_local_name_for_a_cloud_model_is_refused(scripted):
    listed = {"models": [{"name": "mine:latest", "digest": "d", "remote_host": "elsewhere"}]}
    scripted.reply = lambda path, body: listed
    with pytest.raises(ModelUnavailableError, match="runs in the cloud"):
        OllamaServer(parse_ollama_address(scripted.host)).find_model("mine")


def test_only_hosts_with_the_same_digest_are_used(scripted, closed_port):
    with ScriptedOllama() as other:
        other.models[MODEL.name] = "older"
        with connect_ollama(
            [f"127.0.0.1:{closed_port}", scripted.host, other.host], MODEL.name
        ) as found:
            assert [server.name for server in found.servers] == [f"Ollama at {scripted.host}"]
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
