"""Whether a sentence tells its reader what to do."""

import re
from itertools import pairwise

from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.sources.rules.languages import has_foreign_modal, in_other_scripts
from kei_pipeline.sources.rules.phrases import READ, Phrases
from kei_pipeline.sources.rules.words import (
    FINITE_VERBS,
    NOT_VERBS,
    NOUN_VERBS,
    OBJECT_OPENERS,
    RULING_VERBS,
    STEP_VERBS,
    VERBS,
)

_MODAL = Phrases(
    {
        "binding": """must, shall, should, mustn't, shouldn't, may not, ought to, is mandatory,
            are mandatory, is forbidden, are forbidden, strictly forbidden, prohibited, is banned,
            are banned, is required, are required, is preferred, are preferred, discouraged,
            not allowed, not permitted, not acceptable, you may, you need to, you have to,
            we always, we never, you never, you always, we do not, we don't, we prefer, i prefer,
            we use, we avoid, we write, we keep, we recommend, is always, is never, are always,
            are never, it's ok to, it's fine to, user prefers, user wants, at most, no more than,
            no longer than"""
    }
)
_SHOUTED = re.compile(r"NEVER|ALWAYS|DO NOT|MAY\b|REQUIRED|FORBIDDEN")
_CLAUSE = re.compile(r"[:;] | [—–-] |—|→")
_CLAUSE_MARK = re.compile("[:;—–→-]")
_CONDITION = re.compile(
    r"(?:if|when|whenever|where|wherever|for|in|on|before|after|unless|to|while|once|as|at|with"
    r"|within|during|by|instead|otherwise|however|rather|because|since|inside|from|until)\b"
)
_AFTER_CONDITION = lazy_pattern(
    r"^(?:in|for) (?:(?!to |you |we |that )\S+ ){1,3}(?:use|prefer|avoid) "
)
_CONVENTION = re.compile(
    r"\b(?:may(?! (?:cause|fail|vary|have|result|occur|take|need|require|change|lead|also))"
    r"|cannot|needs?|(?:go|goes|lives?|belongs?) (?:in|under))\b"
)
_MAX_CONVENTION = 10  # words
_ANY_CLAUSE = re.compile(r"[:;,] | [—–-] ")
_FILLERS = frozenset(
    ("please", "then", "also", "just", "first", "now", "and", "but", "so", "instead")
)
_NO_ADVERBS = VERBS | {"highly", "fully"}
_PLAINLY = ("Never ", "Always ", "Avoid ", "Prefer ", "Do not ", "Don't ", "Ensure ", "Keep ")
_VERB_PREFIXES = (
    "re-",
    "auto-",
    "co-",
    "pre-",
    "force-",
    "hard-",
    "front-",
    "rate-",
    "lazy-",
    "unit-",
)
_NAME = re.compile(r"\w+ [A-Z][a-z]+(?::| [-–—] |$)")  # `Query Options: …`
_CLICK = re.compile(
    r"(?:[^:]{1,40}: )?(?:Click|Select|Open|Go to|Navigate to|Choose|Press) (?:the |on )?[A-Z][a-z]"
)
_POINTER = re.compile(
    r"(?:see|refer to|read more|learn more|for (?:more|further|full|detail)|note that|let's"
    r"|check out|this (?:file|document|guide|section|page)|these instructions"
    r"|things (?:we|you|to|that)|(?:problem|symptoms?|cause|issue|when to use)(?=:)"
    r"|(?:follow|use|apply) (?:the following|these) (?:steps|guidelines|rules|instructions))\b"
)
_SUBORDINATORS = frozenset(
    ("that", "if", "when", "what", "whether", "which", "where", "how", "why")
)
_TAKE_A_CLAUSE = ("ensure", "verify", "confirm", "check", "make", "assume", "validate")
_SENTENCE_END = re.compile(r"`[^`]{0,300}`|(?P<end>[.!?][\"”')]? (?=[^a-z])|[。！？] ?)")
_MAY_END = re.compile(r"[.!?。！？](?:[\"”')]? |(?<![.!?]))")  # a set first, which `re` skips to
_ABBREVIATION = re.compile(r"(?:\b(?:e\.g|i\.e|vs|cf|approx|Mr|Ms|Dr|No)|\.\.|^\d+)$")


def sentences(text: str) -> list[str]:
    """The sentences of one line of plain words."""
    if not _MAY_END.search(text):
        return [text] if text else []
    cuts = [
        end.end()
        for end in _SENTENCE_END.finditer(text)
        if end["end"] and not _ABBREVIATION.search(text, max(0, end.start() - 7), end.start())
    ]
    spans = pairwise([0, *cuts, len(text)])
    return [sentence for start, end in spans if (sentence := text[start:end].strip())]


def is_directive(sentence: str) -> bool:
    lower = _lowered(sentence)
    if lower.endswith("?") or _POINTER.match(lower) or is_click(sentence):
        return False
    if _commands(lower) and not (lower.partition(" ")[0] in NOUN_VERBS and _NAME.match(sentence)):
        return True
    later = _CLAUSE.split(lower)[1:] if _CLAUSE_MARK.search(lower) else ()
    return any(map(_commands, later)) or _binds(sentence, lower)


