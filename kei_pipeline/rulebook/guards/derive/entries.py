"""Know an entry of a word list, and the terms that it is for."""

import re

_HEADWORDS = re.compile(r"(?:(?:term|word|phrase)s?: )?(\w[\w'/., -]*?)(?: \([\w, ]+\))?", re.I)
_VERDICT = re.compile(r"(?:Don.t use|Do not use|Avoid)[.;]|Not [*_\"“]")
_LABELLED = re.compile(r"[\"“]?(\w[\w'/. -]{1,40}?)[\"”]? ?: (.+)")
_OF_A_WORD = re.compile(r"(?:(?:don't|do not|never) use|avoid) this (?:word|term|phrase)\b")
_REFUSED = re.compile(r"(?:(?:don't|do not|never) use|avoid)(?:[.;]|$)")
_REPLACED = re.compile(r"(?:use|write|say) (?:[\"“][^\"“”]+[\"”](?: instead)?|\S+ instead)\.?$")


def is_word_list_entry(heading: str) -> bool:
    labelled = heading.lower().startswith(("term: ", "terms: ", "word: ", "phrase: "))
    return len(heading) < 60 and (labelled or heading.lstrip("`*")[:1].islower())


def terms_in(heading: str) -> tuple[str, ...]:
    """Those of `Term: log in`, `log in (verb)` or `log in, login`."""
    found = _HEADWORDS.fullmatch(heading)
    return tuple(filter(None, map(str.strip, found[1].split(",")))) if found else ()


def has_verdict(heading: str, body: str) -> bool:
    """A short heading with `Don't use.` under it is a word list's, whatever its file's name."""
    is_term = is_word_list_entry(heading) and "`" not in heading
    return is_term and _VERDICT.match(body.lstrip()) is not None


def label_of(statement: str) -> str:
    """The term that a statement such as `utilize: Don't use.` rejects; else nothing."""
    found = _LABELLED.fullmatch(statement)
    return found[1] if found and rejects(found[1], found[2]) else ""


def rejects(term: str, entry: str) -> bool:
    """A capitalized term may be a topic, such as `Images`, so its entry must speak of words."""
    said = entry.lower().replace("’", "'")
    if refused := _REFUSED.match(said):
        return term.islower() or _REPLACED.match(said[refused.end() :].lstrip()) is not None
    is_replaced = term.islower() and "instead" in said and _REPLACED.match(said)
    return bool(is_replaced or _OF_A_WORD.match(said))
