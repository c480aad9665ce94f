"""Write files whole or not at all."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kei_pipeline.errors import KeiError

_DRAFT = re.compile(r"\.kei-(\d{1,9})-[0-9a-f]{8}\.tmp")


def write_file(path: Path, content: str | bytes) -> bool:
    """Replace a file by rename, keeping its mode. False if it already holds this content."""
    data = content.encode() if isinstance(content, str) else content
    try:
        exists = os.path.isfile(path)
        if exists and path.read_bytes() == data:
            return False
        _replace(str(path), data, os.stat(path).st_mode if exists else None)
    except OSError as error:
        raise KeiError(f"cannot be written: {error.strerror}", str(path)) from None
    return True


def _replace(path: str, data: bytes, mode: int | None) -> None:
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f".kei-{os.getpid()}-{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "wb") as file:
            file.write(data)
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def new_folder(parent: Path, name: str) -> Path:
    """Make the first of `name`, `name-2`… that is free. No two callers get the same one."""
    path, number = parent / name, 1
    while True:
        try:
            path.mkdir(parents=True)
        except OSError as error:
            if not os.path.lexists(path):
                raise KeiError(f"cannot be made: {error.strerror}", str(path)) from None
            number += 1
            path = parent / f"{name}-{number}"
        else:
            return path


def rewrite_text(path: Path, text: str) -> bool:
    """Save a person's file, given with LF line ends. A link to it survives, and so does CRLF."""
    file = Path(os.path.realpath(path))
    has_crlf = file.is_file() and b"\r\n" in file.read_bytes()
    return write_file(file, text.replace("\n", "\r\n") if has_crlf else text)


def remove_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise KeiError(f"cannot be removed: {error.strerror}", str(path)) from None


def remove_drafts(folder: str | Path) -> None:
    """Remove what `write_file` left in a folder when its process was killed."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if (draft := _DRAFT.fullmatch(name)) and not _is_running(int(draft[1])):
                os.unlink(os.path.join(folder, name))


def _is_running(process: int) -> bool:
    if os.name != "posix":  # signal 0 is not a probe there, but an open file cannot be removed
        return False
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def make_state_dir(folder: Path) -> Path:
    """Make the folder for what kei can rebuild, and keep it out of git."""
    if not (folder / ".gitignore").exists():
        write_file(folder / ".gitignore", "*\n")
    return folder
