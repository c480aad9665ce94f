"""Read a user's file, within the size limit, with errors that name it."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.text.tables import parse_json


def read_bytes(path: Path, name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a regular file. `name` is what error messages call it."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
            raise KeiError("is not a regular file", name)
        if status.st_size > limit:
            too_large = f"is over the limit of {limit // 1_000_000} MB per file"
            raise KeiError(f"{too_large} ({status.st_size:,} bytes)", name)
        return path.read_bytes()
    except OSError as error:
        raise make_read_error(error, name) from None


def make_read_error(error: OSError, name: str) -> KeiError:
    return KeiError(f"cannot be read: {error.strerror}", name)


def read_text(path: Path, name: str) -> str:
    return decode_file_text(read_bytes(path, name), name)


def read_text_or_empty(path: Path, name: str) -> str:
    """Return a file's text, or an empty string if it does not exist."""
    return read_text(path, name) if path.exists() else ""


def read_json(path: Path, name: str) -> Any:
    return parse_json(read_text(path, name), name)


def list_visible_dir_entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Return the entries of a folder that are not hidden, sorted by name."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    return (entry for entry in entries if not is_hidden_file_name(entry.name))


def is_empty_folder(path: Path) -> bool:
    try:
        return not os.listdir(path)
    except OSError:
        return False


def is_hidden_file_name(name: str) -> bool:
    """Return whether a name is that of a hidden file, or of an editor's lock or backup file."""
    return name.startswith((".", "~$", "#"))
