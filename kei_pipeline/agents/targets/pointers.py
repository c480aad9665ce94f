"""Recognize text that only points to other rule files, such as `@AGENTS.md` in a `CLAUDE.md`.

The files that it names are exported themselves, so a copy of the pointer would add nothing.
"""

import re
from collections.abc import Collection
from pathlib import Path

from kei_pipeline import lexicon
from kei_pipeline.records import Fragment
from kei_pipeline.sources.imports import find_file_imports
from kei_pipeline.text.markdown import blank_out_code, has_visible_text, strip_html_comments

_LINK_TO_AGENTS_MD = re.compile(r"\]\(((?:\./)?AGENTS\.md)\)")
_PATH = re.compile(r"[\w./-]*\w")
_MIN_INDEX_ENTRIES = 3
_MIN_ENTRY_WORDS = 2
_TITLE = re.compile(r"\A\s*# .*")
_CONTEXT_FILE = re.compile(
    r"(?<![\w./-])(?:[\w./-]*/)?(?:AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md\b"
)


def is_pointer(fragment: Fragment, folder: Path) -> bool:
    """Return whether a fragment of a file in `folder` has no instruction of its own."""
    text = _TITLE.sub("", strip_html_comments(fragment.markdown))
    if not fragment.imports and not _CONTEXT_FILE.search(text):
        return not has_visible_text(fragment.markdown)
    for each in find_file_imports(text, folder):
        if each.target is not None:
            text = text.replace(f"@{each.raw_path}", "")
    text = lexicon.compile_named_regex("exports", "file_description").sub("", text)
    words = re.findall(r"[^\W_]+", _CONTEXT_FILE.sub("", text).lower())
    return set(words).issubset(lexicon.load_word_list("exports", "pointers.words"))


def find_linked_context_files(fragment: Fragment, *, is_only_pointer: bool) -> list[str]:
    """Return the paths, as written, of the files such as `AGENTS.md` that a fragment leads to.

    Among other instructions, a bare name is no pointer, and neither is a link to another folder.
    """
    text = strip_html_comments(fragment.markdown)
    if is_only_pointer:
        return [] if fragment.imports else _CONTEXT_FILE.findall(text)
    return _LINK_TO_AGENTS_MD.findall(blank_out_code(text)) if "AGENTS.md)" in text else []


def find_named_paths(text: str) -> set[str]:
    """Return everything in a text that could be a path, whether in a link, in code or bare."""
    return {path.removeprefix("./") for path in _PATH.findall(text)}


def find_indexed_paths(fragment: Fragment, paths: Collection[str]) -> set[str]:
    """Return those of `paths` that a fragment lists, one per line, and says when to read."""
    text = strip_html_comments(fragment.markdown)
    if not lexicon.compile_named_regex("exports", "conditional_reading").search(text):
        return set()
    entries = (find_named_paths(line) for line in text.split("\n"))
    described = (words for words in entries if len(words) > _MIN_ENTRY_WORDS)
    listed = {word for words in described for word in words if word in paths} - {fragment.source}
    return listed if len(listed) >= _MIN_INDEX_ENTRIES else set()
