"""Check the spelling and the trademark symbols of a brand's names in an email."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.names import BrandNames
from kei_pipeline.navigate.emails.findings import Coverage, Fault
from kei_pipeline.navigate.emails.markup import EmailDocument, MappedText
from kei_pipeline.navigate.emails.rule_text import split_statements
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.navigate.emails.wording_rules import Ban, read_bans
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.implicit_rules import make_implicit_rule
from kei_pipeline.text.words import STOP_WORDS

_CAPITALIZED = re.compile(r"(?<![\w'’#-])[A-Z][a-z]\w*(?: (?:& )?[A-Z][a-z]\w*)*(?![\w'’-])")
_INNER_CAPITAL = re.compile(r"\b[A-Z][a-z]+[A-Z][a-z]\w*")
_SYMBOL = re.compile(r" ?(®|™|℠|TM\b|\(R\)|\(TM\))")
_SYMBOL_BY_SPELLING = {"TM": "™", "(TM)": "™", "(R)": "®"}


class _Trademark(NamedTuple):
    name: str
    symbol: str
    rule: Rule
    on_every_use: bool
    in_body_only: bool


class NameCheck:
    def __init__(self, kb: BrandKnowledgeBase, rules: list[Rule], bans: list[Ban]) -> None:
        self._kb, self._rules = kb, rules
        banned = {ban.phrase for ban in bans}
        self._names = BrandNames(kb, _find_declared_names(rules, banned), banned)
        self.names = self._names.names
        self._cited = {name: self._choose_rule(name) for name in self.names}
        self._trademarks = list(filter(None, map(self._read_trademark, self.names)))

    def run(self, document: EmailDocument, coverage: Coverage) -> Iterator[Fault]:
        for name in sorted(self.names, key=len):
            rule = self._cited[name]
            coverage.add(rule)
            for text in (document.visible, document.unseen):
                blocks = text.prose.replace("\n", "|")  # a name does not span two blocks
                for form in dict.fromkeys(self._names.find_wrong_forms(name, blocks)):
                    yield from _report(rule, text, form, f"the brand writes {name}", name)
                for form in dict.fromkeys(self._names.find_misspellings(name, blocks)):
                    yield from _report(
                        rule, text, form, f"looks like a misspelling of {name}", name
                    )
        for mark in self._trademarks:
            coverage.add(mark.rule)
            yield from _check_symbol(mark, document)

    def _choose_rule(self, name: str) -> Rule:
        def rank(rule: Rule) -> tuple[bool, int]:
            cues = get_pattern("names.rule").findall(rule.statement)
            return rule.facets.governance.get("gov_type") == "trademark" and bool(cues), len(cues)

        rules = (r for r in self._rules if name in r.statement and _is_about_names(r))
        return max(rules, key=rank, default=make_implicit_rule("brand_name", self._kb.source))

    def _read_trademark(self, name: str) -> _Trademark | None:
        """A sentence about this name says when its symbol is due, or else one about all names."""
        marked = re.compile(rf"{re.escape(name)}([®™℠])")
        symbol = next((m[1] for r in self._rules if (m := marked.search(r.statement))), None)
        if symbol is None:
            return None
        sentences = [
            (text, rule)
            for rule in self._rules
            for statement in split_statements(rule.statement)
            if get_pattern("names.symbol").search(text := statement.text) or marked.search(text)
            if name in text or not re.search(r"\w[®™℠]", text)
        ]
        for text, rule in sorted(sentences, key=lambda each: name not in each[0]):
            is_first = bool(get_pattern("names.first_use").search(text))
            if is_first or get_pattern("names.every_use").search(text):
                in_body_only = bool(get_pattern("names.body_only").search(text))
                return _Trademark(name, symbol, rule, not is_first, in_body_only)
        return None


def _is_about_names(rule: Rule) -> bool:
    """A passage that no model has read has only a guessed class."""
    is_copy = rule.facets.rule_class in ("copy_editorial", "voice_tone") or "\n" in rule.statement
    if not is_copy:
        return bool(re.search("[®™]", rule.statement))
    bans_a_name = any(ban.phrase[0].isupper() and not ban.place for ban in read_bans(rule))
    return bans_a_name or bool(get_pattern("names.rule").search(rule.statement))


def _find_declared_names(rules: list[Rule], banned: set[str]) -> set[str]:
    """Return the names with a capital inside, and the longer names in the rules about names."""
    names = set()
    for rule in filter(_is_about_names, rules):
        for statement in split_statements(rule.statement):
            text = statement.text
            for phrase in sorted(banned, key=len, reverse=True):
                text = re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w| [A-Z])", "|", text)
            names.update(_INNER_CAPITAL.findall(text))
            is_corrected = any(
                quote[0].isupper() for quote in banned.intersection(statement.quotes)
            )
            if is_corrected or get_pattern("names.declaration").search(
                f"{statement.heading} {statement.text}"
            ):
                for match in _CAPITALIZED.finditer(text):
                    words = match[0].split()
                    if words[0].lower() in STOP_WORDS | get_words("names.leading_verbs"):
                        words = words[1:]
                    if len(words) > 1:
                        names.add(" ".join(words))
    return names


def _report(rule: Rule, text: MappedText, form: str, why: str, name: str) -> Iterator[Fault]:
    for match in re.finditer(rf"(?<!\w){re.escape(form)}(?!\w)", text.prose):
        yield Fault(rule, text.locate(*match.span()), why, name)


def _check_symbol(mark: _Trademark, document: EmailDocument) -> Iterator[Fault]:
    """A use with the wrong case or spacing still counts as the first, and has its own finding."""
    text = document.visible
    letters = "[ -]?".join(re.escape(letter) for letter in mark.name if letter not in " -")
    uses = list(re.finditer(rf"(?<!\w){letters}(?=TM\b|\b)", text.prose, re.IGNORECASE))
    uses = [use for use in uses if not use[0].islower() or mark.name.islower()]
    if mark.in_body_only:
        headings = [each.span for each in document.find_all(*get_words("markup.headings"))]
        uses = [u for u in uses if not any(h.has(text.locate(*u.span()).start) for h in headings)]
    expected = mark.name + mark.symbol
    for index, use in enumerate(uses):
        found = _SYMBOL.match(text.prose, use.end())
        span = text.locate(*use.span())
        if found and _SYMBOL_BY_SPELLING.get(found[1], found[1]) != mark.symbol:
            yield Fault(mark.rule, span, f"the brand writes {expected}", expected)
        elif not found and (mark.on_every_use or (index == 0 and document.is_complete)):
            which = "every" if mark.on_every_use else "the first"
            yield Fault(mark.rule, span, f"{which} mention must be {expected}", expected)
