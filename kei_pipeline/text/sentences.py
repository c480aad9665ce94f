"""Split text into sentences."""

import re
from collections.abc import Iterator

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern

_SENTENCE_END = lazy_pattern(
    r"""[`.!?。！？] (?:            # a set comes first, because `re` can skip ahead to it
        (?<=`) [^`]{0,300}`         # a code span, whose punctuation is skipped
        | (?P<stop>
            (?<=[.!?]) ["”')\]*_]{0,4} \0* \s+ (?=[^\sa-z])    # NUL is masked markup
            | (?<=[。！？]) \s*
    ))""",
    re.VERBOSE,
)
_ABBREVIATION = lazy_pattern(
    rf"(?:(?<![\w.])(?:{lexicon.expand_regex('english', 'abbreviation')})|\.\.)\Z"
)
_FINAL_ABBREVIATION = lazy_pattern(
    rf"(?<![\w.])(?:{lexicon.expand_regex('english', 'final_abbreviation')})\Z"
)
_SENTENCE_START = lazy_pattern(rf"(?:{lexicon.expand_regex('english', 'sentence_starters')})\b")
_LOOK_BEHIND = 8  # characters; no abbreviation is longer


def split_sentences(text: str) -> list[str]:
    """Return the sentences of one paragraph, without the white space around them."""
    sentences = (text[start:end].strip() for start, end in sentence_spans(text))
    return [sentence for sentence in sentences if sentence]


def sentence_spans(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each sentence in `text[start:end]`. The spans leave no gaps.

    A period does not end a sentence after an abbreviation, an ellipsis or a list number, or
    before a lowercase letter.
    """
    end = len(text) if end is None else end
    for match in _SENTENCE_END.finditer(text, start, end):
        if match["stop"] is not None and not _is_mid_sentence_period(text, start, match):
            yield start, match.end()
            start = match.end()
    yield start, end


def _is_mid_sentence_period(text: str, start: int, stop: re.Match[str]) -> bool:
    offset = stop.start()
    if text[offset] != ".":
        return False
    before = (max(start, offset - _LOOK_BEHIND), offset)
    if _FINAL_ABBREVIATION.search(text, *before):
        return not _SENTENCE_START.match(text, stop.end())
    is_list_number = offset - start < 4 and text[start:offset].isdigit()
    return is_list_number or _ABBREVIATION.search(text, *before) is not None
