"""What surrounds a rule, and so which kind of text it speaks of."""

import re
from dataclasses import dataclass
from functools import cached_property

from kei_pipeline.records import Fragment, Rule, Source
from kei_pipeline.rulebook.guards.derive import entries
from kei_pipeline.rulebook.guards.languages import language_named

MAX_WORDING = 2000
"""So much of a rule is read: the patterns here backtrack, and a real rule is shorter."""

_EVERYWHERE = {"*", "**", "**/*", "**/**"}
_PROSE_GLOB = re.compile(r"\b(?:md|mdx|markdown|txt|rst|adoc)\b|(?:^|/)[^./]*$")
_COMMITS = re.compile(
    r"\bcommit[ -]?(?:messages?|subjects?|titles?|bod(?:y|ies)|headers?|summar|lint|format)"
    r"|\bconventional commits?\b|\b(?:line|subject|body) of (?:an?|the|each|every) commit\b"
)
_COMMIT_TOPIC = re.compile(r"\bcommit(?:s|lint|ting)?\b")
_WRITING = re.compile(
    r"\b(?:writ(?:e|ing|ers?)|word(?:s|ing|list)?|terms?|terminology|vocabulary|glossary|voice|tone"
    r"|grammar|punctuation|spelling|prose|copy|editorial|content|jargon|phrases|docs|documentation"
    r"|pronouns?|tenses?|sentences?|headings?|abbreviations?|acronyms?|capitals|contractions?"
    r"|hyphens?|hyphenation|verbs?|nouns?|idioms?|slang|buzzwords?|filler|microcopy"
    r"|(?:plain|inclusive) (?:language|english)|style (?:guide|manual)|house style|a to z)\b"
)
_LANGUAGES = re.compile(
    r"(?<![\w+#])(?:python|javascript|typescript|java|kotlin|swift|rust|ruby|php|golang|scala|dart"
    r"|c\+\+|cpp|c#|csharp|bash|shell|powershell|sql|css|html|perl|lua|elixir|haskell|terraform"
    r"|go(?= (?:style|code|coding|guide|rules|conventions)))(?![\w+#])"
)
_IN_LANGUAGE = re.compile(rf"\b(?:in|for) ({_LANGUAGES.pattern})")
_WORD_LIST = re.compile(r"\b(?:word[ -]?list|a[ -]to[ -]z|a-z|glossary|terminology|vocabulary)\b")
_SWAPS = re.compile(r"\b(?:words|swaps|substitutions|jargon|plain (?:english|language))\b")


@dataclass(frozen=True)
class Setting:
    rule: Rule
    fragment: Fragment
    source: Source

    @cached_property
    def said(self) -> str:
        """The rule's statement, in lower case."""
        return self.rule.statement[:MAX_WORDING].lower().replace("’", "'")

    @cached_property
    def topic(self) -> str:
        """The names above the rule: its file, the file's title and its heading."""
        names = (self.source.slug, self.source.title, self.fragment.heading)
        return " | ".join(names).lower().replace("_", " ")

    @cached_property
    def paths(self) -> tuple[str, ...]:
        paths = self.rule.selector.paths
        return () if _EVERYWHERE.intersection(paths) else paths

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """Those that the names above it give. Where it has paths, they say it better."""
        found = (
            () if self.paths else _LANGUAGES.findall(self.topic) or _IN_LANGUAGE.findall(self.said)
        )
        named = [*map(language_named, found), *(["typescript"] if "javascript" in found else [])]
        return tuple(dict.fromkeys(named))

    @cached_property
    def about_code(self) -> bool:
        return bool(self.languages or (self.paths and not any(map(_PROSE_GLOB.search, self.paths))))

    @cached_property
    def about_commits(self) -> bool:
        return bool(_COMMITS.search(self.said) or _COMMIT_TOPIC.search(self.topic))

    @cached_property
    def about_writing(self) -> bool:
        is_entry = entries.has_verdict(self.fragment.heading, self.fragment.body)
        return bool(_WRITING.search(self.topic) or is_entry) and not self.about_code

    @cached_property
    def lists_swaps(self) -> bool:
        """Whether `X → Y` here means to write Y, not a step or a definition."""
        return self.about_writing and _SWAPS.search(self.fragment.heading.lower()) is not None

    @cached_property
    def _in_word_list(self) -> bool:
        return self.about_writing and _WORD_LIST.search(self.topic) is not None

    @cached_property
    def entry_label(self) -> str:
        """The term of an entry that is no section: a definition, a bullet or a lower heading."""
        label = entries.label_of(self.rule.statement[:MAX_WORDING]) if self._in_word_list else ""
        return "" if label.lower() in self.topic.split(" | ") else label

    @cached_property
    def headwords(self) -> tuple[str, ...]:
        """In a word list, the terms that the rule's entry is for."""
        if self.entry_label:
            return (self.entry_label,)
        heading = re.sub(r'[`*"“”]', "", self.fragment.heading)
        is_rejected = self._in_word_list and entries.rejects(heading, self.said)
        is_entry = is_rejected or (self.about_writing and entries.is_word_list_entry(heading))
        return entries.terms_in(heading) if is_entry else ()

    @property
    def word_kinds(self) -> tuple[str, ...]:
        """The kinds of text that a rule about words governs. A commit message has no path."""
        if _COMMITS.search(f"{self.said} {self.topic}") or (
            self.about_commits and not self.about_writing
        ):
            return ("commit",)
        return ("prose",) if self.paths or self.languages else ("prose", "commit")
