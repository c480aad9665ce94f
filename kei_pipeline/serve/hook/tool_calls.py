"""Read what a tool call does: the command that it runs, or the files that it edits.

Clients differ mostly in what they call their tools and arguments, so one reader serves them all.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from kei_pipeline.app.hooks.events import FileEdit
from kei_pipeline.errors import KeiError

T = TypeVar("T")
JsonObject = Mapping[str, Any]

_SHELL_TOOLS = {"bash", "powershell", "shell", "run_shell_command", "run_in_terminal"}
_EDITING_TOOLS = {
    *("write", "write_file", "create", "create_file", "delete", "apply_patch"),
    *("edit", "multiedit", "notebookedit", "replace", "str_replace_editor"),
    *("replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"),
}
_PATH_KEYS = ("file_path", "notebook_path", "path", "filePath")
_CONTENT_KEYS = ("content", "contents", "file_text")
_OLD_TEXT_KEYS = ("old_string", "old_str", "oldString", "old_source")
_NEW_TEXT_KEYS = ("new_string", "new_str", "newString", "new_source", "code")
_TYPE_NAMES: dict[type, str] = {str: "a string", dict: "an object", list: "a list"}


def get_field(fields: JsonObject, expected: type[T], *keys: str) -> T | None:
    """Return the value of the first of some keys that is present, after checking its type."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            if not isinstance(value, expected):
                raise KeiError(f"'{key}' must be {_TYPE_NAMES[expected]}")
            return value
    return None


def get_text(fields: JsonObject, *keys: str) -> str:
    """Return a string field, or "". A lone surrogate, which RE2 and SQLite reject, becomes `?`."""
    return (get_field(fields, str, *keys) or "").encode(errors="replace").decode()


def resolve_path(folder: str, path: str) -> str:
    if "\0" in path:
        raise KeiError(f"{path!r} is not a path: it contains a NUL character")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def read_command(tool: str, arguments: JsonObject) -> str:
    return get_text(arguments, "command") if tool.lower() in _SHELL_TOOLS else ""


def read_edits(tool: str, arguments: JsonObject, response: Any, cwd: str) -> tuple[FileEdit, ...]:
    if tool.lower() not in _EDITING_TOOLS or arguments.get("command") == "view":
        return ()
    path = get_text(arguments, *_PATH_KEYS)
    if not path and (patch := get_text(arguments, "command", "input", "patch")):
        return tuple(_read_patch(patch, cwd))
    steps = get_field(arguments, list, "edits", "replacements") or []
    if not all(isinstance(step, dict) for step in steps):
        raise KeiError("'edits' must be a list of objects")
    if not path:  # each step names its own file
        return tuple(edit for step in steps for edit in read_edits(tool, step, None, cwd))

    details = response if isinstance(response, dict) else {}
    if isinstance(details.get("returnDisplay"), dict):
        details = details["returnDisplay"]
    replacements = tuple(
        (
            get_text(step, *_OLD_TEXT_KEYS) or get_text(details, "old_source"),
            get_text(step, *_NEW_TEXT_KEYS),
        )
        for step in steps or [arguments]
        if any(key in step for key in _NEW_TEXT_KEYS)
    )
    # Clients do not document the patch or the former text in a response, so they may be missing.
    hunks = get_field(details, list, "structuredPatch")
    edit = FileEdit(
        resolve_path(cwd, path),
        deleted=tool.lower() == "delete",
        content=get_field(arguments, str, *_CONTENT_KEYS),
        original=get_field(details, str, "originalFile", "originalContent") or None,
        replacements=replacements or None,
        lines=frozenset(n for hunk in hunks for n in _find_added_lines(hunk)) if hunks else None,
    )
    return (edit,)


def _find_added_lines(hunk: JsonObject) -> Iterator[int]:
    new_lines = (line for line in hunk["lines"] if not line.startswith(("-", "\\")))
    return (n for n, line in enumerate(new_lines, hunk["newStart"]) if line.startswith("+"))


def _read_patch(patch: str, cwd: str) -> Iterator[FileEdit]:
    """Read Codex's patch format. It has no line numbers, so a hunk becomes a replacement."""
    sections = re.split(r"(?m)^[ \t]*\*\*\* (Add|Update|Delete) File: (.*)\n?", patch)
    for action, name, body in zip(sections[1::3], sections[2::3], sections[3::3], strict=True):
        path = resolve_path(cwd, name.strip())
        moved = re.search(r"(?m)^\*\*\* Move to: (.*)", body)
        if action == "Delete" or moved:
            yield FileEdit(path, deleted=True)
        if action == "Add":
            yield FileEdit(path, content=_join_patch_lines(body, "+"))
        elif action == "Update":
            hunks = re.split(r"(?m)^@@.*\n", body)
            pairs = tuple((_join_patch_lines(h, " -"), _join_patch_lines(h, " +")) for h in hunks)
            yield FileEdit(
                resolve_path(cwd, moved[1].strip()) if moved else path, replacements=pairs
            )


def _join_patch_lines(hunk: str, marks: str) -> str:
    """Join the lines that start with one of the marks. An empty line is unchanged context."""
    lines = hunk.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return "\n".join(line[1:] for line in lines if (line[:1] or " ") in marks)
