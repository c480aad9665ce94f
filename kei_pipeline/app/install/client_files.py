"""Compute the text of a client's file with kei's entries, and without them."""

from kei_pipeline.app.install import hook_entries, mcp_entries
from kei_pipeline.app.install.clients import Client
from kei_pipeline.app.install.hook_command import HookCommand
from kei_pipeline.text.json_document import JsonDocument


def parse_client_json(client: Client, file: str, text: str) -> JsonDocument:
    return JsonDocument(text, file, allow_comments=client.allows_comments)


def has_kei_entries(client: Client, file: str, text: str) -> bool:
    """Return whether the text has a hook or a server for kei, whoever wrote it."""
    if file.endswith(".toml"):
        return mcp_entries.has_toml_server(text, client.mcp)
    document = parse_client_json(client, file, text)
    if file == client.hooks_file and hook_entries.find_hook_entries(document, client):
        return True
    return file == client.mcp.file and mcp_entries.has_json_server(document, client.mcp)


def add_kei_entries(client: Client, file: str, text: str, command: HookCommand) -> str:
    """Return the text with kei's entries. `command` gives the launcher, and whether hooks deny."""
    server = mcp_entries.make_server_entry(client.mcp, command.portable_launcher)
    if file.endswith(".toml"):
        return mcp_entries.add_toml_server(text, client.mcp, server)
    document = parse_client_json(client, file, text)
    if file == client.hooks_file:
        hook_entries.add_hook_entries(document, client, deny=command.denies)
    if file == client.mcp.file:
        mcp_entries.add_json_server(document, client.mcp, server)
    return document.text


def remove_kei_entries(client: Client, file: str, text: str) -> str:
    """Return the text without kei's entries, or "" if it had nothing else."""
    if file.endswith(".toml"):
        return mcp_entries.remove_toml_server(text, client.mcp)
    document = parse_client_json(client, file, text)
    parsed_text = document.text
    if file == client.mcp.file:
        mcp_entries.remove_json_server(document, client.mcp)
    if file == client.hooks_file:
        hook_entries.remove_hook_entries(document, client)
    if document.text == parsed_text:
        return text
    is_empty = document.get((), dict) in ({}, client.required_keys) and not document.has_comments
    return "" if is_empty else document.text
