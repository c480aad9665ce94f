"""Create, replace and remove files and folders.

A file is written under a temporary name and then renamed, so a reader sees either the old content
or the new, even if kei is killed.
"""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from kei_pipeline.errors import KeiError

IS_WINDOWS = os.name == "nt"

_TEMP_FILE_NAME = re.compile(r"\.kei-(?P<pid>\d{1,9})-[0-9a-f]{8}\.tmp")
_MAX_WRITE_SECONDS = 60
_RETRY_DELAYS_SECONDS = (0.01, 0.05, 0.2, 0.5)


def write_file(path: Path, content: str | bytes) -> bool:
    """Write a file atomically and keep its permissions. Text is written as UTF-8.

    Return False, without writing, if the file already has this content.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        exists = os.path.isfile(path)
        if exists and path.read_bytes() == data:
            return False
        _write_atomically(path, data, path.stat().st_mode if exists else None)
    except OSError as error:
        raise KeiError(f"cannot be written: {error.strerror}", str(path)) from None
    return True


def write_user_file(path: Path, text: str) -> bool:
    """Write a file that the user owns, keeping any symlink to it and any CRLF line ends.

    `text` must have LF line ends.
    """
    file = Path(os.path.realpath(path))
    has_crlf = file.is_file() and b"\r\n" in file.read_bytes()
    return write_file(file, text.replace("\n", "\r\n") if has_crlf else text)


def remove_file(path: Path) -> None:
    """Remove a file if it exists."""
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise KeiError(f"cannot be removed: {error.strerror}", str(path)) from None


def remove_empty_parents(path: Path, stop: Path) -> None:
    """Remove the folders between `stop` and `path`, from the bottom up, while they are empty."""
    with suppress(OSError):
        for folder in path.relative_to(stop).parents[:-1]:
            (stop / folder).rmdir()


def remove_stale_temp_files(folder: str | Path) -> None:
    """Remove the temporary files that a killed `write_file` left in a folder."""
    with suppress(OSError):
        for name in os.listdir(folder):
            match = _TEMP_FILE_NAME.fullmatch(name)
            if match and not _is_temp_file_maybe_in_use(Path(folder, name), int(match["pid"])):
                os.unlink(os.path.join(folder, name))


def install_script(path: Path, content: bytes, *, backup: Path) -> None:
    """Write an executable file. An existing file or symlink is first moved to `backup`."""
    if os.path.lexists(path):
        _rename_with_retries(path, backup)
    write_file(path, content)
    path.chmod(0o755)


def uninstall_script(path: Path, *, backup: Path) -> None:
    """Undo `install_script`: restore the backup if there is one, or else remove the script."""
    if os.path.lexists(backup):
        _rename_with_retries(backup, path)
    else:
        remove_file(path)


@contextmanager
def replace_database_atomically(path: Path, log_suffix: str) -> Iterator[Path]:
    """Yield a temporary path for a new database, then rename it to `path`.

    The caller must hold a lock. The temporary name is fixed, so each call also removes what a
    killed one left. On POSIX, a process that has the old file open keeps reading it. Windows
    refuses to replace an open file, which raises `KeiError`.
    """
    temp = path.with_name(f"{path.name}.draft")

    def remove_temp_files() -> None:
        remove_file(temp)
        remove_file(Path(f"{temp}{log_suffix}"))

    try:
        remove_temp_files()
        yield temp
        # The old write-ahead log would otherwise be replayed on the new database.
        remove_file(Path(f"{path}{log_suffix}"))
        try:
            _rename_with_retries(temp, path)
        except PermissionError:
            message = "cannot be replaced; close any program that has it open, and try again"
            raise KeiError(message, str(path)) from None
    finally:
        remove_temp_files()


def make_state_dir(folder: Path) -> Path:
    """Create the folder for data that kei can rebuild, and make git ignore it."""
    if not (folder / ".gitignore").exists():
        write_file(folder / ".gitignore", "*\n")
    return folder


def remove_unused_state_dir(folder: Path) -> None:
    """Undo `make_state_dir`, unless the folder holds any data."""
    if folder.is_dir() and os.listdir(folder) == [".gitignore"]:
        remove_file(folder / ".gitignore")
        remove_empty_parents(folder / ".gitignore", folder.parent)


def make_unique_folder(parent: Path, name: str) -> Path:
    """Create the first of `name`, `name-2`, … that does not exist. Safe for concurrent callers."""
    path, numbers = parent / name, count(2)
    while True:
        try:
            path.mkdir(parents=True)
        except OSError as error:
            if not os.path.lexists(path):
                raise KeiError(f"cannot be created: {error.strerror}", str(path)) from None
            path = parent / f"{name}-{next(numbers)}"
        else:
            return path


@contextmanager
def temporary_folder(files: Mapping[str, str]) -> Iterator[Path]:
    """Yield a private folder that contains only these texts, each at its relative path."""
    from tempfile import TemporaryDirectory  # slow to import, and every command loads this module

    with TemporaryDirectory(prefix="kei-", ignore_cleanup_errors=True) as created:
        folder = Path(created).resolve()
        for name, text in files.items():
            if not (folder / name).resolve().is_relative_to(folder):
                raise KeiError("leads outside its folder", name)
            write_file(folder / name, text)
        yield folder


def _write_atomically(path: Path, data: bytes, mode: int | None) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    temp = path.parent / f".kei-{os.getpid()}-{os.urandom(4).hex()}.tmp"
    try:
        temp.write_bytes(data)
        # The only mode on Windows is read-only, which would block both the rename and the cleanup.
        if mode is not None and not IS_WINDOWS:
            temp.chmod(mode)
        _rename_with_retries(temp, path)
    except BaseException:
        with suppress(OSError):
            temp.unlink()
        raise


def _rename_with_retries(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses while any reader has it open, so retry briefly."""
    for delay in _RETRY_DELAYS_SECONDS if IS_WINDOWS else ():
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(delay)
    return os.replace(source, target)


def _is_temp_file_maybe_in_use(temp_file: Path, pid: int) -> bool:
    if IS_WINDOWS:  # signal 0 would interrupt the process, so go by the age of the file
        return time.time() - temp_file.stat().st_mtime < _MAX_WRITE_SECONDS
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)  # it runs as another user
    return True
