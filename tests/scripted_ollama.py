"""A fake Ollama server on loopback, for testing faults. It says nothing about accuracy.

    with ScriptedOllama(judge=lambda rule, sentence: 0.9 if "sorry" in sentence else 0) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)

Set `server.script` to a function of the request's body to take over `/api/chat`: it returns a
reply's JSON, a `(status, body)` pair, `HANG`, `DIE`, `TRICKLE`, or None for the usual answer.
"""

import json
import math
import re
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kei_pipeline import lexicon

HANG, DIE, TRICKLE = "hang", "die", "trickle"

CALIBRATION_PAIRS = lexicon.load_toml("judge")["pair"]
_BAD_TEXTS = {pair["rule"]: pair["bad"] for pair in CALIBRATION_PAIRS}
_QUESTION = re.compile(
    r"Rule: (?P<rule>.*?)\n\n(?:Code:\n```\n|[\w ]+: )(?P<text>.*?)(?:\n```)?\n\nDoes it break",
    re.DOTALL,
)


def judge_blame(rule, sentence):
    return 0.9 if "blame" in rule and "You broke" in sentence else 0


def chat_reply(content, **more):
    """Return a complete reply from `/api/chat`."""
    message = {"role": "assistant", "content": content}
    return {"message": message, "done": True, "done_reason": "stop", **more}


def prompt_text(body):
    return body["messages"][-1]["content"]


def parse_question(body):
    """Return the rule of a request from the judge, with its question and context, and the text."""
    match = _QUESTION.match(prompt_text(body))
    return match.groups() if match else ("", "")


def is_calibration(body):
    return parse_question(body)[0].partition("\n")[0] in _BAD_TEXTS


class ScriptedOllama:
    """`judge(rule, text)` returns the probability of a violation.

    The calibration is answered by `calibration`: the probabilities for a violation and for other
    texts.
    """

    def __init__(self, judge=lambda rule, sentence: 0):
        self.judge = judge
        self.calibration = (0.99, 0)
        self.script = lambda body: None
        self.models = {"qwen2.5:7b": "digest-1", "all-minilm:latest": "digest-2"}
        self.context = 32768
        self.requests = []
        self.authorizations = set()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.scripted = self
        self.host = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def bodies(self, path="/api/chat"):
        return [body for requested, body in self.requests if requested == path]

    @property
    def questions(self):
        """The rule and the text of each chat request, except those of the calibration."""
        return [parse_question(body) for body in self.bodies() if not is_calibration(body)]

    def reply(self, path, body):
        self.requests.append((path, body))
        if path == "/api/tags":
            return {"models": [{"name": n, "digest": d} for n, d in self.models.items()]}
        if path == "/api/show":
            return {"model_info": {"llama.context_length": self.context}}
        if path == "/api/embed":
            return {"embeddings": [_vector(text) for text in body["input"]]}
        return self.script(body) or self._answer(body)

    def _answer(self, body):
        rule, text = parse_question(body)
        if is_calibration(body):
            yes = self.calibration[text != _BAD_TEXTS[rule.partition("\n")[0]]]
        else:
            yes = self.judge(rule, text)
        yes = min(max(yes, 1e-9), 1 - 1e-9)
        top = [{"token": t, "logprob": math.log(p)} for t, p in (("Yes", yes), ("No", 1 - yes))]
        return chat_reply("Yes" if yes > 0.5 else "No", logprobs=[{"top_logprobs": top}])


def _vector(text):
    """Return a bag-of-words vector, so that texts with shared words are similar."""
    vector = [0.0] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 64] += 1
    length = math.hypot(*vector) or 1
    return [value / length for value in vector]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        scripted = self.server.scripted
        scripted.authorizations.add(self.headers.get("Authorization"))
        sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        reply = scripted.reply(self.path, json.loads(sent) if sent else None)
        with suppress(OSError):  # the client may have given up
            if reply == HANG:
                scripted._closing.wait()
            elif reply in (DIE, TRICKLE):
                self._send(200, b'{"message": ', length=100_000)
                while reply == TRICKLE and not scripted._closing.wait(0.02):
                    self.wfile.write(b" ")
            else:
                status, body = reply if isinstance(reply, tuple) else (200, reply)
                self._send(status, body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_GET(self):
        self.do_POST()

    def _send(self, status, data, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
