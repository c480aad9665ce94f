"""Find, add and remove kei's entries in a client's hooks file."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kei_pipeline.app.install.clients import Client
from kei_pipeline.app.install.hook_command import HookCommand
from kei_pipeline.text.json_document import JsonDocument, JsonPath

_COMMAND_KEYS = ("command", "bash", "powershell", "commandWindows")
_LIST_OF_NAMES = re.compile(r"[\w|]+")


class HookEntry(NamedTuple):
    """A hook that runs kei."""

    event: str
    path: JsonPath
    commands: dict[str, HookCommand]
    """Its command lines by key. There are several if each system has its own."""
    matcher: str
    shares_matcher: bool
    """Whether its group also holds other hooks."""

    @property
    def command(self) -> HookCommand:
        return next(iter(self.commands.values()))

    @property
    def group_path(self) -> JsonPath:
        """The item of the event's list, which has the matcher."""
        return self.path[:3]


def find_hook_entries(document: JsonDocument, client: Client) -> list[HookEntry]:
    """Return kei's hooks. Raise `KeiError` if the hooks are not structured as the client needs."""
    document.get(("hooks",), dict)
    return [entry for event in client.events for entry in _find_in_event(document, client, event)]


def choose_hook_command(entries: list[HookEntry]) -> HookCommand:
    """Return the command that new entries copy: the first existing one, or else the default."""
    return next((entry.command for entry in entries if entry.command.runs_only_kei), HookCommand())


def add_hook_entries(document: JsonDocument, client: Client, *, deny: bool) -> None:
    """Update kei's hooks, and add one for each event or tool that has none."""
    entries = find_hook_entries(document, client)
    for entry in entries:
        for key, command in entry.commands.items():
            document.set((*entry.path, key), str(command.configure(client, deny=deny)))
    for key, value in client.required_keys.items():
        if key not in document.get((), dict):
            document.set((key,), value)
    line = str(choose_hook_command(entries).configure(client, deny=deny))
    for event in client.events:
        _cover_event(document, client, event, [e for e in entries if e.event == event], line)


def remove_hook_entries(document: JsonDocument, client: Client) -> None:
    """Remove kei's hooks, except those whose command also runs something else."""
    for entry in reversed(find_hook_entries(document, client)):
        if entry.command.runs_only_kei:
            document.remove(entry.path if entry.shares_matcher else entry.group_path)


def _find_in_event(document: JsonDocument, client: Client, event: str) -> Iterator[HookEntry]:
    for group in _list_object_paths(document, ("hooks", event)):
        paths = _list_object_paths(document, (*group, "hooks")) if client.groups_hooks else [group]
        for path in paths:
            hook = document.get(path, dict)
            commands = {key: c for key in _COMMAND_KEYS if (c := HookCommand.parse(hook.get(key)))}
            if commands:
                matcher = document.get((*group, "matcher"), str)
                yield HookEntry(event, path, commands, matcher, shares_matcher=len(paths) > 1)


def _list_object_paths(document: JsonDocument, path: JsonPath) -> list[JsonPath]:
    paths = [(*path, index) for index in range(len(document.get(path, list)))]
    for item in paths:
        document.get(item, dict)
    return paths


def _cover_event(
    document: JsonDocument, client: Client, event: str, entries: list[HookEntry], line: str
) -> None:
    """Make kei run once for each name in the event's matcher, without affecting other hooks."""
    names = client.events[event].split("|")
    missing = [name for name in names if not any(_selects(e.matcher, name) for e in entries)]
    if not missing:
        return
    if len(entries) == 1 and _can_widen_matcher(entries[0]):
        matcher = "|".join(dict.fromkeys(names + entries[0].matcher.split("|")))
        document.set((*entries[0].group_path, "matcher"), matcher)
    else:
        index = len(document.get(("hooks", event), list))
        document.set(("hooks", event, index), _make_group(client, "|".join(missing), line))


def _selects(matcher: str, name: str) -> bool:
    try:
        return not name or matcher in ("", "*") or bool(re.fullmatch(matcher, name))
    except re.error:
        return False


def _can_widen_matcher(entry: HookEntry) -> bool:
    is_only_for_kei = entry.command.runs_only_kei and not entry.shares_matcher
    return is_only_for_kei and bool(_LIST_OF_NAMES.fullmatch(entry.matcher))


def _make_group(client: Client, matcher: str, line: str) -> dict[str, Any]:
    group = {"matcher": matcher} if matcher else {}
    hook = {"type": "command", "command": line, **client.timeout}
    return {**group, "hooks": [hook]} if client.groups_hooks else {**group, **hook}
