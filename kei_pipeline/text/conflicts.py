"""Find the marks that git leaves in a file after a merge conflict, and read each side."""

from kei_pipeline.errors import KeiError
from kei_pipeline.patterns import lazy_pattern

CONFLICT_MESSAGE = "has merge conflict marks; resolve the conflict"

# A line of `=` is not searched for, since in Markdown it also underlines a heading.
_MARK = lazy_pattern(r"(?m)^[ \t]*([<|>])\1{6}(?:\1* [^<|>\n]+)?$")
_SEPARATOR = lazy_pattern(r"={7,}$")


def find_conflict_line(text: str) -> int | None:
    """Return the line of the first conflict mark, even if the others have been deleted."""
    has_mark = "<<<<<<<" in text or ">>>>>>>" in text
    match = _MARK.search(text) if has_mark else None
    return text.count("\n", 0, match.start()) + 1 if match else None


def reject_conflict_marks(text: str, path: str, *, outside_code: bool = False) -> None:
    """With `outside_code`, marks in a Markdown code block are taken for an example."""
    line = find_conflict_line(text)
    if line and outside_code:
        from kei_pipeline.text.markdown import blank_out_code

        line = find_conflict_line(blank_out_code(text))
    if line:
        raise KeiError(CONFLICT_MESSAGE, path, line)


def split_conflict_sides(text: str) -> tuple[str, str]:
    """Return the text with every conflict resolved to our side, and to their side."""
    ours, theirs = [], []
    section = ">"  # the first character of the last mark; `|` starts the common ancestor
    for line in text.split("\n"):
        if mark := _MARK.match(line):
            section = mark[1]
        elif section in "<|" and _SEPARATOR.match(line):
            section = "="
        else:
            if section in "<>":
                ours.append(line)
            if section in "=>":
                theirs.append(line)
    return "\n".join(ours), "\n".join(theirs)
