"""The HTTP connection to one Ollama server, with deadlines, retries and clear errors.

Every request goes through `OllamaHttp.call`, including those that the `ollama` package builds.
So no request uses a proxy or follows a redirect, and only the address decides on credentials.
"""

import importlib
import json
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Any, NamedTuple

import httpx

from kei_pipeline.llm.ollama_address import DEFAULT_OLLAMA_HOST, OllamaAddress
from kei_pipeline.llm.types import (
    PROMPT_TOO_LONG,
    BadModelReplyError,
    ModelError,
    ModelTimeoutError,
    ModelUnavailableError,
    try_parse_json,
)
from kei_pipeline.text.display import collapse_whitespace

if TYPE_CHECKING:
    import ollama

CONNECT_TIMEOUT_SECONDS = 5.0
FIRST_RETRY_DELAY_SECONDS = 0.5
MAX_RETRY_DELAY_SECONDS = 8.0
MAX_TOTAL_RETRY_SECONDS = 120.0
MAX_REPLY_BYTES = 50_000_000

_MAX_READ_TIMEOUT_SECONDS = 86_400
_BUSY_STATUSES = (429, 503)
_TEMPORARY_STATUSES = (*_BUSY_STATUSES, 502, 504)

_import_lock = threading.Lock()


class _Response(NamedTuple):
    status: int
    body: bytes
    retry_after_seconds: float


class OllamaHttp:
    """A connection to one Ollama server. Close it after use."""

    def __init__(self, address: OllamaAddress) -> None:
        self._address = address
        self.name = address.name
        # Plain HTTP needs no certificates, which are slow to load.
        transport = httpx.HTTPTransport(verify=address.url.startswith("https:"))
        headers = {"Authorization": f"Bearer {address.api_key}"} if address.api_key else {}
        self._http = httpx.Client(transport=transport, headers=headers, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def client(self, seconds: float) -> "ollama.Client":
        """Return an `ollama.Client` that talks to this server, with a time limit per request."""
        with _import_lock:
            _load_ollama_package()
        from ollama import Client

        # The transport ignores the host. One is given so that `OLLAMA_HOST` is not parsed.
        transport = _ForwardingTransport(self, seconds)
        headers = {"authorization": "unused"}  # so that `OLLAMA_API_KEY` is not read
        return Client(DEFAULT_OLLAMA_HOST, transport=transport, headers=headers, trust_env=False)

    def call(self, path: str, body: Mapping[str, Any] | None, seconds: float) -> dict[str, Any]:
        """POST the body, or GET if there is none, and return the JSON reply.

        The time limit includes retries. Every failure raises a `ModelError`.
        """
        status, data, _ = self._send_with_retries(path, body, seconds)
        reply = try_parse_json(data)
        if status == 200 and isinstance(reply, dict) and "error" not in reply:
            return reply
        detail = reply.get("error") if isinstance(reply, dict) else _describe_non_json_body(data)
        raise self._error_for_status(status, str(detail or ""), (body or {}).get("model"))

    def missing_model_error(self, model: str) -> ModelError:
        return ModelUnavailableError(f"{self.name} has no model {model}; run `ollama pull {model}`")

    def _error_for_status(self, status: int, detail: str, model: str | None) -> ModelError:
        detail = _shorten_detail(detail, self._address)
        if status == 404 and model:
            return self.missing_model_error(model)
        if status == 400 and "context" in detail:
            return BadModelReplyError(PROMPT_TOO_LONG.format(detail))
        if status == 200:
            return BadModelReplyError(f"{self.name} gave a bad reply: {detail or 'it is empty'}")
        return ModelUnavailableError(describe_ollama_http_error(self._address, status, detail))

    def _send_with_retries(
        self, path: str, body: Mapping[str, Any] | None, seconds: float
    ) -> _Response:
        """Return the first final response, or the last one if there is no time to wait for more.

        A temporary failure is retried with a doubling delay, or later if the server asks for that.
        Any other server error is retried once, because Ollama then reloads a crashed model.
        """
        deadline = time.monotonic() + seconds
        response = self._send(path, body, deadline)
        if response.status >= 500 and response.status not in _TEMPORARY_STATUSES:
            response = self._send(path, body, deadline)
        backoff, waited = FIRST_RETRY_DELAY_SECONDS, 0.0
        while response.status in _TEMPORARY_STATUSES:
            delay = max(backoff, response.retry_after_seconds)
            if delay >= min(deadline - time.monotonic(), MAX_TOTAL_RETRY_SECONDS - waited):
                break
            time.sleep(delay)
            backoff, waited = min(2 * backoff, MAX_RETRY_DELAY_SECONDS), waited + delay
            try:
                response = self._send(path, body, deadline)
            except ModelTimeoutError:
                if waited < seconds / 2:
                    raise
                break  # most of the time went on waiting, so the server was busy and not slow
        return response

    def _send(self, path: str, body: Mapping[str, Any] | None, deadline: float) -> _Response:
        seconds = max(deadline - time.monotonic(), 0.001)
        timed_out = ModelTimeoutError(f"{self.name} timed out after {seconds:.3g} s")
        try:
            with self._http.stream(
                "GET" if body is None else "POST",
                self._address.url + path,
                content=None if body is None else json.dumps(body),
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(
                    min(seconds, _MAX_READ_TIMEOUT_SECONDS), connect=CONNECT_TIMEOUT_SECONDS
                ),
            ) as response:
                data = bytearray()
                for chunk in response.iter_bytes():  # httpx limits each read, not the total time
                    data += chunk
                    if time.monotonic() > deadline:
                        raise timed_out
                    if len(data) > MAX_REPLY_BYTES:
                        limit = f"{MAX_REPLY_BYTES // 1_000_000} MB"
                        raise BadModelReplyError(
                            f"{self.name} gave a bad reply: it is over {limit}"
                        )
                retry_after = _parse_retry_after(response.headers.get("Retry-After", ""))
                return _Response(response.status_code, bytes(data), retry_after)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL):
            raise ModelUnavailableError(
                f"cannot reach {self.name}; start it with `ollama serve`"
            ) from None
        except httpx.TimeoutException:
            raise timed_out from None
        except httpx.HTTPError:
            raise ModelUnavailableError(
                f"{self.name} stopped in mid-reply; start it again with `ollama serve`"
            ) from None


