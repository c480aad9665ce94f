"""The context of a rule: its file, its headings, and the kind of text that it is about."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from kei_pipeline.lexicon import load_toml
from kei_pipeline.records import Fragment, Rule, Source
from kei_pipeline.roots import get_shared_rulebook_name
from kei_pipeline.rulebook.guards.derive.vocabulary import compile_phrase_regex, load_code_word_list
from kei_pipeline.text.sentences import split_sentences

MAX_RULE_CHARS = 2000
"""Only this much of a rule is read. The patterns backtrack, and real rules are shorter."""

_MATCH_ALL_GLOBS = {"*", "**", "**/*", "**/**"}
_FENCED_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^(#{1,6}) +(.+)", re.MULTILINE)
_BLOCK_START = re.compile(r"(?<=\n)\n|\n(?=[ \t]*(?:[-*+] |\d+[.)] |[#|]|\n))")
_COMMAND = re.compile(r"[a-z][a-z-]+ (?:--?)?[a-z][\w:-]*(?: [^=(){};]*)?")
_LABEL = re.compile(r"([^:.`]{1,40})(?::| —) ")
_GLOSSARY_ENTRY = re.compile(r"[\"“]?(\w[\w'/. -]{1,40}?)[\"”]? ?: (.+)")


class _ParagraphOrListItem(NamedTuple):
    """A list item or paragraph of a fragment."""

    line: int
    headings: list[str]
    sentences: list[str]


@dataclass(frozen=True)
class RuleFileContext:
    """The source file of a rule, with what it says as a whole."""

    source: Source
    fragments: Sequence[Fragment]

    @cached_property
    def advice(self) -> str:
        """The text without code blocks, and with each clause cut off at its first negation."""
        text = "\n".join(_FENCED_CODE.sub("", fragment.body) for fragment in self.fragments)
        clauses = re.split(r"\n|[.;] ", text.replace("*", ""))
        return "\n".join(compile_phrase_regex("{negation}").split(clause)[0] for clause in clauses)

    @cached_property
    def snippets(self) -> list[str]:
        """The code spans and lines of code that the file shows without warning against them."""
        snippets = re.findall(r"`([^`\n]+)`", self.advice)
        for fragment in self.fragments:
            for block in _FENCED_CODE.finditer(fragment.body):
                snippets += [line.partition(" #")[0] for line in block[0].splitlines()[1:]]
        parts = (part for snippet in snippets for part in re.split(r"&&|\|", snippet))
        return [part.strip().removeprefix("$ ") for part in parts]

    @cached_property
    def preamble_scope(self) -> list[str]:
        """The sentences about scope that come before the first section."""
        first = min(self.fragments, key=lambda fragment: fragment.line)
        is_preamble = first.heading in ("", self.source.title)
        return _find_scope_sentences(first.body, self.source.title) if is_preamble else []

    @cached_property
    def programs(self) -> set[str]:
        """The words that appear with several subcommands or options, as `acme` in `acme sync`."""
        shown = {snippet for snippet in self.snippets if _COMMAND.fullmatch(snippet)}
        counts = Counter(snippet.partition(" ")[0] for snippet in shown)
        return {word for word, count in counts.items() if count > 1} - load_code_word_list(
            "ordinary"
        )


@dataclass(frozen=True)
class RuleContext:
    """A rule with its fragment and file. Each property is computed on first use."""

    rule: Rule
    fragment: Fragment
    file: RuleFileContext

    @cached_property
    def statement(self) -> str:
        return self.rule.statement[:MAX_RULE_CHARS].replace("’", "'")

    @cached_property
    def _block_index(self) -> int:
        line = self.rule.line - self.fragment.body_line
        return max(bisect_right(self._blocks, line, key=lambda block: block.line) - 1, 0)

    @property
    def _blocks(self) -> list[_ParagraphOrListItem]:
        return _find_blocks(self.fragment.body)

    @cached_property
    def headings(self) -> list[str]:
        """The headings above the rule in its fragment, outermost first."""
        return [self.fragment.heading, *self._blocks[self._block_index].headings]

    @cached_property
    def section_scope(self) -> list[str]:
        """The sentences about scope that are directly under one of the rule's headings."""
        return _find_scope_sentences(self.fragment.body, *self.headings[1:])

    @cached_property
    def next_item(self) -> list[str]:
        """The sentences of the next item or paragraph, if it refers back to the rule."""
        following = self._blocks[self._block_index + 1 :]
        sentences = following[0].sentences if following else []
        return sentences if _any_text_matches_phrase("{refers_back}", sentences[:1]) else []

    @cached_property
    def is_inactive(self) -> bool:
        """Whether the rule is listed as a former rule, or quoted as an example."""
        is_quoted = "".join(self._blocks[self._block_index].sentences).startswith(">")
        topic = "{retired_topic}|{example_topic}" if is_quoted else "{retired_topic}"
        return _any_text_matches_phrase(topic, self.headings)

    @cached_property
    def _file_titles(self) -> list[str]:
        source = self.file.source  # what a project calls a shared rulebook says nothing about it
        slug = source.slug.removeprefix(f"{get_shared_rulebook_name(source.path)}/")
        return [slug.replace("_", " "), source.title]

    @cached_property
    def _nearby_titles(self) -> list[str]:
        """The rule's headings, and a label such as `Testing:` at the start of its statement."""
        label = _LABEL.match(self.statement)
        return [*self.headings, label[1]] if label else self.headings

    def is_under(self, topic: str) -> bool:
        """Return whether the file's name or title, or one of the headings, matches a phrase."""
        return _any_text_matches_phrase(topic, [*self._file_titles, *self.headings])

    @cached_property
    def in_agent_file(self) -> bool:
        """Such a file covers every subject, so its headings imply less than a style guide's."""
        return _matches_phrase("{agent_file}", self.file.source.path)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        paths = self.rule.selector.paths
        return () if _MATCH_ALL_GLOBS.intersection(paths) else paths

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """The languages in the nearest text that names any. Paths override the file's name."""
        names = [*([] if self.paths else [" ".join(self._file_titles)]), *self._nearby_titles]
        names += compile_phrase_regex("{language_as_subject}").findall(self.statement)
        names += compile_phrase_regex("{language_as_place}").findall(self.statement)
        return next(filter(None, map(find_programming_languages, reversed(names))), ())

    @cached_property
    def about_code(self) -> bool:
        if self.paths and not _any_text_matches_phrase("{prose_glob}", self.paths):
            return True
        return bool(self.languages) and not _any_text_matches_phrase(
            "{writing_topic}", self.headings
        )

    @cached_property
    def about_tests(self) -> bool:
        file_name = self.file.source.slug.rpartition("/")[2]
        return _any_text_matches_phrase("{test_topic}", [file_name, *self._nearby_titles])

    @cached_property
    def about_commits(self) -> bool:
        if compile_phrase_regex("{no_commit_mention}").match(self.statement):
            nearest = [self.statement, *self._nearby_titles[-1:]]
            if _any_text_matches_phrase("{no_commit_mention}.*{commit_like_topic}", nearest):
                return False
        is_stated = compile_phrase_regex("{commit_message}").search(self.statement) is not None
        return is_stated or _any_text_matches_phrase(
            "{commit_topic}", [*self._file_titles, *self._nearby_titles]
        )

    @cached_property
    def about_pull_requests(self) -> bool:
        """Whether the rule is about the text of pull requests, issues or comments on them."""
        return _any_text_matches_phrase(
            "{pull_request_topic}", [self.statement, *self._nearby_titles[-2:]]
        )

    @cached_property
    def about_writing(self) -> bool:
        heading, body = self.fragment.heading, self.fragment.body.lstrip()
        is_entry = _is_word_list_heading(heading) and "`" not in heading
        has_verdict = is_entry and compile_phrase_regex("{entry_verdict}").match(body)
        return bool(has_verdict or self.is_under("{writing_topic}")) and not self.about_code

    @cached_property
    def word_kinds(self) -> tuple[str, ...]:
        """The kinds of text that a rule about words applies to by default."""
        names = [self.statement, *self._file_titles, *self.headings]
        if self.about_commits and (
            not self.about_writing or _any_text_matches_phrase("{commit_message}", names)
        ):
            return ("commit",)
        in_style_guide = _any_text_matches_phrase("{writing_topic}", self._file_titles)
        if not in_style_guide and _any_text_matches_phrase(
            "{other_medium_topic}", self._nearby_titles
        ):
            return ()
        return ("prose",) if self.paths or self.languages else ("prose", "commit")

    @cached_property
    def _in_word_list(self) -> bool:
        return self.is_under("{word_list_topic}") and self.about_writing

    @cached_property
    def entry_label(self) -> str:
        """The term that a word list's line rejects, as in `utilize: Don't use.`"""
        found = _GLOSSARY_ENTRY.fullmatch(self.statement)
        if not (found and self._in_word_list and _word_list_entry_bans_term(found[1], found[2])):
            return ""
        names = [name.lower() for name in (*self._file_titles, self.fragment.heading)]
        return "" if found[1].lower() in names else found[1]

    @cached_property
    def headwords(self) -> tuple[str, ...]:
        """The terms that a word list's entry is about, as in `Term: log in` or `log in, login`."""
        if self.entry_label:
            return (self.entry_label,)
        heading = re.sub(r'[`*"“”]', "", self.fragment.heading)
        is_entry = _is_word_list_heading(heading) and self.about_writing
        is_entry = is_entry or (
            self._in_word_list and _word_list_entry_bans_term(heading, self.statement)
        )
        if not is_entry:
            return ()
        found = compile_phrase_regex("{headwords}").fullmatch(heading)
        return tuple(filter(None, map(str.strip, found[1].split(",")))) if found else ()


