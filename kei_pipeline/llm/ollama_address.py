"""Read the address of an Ollama server as Ollama does, and decide which credentials it gets."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import quote

from kei_pipeline.llm.types import ModelUnavailableError

DEFAULT_OLLAMA_HOST = "127.0.0.1:11434"

_OLLAMA_PORT = 11434
_SCHEME_PORTS = {"http": 80, "https": 443}
_MAX_PORT = 65_535
_CLOUD_HOST = "ollama.com"

_HOST_AND_PORT = re.compile(r"(\[[^\[\]]*\]|[^:\[\]]*):([^:]*)")
_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?")


@dataclass(frozen=True, slots=True)
class OllamaAddress:
    """Where an Ollama server is, and how to sign in to it."""

    url: str = field(repr=False)
    """The base URL. It may contain a user name and password."""
    name: str
    """The server's name in messages. It contains no password."""
    api_key: str = field(default="", repr=False)

    @property
    def has_password(self) -> bool:
        return "@" in self.url


def parse_ollama_address(text: str) -> OllamaAddress:
    """Parse a value of `OLLAMA_HOST`, in which the scheme, host, port and path are all optional.

    Empty text means the default server. Nobody chose that one, so it never gets `OLLAMA_API_KEY`.
    A user name and password, which Ollama itself does not accept, take the place of the key.
    """
    text = _unquote(text)
    scheme, has_scheme, rest = text.partition("://")
    if has_scheme:
        default_port = _SCHEME_PORTS.get(scheme, _OLLAMA_PORT)
    elif text == _CLOUD_HOST:
        scheme, rest, default_port = "https", text, _SCHEME_PORTS["https"]
    else:
        scheme, rest, default_port = "http", text, _OLLAMA_PORT
    scheme = scheme.lower()
    authority, _, path = rest.partition("/")
    login, _, host_and_port = authority.rpartition("@")
    host, port = _split_host_and_port(host_and_port, default_port)
    # An `@` in the path means that a `/` in the password was taken for the end of the host.
    if scheme not in _SCHEME_PORTS or not host or not port or "@" in path:
        shown = re.sub(r"^(\w+://)?.*@", r"\1***@", text, flags=re.DOTALL)
        raise ModelUnavailableError(
            f"'{shown}' is not a valid Ollama address; use the form {DEFAULT_OLLAMA_HOST}"
        )
    location = f"{host}:{port}/{_escape(path)}".rstrip("/")
    name = "Ollama at " + f"{scheme}://{location}".removeprefix("http://")
    if login:
        return OllamaAddress(f"{scheme}://{_escape(login)}@{location}", name)
    would_expose_key = scheme == "http" and host.lower() == _CLOUD_HOST
    api_key = _read_api_key() if text and not would_expose_key else ""
    return OllamaAddress(f"{scheme}://{location}", name, api_key)


def _split_host_and_port(text: str, default_port: int) -> tuple[str | None, int]:
    """Ollama listens on the default port if the given one is invalid, so that is no error."""
    match = _HOST_AND_PORT.fullmatch(text)
    host, port = match.groups() if match else (text, "")
    is_valid_port = re.fullmatch(r"\+?0*[0-9]{1,5}", port) and int(port) <= _MAX_PORT
    return _host_to_connect_to(host.strip("[]")), int(port) if is_valid_port else default_port


def _host_to_connect_to(host: str) -> str | None:
    """Return a host as a URL spells it, or None if it is invalid.

    `0.0.0.0` and `::` make a server listen on every interface. A client reaches it over loopback.
    """
    try:
        ip = ip_address(host or "0.0.0.0")
    except ValueError:
        return host if _HOST_NAME.fullmatch(host) else None
    if ip.version == 4:
        return "127.0.0.1" if ip.is_unspecified else str(ip)
    return "[::1]" if ip.is_unspecified else f"[{ip}]"


def _read_api_key() -> str:
    key = _unquote(os.getenv("OLLAMA_API_KEY", ""))
    if not (key.isascii() and key.isprintable()):
        raise ModelUnavailableError(
            "OLLAMA_API_KEY contains a line break or another invalid character; copy it again"
        )
    return key


def _unquote(value: str) -> str:
    return value.strip().strip("\"'").strip()


def _escape(text: str) -> str:
    """Percent-encode a part of a URL, and keep what is encoded already."""
    return quote(text, safe="/:%", errors="surrogateescape")