class _ForwardingTransport(httpx.BaseTransport):
    """Sends the requests of an `ollama.Client` through `OllamaHttp.call`.

    Only the path and the body are forwarded. The client's headers would send `OLLAMA_API_KEY` to
    any server, and its host parser drops a user name and password.
    """

    def __init__(self, connection: OllamaHttp, seconds: float) -> None:
        self._connection = connection
        self._seconds = seconds

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        body = try_parse_json(request.read())
        reply = self._connection.call(request.url.path, body, self._seconds)
        return httpx.Response(200, text=json.dumps(reply))


def describe_ollama_http_error(address: OllamaAddress, status: int, detail: str) -> str:
    """Return the message for an HTTP error, with its fix if one is known."""
    cause = f"HTTP {status}: {_shorten_detail(detail, address)}".removesuffix(": ")
    if status in _BUSY_STATUSES:
        return f"{address.name} is busy ({cause}); try again later"
    if status in (401, 403):
        if address.has_password:
            fix = "check the user name and password in its address"
        elif address.api_key:
            fix = "check OLLAMA_API_KEY"
        else:
            fix = "set both OLLAMA_HOST and OLLAMA_API_KEY if it needs a key"
        return (
            f"{address.name} refused access ({cause}); {fix},"
            " or run `ollama signin` to use a cloud model through your own server"
        )
    if 300 <= status < 400:
        return (
            f"{address.name} redirects to another address (HTTP {status}), and kei does not follow"
            " redirects; set OLLAMA_HOST to the final address"
        )
    return f"{address.name} failed with {cause}"


def _shorten_detail(detail: str, address: OllamaAddress) -> str:
    """Reduce a server's error to one line, without the API key, which a gateway may repeat."""
    if address.api_key:
        detail = detail.replace(address.api_key, "***")
    return collapse_whitespace(detail, 200)


def _parse_retry_after(header: str) -> float:
    """Return the delay in a `Retry-After` header, which holds seconds or a date, or else 0."""
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        return mktime_tz(date) - time.time() if date else float(header)
    return 0.0


def _describe_non_json_body(data: bytes) -> str:
    """Return the body as text, or a short description if it is a web page."""
    text = data.decode(errors="replace")
    if text.lstrip().startswith("<"):
        return "the reply is a web page; check that this address is an Ollama server"
    return text


def _load_ollama_package() -> None:
    """Import the `ollama` package, which is slow, so it is done on first use.

    The import creates a default client from the environment, and fails on a malformed
    `OLLAMA_HOST` or key, a SOCKS proxy or a missing certificate file. kei never uses that client,
    so it then imports the package with those variables hidden.
    """
    with suppress(ValueError, ImportError, OSError, httpx.InvalidURL):
        importlib.import_module("ollama")
        return
    hidden = {
        name: value
        for name, value in os.environ.items()
        if name.upper().endswith("_PROXY") or name.startswith(("OLLAMA_", "SSL_CERT_"))
    }
    try:
        for name in hidden:
            del os.environ[name]
        importlib.import_module("ollama")
    finally:
        os.environ.update(hidden)
