"""A model server on loopback that speaks the Anthropic, OpenAI, Gemini and Ollama APIs.

A script receives each request. It returns tool calls as `[(name, arguments)]`, a text, or an
HTTP status.
"""

import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

LOCAL_MODEL = "scripted:latest"
TOKENS_IN, TOKENS_OUT = 1000, 100


@dataclass
class RecordedRequest:
    body: dict
    authorization: str | None = None
    google_key: str | None = None

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def strings(self):
        """Every string in the request, without JSON's escapes."""
        return list(_walk_strings(self.body))

    @property
    def tools(self):
        groups = self.body.get("tools", ())
        tools = [tool for group in groups for tool in group.get("functionDeclarations", [group])]
        return [tool.get("function", tool).get("name") or tool["type"] for tool in tools]

    @property
    def turn(self):
        """How many replies the model has already given."""
        if "input" in self.body:
            return len(self.results)
        messages = self.body.get("contents") or self.body["messages"]
        return sum(message["role"] in ("assistant", "model") for message in messages)

    @property
    def results(self):
        """The text of every tool result so far."""
        found = [item["output"] for item in self.body.get("input", ()) if "output" in item]
        for content in self.body.get("contents", ()):
            responses = filter(None, (part.get("functionResponse") for part in content["parts"]))
            found += ["".join(_walk_strings(each["response"])) for each in responses]
        for message in self.body.get("messages", ()):
            if message["role"] == "tool":
                found.append(message["content"])
            elif isinstance(message.get("content"), list):
                blocks = (b for b in message["content"] if b["type"] == "tool_result")
                found += [_join_text(block["content"]) for block in blocks]
        return found


def _walk_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _walk_strings(item)


def _join_text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client left in mid-request
            super().handle()

    def do_GET(self):
        self._send({"models": [{"name": LOCAL_MODEL, "context_length": self.server.window}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        gemini = re.fullmatch(r"/v1beta/models/(.+):(streamG|g)enerateContent", path)
        if gemini:
            body["model"] = gemini[1]
        elif path not in ("/v1/messages", "/v1/chat/completions", "/v1/responses"):
            return self._send({}, 404)
        keys = (self.headers["Authorization"], self.headers["X-Goog-Api-Key"])
        self.server.asked.append(RecordedRequest(body, *keys))
        reply = self.server.script(RecordedRequest(body))
        if isinstance(reply, int):
            return self._send({"error": {"type": "api_error", "message": "scripted"}}, reply)
        if gemini:
            answer = _candidates(reply, self.server.context_tokens)
            answer["candidates"][0]["finishReason"] = self.server.stop_reason or "STOP"
            return self._send(f"data: {json.dumps(answer)}\n\n" if "stream" in path else answer)
        if path == "/v1/chat/completions":
            completion = _completion(body["model"], reply)
            if self.server.stop_reason:
                completion["choices"][0]["finish_reason"] = self.server.stop_reason
            return self._send(completion)
        if path == "/v1/responses":
            response = _response(body["model"], reply, self.server.context_tokens)
            return self._send(_response_events(response) if body.get("stream") else response)
        message = _message(body["model"], reply, self.server.context_tokens)
        message["stop_reason"] = self.server.stop_reason or message["stop_reason"]
        return self._send(_message_events(message) if body.get("stream") else message)

    def _send(self, content, status=200):
        streamed = isinstance(content, str)
        data = (content if streamed else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        if 300 <= status < 400:
            self.send_header("Location", self.server.moved_to + self.path)
        self.end_headers()
        self.wfile.write(data)


def _completion(model, reply):
    message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
    for name, given in () if isinstance(reply, str) else reply:
        call = {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        entry = {"id": uuid4().hex, "type": "function", "function": call}
        message.setdefault("tool_calls", []).append(entry)
    reason = "tool_calls" if "tool_calls" in message else "stop"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
    return {
        "id": uuid4().hex,
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": usage | {"total_tokens": TOKENS_IN + TOKENS_OUT},
    }


def _response(model, reply, tokens_in):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        output = [{"type": "message", "role": "assistant", "content": content}]
    else:
        output = [_response_call(name, given) for name, given in reply]
    about = {"id": uuid4().hex, "object": "response", "created_at": 1, "status": "completed"}
    usage = {"input_tokens": tokens_in, "output_tokens": TOKENS_OUT}
    usage["total_tokens"] = tokens_in + TOKENS_OUT
    return about | {"model": model, "output": output, "usage": usage}


def _response_call(name, given):
    """A tool in a namespace is named `namespace.tool`. A free-form tool is given a text."""
    namespace, _, name = name.rpartition(".")
    call = {"call_id": uuid4().hex, "name": name} | ({"namespace": namespace} if namespace else {})
    if isinstance(given, str):
        return call | {"type": "custom_tool_call", "input": given}
    return call | {"type": "function_call", "arguments": json.dumps(given)}


def _response_events(response):
    items = [("response.output_item.done", {"item": item}) for item in response["output"]]
    whole = {"response": response}
    return _stream([("response.created", whole), *items, ("response.completed", whole)])


def _candidates(reply, tokens_in):
    if isinstance(reply, str):
        parts = [{"text": reply}]
    else:
        parts = [{"functionCall": {"name": name, "args": given}} for name, given in reply]
    candidate = {"content": {"role": "model", "parts": parts}}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens_in}}


def _message(model, reply, tokens_in):
    if isinstance(reply, str):
        blocks = [{"type": "text", "text": reply}]
    else:
        blocks = [
            {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": arguments}
            for name, arguments in reply
        ]
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "end_turn" if isinstance(reply, str) else "tool_use",
        "usage": {"input_tokens": tokens_in, "output_tokens": TOKENS_OUT},
    }


def _message_events(message):
    events = [("message_start", {"message": message | {"content": [], "stop_reason": None}})]
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            empty = {"input": {}}
        events += [
            ("content_block_start", {"index": index, "content_block": block | empty}),
            ("content_block_delta", {"index": index, "delta": delta}),
            ("content_block_stop", {"index": index}),
        ]
    ending = {"delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    events += [("message_delta", ending), ("message_stop", {})]
    return _stream(events)


def _stream(events):
    return "".join(f"event: {k}\ndata: {json.dumps({'type': k} | data)}\n\n" for k, data in events)


@contextmanager
def serve_script(listener, script=None):
    """Yield a server on a listening socket. Its replies report `context_tokens` as their input."""
    with ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket, server.script, server.asked = listener, script, []
        server.window, server.context_tokens = 1_000_000, TOKENS_IN
        server.stop_reason = None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def scripted_api(monkeypatch):
    """Yield the server, with every provider pointed at it. Set `script`, and read `asked`."""
    with serve_script(socket.create_server(("127.0.0.1", 0))) as server:
        url = f"http://127.0.0.1:{server.server_address[1]}"
        variables = {
            "OLLAMA_HOST": url,
            "ANTHROPIC_BASE_URL": url,
            "OPENAI_BASE_URL": f"{url}/v1",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "gemini-key",
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_API_KEY": "dummy",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield server
