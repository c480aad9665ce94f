"""Edit a JSON text in place, so that its comments and the layout of all other values survive."""

import json
import re
from typing import Any, NamedTuple, TypeVar

from kei_pipeline.errors import KeiError
from kei_pipeline.text.tables import blank_json_comments, parse_json

JsonPath = tuple[str | int, ...]
"""The keys and list indexes that lead to a value."""

_Value = TypeVar("_Value", dict[str, Any], list[Any], str)

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string"}
_SEPARATORS = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_DECODER = json.JSONDecoder()


class _Node(NamedTuple):
    """A value and its offsets. `start` is where its key starts, if it has one."""

    key: str | int
    value: Any
    start: int
    value_start: int
    end: int


class JsonDocument:
    """A JSON object and its text, which has LF line ends. A blank text is an empty object."""

    def __init__(self, text: str, file: str, *, allow_comments: bool = False) -> None:
        self._file = file
        self._load(text)
        if not (self._code if allow_comments else text).strip():
            self._load(f"{text.strip()}\n{{}}\n".lstrip())
        parse_json(self._code if allow_comments else self.text, file)
        indented = re.search(r'\n([ \t]+)"', self._code)
        self._indent_unit = indented[1] if indented else "  "
        self.get((), dict)

    @property
    def has_comments(self) -> bool:
        return self.text != self._code

    def get(self, path: JsonPath, expected: type[_Value]) -> _Value:
        """Return a value, or an empty one if it is absent. Raise if it has another type."""
        nodes = self._follow(path)
        if len(nodes) <= len(path):
            return expected()
        value = nodes[-1].value
        if not isinstance(value, expected):
            name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
            subject = f"'{name[1:]}'" if path else "the file"
            line = self.text.count("\n", 0, nodes[-1].start) + 1
            raise KeiError(f"{subject} must be {_TYPE_NAMES[expected]}", self._file, line)
        return value

    def set(self, path: JsonPath, value: Any) -> None:
        """Replace a value, or add it and any missing parents. An unused index appends to a list."""
        nodes = self._follow(path)
        node, missing = nodes[-1], path[len(nodes) - 1 :]
        if missing:
            for key in reversed(missing[1:]):
                value = [value] if isinstance(key, int) else {key: value}
            self._append(node, missing[0], value)
        elif value != node.value:
            self._replace(node.value_start, node.end, self._format(value, self._indent_at(node)))

    def remove(self, path: JsonPath) -> None:
        """Remove a value, and each parent that this leaves empty and without comments."""
        *_, parent, node = self._follow(path)
        siblings = self._list_children(parent)
        span = slice(parent.start, parent.end)
        if len(siblings) == 1 and self.text[span] == self._code[span]:
            if len(path) > 1:
                self.remove(path[:-1])
            else:
                self._replace(parent.value_start, parent.end, "{}")
            return
        is_last = node.start == siblings[-1].start
        if not is_last:
            comma = self._code.index(",", node.end)
            self._replace(comma, comma + 1, "")
        self._delete_with_blank_line(node.start, node.end)
        if is_last and len(siblings) > 1:
            comma = self._code.index(",", siblings[-2].end)
            self._replace(comma, comma + 1, "")

    def _load(self, text: str) -> None:
        self.text = text
        self._code = blank_json_comments(text)

    def _replace(self, start: int, end: int, replacement: str) -> None:
        self._load(self.text[:start] + replacement + self.text[end:])

    def _delete_with_blank_line(self, start: int, end: int) -> None:
        before, after = self.text[:start].rstrip(" \t"), self.text[end:].lstrip(" \t")
        if before.endswith("\n") and after.startswith("\n"):
            self._load(before + after[1:])
        else:
            self._load(self.text[:start] + after)

    def _follow(self, path: JsonPath) -> list[_Node]:
        """Return the root, and the nodes along a path as far as they exist."""
        nodes = [self._read_node("", self._skip_separators(0), has_key=False)]
        for key in path:
            # If a key is repeated, the last one counts.
            children = {child.key: child for child in self._list_children(nodes[-1])}
            if key not in children:
                break
            nodes.append(children[key])
        return nodes

    def _list_children(self, parent: _Node) -> list[_Node]:
        children: list[_Node] = []
        if isinstance(parent.value, dict | list):
            offset, has_key = parent.value_start + 1, isinstance(parent.value, dict)
            while (start := self._skip_separators(offset)) < parent.end - 1:
                children.append(self._read_node(len(children), start, has_key=has_key))
                offset = children[-1].end
        return children

    def _read_node(self, key: str | int, start: int, *, has_key: bool) -> _Node:
        value_start = start
        if has_key:
            key, key_end = _DECODER.raw_decode(self._code, start)
            value_start = self._skip_separators(key_end)
        value, end = _DECODER.raw_decode(self._code, value_start)
        return _Node(key, value, start, value_start, end)

    def _skip_separators(self, offset: int) -> int:
        return _match_end(_SEPARATORS, self._code, offset)

    def _indent_at(self, node: _Node) -> str:
        line_start = self.text.rfind("\n", 0, node.start) + 1
        return self.text[line_start : _match_end(_INDENT, self.text, line_start)]

    def _append(self, parent: _Node, key: str | int, value: Any) -> None:
        """Add a last child on its own line. A container that fits on one line is opened up."""
        children, outer = self._list_children(parent), self._indent_at(parent)
        start, end = parent.value_start + 1, parent.end - 1
        body = self.text[start:end].rstrip()
        is_on_own_line = children and "\n" in self.text[start : children[0].start]
        indent = self._indent_at(children[0]) if is_on_own_line else outer + self._indent_unit
        if "\n" not in body and body == self._code[start:end].rstrip():
            body = "".join(f"\n{indent}{self.text[child.start : child.end]}," for child in children)
        elif children:
            comma = children[-1].end - start
            body = f"{body[:comma]},{body[comma:]}"
        label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        self._replace(start, end, f"{body}\n{indent}{label}{self._format(value, indent)}\n{outer}")

    def _format(self, value: Any, indent: str) -> str:
        """Format a value as Prettier does: one key per line, and a list of strings on one line."""
        inner = indent + self._indent_unit
        if isinstance(value, dict) and value:
            lines = [f"{json.dumps(k)}: {self._format(item, inner)}" for k, item in value.items()]
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            lines = [self._format(item, inner) for item in value]
        else:
            return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def _match_end(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return match.end() if (match := pattern.match(text, offset)) else offset