def is_click(text: str) -> bool:
    """Whether it is a click in a walk-through: no rule, even in a list of commands."""
    return _CLICK.match(text) is not None


def is_convention(text: str) -> bool:
    """`Tests go in tests/.` and `Titles may be long.` rule only when they are all that is said."""
    return (
        size(text) <= _MAX_CONVENTION and ":" not in text and _CONVENTION.search(text) is not None
    )


def holds_directive(text: str) -> bool:
    return text.startswith(_PLAINLY) or any(map(is_directive, sentences(text)))


def is_binding(sentence: str) -> bool:
    """Whether it has a word of obligation, wherever that stands."""
    return _binds(sentence, _lowered(sentence))


def _binds(sentence: str, lower: str) -> bool:
    if not lower.isascii() and has_foreign_modal(lower):
        return True
    return bool(_MODAL.meanings_in(lower) or _SHOUTED.search(sentence, 0, READ))


def lays_down(sentence: str) -> bool:
    """Whether it states a practice, and not just the next step of a tutorial."""
    lower = _lowered(sentence)
    for words in map(_opening, _ANY_CLAUSE.split(lower)):
        if words and words[0] in RULING_VERBS:
            return True
    return _binds(sentence, lower)


def is_step(sentence: str) -> bool:
    """Whether it only moves a tutorial on, as `Create the entry point:` does."""
    opening = _opening(_lowered(sentence))
    return bool(opening) and opening[0] in STEP_VERBS and not lays_down(sentence)


def may_open_with_verb(text: str) -> bool:
    """Whether it could be a command with a verb that kei does not know."""
    words = _opening(_lowered(text))
    return (
        len(words) > 3
        and _could_be_verb(words[0])
        and not _is_subject(words[0], words[1:5])
        and ":" not in text
    )


def opens_with_verb(text: str) -> bool:
    return _is_imperative(_opening(_lowered(text)))


def size(text: str) -> int:
    """Its length in words. Scripts that are written without spaces count two letters as one."""
    words = text.count(" ") + 1
    return words if text.isascii() else max(words, in_other_scripts(text) // 2)


def _lowered(sentence: str) -> str:
    return sentence[:READ].lower().replace("’", "'")


def _commands(clause: str) -> bool:
    if _is_imperative(_opening(clause)):
        return True
    if _CONDITION.match(clause):
        return bool(_AFTER_CONDITION.search(clause)) or any(
            _is_imperative(_opening(rest), sure=True) for rest in clause.split(", ")[1:]
        )
    if ", " not in clause:
        return False
    consequence = clause.partition(", so ")[2]  # "The database is shared, so don't reset it"
    return (
        ", never " in clause
        or ", always " in clause
        or consequence.startswith(("never ", "always ", "don't ", "do not ", "avoid ", "use "))
    )


def _opening(clause: str) -> list[str]:
    """A clause's first words, after any such as `then` and `explicitly`."""
    words = clause.split(" ", 6)
    while words and (
        (word := words[0].rstrip(",")) in _FILLERS
        or (word[-2:] == "ly" and word not in _NO_ADVERBS)
    ):
        del words[0]
    return words


def _is_imperative(words: list[str], *, sure: bool = False) -> bool:
    if len(words) < 2:
        return words in (["use:"], ["prefer:"], ["ensure:"], ["check:"], ["verify:"], ["include:"])
    verb, second = words[0].rstrip(","), words[1]
    if verb in ("never", "always", "don't", "avoid", "prefer") or (
        verb == "do" and second == "not"
    ):
        return True
    if (verb == "refer" and second == "to") or (verb == "default" and second != "to"):
        return False
    if verb in ("no", "only"):
        return not sure or _is_imperative(words[1:])
    return _is_verb(verb, words)


def _is_verb(verb: str, words: list[str]) -> bool:
    if "-" in verb and verb.startswith(_VERB_PREFIXES):
        verb = verb.partition("-")[2]
    if words[1] in OBJECT_OPENERS:
        return verb in VERBS or verb in NOUN_VERBS or _could_be_verb(verb)
    if verb not in VERBS and (verb not in NOUN_VERBS or len(words) == 2):
        return False
    if words[1] in ("of", "cases", "case") or _is_subject(verb, words[1:4]):
        return False
    return verb in VERBS or words[1] not in ("and", "or", "&") or _is_imperative(words[2:])


def _is_subject(first: str, rest: list[str]) -> bool:
    """`Test names are short` describes; `Check that names are short` commands."""
    if FINITE_VERBS.isdisjoint(rest) or first in _TAKE_A_CLAUSE:
        return False
    for word in rest:
        if word in _SUBORDINATORS or word.endswith((":", ",", ";")):
            return False
        if word in FINITE_VERBS:
            return True
    return False


def _could_be_verb(word: str) -> bool:
    inflected = word.endswith(("ing", "ed", "ly", "s")) and not word.endswith("ss")
    return word.isalpha() and word not in NOT_VERBS and not inflected
