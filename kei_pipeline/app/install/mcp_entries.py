"""Add and remove kei's entry in a client's list of MCP servers, which is JSON or TOML."""

import re
from typing import Any

import tomlkit

from kei_pipeline.app.install.clients import McpConfig
from kei_pipeline.errors import KeiError
from kei_pipeline.text.json_document import JsonDocument, JsonPath
from kei_pipeline.text.tables import add_location_to_key_errors, parse_toml, validate_value_type

_SERVER_NAME = "kei"


def make_server_entry(config: McpConfig, launcher: list[str]) -> dict[str, Any]:
    command, *arguments = launcher
    return {"command": command, "args": [*arguments, "mcp"], **config.options}


def has_json_server(document: JsonDocument, config: McpConfig) -> bool:
    return _SERVER_NAME in document.get(_find_json_table(document, config), dict)


def add_json_server(document: JsonDocument, config: McpConfig, entry: dict[str, Any]) -> None:
    """Add the entry, unless there is already a server named kei."""
    if not has_json_server(document, config):
        document.set((*_find_json_table(document, config), _SERVER_NAME), entry)


def remove_json_server(document: JsonDocument, config: McpConfig) -> None:
    table = _find_json_table(document, config)
    if _is_standard_entry(document.get(table, dict).get(_SERVER_NAME), config):
        document.remove((*table, _SERVER_NAME))


def has_toml_server(text: str, config: McpConfig) -> bool:
    return _SERVER_NAME in _read_toml_servers(text, config)


def add_toml_server(text: str, config: McpConfig, entry: dict[str, Any]) -> str:
    """Add the entry at the end of the file, unless there is already a server named kei."""
    if has_toml_server(text, config):
        return text
    table = tomlkit.dumps({config.table: {_SERVER_NAME: entry}})
    appended = text.removesuffix("\n") + "\n\n" + table if text.strip() else table
    try:
        parse_toml(appended, config.file)
    except KeiError:  # the servers are an inline table, which a later table cannot extend
        document: Any = tomlkit.parse(text)
        document[config.table][_SERVER_NAME] = tomlkit.inline_table()
        document[config.table][_SERVER_NAME].update(entry)
        return tomlkit.dumps(document)
    return appended


def remove_toml_server(text: str, config: McpConfig) -> str:
    entry = _read_toml_servers(text, config).get(_SERVER_NAME)
    if not _is_standard_entry(entry, config):
        return text
    document: Any = tomlkit.parse(text)
    header = re.compile(rf"(?:^\n)?^[ \t]*\[{config.table}\.{_SERVER_NAME}\].*\n?", re.MULTILINE)
    if header.search(text):
        # Deleting the table would also delete the comments between it and the next table.
        document[config.table][_SERVER_NAME].clear()
    else:
        del document[config.table][_SERVER_NAME]
    return header.sub("", tomlkit.dumps(document))


def _find_json_table(document: JsonDocument, config: McpConfig) -> JsonPath:
    """Return where the servers are. Copilot also allows them at the top level of the file."""
    values = document.get((), dict)
    has_server = any(isinstance(v, dict) and {"command", "url"} & set(v) for v in values.values())
    is_bare = config.allows_bare_servers and has_server and config.table not in values
    return () if is_bare else (config.table,)


def _read_toml_servers(text: str, config: McpConfig) -> Any:
    servers = parse_toml(text, config.file).get(config.table, {})
    with add_location_to_key_errors(text, config.file):
        return validate_value_type(config.table, servers, dict)


def _is_standard_entry(entry: Any, config: McpConfig) -> bool:
    """Return whether `kei install` could have written an entry, with any launcher."""
    if not isinstance(entry, dict) or not isinstance(entry.get("args"), list):
        return False
    launcher = [entry.get("command"), *entry["args"][:-1]]
    return entry == make_server_entry(config, list(map(str, launcher)))
