"""Match paths and rule names against globs.

In a path glob, braces expand, `**` crosses folders, `*` does not, and a leading `!` excludes.
wcmatch and bracex are imported on use, because many commands match no glob.
"""

import fnmatch
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.patterns import lazy_pattern

MAX_EXPANSIONS = 1000  # as in Claude Code
MATCH_ALL_GLOBS = frozenset({"**", "**/*"})

_ALWAYS_SKIPPED = ("!**/.git/**", "!**/.kei/**", "!**/node_modules/**", "!**/.venv/**")
_ANY_DEPTH_GLOB = lazy_pattern(r"(?:[\w.-]+/)*\*\*(?:/\*[\w.-]*)?")  # `src/**` or `**/*.py`
_UNUSUAL_PATH = lazy_pattern(r"(?:^|/)\.{0,2}(?:/|$)|\n")  # absolute, or not normalized


class GlobExpansionLimitError(KeiError):
    def __init__(self, glob: str) -> None:
        super().__init__(f"the glob '{glob}' is over the limit of {MAX_EXPANSIONS:,} expansions")


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[{")


def escape_glob(path: str) -> str:
    """Return a glob for exactly this path. It uses brackets, since some tools ignore `\\`."""
    return re.sub(r"[*?\[]", r"[\g<0>]", re.sub(r"[\\{}]|^!", r"\\\g<0>", path))


def normalize_glob(glob: str) -> str:
    """Rewrite shorthand such as `./src/` and `**.go` as its author means it."""
    glob = re.sub(r"(^!?|/)\*\*(?=[^/*])", r"\1**/*", glob.removeprefix("./"))
    return glob + "**" if glob.endswith("/") else glob


def expand_braces(glob: str) -> list[str]:
    """Return one glob per choice in braces, or raise `GlobExpansionLimitError`."""
    if "{" not in glob:
        return [glob]
    import bracex

    try:
        return bracex.expand(glob, keep_escapes=True, limit=MAX_EXPANSIONS) or [glob]
    except (bracex.ExpansionLimitException, RecursionError):
        raise GlobExpansionLimitError(glob) from None


@lru_cache(maxsize=4096)
def path_matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a test for a path from the root. A glob over the expansion limit is ignored.

    A leading `/` means the root, as in `.gitignore`, and also matches an absolute path.
    """
    forms = [form for glob in globs for form in (glob, re.sub(r"^(!?)\.?/+", r"\1", glob))]
    patterns: list[str] = []
    for form in dict.fromkeys(forms):
        with suppress(GlobExpansionLimitError):
            patterns += _expand_braces_in_globs([form])
    if patterns and MATCH_ALL_GLOBS.issuperset(patterns):
        return lambda path: True
    # Importing wcmatch and compiling every glob would add a third to the time of a check. Most
    # globs are decided by their literal start and end, such as `src/` and `.py`.
    included = [pattern for pattern in patterns if not pattern.startswith("!")]
    ends = [(_split_at_wildcards(p), _ANY_DEPTH_GLOB.fullmatch(p)) for p in included]
    compiled = cache(lambda: _compile_globs(patterns))

    def matches(path: str) -> bool:
        if _UNUSUAL_PATH.search(path):
            return compiled()(path)
        fitting = [
            is_simple
            for (start, end), is_simple in ends
            if path.startswith(start) and path.endswith(end)
        ]
        return bool(fitting) and ((any(fitting) and included == patterns) or compiled()(path))

    return matches


@lru_cache(maxsize=1024)
def make_name_glob_matcher(glob: str) -> Callable[[str], bool]:
    """Return a test for a fragment name or rule id. Here `*` crosses both `/` and `::`."""
    globs = expand_braces(glob)
    globs += [each.replace("**/", "") for each in globs if "**/" in each]
    pattern = re.compile("|".join(map(fnmatch.translate, globs)))
    return lambda name: name == glob or pattern.match(name) is not None


def find_matching_files(root: Path, globs: Iterable[str]) -> list[Path]:
    """Return the files under a root that match the globs, sorted."""
    from wcmatch import glob

    patterns = _expand_braces_in_globs(globs)
    if not patterns:
        return []
    flags = _get_glob_flags() | glob.NODIR | glob.GLOBTILDE
    names = glob.glob([*patterns, *_ALWAYS_SKIPPED], root_dir=root, flags=flags, limit=0)
    return sorted(root / name for name in names)


def _split_at_wildcards(pattern: str) -> tuple[str, str]:
    """Return the text that every matching path starts with, and the text that it ends with."""
    start = re.split(r"[*?\[\\]|(?<=/)/", pattern)[0]
    return start, re.split(r"[*?\]\\/]", pattern)[-1]


def _expand_braces_in_globs(globs: Iterable[str]) -> list[str]:
    """Braces are expanded here because wcmatch does not export its own limit error."""
    return list(
        dict.fromkeys(normalize_glob(each) for glob in globs for each in expand_braces(glob))
    )


def _compile_globs(patterns: list[str]) -> Callable[[str], bool]:
    from wcmatch import glob

    return glob.compile(patterns, flags=_get_glob_flags(), limit=0).match


def _get_glob_flags() -> int:
    from wcmatch import glob

    return glob.GLOBSTAR | glob.DOTGLOB | glob.NEGATE | glob.FORCEUNIX
