"""A planned change to a user's file, which keeps the file's encoding and line ends."""

import re
from difflib import SequenceMatcher, unified_diff
from typing import NamedTuple

from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.text.encoding import decode_file_text, detect_encoding
from kei_pipeline.workspace import Workspace

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n?|\n")


class FileRewrite(NamedTuple):
    """`before` and `after` have LF line ends, and no byte order mark."""

    path: str
    before: str
    after: str
    line_end: str = "\n"
    """For new lines. Unchanged lines keep their own."""
    original: bytes = b""

    @property
    def data(self) -> bytes:
        encoding = detect_encoding(self.original)
        saved = self.original.decode(encoding)
        text = saved.lstrip("\ufeff")
        saved_lines = _LINE.findall(text)
        old, new = _LINE.findall(self.before), _LINE.findall(self.after)
        lines = [line.replace("\n", self.line_end) for line in new]
        for source, target, size in SequenceMatcher(None, old, new).get_matching_blocks():
            lines[target : target + size] = saved_lines[source : source + size]
        byte_order_mark = saved.removesuffix(text)
        return (byte_order_mark + "".join(lines)).encode(encoding, "xmlcharrefreplace")

    @property
    def diff(self) -> str:
        old, new = _LINE.findall(self.before), _LINE.findall(self.after)
        lines = unified_diff(old, new, f"a/{self.path}" if old else "/dev/null", f"b/{self.path}")
        no_newline = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + no_newline for line in lines)


def start_rewrite(workspace: Workspace, path: str) -> FileRewrite:
    """Read a file, which need not exist, and return a rewrite that changes nothing yet."""
    file = workspace.locate(path)
    data = read_bytes(file, path) if file.exists() else b""
    text = decode_file_text(data, path)
    line_end = _LINE_END.search(data.decode(detect_encoding(data)))
    return FileRewrite(path, text, text, line_end[0] if line_end else "\n", data)
