"""Say when a section is needed, for a skill's description and for the index of moved sections."""

import re

from kei_pipeline import lexicon
from kei_pipeline.agents.move.sections import Section
from kei_pipeline.text.display import shorten_to_one_line

_MAX_SUBTOPICS = 5
_MAX_TOPIC_LENGTH = 80


def matches_wording(key: str, *texts: str) -> bool:
    """Return whether any of the texts matches a pattern of `lexicon/section_scopes.toml`."""
    return any(map(lexicon.compile_named_regex("section_scopes", key).search, texts))


def find_occasion(section: Section) -> str | None:
    """Return the task that a section's heading names, worded to follow "when", if it names one."""
    title = shorten_to_one_line(section.title, _MAX_TOPIC_LENGTH)
    if matches_wording("task_heading", title) and not matches_wording("everyday_task", title):
        return title[0].lower() + title[1:]
    for occasion in lexicon.load_toml("section_scopes")["occasions"]:
        if re.search(occasion["heading"], title, re.IGNORECASE):
            return str(occasion["when"])
    return None


def describe_skill(section: Section) -> str:
    """Return a description that says what a section covers, and when to use it."""
    topic = shorten_to_one_line(section.topic, _MAX_TOPIC_LENGTH)
    titles = [each.title for each in section.children[:_MAX_SUBTOPICS]]
    subtopics = ", ".join(shorten_to_one_line(title, _MAX_TOPIC_LENGTH) for title in titles)
    covered = f"{topic} ({subtopics})" if subtopics else topic
    occasion = find_occasion(section)
    if occasion is None:
        return f"Use when a task involves, or needs facts about: {covered}."
    if occasion.lower() == covered.lower():
        return f"Use when {occasion}."
    return f"Use when {occasion}. Covers: {covered}."
