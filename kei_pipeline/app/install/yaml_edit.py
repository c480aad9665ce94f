"""Add or remove one nested key in YAML or JSON text, and keep its comments and formatting.

An alias can make an edit mean something else, so the caller must parse the result and check it.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml


class _Entry(NamedTuple):
    parent: yaml.MappingNode
    key: yaml.Node
    value: yaml.Node

    @property
    def position(self) -> int:
        return int(self.parent.value.index((self.key, self.value)))


def add_key(text: str, syntax: str, keys: Sequence[str], value: Any) -> str:
    """Add a key that is missing, and any missing parents.

    `syntax` is the text as YAML can parse it, with every character at the same position.
    """
    root = yaml.compose(syntax, Loader=yaml.SafeLoader)
    entries = _follow_keys(root, keys)
    for key in reversed(keys[len(entries) :]):
        value = {key: value}
    node = entries[-1].value if entries else root
    step = _detect_indent(root)
    if isinstance(node, yaml.MappingNode) and node.flow_style:
        return _add_to_flow_mapping(text, syntax, node, value)
    if isinstance(node, yaml.MappingNode) and entries:
        column = node.value[0][0].start_mark.column
    else:
        column = entries[-1].key.start_mark.column + step if entries else 0
    lines = yaml.safe_dump(value, indent=step, width=1000).splitlines(keepends=True)
    addition = "".join(" " * column + line for line in lines)
    position = _end_of_line(text, entries[-1].key.end_mark.index) if entries else len(text)
    if position and text[position - 1] != "\n":
        addition = "\n" + addition.removesuffix("\n")
    return text[:position] + addition + text[position:]


def remove_key(text: str, syntax: str, keys: Sequence[str]) -> str:
    """Remove a key, and each parent that holds nothing else."""
    entries = _follow_keys(yaml.compose(syntax, Loader=yaml.SafeLoader), keys)
    if len(entries) < len(keys):
        return text
    removed = [entries.pop()]
    while entries and len(removed[-1].parent.value) == 1:
        removed.append(entries.pop())
    if removed[-1].parent.flow_style:
        return _remove_from_flow_mapping(text, removed[-1])
    # Only the lines of the keys are removed, so the comments between them stay.
    ends_with_newline = text.endswith("\n")
    for entry in removed:
        is_whole = entry is removed[0] or getattr(entry.value, "flow_style", False)
        if entry.parent.flow_style:
            continue
        end = _end_of_content(entry.value) if is_whole else entry.key.end_mark.index
        start = text.rfind("\n", 0, entry.key.start_mark.index) + 1
        text = text[:start] + text[_end_of_line(text, end - 1) :]
    return text if ends_with_newline else text.removesuffix("\n")


def _follow_keys(node: yaml.Node | None, keys: Sequence[str]) -> list[_Entry]:
    """Return the entry of each key, as far as they exist."""
    entries = []
    for name in keys:
        if not isinstance(node, yaml.MappingNode):
            break
        pair = next((pair for pair in node.value if pair[0].value == name), None)
        if pair is None:
            break
        entries.append(_Entry(node, *pair))
        node = pair[1]
    return entries


def _detect_indent(root: yaml.Node | None) -> int:
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            return max(2, int(value.value[0][0].start_mark.column - key.start_mark.column))
    return 2


def _add_to_flow_mapping(text: str, syntax: str, node: yaml.MappingNode, value: Any) -> str:
    addition = json.dumps(value)[1:-1]
    if not node.value:
        position = node.end_mark.index - 1
        return text[:position] + addition + text[position:]
    # The new entry goes first, before any comment on the entry that is first now.
    position = syntax.index("{", node.start_mark.index) + 1
    first = node.value[0][0].start_mark
    if "\n" not in text[position : first.index]:
        return f"{text[: first.index]}{addition}, {text[first.index :]}"
    position = _end_of_line(text, position)
    indent = text[first.index - first.column : first.index]
    return f"{text[:position]}{indent}{addition},\n{text[position:]}"


def _remove_from_flow_mapping(text: str, entry: _Entry) -> str:
    start, end = entry.key.start_mark.index, entry.value.end_mark.index
    if text[end:].lstrip().startswith(","):
        end = len(text) - len(text[text.index(",", end) + 1 :].lstrip(" "))
    elif entry.position:
        start = entry.parent.value[entry.position - 1][1].end_mark.index
    line_start = text.rfind("\n", 0, start) + 1
    if text[end:].startswith("\n") and not text[line_start:start].strip():
        start, end = line_start, end + 1
    return text[:start] + text[end:]


def _end_of_content(node: yaml.Node) -> int:
    """Return where a value ends. A block's own end includes the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _end_of_line(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)
