"""The text under check, in each of the forms that guards match against.

Each form is computed once, on first use.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kei_pipeline import lexicon
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.languages import blank_comments_and_strings, canonical_language
from kei_pipeline.text.file_types import NOTEBOOK_SUFFIX, detect_file_role
from kei_pipeline.text.lines import LineIndex

if TYPE_CHECKING:
    from kei_pipeline.rulebook.guards.symbols import FunctionCall, ImportedName
    from kei_pipeline.text.prose import ProseDocument, SearchableProseText

Span = tuple[int, int]

_MAY_COMPOSE = lazy_pattern(r"[^\n]?[^\x00-\u02ff]+")  # no character below U+0300 combines
_MAX_COMBINING_MARKS = 30  # per letter, as in Unicode; sorting them takes quadratic time


class NfcNormalizedText:
    """A text in Unicode NFC, so that accents compare equal however they were typed."""

    def __init__(self, source: str) -> None:
        pieces, done, saved = [], 0, 0
        self._ends, self._saved = [0], [0]
        for start, end, letter in _find_decomposed_letters(source):
            pieces += [source[done:start], letter]
            done, saved = end, saved + end - start - len(letter)
            self._ends.append(end - saved)
            self._saved.append(saved)
        self.text = "".join([*pieces, source[done:]])

    def source(self, offset: int) -> int:
        """Convert an offset in the composed text to an offset in the original."""
        return offset + self._saved[bisect_right(self._ends, offset) - 1]


class MatchableTextView:
    """What a guard matches against: a view of the prose, or the text from `offset` on."""

    def __init__(
        self,
        text: str,
        offset: int = 0,
        view: "SearchableProseText | None" = None,
        by_sentence: bool = False,
    ) -> None:
        self.text, self.offset, self.view, self.by_sentence = text, offset, view, by_sentence

    @cached_property
    def lines(self) -> LineIndex:
        return LineIndex(self.text)

    @cached_property
    def composed(self) -> NfcNormalizedText:
        return NfcNormalizedText(self.text)

    def source(self, start: int, end: int) -> Span:
        """Convert a span of this form to a span of the checked text."""
        if self.view and start < end:
            start, end = self.view.source(start, end)
        return start + self.offset, end + self.offset


class CheckedText:
    """A text to check, with its kind, language and path."""

    def __init__(self, text: str, kind: str, language: str | None = None, path: str = "") -> None:
        self.text = text
        self.path = path
        self.kind = kind
        self.language = canonical_language(language) if language and kind == "code" else None
        self._forms: dict[tuple[object, ...], MatchableTextView] = {}
        self._trees: dict[str, Any] = {}
        self._nodes_by_name: dict[str, list[Any]] = {}

    @cached_property
    def lines(self) -> LineIndex:
        return LineIndex(self.text)

    @cached_property
    def casefolded_text(self) -> str:
        """The case-folded text, for a fast test of whether a word occurs at all."""
        return NfcNormalizedText(self.text).text.casefold()

    @cached_property
    def prose(self) -> "ProseDocument":
        from kei_pipeline.text.prose import ProseDocument

        return ProseDocument(self.text, self.path)

    @cached_property
    def role(self) -> str:
        """Whether the file is source code, prose, configuration, data, a lock file or generated."""
        if self.path.endswith(NOTEBOOK_SUFFIX) and (self.language or self.kind == "prose"):
            return "source" if self.language else "prose"  # a cell; the whole file is data
        return detect_file_role(self.path, self.text) if self.path else "source"

    @cached_property
    def blanked_code(self) -> str:
        """The code with its comments and strings blanked."""
        return blank_comments_and_strings(self.text, self.language)

    @cached_property
    def imports(self) -> "list[ImportedName]":
        from kei_pipeline.rulebook.guards.symbols import find_imports

        return find_imports(self.text, self.blanked_code, self.language)

    @cached_property
    def calls(self) -> "list[FunctionCall]":
        from kei_pipeline.rulebook.guards.symbols import find_function_calls

        return find_function_calls(self.blanked_code, self.language)

    def nodes_named(self, name: str) -> list[Any]:
        """Return the syntax tree nodes whose text is this identifier."""
        if name not in self._nodes_by_name:
            rule = {"regex": f"^{re.escape(name)}$"}
            self._nodes_by_name[name] = self.tree(self.language or "").find_all(**rule)
        return self._nodes_by_name[name]

    def trailer_at(self, offset: int) -> Span | None:
        """Return the span of the commit trailer's key on that line, such as `Signed-off-by: `."""
        start = self.lines.expand_to_lines(offset, offset)[0]
        key = lexicon.compile_named_regex("git", "trailer_key", re.NOFLAG)
        found = key.match(self.text, start) if start and self.kind == "commit" else None
        return found.span() if found else None

    def form(self, guard: Guard, *, sentences: bool = False) -> MatchableTextView:
        """Return the form that a guard matches against. `sentences` forces one per line."""
        sentences = sentences or (self.kind == "prose" and not guard.whole_text)
        heading_marks = "#" in guard.pattern + guard.unless + guard.when + guard.must_match
        key = (sentences, heading_marks, guard.in_code, guard.code_only, guard.part)
        if key not in self._forms:
            self._forms[key] = self._build_form(guard, sentences, heading_marks)
        return self._forms[key]

    def _build_form(self, guard: Guard, sentences: bool, heading_marks: bool) -> MatchableTextView:
        start, end = self.part_span(guard.part)
        if self.kind in ("code", "command"):
            return MatchableTextView(self.blanked_code if guard.code_only else self.text)
        if self.kind == "commit" and not sentences:
            return MatchableTextView(self.text[start:end], start)
        prose = CheckedText(self.text[start:end], "prose").prose if guard.part else self.prose
        if sentences:
            view = prose.by_sentence(in_code=guard.in_code, heading_marks=heading_marks)
        else:
            view = prose.verbatim_view(in_code=guard.in_code)
        return MatchableTextView(view.text, start, view, sentences)

    def part_span(self, part: str) -> Span:
        """Return the span of a commit's subject, body or footer, or of the whole text for ""."""
        size = len(self.text)
        if not part:
            return 0, size
        subject = self.lines.expand_to_lines(0, 0)[1]
        found = lexicon.compile_named_regex("git", "footer", re.MULTILINE).search(
            self.text, subject
        )
        footer = found.start() if found else size
        body = footer - len(self.text[subject:footer].lstrip("\n"))
        return {"subject": (0, subject), "body": (body, footer), "footer": (footer, size)}[part]

    def tree(self, language: str) -> Any:
        """Return the root of the syntax tree."""
        from ast_grep_py import SgRoot

        if language not in self._trees:
            has_tags = language == "typescript" and ("/>" in self.text or "</" in self.text)
            self._trees[language] = SgRoot(self.text, "tsx" if has_tags else language).root()
        return self._trees[language]


def _find_decomposed_letters(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the span and composed form of each letter that consists of several characters."""
    if text.isascii():
        return
    from unicodedata import combining, is_normalized, normalize

    def combines_with(letter: str, following: str) -> bool:
        if combining(following):
            return len(letter) <= _MAX_COMBINING_MARKS
        return len(normalize("NFC", letter + following)) == len(normalize("NFC", letter))

    for run in () if is_normalized("NFC", text) else _MAY_COMPOSE.finditer(text):
        start = run.start()
        for end in range(start + 1, run.end() + 1):
            if end == run.end() or not combines_with(text[start:end], text[end]):
                if end - start > 1:
                    yield start, end, normalize("NFC", text[start:end])
                start = end
