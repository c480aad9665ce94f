"""The lines that files had when a turn began, where git does not know them.

They are saved as checksums, since a file may have a secret in it.
"""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import remove_file, write_file
from kei_pipeline.sources.read_file import read_text, read_text_or_empty
from kei_pipeline.text.lines import hash_lines

_FOLDER = "originals"
_MAX_BYTES = 1_000_000


def save_original(run: HookRun, path: str) -> None:
    """Save a text file's present lines, unless this turn already has some for it."""
    file, copy = Path(run.workspace.root, path), _locate_original(run, path)
    with suppress(OSError, KeiError):
        is_link = os.path.realpath(file) != str(file)
        if not (is_link or copy.exists() or file.stat().st_size > _MAX_BYTES):
            write_file(copy, hash_lines(read_text(file, path)))


def read_original(run: HookRun, path: str) -> str | None:
    """Return the `hash_lines` of a file at the start of the turn, if they were saved."""
    return read_text_or_empty(_locate_original(run, path), path) or None


def remove_originals(run: HookRun) -> None:
    for copy in Path(run.session.locate(_FOLDER)).glob("*"):
        remove_file(copy)


def _locate_original(run: HookRun, path: str) -> Path:
    return Path(run.session.locate(_FOLDER, f"{crc32(os.fsencode(path)):08x}"))
