"""Read what a rule's wording forbids, what it recommends, and with which conditions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kei_pipeline.rulebook.guards.derive import phrasing
from kei_pipeline.rulebook.guards.derive.marks import MARK, MARKS, Mark, Marks
from kei_pipeline.rulebook.guards.derive.rows import Cell, cells_of, is_row
from kei_pipeline.rulebook.guards.derive.setting import MAX_WORDING, Setting
from kei_pipeline.sources.rules.directives import holds_directive


@dataclass(frozen=True, slots=True)
class Ban:
    terms: tuple[Mark, ...]
    head: str
    """The words that forbid them, from the start of the sentence."""
    tail: str
    """The rest of the sentence, which may narrow the ban."""
    is_choice: bool = False
    """Something else is preferred, which is weaker than a prohibition."""
    are_examples: bool = False
    opens_sentence: bool = False
    is_all_said: bool = True
    """Nothing before it in its sentence asks for more."""


@dataclass
class Wording:
    marks: Marks = field(default_factory=Marks)
    bans: list[Ban] = field(default_factory=list)
    recommended: list[str] = field(default_factory=list)
    asks_more: bool = False
    """Some sentence gives a directive that is no ban."""

    @classmethod
    def of(cls, setting: Setting) -> "Wording":
        """From the rule as it was written, or else as it is stated.

        Only the statement has what a heading or a lead adds: `Say "X"` under `Don't`.
        """
        written = (setting.rule.wording or setting.rule.statement)[:MAX_WORDING]
        wording = cls()
        if is_row(written):
            cells = list(cells_of(written, wording.marks))
            wording._read_row(cells)
            is_read = not setting.about_writing or any(cell.role == "avoid" for cell in cells)
        else:
            wording._read_text(written, setting)
            is_read = bool(wording.bans)
        if is_read or not phrasing.STATED_BAN.match(setting.said):
            return wording
        stated = cls()
        stated._read_text(setting.rule.statement[:MAX_WORDING], setting)
        return stated

    def settled_by(self, ban: Ban) -> bool:
        """Whether its terms are all that the rule is about."""
        tail = ban.tail
        exception = re.search(r"\b(?:unless|except|when|where|if|only|but)\b|^,? (?:and|or) ", tail)
        open_ended = ban.are_examples or re.search(r"\betc\b|similar|and so on", tail)
        whole = ban.is_all_said and phrasing.ALL_IS_SAID.fullmatch(re.sub(MARK, "it", tail))
        return bool(whole) and not (self.asks_more or exception or open_ended)

    def recommended_in(self, markdown: str) -> list[str]:
        return [term for s in self._sentences(markdown[:MAX_WORDING]) for term in self._advised(s)]

    def _sentences(self, markdown: str) -> Iterator[str]:
        """Shapes of sentences. A list item is read as the end of the line that leads to it."""
        for paragraph in markdown.split("\n\n"):
            pieces = re.split(r"(?:^|\n)[-*] ", re.sub(r"^#+ ", "", paragraph))
            lead, *items = (self.marks.shape(" ".join(piece.split())) for piece in pieces)
            lead = re.sub(r"^[^\w\ue000-\ue0ff]+", "", lead)
            short = all(item.count(" ") < 3 for item in items)
            lines = [", ".join(items)] if short and items else items
            for line in [f"{lead.rstrip(':.')}: {line}".lstrip(": ") for line in lines] or [lead]:
                said = re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.) (?=[^a-z])", line)
                yield from map(str.lower, said)

    def _read_row(self, cells: list[Cell]) -> None:
        for role, terms, tail in cells:
            if role == "avoid" and terms:
                self.bans.append(Ban(terms, "avoid ", tail))
            elif role == "use":
                self.recommended += [mark.text for mark in terms]
            self.asks_more |= role == "other"

    def _read_text(self, markdown: str, setting: Setting) -> None:
        if setting.entry_label:
            markdown = setting.rule.statement[:MAX_WORDING].partition(": ")[2]
        elif setting.lists_swaps and (swaps := phrasing.ONLY_SWAPS.fullmatch(markdown)):
            markdown = "Words: " + swaps[1].replace("\n", ", ")  # the lead that its heading implies
        for sentence in self._sentences(markdown):
            self._read(sentence, setting)

    def _read(self, sentence: str, setting: Setting) -> None:
        sentence = self._with_all_marked(sentence, setting)
        found = []
        if re.search(MARK, sentence):
            self.recommended += self._advised(sentence)
            matches = (match for pattern in phrasing.BANS for match in pattern.finditer(sentence))
            found = [ban for match in matches if (ban := self._ban(match, setting))]
        found = found or list(self._of_headword(sentence, setting))
        self.bans += found
        if not (found or self.asks_more or phrasing.ONLY_ADVICE.fullmatch(sentence)):
            is_title = sentence == setting.fragment.heading.lower()
            self.asks_more = not is_title and holds_directive(re.sub(MARK, "it", sentence))

    def _advised(self, sentence: str) -> list[str]:
        lists = ("".join(groups) for groups in phrasing.RECOMMENDED.findall(sentence))
        return [mark.text for listed in lists for mark in self.marks.in_(listed)]

    def _ban(self, match: re.Match[str], setting: Setting) -> Ban | None:
        sentence, named = match.string, match.groupdict()
        head = sentence[: match.start("terms")]
        if "choice" in named and phrasing.CHOICE_IS_WRONG.search(head):
            return None
        if "better" in named:
            if not (setting.about_writing or phrasing.SWAPS.match(sentence)) or setting.about_code:
                return None  # it is a step of some migration
            self.recommended += [mark.text for mark in self.marks.in_(match["better"])]
        return Ban(
            tuple(self.marks.in_(match["terms"])),
            head,
            re.sub(r"^ \([^()]*\)", "", sentence[match.end() :]),
            is_choice="choice" in named,
            are_examples=bool(named.get("among")),
            opens_sentence=bool(named.get("opens")),
            is_all_said=phrasing.PREAMBLE.fullmatch(sentence, 0, match.start()) is not None,
        )

    def _with_all_marked(self, sentence: str, setting: Setting) -> str:
        """Mark the mentions that the author left plain, where nothing else can be meant."""

        def marked(found: re.Match[str], group: str, terms: list[str]) -> str:
            marks = ", ".join(self.marks.add(term, "quote") for term in terms)
            return sentence[: found.start(group)] + marks + sentence[found.end(group) :]

        if listed := phrasing.UNMARKED_LIST.search(sentence):
            terms = re.split(r",? (?:and|or) |, ", listed["list"].strip(" ,"))
            most = 2 if terms[1:] or listed["advice"] or listed["titled"] else 0
            if all(term.count(" ") <= most and not phrasing.A_CLASS.search(term) for term in terms):
                return marked(listed, "list", terms)
        if phrasing.SWAPS.match(sentence) and not setting.about_code:
            sentence = phrasing.UNMARKED_SWAP.sub(self._swap, sentence)
        for term in setting.headwords:
            if own := re.search(rf"(?:n't|not) use (?P<term>{re.escape(term)})\b", sentence):
                return marked(own, "term", [term])
        return sentence

    def _swap(self, pair: re.Match[str]) -> str:
        return " → ".join(self.marks.add(term.strip(), "quote") for term in pair.groups())

    def _of_headword(self, sentence: str, setting: Setting) -> Iterator[Ban]:
        """In a word list, `Don't use.` speaks of the heading."""
        terms = tuple(Mark(term, "quote") for term in setting.headwords)
        if not terms or self.bans or set(setting.headwords) & set(self.recommended):
            return
        if match := phrasing.OF_HEADWORD.search(sentence):
            head, tail = sentence[: match.end()], sentence[match.end() :]
            yield Ban(terms, head, tail, is_all_said=not match.start())
        elif re.match(rf"use {MARKS}(?:\.|, or )", sentence):
            # An entry that recommends other words, and never names its own.
            body = setting.fragment.body.lower()
            if not any(term.text.lower() in body for term in terms):
                yield Ban(terms, "", "", is_choice=True)