@lru_cache(maxsize=4096)
def find_programming_languages(text: str) -> tuple[str, ...]:
    """Return the programming languages that a heading or a short phrase names."""
    words = set(
        re.findall(
            r"[a-z][\w+#]*", compile_phrase_regex("{go_language}").sub("golang", text.lower())
        )
    )
    named = (
        key for key, names in load_toml("code")["languages"].items() if words & {*names.split()}
    )
    return tuple(dict.fromkeys(language for key in named for language in key.split()))


@lru_cache(maxsize=16)
def _find_blocks(body: str) -> list[_ParagraphOrListItem]:
    """Split the body of a fragment into list items and paragraphs."""
    text = _FENCED_CODE.sub(lambda block: "\n" * block[0].count("\n"), body)
    above: dict[int, str] = {}
    blocks: list[_ParagraphOrListItem] = []
    line = 0
    for block in _BLOCK_START.split(re.sub(r"(?m)[ \t\r]+$", "", text)):
        if heading := _HEADING.match(block):
            depth = len(heading[1])
            above = {level: above[level] for level in above if level < depth} | {depth: heading[2]}
        plain = " ".join(_HEADING.sub("", block).replace("**", "").replace("’", "'").split())
        if (plain := plain.lstrip("-*+ ")) or heading or not blocks:
            blocks.append(
                _ParagraphOrListItem(
                    line, [*above.values()], split_sentences(plain[:MAX_RULE_CHARS])
                )
            )
        line += block.count("\n") + 1
    return blocks


