"""Where each coding tool keeps its rule files, and what its globs mean.

kei's globs start at the root, as Cursor's do. Claude Code's match as in `.gitignore`, and Copilot's
match at any depth.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from kei_pipeline.roots import strip_shared_folder
from kei_pipeline.text.globs import (
    GlobExpansionLimitError,
    escape_glob,
    expand_braces,
    is_glob,
    normalize_glob,
)
from kei_pipeline.workspace import Workspace

PERSONAL_FILES = ("CLAUDE.local.md", "AGENTS.override.md")
"""One person's additions, which git usually ignores."""

CLAUDE_CONTEXT_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")

RULE_FILES = (
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    *PERSONAL_FILES,
)
"""Relative to the folder that the file applies to. A path comes before any suffix of it."""

RULE_FOLDERS = {
    ".claude/rules": ".md",
    ".cursor/rules": ".mdc",
    ".github/instructions": ".instructions.md",
}
"""Relative to the folder that they apply to, each with the file suffix that its tool loads."""

_ROOTS = ("/", "./")


def split_at_rule_folder(path: str) -> tuple[str, str] | None:
    """Split a path into its scope folder and rule folder, such as `web` and `.cursor/rules`."""
    for folder in RULE_FOLDERS:
        parent, found, _ = f"/{path}/".partition(f"/{folder}/")
        if found:
            return parent[1:], folder
    return None


def strip_file_name(path: str, names: Iterable[str]) -> str | None:
    """Return the folder part of a path that ends in one of the names, or None. The root is ""."""
    name = next((name for name in names if f"/{path}".endswith(f"/{name}")), None)
    return None if name is None else path.removesuffix(name).removesuffix("/")


def get_rule_scope_folder(path: str) -> str:
    """Return the subfolder that a tool applies a rule file to, or "" if it is not nested."""
    if Workspace.is_outside_root(path):
        return ""
    path = strip_shared_folder(path)
    split = split_at_rule_folder(path)
    return split[0] if split else strip_file_name(path, RULE_FILES) or ""


def translate_tool_globs(globs: Iterable[str], path: str) -> tuple[str, ...]:
    """Translate the globs in the front matter of the file at `path` to globs from the root."""
    folder = get_rule_scope_folder(path)

    def translate(glob: str) -> Iterable[str]:
        if folder:  # authors also write a nested file's globs from the root
            glob = re.sub(rf"^(?:\.?/)?{re.escape(folder)}/", "/", glob)
        if is_claude_rule(path):
            forms = [
                each
                for choice in _expand_path_braces(glob)
                for each in _translate_claude_glob(choice)
            ]
        elif path.lower().endswith(".instructions.md"):
            forms = [_translate_copilot_glob(glob)]
        else:
            forms = [glob]
        return (
            [f"{escape_glob(folder)}/{_strip_glob_root_prefix(each)}" for each in forms]
            if folder
            else forms
        )

    translated = _translate_globs(globs, translate)
    if folder and translated and all(glob.startswith("!") for glob in translated):
        return (folder_glob(folder), *translated)
    return translated


def find_globs_ignored_by_tool(globs: Iterable[str], path: str) -> list[str]:
    """Return the globs that kei understands, but that match nothing in the file's own tool."""
    return [glob for glob in globs if glob.startswith("./") and is_claude_rule(path)]


def folder_glob(folder: str) -> str:
    return f"{escape_glob(folder)}/**"


def to_claude_globs(globs: Sequence[str]) -> tuple[str, ...]:
    """Narrow each glob that Claude Code would otherwise match at any depth, or in subfolders."""

    def anchor(glob: str) -> str:
        glob = _strip_glob_root_prefix(glob)
        if glob.startswith("**") or "/" in glob.removesuffix("/**"):
            return glob
        return f"{glob}/*" if glob.endswith("/**") else f"/{glob}"

    anchored = _translate_globs(globs, lambda glob: map(anchor, _expand_path_braces(glob)))
    widened = find_globs_widened_by_claude(globs)
    narrowed = (glob for glob in _list_flat_folder_globs(globs) if glob not in widened)
    return (*anchored, *(f"!{anchor(glob)}/" for glob in narrowed))


