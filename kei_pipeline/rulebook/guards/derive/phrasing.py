"""The ways in which English forbids and recommends words, as patterns over lower-case shapes."""

import re

from kei_pipeline.rulebook.guards.derive.marks import MARK, MARKS

_SHUN = r"(?:steer clear of|stay away from|refrain from|eliminat(?:e|ing))"
_NO = (
    r"(?:never|do not(?: ever)?|don't(?: ever)?|(?:must|should|may) ?n[o']t(?: ever)?|avoid|omit"
    rf"|(?:edit|leave|cut) out|ban|forbid|disallow|{_SHUN}|(?:^|(?<=[:;,] ))no)"
)
_VERB = (
    r"(?:us(?:e|ing)|writ(?:e|ing)|say(?:ing)?|call(?:ing)?|commit(?:ting)?|add(?:ing)?|invoke"
    r"|includ(?:e|ing)|import(?:ing)?|leav(?:e|ing)|introduce|ship|type|pass|the use of"
    r"|(?:refer to|describe) (?:\w+ ){1,3}as|call (?:it|them|\w+s))"
)
_WORDS = r"(?:word|term|phrase|expression|wording|abbreviation|jargon|buzzword|pronoun)s?"
_FILLER = (
    r"(?:(?:an?|the|any|these|those|following|bare|raw|plain|global|built-in|deprecated|legacy"
    rf"|calls? to|{_WORDS}|function|method|keyword|the [a-z]+(?:al|ive|ous|ic)|verb|noun) ){{0,4}}"
)
_SUCH_AS = r"(?:such as|like|including|e\.g\.,?|for example,?)"
_CHOOSE = r"(?:use|using|prefer|write|say|choose|call|spell|favou?r|address|refer to)"
_TERMS = rf"(?P<terms>{MARKS})"
_OPENS = r"(?P<opens>(?:begin|start|open)\w* (?:an? |your )?sentences? with )"
_BANNED = r"(?:banned|forbidden|prohibited)"
_WORD_LIST = rf"(?:{_BANNED} {_WORDS}|{_WORDS} (?:to avoid|not to use|we never use))"
_RATHER_THAN = (
    r"(?:instead of|rather than|in place of"
    rf"|(?:(?<=[,(—])|(?<=[,—] )|(?<={MARK} ))(?:and )?not|(?<= )over)"
)
_AVOIDED = r"(?:(?:must|should) be|(?:is|are) best) avoided"
_NEXT_PAIR = r" (?:instead of|rather than)"

