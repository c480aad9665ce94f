"""Say when a section is needed, for a skill's description and for the index of moved sections."""

import re
from collections import Counter

from kei_pipeline import lexicon
from kei_pipeline.agents.move.sections import Section, SectionedFile
from kei_pipeline.text.display import shorten_to_one_line

_MAX_SUBTOPICS = 5
_MAX_TOPIC_LENGTH = 80
_FILE_NAME = re.compile(r"`([\w.-]*[/*][\w./*-]{2,60})`")  # a path or a glob in a code span


def matches_wording(key: str, *texts: str) -> bool:
    """Return whether any of the texts matches a pattern of `lexicon/section_scopes.toml`."""
    return any(map(lexicon.compile_named_regex("section_scopes", key).search, texts))


def find_occasion(section: Section) -> str | None:
    """Return the task that a section's heading names, worded to follow "when", if it names one."""
    title = _shorten(section.title.partition(" (")[0])
    if matches_wording("task_heading", title) and not matches_wording("everyday_task", title):
        return _lower_first_letter(title)
    return _look_up_when("occasions", title)


def describe_when(section: Section) -> str:
    """Return when to read a section, whether it is a procedure or reference material."""
    if occasion := find_occasion(section):
        return occasion
    if matches_wording("activity_heading", section.title):
        return _lower_first_letter(_shorten(section.title))
    return _look_up_when("references", section.title) or ""


def describe_skill(source: SectionedFile, section: Section) -> str:
    """Return a description that says what a section is, when to use it, and what it covers."""
    topic, when = _shorten(section.topic), describe_when(section)
    description = (
        f"Use when {when}." if when.lower() == topic.lower() else f"{topic}. Use when {when}."
    )
    files = Counter(_FILE_NAME.findall(source.get_text(section.line, section.end)))
    terms = [each.title for each in section.children] or [name for name, _ in files.most_common(3)]
    covered = "; ".join(map(_shorten, list(dict.fromkeys(terms))[:_MAX_SUBTOPICS]))
    return f"{description} Covers: {covered}." if covered else description


def _look_up_when(table: str, title: str) -> str | None:
    entries = lexicon.load_toml("section_scopes")[table]
    return next((e["when"] for e in entries if re.search(e["heading"], title, re.IGNORECASE)), None)


def _lower_first_letter(title: str) -> str:
    return title[:1].lower() + title[1:]


def _shorten(title: str) -> str:
    return shorten_to_one_line(title, _MAX_TOPIC_LENGTH)
