"""These tests only parse. They contact nothing."""

import pytest

from kei_pipeline.llm.ollama_address import parse_ollama_address
from kei_pipeline.llm.types import ModelUnavailableError


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("gpu1", "http://gpu1:11434"),
        ("gpu1:8000", "http://gpu1:8000"),
        (":8000", "http://127.0.0.1:8000"),
        ("localhost:", "http://localhost:11434"),
        ("gpu1:port", "http://gpu1:11434"),
        ("gpu1:65536", "http://gpu1:11434"),
        ("gpu1:-5", "http://gpu1:11434"),
        ("https://gpu1:port", "https://gpu1:443"),
        ("::1", "http://[::1]:11434"),
        ("[::1]", "http://[::1]:11434"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("2001:db8:0::1:8000", "http://[2001:db8::1:8000]:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("https://0.0.0.0:8000", "https://127.0.0.1:8000"),
        ("::", "http://[::1]:11434"),
        ("[::]:8000", "http://[::1]:8000"),
        ("http://gpu1", "http://gpu1:80"),
        ("http://", "http://127.0.0.1:80"),
        ("https://gpu1/ollama/", "https://gpu1:443/ollama"),
        ("gpu1/my ollama", "http://gpu1:11434/my%20ollama"),
        (' " http://gpu1:8000/ " ', "http://gpu1:8000"),
        ("'gpu1'\r\n", "http://gpu1:11434"),
        ("ollama.com", "https://ollama.com:443"),
        ("ollama.com:8000", "http://ollama.com:8000"),
        ("me:secret@gpu1", "http://me:secret@gpu1:11434"),
        ("https://me:a@b%2F@[::1]/x", "https://me:a%40b%2F@[::1]:443/x"),
    ],
)
def test_an_address_is_parsed_as_ollama_parses_it(text, url):
    assert parse_ollama_address(text).url == url


@pytest.mark.parametrize(
    "text",
    ["ftp://gpu1", "gpu 1", "gpu..1", "gpu1:1:2", ":0", "ftp://me:secret@gpu1", "me:1/secret@gpu1"],
)
def test_an_address_that_cannot_work_is_refused(text):
    with pytest.raises(ModelUnavailableError, match="is not a valid Ollama address") as raised:
        parse_ollama_address(text)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("ollama.com", "secret"),
        ("gpu1", "secret"),
        ("127.0.0.1:11434", "secret"),
        ("", ""),
        ('""', ""),
        ("ollama.com:443", ""),
        ("me:secret@gpu1", ""),
    ],
)
def test_only_a_named_server_gets_the_key(monkeypatch, text, key):
    monkeypatch.setenv("OLLAMA_API_KEY", '"secret"\r\n')
    address = parse_ollama_address(text)
    assert address.api_key == key
    assert "secret" not in f"{address.name} {address!r}"


@pytest.mark.parametrize("key", ["secret\nmore", "“secret”"])
def test_a_key_that_cannot_be_sent_is_refused(monkeypatch, key):
    monkeypatch.setenv("OLLAMA_API_KEY", key)
    with pytest.raises(ModelUnavailableError, match="OLLAMA_API_KEY contains") as raised:
        parse_ollama_address("gpu1")
    assert "secret" not in str(raised.value)
