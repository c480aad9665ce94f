"""Suggest which always-loaded sections could be scoped to paths, or become skills.

A rule that is missing when it matters costs more than its tokens, so a doubtful section stays.
A section that cannot move as a whole may still have subsections that can.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.agents.move.occasions import find_occasion, matches_wording
from kei_pipeline.agents.move.plan import MovePlanner
from kei_pipeline.agents.move.sections import Section, SectionedFile
from kei_pipeline.errors import KeiError
from kei_pipeline.records import Rule, SourceFile
from kei_pipeline.text.globs import escape_glob, path_matcher
from kei_pipeline.text.words import estimate_tokens

MAX_SUGGESTIONS = 30

_MIN_SAVED_TOKENS = 100  # a smaller saving is not worth a file
_MIN_LONG_REFERENCE_TOKENS = 800
_MIN_BINDING_PRIORITY = 8  # "always", "must" and "never"
_MAX_REFERENCE_RULE_SHARE = 0.25  # of its text; a section with more is not reference material
_MAX_COMMAND_RULE_SHARE = 0.1
_MAX_TOPIC_FILE_SHARE = 0.5
_MAX_FOLDER_FILE_SHARE = 0.3  # most sessions work in a folder that has more of the files
_MIN_INDEX_ENTRIES = 4
_MIN_FOLDER_MENTIONS = 3
_MIN_COVERED_MENTION_SHARE = 0.75
_PATH = re.compile(r"(?<![\w.@-])[\w.@-]+(?:/[\w.@-]*)+")


class MoveSuggestion(NamedTuple):
    name: str
    source: str
    line: int
    globs: tuple[str, ...]
    """Empty for a skill."""
    reason: str
    saved_tokens: int

    @property
    def command(self) -> str:
        scope = ["--paths", *self.globs] if self.globs else ["--skill"]
        return shlex.join(["kei", "move", self.name, *scope])

    def as_json(self) -> dict[str, Any]:
        return {
            "fragment": self.name,
            "source": self.source,
            "line": self.line,
            "paths": list(self.globs),
            "reason": self.reason,
            "saved_tokens": self.saved_tokens,
            "command": self.command,
        }


class _Scope(NamedTuple):
    reason: str
    globs: tuple[str, ...] = ()


def suggest_moves(
    planner: MovePlanner, files: Iterable[SourceFile], project_files: Sequence[str]
) -> list[MoveSuggestion]:
    """Return moves that `kei move` accepts, the largest saving first."""
    finder = _GlobFinder(project_files)
    suggestions: list[MoveSuggestion] = []
    for source in map(SectionedFile, files):
        outermost = (section for section in source.sections if section.parent is None)
        suggestions += _suggest_among(outermost, source, planner, finder)
    return sorted(suggestions, key=lambda each: -each.saved_tokens)[:MAX_SUGGESTIONS]


def _suggest_among(
    sections: Iterable[Section], source: SectionedFile, planner: MovePlanner, finder: "_GlobFinder"
) -> Iterator[MoveSuggestion]:
    for section in sections:
        if estimate_tokens(source.get_text(section.line, section.end)) < _MIN_SAVED_TOKENS:
            continue
        if not section.is_title:
            if _is_essential(source, section):
                continue
            scope = _find_scope(source, section, finder)
            saved = _measure_saving(planner, source, section, scope.globs) if scope else 0
            if scope and saved >= _MIN_SAVED_TOKENS:
                location = (section.name, source.file.path, section.line)
                yield MoveSuggestion(*location, scope.globs, scope.reason, saved)
                continue
        yield from _suggest_among(section.children, source, planner, finder)


def _measure_saving(
    planner: MovePlanner, source: SectionedFile, section: Section, globs: tuple[str, ...]
) -> int:
    try:
        return planner.plan(source, section, globs).saved_tokens
    except KeiError:
        return 0


def _is_essential(source: SectionedFile, section: Section) -> bool:
    """Return whether a section's heading or own text, without subsections, is for every session."""
    text = source.get_text(
        section.line, section.children[0].start if section.children else section.end
    )
    return matches_wording("essential_heading", section.title) or matches_wording(
        "essential_text", " ".join(text.replace("*", "").split())
    )


