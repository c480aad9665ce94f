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
from kei_pipeline.agents.targets.tools import SKILL_FILE
from kei_pipeline.errors import KeiError
from kei_pipeline.records import Rule, SourceFile
from kei_pipeline.sources.rules.directives import is_english
from kei_pipeline.text.globs import escape_glob, path_matcher
from kei_pipeline.text.markdown import blank_out_code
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
_MIN_RUNBOOK_STEPS = 3
_STEP = re.compile(r"(?m)^ *(?:(?:#+ )?\d+[.)] |```(?:sh|bash|shell|console)$)")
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
            if _is_essential(source, section) or matches_wording("rule_heading", section.title):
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
    if SKILL_FILE in "".join(text.split("\n\n")[:2]):  # it only introduces an existing skill
        return None
    if occasion := find_occasion(section):
        return _Scope(f"needed only when {occasion}")
    if _is_reading_list(text):
        return None
    if (
        rules
        and _is_about_editing(text, rules)
        and (globs := finder.find_globs(section.title, text))
    ):
        return _Scope("about these files", globs)
    if _is_reference(section, text, rules):
        return _Scope("reference material with few rules")
    if _is_runbook(section, text, rules):
        return _Scope("the steps for one environment")
    return None


def _is_reading_list(text: str) -> bool:
    """Return whether a section mainly names other documents, which an agent needs to know of."""
    paths = set(_PATH.findall(text))
    documents = sum(path.rstrip(".").endswith(".md") for path in paths)
    return documents >= max(_MIN_INDEX_ENTRIES, len(paths) / 2)


def _is_about_editing(text: str, rules: Sequence[Rule]) -> bool:
    """Return whether a section can wait until one of its files is open."""
    commands = sum(
        matches_wording("command_rule", blank_out_code(rule.statement)) for rule in rules
    )
    has_few_commands = commands <= len(rules) * _MAX_COMMAND_RULE_SHARE
    return has_few_commands and not matches_wording("other_files_text", text)


def _is_reference(section: Section, text: str, rules: Sequence[Rule]) -> bool:
    """On an everyday topic, only a long subsection counts, so that the basics stay."""
    tokens = estimate_tokens(text)
    titles = [each.title for each in (*section.ancestors, section) if not each.is_title]
    is_long_subsection = len(titles) > 1 and tokens >= _MIN_LONG_REFERENCE_TOKENS
    if matches_wording("everyday_heading", *titles) and not is_long_subsection:
        return False
    rule_tokens = sum(estimate_tokens(rule.statement) for rule in rules)
    return rule_tokens <= tokens * _MAX_REFERENCE_RULE_SHARE and not _may_bind(section, text, rules)


def _is_runbook(section: Section, text: str, rules: Sequence[Rule]) -> bool:
    """Its steps are extracted as rules, but they bind only someone who follows the procedure."""
    return (
        matches_wording("environment_heading", section.title)
        and not matches_wording("everyday_heading", section.title)
        and len(_STEP.findall(text)) >= _MIN_RUNBOOK_STEPS
        and not _may_bind(section, text, rules)
    )


def _may_bind(section: Section, text: str, rules: Sequence[Rule]) -> bool:
    """Return whether a section may state an obligation, even one that is not extracted."""
    prose = blank_out_code(text)
    return (
        any(rule.priority >= _MIN_BINDING_PRIORITY for rule in rules)
        or matches_wording("rule_heading", *(each.title for each in section.walk()))
        or matches_wording("binding_text", prose)
        or matches_wording("protected_files_text", text)
        or not is_english(prose)
    )


class _GlobFinder:
    """Finds the minority of a project's files that a section is about."""

    def __init__(self, project_files: Sequence[str]) -> None:
        self._files = project_files
        self._folder_sizes = Counter(folder for path in project_files for folder in _parents(path))

    def find_globs(self, title: str, text: str) -> tuple[str, ...]:
        """Return the folders that the heading names, or else the files of its topics.

        A path in the text is no guide: it is often a tool or an example, not where rules apply.
        """
        paths = (path.removeprefix("./").rstrip("/.") for path in _PATH.findall(title))
        folders = [path for path in paths if path in self._folder_sizes]
        if not folders:
            return self._find_topic_globs(title, text)
        size = sum(self._folder_sizes[folder] for folder in folders)
        is_small = size <= len(self._files) * _MAX_FOLDER_FILE_SHARE
        return tuple(f"{escape_glob(folder)}/**" for folder in folders) if is_small else ()

    def _find_topic_globs(self, title: str, text: str) -> tuple[str, ...]:
        globs = tuple(
            dict.fromkeys(
                glob
                for topic in lexicon.load_toml("section_scopes")["topics"]
                if re.search(topic["heading"], title, re.IGNORECASE)
                if re.search(topic.get("requires", ""), text, re.IGNORECASE)
                if not ("unless" in topic and re.search(topic["unless"], text, re.IGNORECASE))
                for glob in topic["globs"]
                if any(map(path_matcher((glob,)), self._files))
            )
        )
        matched = sum(map(path_matcher(globs), self._files)) if globs else 0
        return globs if matched <= len(self._files) * _MAX_TOPIC_FILE_SHARE else ()


def _parents(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]