BANS = tuple(
    map(
        re.compile,
        (
            # Never commit a call to X.
            rf"(?<!\w)(?<!(?<!try) to ){_NO}(?: {_VERB})?:? {_OPENS}?{_FILLER}{_TERMS}",
            # Avoid these vague words: X, Y.
            rf"\b(?:{_NO} (?:[\w'-]+,? ){{0,6}}?{_WORDS}|{_WORD_LIST}): {_TERMS}",
            # Don't use slang, such as X.
            rf"(?<!\w)(?:{_NO} {_VERB}|avoid|no|omit|{_SHUN}) "
            rf"(?P<among>(?:[\w'-]+,? ){{1,14}}?\(?{_SUCH_AS}:?) {_FILLER}{_TERMS}",
            # Use Y instead of X.
            rf"\b(?<!can )(?<!may )(?P<choice>{_CHOOSE}) [^;:]{{1,90}}?{_RATHER_THAN}(?: {_VERB})? "
            rf"{_FILLER}{_TERMS}(?!{_NEXT_PAIR})",
            # …, and Z instead of W.
            rf"(?P<choice>,(?: and)? {MARK}){_NEXT_PAIR} {_TERMS}(?!{_NEXT_PAIR})",
            # Not X.
            rf"(?P<choice>^)not {_TERMS}(?=\.?$)",
            # Instead of X, use Y. Replace X with Y. X → Y.
            rf"(?P<choice>^instead of |^rather than |\breplace |\bshorten |^|(?<=[:,] ))"
            rf"{_FILLER}{_TERMS}(?:(?:, {_CHOOSE}| with| to| →| ->) (?P<better>{MARKS})(?! →))",
            # X is banned.
            rf"^(?P<among>{_WORDS},? {_SUCH_AS} )?{_FILLER}{_TERMS},? (?:{_AVOIDED}"
            rf"|(?:is|are) (?:{_BANNED}|discouraged|not (?:allowed|permitted))"
            r"|(?:must|should) (?:not|never) (?:be used|be called|appear))",
        ),
    )
)
RECOMMENDED = re.compile(
    rf"\b(?<!not )(?<!n't )(?<!never )(?<!avoid )(?<!of )(?<!than ){_CHOOSE}:? {_FILLER}({MARKS})"
    rf"|({MARKS}) (?:is|are) (?:also )?(?:fine|ok|acceptable|allowed)"
    rf"|\b(?:except|exceptions are|other than) [\w ]{{0,30}}({MARKS})"
)
OF_HEADWORD = re.compile(
    rf"(?:^|, |\btry (?:to )?)"
    rf"(?:{_NO}(?: us(?:e|ing))?(?: it| (?:this|these) (?:\w+ )?(?:{_WORDS}|construction))?"
    rf"(?=[.;]|$| (?:to|as|when|if|in|at|from) )|use {MARKS} instead(?! of))"
    r"|^use [\w-]+ instead(?=\.?$)"
    rf"|^(?:this|these) {_WORDS} [^,;]*{_AVOIDED}"
)
"""`Don't use.`, or `Use Y instead.`, in an entry of a word list."""
UNMARKED_LIST = re.compile(
    rf"\b(?:{_NO} (?:{_VERB} )?(?:the (?:word|term)|(?:[\w-]+ ){{0,3}}(?:words|terms|phrases)"
    rf"(?::|,? {_SUCH_AS}))|(?P<titled>{_WORD_LIST}):) (?P<list>[a-z][a-z' ,-]*?)"
    r"(?=[.;]|$|(?(titled)(?:: | \(| [-–—] )|$)|(?P<advice>(?:,| [-–—]) (?:use|say|write) ))"
)
"""`Avoid these words: just, simply` marks nothing, but says that they are words."""
A_CLASS = re.compile(rf"\w {_WORDS}$|^any(?:thing)? ")
"""`filler words` describes terms, and is none."""
UNMARKED_SWAP = re.compile(r"(?<=[:,] )([a-z][a-z' -]{1,30}) (?:→|->) ([a-z][a-z' -]{0,30})")
"""`facilitate → help`, in a list whose lead is `SWAPS`."""
ONLY_SWAPS = re.compile(r"(?:.*:\n- )?((?:[^\n→>]{1,40} (?:→|->) [^\n→>]{1,60}(?:\n|\Z))+)")
"""A wording with one pair on each line, and nothing else."""
SWAPS = re.compile(rf"[^:]*\b{_WORDS}\b[^:]*:")
PREAMBLE = re.compile(
    rf"(?:[^:]{{0,60}}: |\[.\] )*(?:(?:always|please|you|we) )*(?:{_CHOOSE} {MARKS}(?:[;,]| and) )?"
)
"""What may come before a ban without asking for more."""
CHOICE_IS_WRONG = re.compile(rf"(?:avoid|never|not|n't):? {_CHOOSE} [^;,—(]*$")
"""`Avoid using X instead of Y` recommends Y."""
ONLY_ADVICE = re.compile(rf"(?:instead, )?{_CHOOSE} {MARKS}(?: instead)?\W*")
ENDS_THE_BAN = (
    r"\)?(?:[.!]?$|[;:]| ?[—–]| -+ | \("
    r"|,? (?:because|since|as (?:it|they)|which|instead|ever|at all"
    r"|anywhere)\b|,? (?:and |but )?(?:use|write|say|prefer)\b|,? (?:and|or) \w"
    rf"|,? (?:if|when|where)(?:ver|ever)? possible|,(?: and)? {MARK} (?:instead of|rather than|→))"
)
"""What may follow the terms without narrowing the ban."""
ALL_IS_SAID = re.compile(r"(?:[^;:—,]*)(?:[;:—,] ?(?:use|write|say|prefer|it|they|because) [^;]*)?")
"""What may follow a ban without asking for more."""
STATED_BAN = re.compile(rf"(?:.*: )?(?:(?:do not|never) {_VERB} [\"“`]|{_WORD_LIST}: )")
"""A statement that is a plain ban, whatever the wording from which it was made."""
