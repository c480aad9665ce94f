"""Take the rewritten file out of the fixer's reply, and refuse a reply that is not whole.

A closing tag or fence shows that the model finished. A bare reply has no such mark, so it must end
the way the file does. A cut can remove a finding, so a lost ending never counts as a fix.
"""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import short_digest
from kei_pipeline.records import Finding
from kei_pipeline.text.display import collapse_whitespace
from kei_pipeline.text.markdown import MarkdownBlockTree, has_closing_fence

ALLOWED_LOST_WORDS = 8  # of the words on lines without findings, which a draft may drop

_CODE_FENCE = re.compile(
    r"^(?P<fence>`{3,}|~{3,})[^\n`]*\n(?P<body>.*)\n(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL
)
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")  # Chinese and Japanese characters count singly
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s|(?<=[。！？])|\n")
_TO_FULL_STOP = str.maketrans("!?。！？", ".....")


class IncompleteReplyError(KeiError):
    """The reply holds only a part of the file. The message says how that shows."""


class _Line(NamedTuple):
    number: int
    text: str
    quotes: list[str]
    """What the findings on this line quote."""


class _Change(NamedTuple):
    """Lines of the file, and the text that takes their place in the draft."""

    old: list[_Line]
    new: str


def prompt_delimiter_tag(text: str) -> str:
    """Return a tag made from the hash of the text, so that the text cannot contain it."""
    return f"file-{short_digest(text)}"


def count_words(text: str) -> Counter[str]:
    return Counter(_split_words(text))


def extract_rewritten_file(reply: str, text: str, findings: Sequence[Finding] = ()) -> str:
    """Return the rewritten file in a reply, with the leading and trailing blank lines of `text`.

    Raise `IncompleteReplyError` if the reply was cut off, or leaves out a part of the file.
    """
    draft, is_closed = _unwrap(reply.replace("\r\n", "\n"), text)
    if _count_open_fences(draft) > _count_open_fences(text):
        raise IncompleteReplyError("it is cut off inside a code fence")
    if placeholders := _find_placeholders(draft) - _find_placeholders(text):
        placeholder = collapse_whitespace(next(iter(placeholders)), 60)
        raise IncompleteReplyError(f"it has “{placeholder}” in place of a part of the file")
    *changes, ending = _find_changes(text, findings, draft)
    if _drops_ending(ending) or not (is_closed or _has_whole_ending(ending, text, draft)):
        last_words = " ".join(draft.split()[-6:])[-60:]
        raise IncompleteReplyError(f"it seems cut off: it ends at “{last_words}”, unlike the file")
    lost = count_words(text) - count_words(draft)
    for change in (*changes, ending):
        clean = [line for line in change.old if not line.quotes]
        lost_here = lost & (count_words(_join(clean)) - count_words(change.new))
        if lost_here.total() > ALLOWED_LOST_WORDS:
            raise IncompleteReplyError(f"it leaves out the passage at line {clean[0].number}")
    before, _, after = text.partition(text.strip("\n") or "\n")
    return before + draft.strip("\n") + after


def _unwrap(reply: str, text: str) -> tuple[str, bool]:
    """Return the file in a reply, and whether a closing tag or fence marks its end.

    Models do not always use the requested tags. They may send the bare file, or a code block.
    """
    tag = prompt_delimiter_tag(text)
    _, opening_tag, reply = reply.rpartition(f"<{tag}>")
    reply, closing_tag, _ = reply.partition(f"</{tag}>")
    if opening_tag and not closing_tag:
        raise IncompleteReplyError("it is cut off before its closing tag")
    if block := _CODE_FENCE.search(reply):
        wraps_reply = block[0] == reply.strip() and not text.lstrip().startswith(block["fence"])
        contains_file = (
            not _CODE_FENCE.search(text) and _share_of_words_kept(text, block["body"]) > 0.5
        )
        if wraps_reply or contains_file:
            # If the file has such fences too, the reply may have been cut at one of those.
            return block["body"], bool(closing_tag) or block["fence"] not in text
    return reply, bool(closing_tag)


def _share_of_words_kept(text: str, draft: str) -> float:
    words = count_words(text)
    return (words & count_words(draft)).total() / max(1, words.total())


