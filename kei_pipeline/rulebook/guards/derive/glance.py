"""Pick out, in one pass over a whole rulebook, the few rules that could give a guard.

Reading a rule closely takes a hundred times as long as this, and every cold build pays for it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from kei_pipeline.rulebook.guards.derive.detectors import CODE, PROSE

BANS = (
    r"(?:never|not|n.t|avoid|omit|clear of|from|eliminat\w+| out|ban\w*|forbid\w*|disallow|\bno"
    r"|instead of|rather than|place of"
    r"|over|replace|shorten)\b[*:]*(?: [\w',.(-]+){0,7}[*:]*[ \t-]+[`\"“‘'*_]\S"
    r"|(?:never|not|n.t|avoid|clear of|eliminat\w+) .*"
    r"(?:such as|like|including|e\.g\.|example),?:? [`\"“*_]"
    r"|\b(?:the (?:word|term) |words|terms|phrases|sentences? with)|banned|forbidden|prohibited"
    r"|(?:never|not|n.t|avoid|\bno|instead of) (?:\w+ ){0,3}(?:console\.|[\w.]+\(\)|todo|fixme)"
    r"|[`\"”*] (?:→|->) "
    r"|[`\"”*] (?:is|are|must|should) (?:n|be|discour)"
    r"|^\|[^\t]*\b(?:avoid|don.t|not|never|instead|bad|wrong|incorrect|deprecated)\b"
)
STATED_BANS = (
    r"(?:^|: )(?:(?:do not|never) \w+ [\"“`]|(?:banned|forbidden|prohibited) \w+: "
    r"|(?:(?:don.t|do not|never) use|avoid)(?:[.;]|$| this )|(?:use|write|say) .* instead\.?$)"
    r"| (?:→|->) "
)
"""Bans that show in a statement, which has the term of an entry and the lead of a list."""
LIMITS = r"\d`?(?: or \w+)?[ -](?:word|char|col)|line[ -](?:length|width)|\bwrap.{0,30}\d\d"
SPELLINGS = (
    r"hyphen|two words|one word|capital|uppercase|lower-?case"
    r"|(?:[,(] ?(?:not|never)|instead of|rather than) \w[\w.-]*(?: \w+)?\)?\.?$"
)
_CUES = ["commit", *(cue for found in (*PROSE, *CODE) for cue in found.cues)]
CONCEPTS = "|".join(map(re.escape, _CUES))


class Texts:
    """Many texts as one, a line each, so that RE2 reads them all in one call."""

    def __init__(self, texts: Iterable[str]) -> None:
        lines = [text.replace("\n", "\t").encode(errors="replace") for text in texts]
        self._ends = list(accumulate(len(line) + 1 for line in lines))
        self._joined = b"\n".join(lines).lower()

    def matching(self, pattern: str) -> set[int]:
        """The indexes of those that a pattern matches, once they are in lower case."""
        import re2

        found = re2.finditer(f"(?m)(?:{pattern}).*".encode(), self._joined)
        return {bisect_right(self._ends, match.start()) for match in found}