@lru_cache(maxsize=64)
def _find_scope_sentences(body: str, *headings: str) -> list[str]:
    """Return the sentences about scope under these headings, but not under any other heading."""
    is_about_scope = compile_phrase_regex("{applies_to}|{rules_exempt}|{permitted}").search
    return [
        sentence
        for block in _find_blocks(body)
        if block.headings == list(headings[: len(block.headings)])
        for sentence in filter(is_about_scope, block.sentences)
    ]


def _any_text_matches_phrase(source: str, texts: Sequence[str]) -> bool:
    return any(_matches_phrase(source, text) for text in texts)


@lru_cache(maxsize=4096)
def _matches_phrase(source: str, text: str) -> bool:
    """Search for a phrase. The result is cached, because the rules of a file share headings."""
    return compile_phrase_regex(source).search(text) is not None


def _is_word_list_heading(heading: str) -> bool:
    is_labeled = compile_phrase_regex("{headword_label}").match(heading) is not None
    return len(heading) < 60 and (is_labeled or heading.lstrip("`*")[:1].islower())


def _word_list_entry_bans_term(term: str, entry: str) -> bool:
    """A capitalized term may be a topic, such as `Images`, so its entry must mention words."""
    replaces = compile_phrase_regex("{entry_replacement}").match
    if refusal := compile_phrase_regex("{entry_refusal}").match(entry):
        return term.islower() or replaces(entry[refusal.end() :].lstrip()) is not None
    is_replaced = term.islower() and "instead" in entry and replaces(entry)
    return bool(is_replaced or compile_phrase_regex("{entry_refusal_of_word}").match(entry))
