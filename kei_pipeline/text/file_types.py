"""Detect a file's language, markup and role. The tables are in `lexicon/file_types.toml`."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern

FileRole = Literal["prose", "source", "config", "data", "lock", "generated"]

NOTEBOOK_SUFFIX = ".ipynb"

_COMMIT_MESSAGE_FILES = ("commit_editmsg", "merge_msg", "squash_msg")
_HEAD_CHARS = 4096  # how much of a file is searched for a header, or sampled
_MINIFIED_LINE_LENGTH = 500  # a mean; GitHub's Linguist uses 110, which long strings can reach
_MIN_LIST_LINES = 8  # fewer short lines may be a note

_BLOCK_COMMENT = r"<!--.*?-->|\{?/\*.*?\*/\}?"
_CODE_HEADER = lazy_pattern(
    rf'(?>(?:\s+|{_BLOCK_COMMENT}|""".*?"""|(?:#|//|--|;|%|<\?)[^\n]*)*)', re.DOTALL
)
_PROSE_HEADER = lazy_pattern(
    rf"(?:\A---\n.*?\n---\n)?(?P<comments>(?>(?:\s+|{_BLOCK_COMMENT}|(?:\.\. |//)[^\n]*)*))",
    re.DOTALL,
)
_REGION_MARK = lazy_pattern(r"<!--[^>]*\b(?:begin|start)\b[^>]*-->", re.IGNORECASE)


def detect_language(path: str, text: str) -> str:
    """Return the programming or configuration language, or "" for prose or if it is unknown."""
    file = PurePosixPath(path)
    if language := _invert_word_table("suffixes").get(_get_file_extension(file)):
        return language
    if named := _invert_word_table("names").get(file.name.lower()):
        return named
    if detect_markup(path):  # Dockerfile.md is about a Dockerfile
        return ""
    names = lexicon.load_toml("file_types")["names"]
    by_glob = (language for language, globs in names.items() if _matches_any_glob(file, globs))
    return next(by_glob, "") or _detect_shebang_language(text)


def detect_text_kind(path: str, text: str) -> Literal["prose", "code", "commit"]:
    if PurePosixPath(path).name.lower() in _COMMIT_MESSAGE_FILES:
        return "commit"
    return "prose" if is_prose_file(path, text) else "code"


def is_known_language(language: str) -> bool:
    """Return whether `detect_language` can recognize files in this language."""
    return any(
        language in lexicon.load_toml("file_types")[table] for table in ("suffixes", "names")
    )


def detect_markup(path: str) -> str:
    """Return the prose format that the path's suffix indicates, or ""."""
    return _invert_word_table("markup").get(_get_file_extension(PurePosixPath(path)), "")


def is_prose_file(path: str, text: str) -> bool:
    """Return whether a file is written in sentences. It may still be generated, or test data."""
    file = PurePosixPath(path)
    markup = detect_markup(path)
    if not markup and (file.suffix or file.name.startswith(".") or text.startswith("#!")):
        return False
    if detect_language(path, text):
        return False
    if markup not in ("", "text"):
        return _detect_role_by_file_name(file) in (None, "generated")
    return _detect_role_by_file_name(file) is None and not _is_word_list(text)


def detect_file_role(path: str, text: str) -> FileRole:
    """Return what a file is for. Length limits make sense only for "prose" and "source"."""
    file = PurePosixPath(path)
    prose, language = is_prose_file(path, text), detect_language(path, text)
    named = _detect_role_by_file_name(file)
    if named == "lock":
        return named
    if _has_generated_header(text, prose) or _is_minified(text, language):
        return "generated"
    if role := _detect_file_role_by_folder(file) or named:
        return role
    if prose:
        return "prose"
    if language in _load_file_role_table()["config"]["languages"].split():
        return "config"
    if language or text.startswith("#!"):
        return "source"
    if file.name.startswith("."):
        return "config"
    return "source" if file.suffix and not detect_markup(path) else "data"


def mask_file_role_names(path: str) -> str:
    """Replace each name in a path that would give the file a role, such as `vendor`, with `_`."""
    file = PurePosixPath(path)
    folders = (
        "_" if _detect_file_role_by_folder(PurePosixPath(name, "_")) else name
        for name in file.parts[:-1]
    )
    name = f"_{file.suffix}"
    return "/".join([*folders, "_" if _detect_role_by_file_name(PurePosixPath(name)) else name])


@cache
def _invert_word_table(table: str) -> dict[str, str]:
    """Map each word of a table to the key under which it is listed."""
    rows = lexicon.load_toml("file_types")[table]
    return {word: key for key, words in rows.items() for word in words.split()}


def _load_file_role_table() -> dict[FileRole, dict[str, str]]:
    roles: dict[FileRole, dict[str, str]] = lexicon.load_toml("file_types")["roles"]
    return roles


def _get_file_extension(file: PurePosixPath) -> str:
    return file.suffix.removeprefix(".").lower()


def _matches_any_glob(file: PurePosixPath, globs: str) -> bool:
    for glob in globs.split():
        name = f"{file.parent.name}/{file.name}" if "/" in glob else file.name
        name = name.lower() if glob.islower() else name
        if _get_glob_literal_text(glob) in name and fnmatchcase(name, glob):
            return True
    return False


@cache
def _get_glob_literal_text(glob: str) -> str:
    """Return text that every match contains. Testing for it first avoids compiling most globs."""
    return max(re.split(r"\*|\[.*?\]", glob), key=len)


def _detect_role_by_file_name(file: PurePosixPath) -> FileRole | None:
    for role, table in _load_file_role_table().items():
        if _matches_any_glob(file, table["names"]):
            return role
    return None


def _detect_file_role_by_folder(file: PurePosixPath) -> FileRole | None:
    folders = [PurePosixPath(name) for name in file.parent.parts]
    for role, table in _load_file_role_table().items():
        if any(_matches_any_glob(folder, table.get("folders", "")) for folder in folders):
            return role
    return None


def _detect_shebang_language(text: str) -> str:
    """Return the language of the first known program in a `#!` line. This skips `env -S`."""
    if not text.startswith("#!"):
        return ""
    words = text[2:_HEAD_CHARS].partition("\n")[0].lower().split()
    programs = (word.rpartition("/")[2].rstrip("0123456789.") for word in words)
    return next(filter(None, map(_invert_word_table("interpreters").get, programs)), "")


def _has_generated_header(text: str, prose: bool) -> bool:
    """Return whether the file's opening comments say that a program wrote all of it."""
    found = (_PROSE_HEADER if prose else _CODE_HEADER).match(text, 0, _HEAD_CHARS)
    header = found["comments" if prose else 0] if found else ""
    if not header.strip():
        return False
    notice = lexicon.compile_named_regex(
        "file_types", "generated_notice", re.IGNORECASE | re.MULTILINE
    )
    return notice.search(header) is not None and not _REGION_MARK.search(header)


def _is_minified(text: str, language: str) -> bool:
    lines = text.rstrip("\n").count("\n") + 1
    return language in ("javascript", "css") and len(text) > _MINIFIED_LINE_LENGTH * lines


def _is_word_list(text: str) -> bool:
    """Return whether a text is a list of names or values: most lines have at most two words."""
    lines = [line.split() for line in text[:_HEAD_CHARS].split("\n") if line.isascii()]
    entries = [words for words in lines if words and not words[0].startswith("#")]
    short = sum(len(words) <= 2 for words in entries)
    return short >= _MIN_LIST_LINES and short > 0.9 * len(entries)