def find_globs_widened_by_claude(globs: Sequence[str]) -> list[str]:
    """Return each glob such as `db/*` whose subfolders stay in, since another may match there."""
    expanded = expand_glob_shorthand(globs)

    def may_overlap(glob: str, other: str) -> bool:
        tops = {each.partition("/")[0] for each in (glob, other)}
        is_nested = other != glob and ("/" in other or other == "**") and not other.startswith("!")
        return is_nested and (len(tops) == 1 or any(map(is_glob, tops)))

    flat = _list_flat_folder_globs(globs)
    return [glob for glob in flat if any(may_overlap(glob, other) for other in expanded)]


def _list_flat_folder_globs(globs: Iterable[str]) -> list[str]:
    """Return the globs for the files directly in a folder."""
    return [
        glob
        for glob in expand_glob_shorthand(globs)
        if glob.rpartition("/")[2] == "*" and "**" not in glob and not glob.startswith("!")
    ]


def expand_glob_shorthand(globs: Iterable[str]) -> tuple[str, ...]:
    """Expand the shorthand that only kei reads, such as `./src/`, for Cursor and Copilot."""
    return _translate_globs(globs, lambda glob: [_strip_glob_root_prefix(glob)])


def join_tool_globs(globs: Iterable[str]) -> str:
    """Join globs whose braces are expanded into the one string that Cursor and Copilot read.

    They split it at commas, so a comma inside a glob becomes `?`.
    """
    return ",".join(glob.replace(",", "?") for glob in expand_glob_shorthand(globs))


def _translate_globs(
    globs: Iterable[str], translate: Callable[[str], Iterable[str]]
) -> tuple[str, ...]:
    """Translate each glob, keeping its `!`."""
    signed = (("!", glob[1:]) if glob.startswith("!") else ("", glob) for glob in globs)
    return tuple(dict.fromkeys(sign + each for sign, glob in signed for each in translate(glob)))


def is_skill_resource(path: str) -> bool:
    """Return whether a file such as `AGENTS.md` is only there as a part of a skill's folder."""
    folder = get_rule_scope_folder(path)
    return re.search(r"(?:^|/)\.[\w-]+/skills/", folder) is not None


def is_claude_rule(path: str) -> bool:
    return "/.claude/rules/" in f"/{path}"


def _translate_claude_glob(glob: str) -> Iterator[str]:
    """Translate a Claude Code glob.

    A glob with no inner slash matches at any depth, and one that names a folder matches all files
    in it. Claude Code drops a final `/**` first, so `db/**` matches at any depth too. It ignores
    case, which kei does only for an extension.
    """
    stem = glob.removesuffix("/**").removesuffix("/")
    if stem in ("", ".", "*", "**"):
        yield "**"
        return
    rooted = _strip_glob_root_prefix(stem) if "/" in stem else "**/" + re.sub(r"^\*\*+", "*", stem)
    name = rooted.rpartition("/")[2]
    if stem != glob:
        yield f"{rooted}/**"
    elif name == "*":
        yield rooted.removesuffix("*").removesuffix("**/") + "**"
    else:
        base, extension = os.path.splitext(rooted)
        yield from (rooted, base + extension.lower())
        if not (extension and "*" in name):  # nobody means `*.md` to match a folder
            yield f"{rooted}/**"


def _translate_copilot_glob(glob: str) -> str:
    if glob == "*":
        return "**"
    return glob if glob.startswith((*_ROOTS, "**")) else f"**/{glob}"


def _expand_path_braces(glob: str) -> list[str]:
    """Expand braces that hold a slash, since a slash changes what the whole glob means."""
    if not re.search(r"\{[^}]*/", glob):
        return [glob]
    try:
        return expand_braces(glob)
    except GlobExpansionLimitError:
        return [glob]


def _strip_glob_root_prefix(glob: str) -> str:
    return normalize_glob(glob).lstrip("/") or "**"