def _find_scope(source: SectionedFile, section: Section, finder: "_GlobFinder") -> _Scope | None:
    """Return when a whole section is needed, or None if some of it may matter in every session."""
    if any(_is_essential(source, each) for each in section.walk()):
        return None
    text, rules = source.get_text(section.line, section.end), source.list_rules(section)
    if occasion := find_occasion(section):
        return _Scope(f"needed only when {occasion}")
    if _is_reading_list(text):
        return None
    if _is_about_editing(text, rules) and (globs := finder.find_globs(section.title, text)):
        return _Scope("about these files", globs)
    if _is_reference(section, text, rules):
        return _Scope("reference material with few rules")
    return None


def _is_reading_list(text: str) -> bool:
    """Return whether a section mainly names other documents, which an agent needs to know of."""
    paths = set(_PATH.findall(text))
    documents = sum(path.rstrip(".").endswith(".md") for path in paths)
    return documents >= max(_MIN_INDEX_ENTRIES, len(paths) / 2)


def _is_about_editing(text: str, rules: Sequence[Rule]) -> bool:
    """Return whether a section can wait until one of its files is open."""
    commands = sum(matches_wording("command_rule", rule.statement) for rule in rules)
    has_few_commands = commands <= len(rules) * _MAX_COMMAND_RULE_SHARE
    return has_few_commands and not matches_wording("other_files_text", text)


def _is_reference(section: Section, text: str, rules: Sequence[Rule]) -> bool:
    """On an everyday topic, only a long subsection counts, so that the basics stay."""
    tokens = estimate_tokens(text)
    titles = [each.title for each in (*section.ancestors, section) if not each.is_title]
    if matches_wording("everyday_heading", *titles) and (
        len(titles) == 1 or tokens < _MIN_LONG_REFERENCE_TOKENS
    ):
        return False
    rule_tokens = sum(estimate_tokens(rule.statement) for rule in rules)
    has_few_rules = rule_tokens <= tokens * _MAX_REFERENCE_RULE_SHARE
    return has_few_rules and all(rule.priority < _MIN_BINDING_PRIORITY for rule in rules)


class _GlobFinder:
    """Finds the minority of a project's files that a section is about."""

    def __init__(self, project_files: Sequence[str]) -> None:
        self._files = project_files
        self._folder_sizes = Counter(folder for path in project_files for folder in _parents(path))
        self._paths = {*project_files, *self._folder_sizes}

    def find_globs(self, title: str, text: str) -> tuple[str, ...]:
        """Return the files of the heading's folder or topic, or else of the text's main folder."""
        folder = self._find_main_folder(title, 1)
        if not folder and (globs := self._find_topic_globs(title, text)):
            return globs
        if not folder and not matches_wording("everyday_heading", title):
            folder = self._find_main_folder(text, _MIN_FOLDER_MENTIONS)
        return (f"{escape_glob(folder)}/**",) if folder else ()

    def _find_topic_globs(self, title: str, text: str) -> tuple[str, ...]:
        globs = tuple(
            dict.fromkeys(
                glob
                for topic in lexicon.load_toml("section_scopes")["topics"]
                if re.search(topic["heading"], title, re.IGNORECASE)
                if not ("unless" in topic and re.search(topic["unless"], text, re.IGNORECASE))
                for glob in topic["globs"]
                if any(map(path_matcher((glob,)), self._files))
            )
        )
        matched = sum(map(path_matcher(globs), self._files)) if globs else 0
        return globs if matched <= len(self._files) * _MAX_TOPIC_FILE_SHARE else ()

    def _find_main_folder(self, text: str, min_mentions: int) -> str:
        """Return the deepest small folder that contains most of the paths in a text."""
        mentioned = {path.removeprefix("./").rstrip("/.") for path in _PATH.findall(text)}
        mentioned &= self._paths
        counts = Counter(folder for path in mentioned for folder in (path, *_parents(path)))
        needed = max(min_mentions, len(mentioned) * _MIN_COVERED_MENTION_SHARE)
        folders = (
            folder
            for folder, count in counts.items()
            if count >= needed
            and 0 < self._folder_sizes[folder] <= len(self._files) * _MAX_FOLDER_FILE_SHARE
        )
        return max(folders, key=len, default="")


def _parents(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]
