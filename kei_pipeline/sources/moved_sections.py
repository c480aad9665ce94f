"""Let text that `kei move` has moved keep its fragment name, and so its rule ids.

A comment above a heading, `<!-- kei-fragment: NAME -->`, starts a fragment with that name. So
guards, baselines and manifests still apply, and a fresh clone needs no store to find them.

A fragment can be split. Each piece is then named for its subsection, as in `AGENTS::tests/mocks`,
and its rule ids start with the base name, `AGENTS::tests`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.records import Fragment, SourceFile

INDEX_HEADING = "Sections in other files"
NAME_COMMENT_START = "<!-- kei-fragment: "

_INDEX_ENTRY = lazy_pattern(r"[-*] `[^`]+\.mdc?`: ")
# Code fences are matched only to skip them, since a scan must not import the Markdown parser.
_FENCE_OR_NAME_COMMENT = lazy_pattern(
    r"(?m)^ *(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?s:.*?)(?:\n *(?P=fence)|\Z)"
    rf"|^{NAME_COMMENT_START}(?P<name>[^\n]+::[\w/-]+) -->[ \t]*$"
)


def format_name_comment(name: str) -> str:
    return f"{NAME_COMMENT_START}{name} -->"


def get_base_name(fragment: str) -> str:
    """Return the name of the fragment that a piece was cut from. Any other name is its own base."""
    slug, separator, section = fragment.rpartition("::")
    return slug + separator + section.partition("/")[0] if separator else fragment


def is_index_entry(fragment: Fragment, line: int) -> bool:
    """Return whether a line only says where a section went. The heading in it is not a new rule."""
    if fragment.heading != INDEX_HEADING or line < fragment.body_line:
        return False
    return bool(_INDEX_ENTRY.match(fragment.body.split("\n")[line - fragment.body_line]))


def assign_kept_names(files: Iterable[SourceFile]) -> list[SourceFile]:
    """Give each kept name to the first file that asks for it, and reserve it in its former file."""
    files = list(files)
    other_slugs = {file.slug for file in files if file.kind in ("memory", "brand")}
    kept = defaultdict[str, tuple[tuple[int, str], ...]](tuple)
    reserved = defaultdict[str, tuple[str, ...]](tuple)
    for file in files:
        for line, name in _find_name_comments(file):
            slug, _, section = name.rpartition("::")
            if slug not in other_slugs and section not in reserved[slug]:
                kept[file.path] += ((line, name),)
                reserved[slug] += (section,)
    if not kept:
        return files
    return [
        file._replace(kept_names=kept[file.path], moved_sections=reserved[file.slug])
        for file in files
    ]


def _find_name_comments(file: SourceFile) -> Iterator[tuple[int, str]]:
    if file.kind == "rule" and NAME_COMMENT_START in file.text:
        line, position = 1, 0
        for match in _FENCE_OR_NAME_COMMENT.finditer(file.text):
            if match["name"] and match["name"].isprintable():
                line += file.text.count("\n", position, match.start())
                position = match.start()
                yield line, match["name"]
