"""Guards for the limits that a rule sets on sentences, lines and the parts of a commit message."""

import re
from collections.abc import Iterator

from kei_pipeline.rulebook.guards.derive.setting import Setting
from kei_pipeline.rulebook.guards.guard import Guard

_AMOUNT = re.compile(
    r"(?<![\w,.])(?P<size>[1-9]\d{0,2})`?(?: or (?:less|fewer))?[ -](?P<unit>word|char|col)"
    r"|\b(?:line[ -](?:length|width)"
    r"|wrap\w*)\b[a-z :`]{0,30}?(?P<bare>[1-9]\d{1,2})\b(?![ -](?:char|col|word))"
)
_AT_MOST = re.compile(
    r"\b(?:limit|max|at most|more than|longer|exceed|under|below|within|over|fewer|less|shorter"
    r"|up to|wrap|keep|break|cap|line (?:length|width))|[≤<]"
)
_NOT_A_LIMIT = re.compile(r"\b(?:at least|minimum|average|(?:that|which) (?:cause|go|are|exceed))")
_COMPARISON = re.compile(
    r"\b(?:(?P<down>(?:fewer|less|shorter) than|under|below)|(?:more|longer) than|over) `?$"
)
_WANTS_MORE = re.compile(r"\b(?:must|should) (?:be|have) $")
_WANTS_NO_LESS = re.compile(r"(?:\bno|\bnot|n't|\bnever|\bavoid)(?: (?!and |keep )\w+){0,3} $")
_SUBJECT = re.compile(r"\b(?:subject|header|title|summary|first line)")
_OF_HEADINGS = re.compile(r"(?:.*: )?(?:(?:keep|limit|all|the|your|page) )*(?:heading|title)s? ")
_SOFTENED = re.compile(r"\b(?:unless|except|exempt|and)\b|[,;]")


def length_guards(setting: Setting) -> Iterator[tuple[str, Guard]]:
    sentences = re.split(r"(?<=[.;]) ", setting.said)
    for sentence in sentences:
        amounts = list(_AMOUNT.finditer(sentence))
        if not _AT_MOST.search(sentence) or _NOT_A_LIMIT.search(sentence):
            continue
        partial = len(sentences) > 1 or _SOFTENED.search(sentence) is not None
        # With two limits in a sentence, each belongs to the words that lead up to it.
        starts = [0, *(amount.end() for amount in amounts)]
        for start, amount in zip(starts, amounts, strict=False):
            if _is_floor(sentence[start : amount.start()]):
                continue
            clause = sentence[start : amount.end()] if len(amounts) > 1 else sentence
            size = int(amount["size"] or amount["bare"])
            guards = _limit(clause, size, amount["unit"] == "word", setting, partial)
            yield from (("length", guard) for guard in guards)


def _is_floor(lead: str) -> bool:
    """Whether the words before an amount ask for at least so much, as `no shorter than` does."""
    compared = _COMPARISON.search(lead)
    if not compared:
        return False
    wants = _WANTS_NO_LESS if compared["down"] else _WANTS_MORE
    return wants.search(lead, 0, compared.start()) is not None


def _limit(said: str, size: int, words: bool, setting: Setting, partial: bool) -> Iterator[Guard]:
    if words:
        if re.search(r"\bsentences?\b", said) and not re.search(r"\bparagraphs? |summar", said):
            yield Guard(kind=setting.word_kinds, max_words=size, partial=partial)
    elif setting.about_commits and not re.search(r"\b(?:pr|pull request|branch)\b", said):
        part = next((part for part in ("footer", "body") if part in said), "")
        part = (
            "subject"
            if _SUBJECT.search(said) or not (part or re.search("line|wrap", said))
            else part
        )
        link = "" if part == "subject" else "https?://"
        yield Guard(kind=("commit",), max_chars=size, part=part, unless=link, partial=partial)
    elif _OF_HEADINGS.match(said) and not setting.about_code:
        why = f"is a heading of over {size} characters"
        level = "#" if "title" in said else "#+"
        yield Guard(kind=("prose",), pattern=rf"^{level} .{{{size}}}.+", partial=True, why=why)
    elif re.search(r"\blines?\b|\bwrap", said) and not re.search(
        r"comment|docstring|subject", said
    ):
        if setting.rule.selector.on_request:  # it would fire all over files that never load it
            return
        is_prose = setting.about_writing or re.search(r"markdown|prose", f"{said} {setting.topic}")
        kinds = ("prose", "code") if setting.paths else ("prose",) if is_prose else ("code",)
        yield Guard(
            kind=kinds,
            language=setting.languages,
            max_chars=size,
            unless=r"https?://|^\s*\|",  # an address and a table's row cannot be broken
            partial=partial,
        )
