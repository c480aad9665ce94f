"""The forms in which a forbidden term can stand in a text."""

import re

TOO_COMMON = frozenset(
    """a an the and or but if so as at by for from in into of on to with about after before over
    under up down out it its this that these those there here is are was be been have has do does
    make can will not no all any some more one you your they using use which who when where then
    than right left first last next new earlier later above below""".split()  # noqa: SIM905
)
_FINAL_Y = re.compile(r"(?<=[^aeiou])y$")
_PARTICLES = ("up", "down", "on", "in", "out", "off", "to", "into")


def forms_of(term: str) -> list[str]:
    """A term with its regular inflections, where its shape shows a verb or may be a noun's."""
    if not re.fullmatch(r"[A-Za-z][a-z -]{4,}", term) or term.endswith(("ly", "ing", "ed", "s")):
        return [term]  # `his` is not the plural of `hi`
    first, *rest = term.split()
    is_verb = rest[0] in _PARTICLES if rest else first.endswith(("ize", "ise", "ate", "age"))
    if not is_verb:
        return [term] if rest and rest[-1] in TOO_COMMON else [term, _with_s(term)]
    is_short = re.fullmatch(r"[^aeiou]+[aeiou][bdgmnpt]", first.lower())
    stem = first + first[-1] if is_short else first.removesuffix("e")
    past = _FINAL_Y.sub("i", stem) + "ed"
    return [" ".join([word, *rest]) for word in (first, _with_s(first), past, f"{stem}ing")]


def _with_s(word: str) -> str:
    return f"{word}es" if word.endswith(("ch", "sh", "x")) else _FINAL_Y.sub("ie", word) + "s"