def _count_open_fences(text: str) -> int:
    return sum(not has_closing_fence(block.markdown) for block in MarkdownBlockTree(text).fences)


def _find_placeholders(text: str) -> Counter[str]:
    """Count the notes such as `[rest unchanged]`."""
    pattern = lexicon.compile_named_regex("check", "placeholder", re.IGNORECASE | re.MULTILINE)
    return Counter(match[0].strip() for match in pattern.finditer(text))


def _find_changes(text: str, findings: Sequence[Finding], draft: str) -> list[_Change]:
    """Compare the lines that are not blank. The last change is the ending, and may be empty."""
    lines = [_Line(number, line.strip(), []) for number, line in enumerate(text.split("\n"), 1)]
    for finding in findings:
        quotes = finding.quote.split("\n")
        for line, quote in zip(lines[finding.line - 1 : finding.lines[-1]], quotes, strict=False):
            line.quotes.append(quote.strip())
    old = [line for line in lines if line.text]
    new = [line.strip() for line in draft.split("\n") if line.strip()]
    changes, old_start, new_start = [], 0, 0
    matcher = SequenceMatcher(None, [line.text for line in old], new)
    for old_end, new_end, size in matcher.get_matching_blocks():
        changes.append(_Change(old[old_start:old_end], "\n".join(new[new_start:new_end])))
        old_start, new_start = old_end + size, new_end + size
    return changes


def _drops_ending(ending: _Change) -> bool:
    """Return whether even a reply that the model closed stops too soon."""
    old, new = _split_words(_join(ending.old)), _split_words(ending.new)
    if len(new) >= len(old):
        return False
    clean = _split_words(_join([line for line in ending.old if not line.quotes]))
    if clean and new.count(clean[-1]) < clean.count(clean[-1]):
        return True
    stops_in_sentence = "." in _closing_marks(_join(ending.old)) and ending.new[-1:].isalnum()
    return stops_in_sentence and new[-1] != old[-1]


def _has_whole_ending(ending: _Change, text: str, draft: str) -> bool:
    """Return whether a reply with no closing mark shows that it reached the end of the file."""
    old, marks = _join(ending.old), _closing_marks(ending.new)
    if not old:  # but the last line may have been matched with an earlier copy of it
        last_line = text.strip().rpartition("\n")[2].strip()
        return draft.count(last_line) >= text.count(last_line) and (not ending.new or "." in marks)
    old_words, new_words = _split_words(old), _split_words(ending.new)
    last_word, old_marks = "".join(old_words[-1:]), _closing_marks(old)
    final_quotes = [quote for quote in ending.old[-1].quotes if quote and old.endswith(quote)]
    if new_words.count(last_word) < old_words.count(last_word):
        is_quoted = any(
            quote and _split_words(quote) == old_words[-len(_split_words(quote)) :]
            for quote in ending.old[-1].quotes
        )
        # Without a closing mark, a new last word cannot be told from the start of one.
        if not (is_quoted and marks and _keeps_last_sentence(old, ending.new)):
            return False
    # The marks may differ only if there were none, or if a finding is about them.
    if marks:
        return marks == old_marks or ("." in marks and bool(final_quotes or not old_marks))
    needs_no_marks = not old_marks or not all(map(_WORD.search, final_quotes))
    return needs_no_marks and new_words[-1:] == [last_word]


def _keeps_last_sentence(old: str, new: str) -> bool:
    """Return whether the last sentence of `new` stands for the last one of `old`."""
    before, after = (
        [part.strip() for part in _SENTENCE_BREAK.split(text) if _WORD.search(part)]
        for text in (old, new)
    )
    if len(after) < len(before):
        return False
    return get_close_matches(after[-1], before, n=1, cutoff=0.5) in ([], before[-1:])


def _closing_marks(text: str) -> str:
    """Return what follows the last word, with each mark that ends a sentence as a full stop."""
    return "".join(_WORD.split(text[-200:])[-1].split()).translate(_TO_FULL_STOP)


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _join(lines: Sequence[_Line]) -> str:
    return "\n".join(line.text for line in lines)
