"""Read the wording that a rule forbids or requires, from its fields and from its prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kei_pipeline.navigate.brand.knowledge import HEADER_AND_FOOTER
from kei_pipeline.navigate.copy_check import is_optional_wording, list_required_wordings
from kei_pipeline.navigate.emails.conditions import tag_to_condition
from kei_pipeline.navigate.emails.rule_text import QUOTE, Statement, split_statements
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_table
from kei_pipeline.records import Rule
from kei_pipeline.text.words import split_words

MIN_STATEMENT_WORDS = 3  # shorter wording is a term, which an email does not have to use

_MAX_PLAIN_WORDS = 4  # in a forbidden phrase that has no quotation marks
_QUOTE_LIST = re.compile(
    rf"{QUOTE}(?:(?:[ ,/]|\b(?:or|and|nor|an?|the)\b|\([^(){QUOTE}]*\))*{QUOTE})*"
)
_NAME = re.compile(r"(?:[A-Z][\w'-]*[®™]? ){2,4}[A-Z][\w'-]*[®™]?")
_LIST_SEPARATOR = re.compile(r" ?[,;/] ?(?:(?:or|and) )?| (?:or|and) ")


class Ban(NamedTuple):
    rule: Rule
    statement: Statement
    phrase: str
    pattern: str = ""
    """What to look for, if the phrase only names it, as `emoji` does."""
    subject: str = ""
    """What a sentence must be about for the ban to hold."""
    place: str = ""
    """`link`, `heading` or `subject`, if the ban holds only there."""


class Requirement(NamedTuple):
    rule: Rule
    statement: Statement | None
    wording: str
    conditions: tuple[str, ...]
    """Descriptions of when it is required. One that holds is enough."""
    campaign: str
    is_optional: bool
    """Whether it only has to be exact when it is used."""


def read_bans(rule: Rule) -> Iterator[Ban]:
    for statement in split_statements(rule.statement):
        yield from _read_quoted_bans(rule, statement)
        for phrase in _read_plain_bans(statement):
            yield Ban(rule, statement, phrase)
        for name, pattern in get_table("characters")["patterns"].items():
            ban = get_pattern("characters.ban").pattern.replace("NAME", f"(?P<name>{name})")
            match = re.search(ban, statement.masked, re.IGNORECASE)
            if match and not get_pattern("characters.limit").search(statement.masked):
                place = _find_place(statement.masked[: match.start()])
                yield Ban(rule, statement, match["name"], pattern, place=place)


def read_requirements(rule: Rule) -> Iterator[Requirement]:
    """Yield the wording in the rule's fields, and then any other that its prose requires."""
    banned = {ban.phrase for ban in read_bans(rule)}
    quoted = [
        (statement, quote, condition)
        for statement in split_statements(rule.statement)
        for quote, condition in _read_required_quotes(statement)
        if quote not in banned
    ]
    facets, tags = rule.facets, rule.selector.allowed("content_tag")
    types = rule.selector.allowed("section_type")
    in_header_or_footer = not HEADER_AND_FOOTER.isdisjoint(types)
    stated = list(map(tag_to_condition, (*tags, *(() if in_header_or_footer else types))))
    trigger = facets.effect.get("trigger")
    fields = [] if facets.governance.get("verdict") == "forbidden" else list_required_wordings(rule)
    wordings: list[tuple[Statement | None, str, list[str]]] = []
    for wording in fields:
        same = [each for each in quoted if _is_within(each[1], wording)]
        conditions = [trigger] if isinstance(trigger, str) else []
        conditions += (condition for _, _, condition in same)
        # A field may join what the prose lists as separate statements.
        if len(same) < 2:
            wordings.append((same[0][0] if same else None, wording, conditions))
            quoted = [each for each in quoted if each not in same]
    wordings += ((statement, quote, [condition]) for statement, quote, condition in quoted)
    for statement, wording, conditions in wordings:
        if stated:  # no description can make a rule with conditions hold in every email
            conditions = [c for c in conditions if not get_pattern("wording.every_email").search(c)]
        elif in_header_or_footer and not any(
            map(get_pattern("wording.conditional").search, conditions)
        ):
            conditions = ["footer"]
        is_name = not in_header_or_footer and _NAME.fullmatch(wording) is not None
        is_optional = is_name or is_optional_wording(rule) or facets.entity.get("polarity") == "may"
        campaign = _find_campaign(rule, statement)
        yield Requirement(rule, statement, wording, (*conditions, *stated), campaign, is_optional)


def _is_within(part: str, whole: str) -> bool:
    return " ".join(split_words(part)) in " ".join(split_words(whole))


def _read_quoted_bans(rule: Rule, statement: Statement) -> Iterator[Ban]:
    masked = statement.masked
    for group in _QUOTE_LIST.finditer(masked):
        before, after = masked[: group.start()], masked[group.end() :]
        if trailing := get_pattern("wording.ban_after").match(after):
            after = after[trailing.end() :]
        elif not _ends_with_ban(before) and not (_is_listed_as_banned(statement) and not before):
            continue
        subject, place = "", _find_place(before.rpartition(";")[2])
        if not get_pattern("wording.everywhere").search(after):
            about = get_pattern("wording.subject").match(after)
            place = _find_place(after)
            subject = about[1] if about and not place else ""
            if not (subject or place):
                continue
        first = before.count(QUOTE)
        for quote in statement.quotes[first : first + group[0].count(QUOTE)]:
            if phrase := quote.strip(" ,.;…"):
                yield Ban(rule, statement, phrase, subject=subject, place=place)


def _ends_with_ban(text: str) -> bool:
    position = 0
    while cue := get_pattern("wording.ban").search(text, position):
        if not get_pattern("wording.ban_ends").search(cue[0]):
            return True
        position = cue.start() + 1
    return False


def _is_listed_as_banned(statement: Statement) -> bool:
    """Return whether the column, the list or the heading of a statement is of forbidden words."""
    title = statement.lead_in or statement.heading
    is_ban = get_pattern("wording.ban_title").search(title) or _ends_with_ban(title)
    if statement.row:
        return bool(is_ban)
    return bool(is_ban and (statement.quotes or get_pattern("wording.word_title").search(title)))


def _read_plain_bans(statement: Statement) -> list[str]:
    text = statement.masked
    if match := get_pattern("wording.plain_list").search(text):
        text = match[match.lastindex or 0]
    elif (
        statement.quotes
        or not _is_listed_as_banned(statement)
        or (not statement.is_item and text.count(",") < 2)
    ):
        return []
    items = _LIST_SEPARATOR.split(re.split(r" [—–-] |: ", re.sub(r" ?\([^)]*\)", "", text))[0])
    phrases = [re.sub(r"^an? ", "", item.strip(" .*_")) for item in items]
    is_word_list = all(len(phrase.split()) <= _MAX_PLAIN_WORDS for phrase in phrases)
    return [phrase for phrase in phrases if split_words(phrase)] if is_word_list else []


def _find_place(text: str) -> str:
    places = get_table("wording")["places"]
    return next((str(name) for name in places if re.search(places[name], text, re.I)), "")


def _read_required_quotes(statement: Statement) -> Iterator[tuple[str, str]]:
    """Yield each quotation that must appear, with the words that say when."""
    require, parts = get_pattern("wording.require"), statement.masked.split(QUOTE)
    is_required_cell = statement.row not in ("", statement.masked) and require.search(
        statement.lead_in
    )
    if is_required_cell and not statement.quotes and statement.masked.endswith("."):
        yield statement.masked, statement.row
    title = statement.lead_in or (statement.heading if statement.is_item else "")
    for index, quote in enumerate(statement.quotes):
        before, after = QUOTE.join(parts[: index + 1]), parts[index + 1]
        label = ""
        if not require.search(before):
            before, label = f"{title} {before}", before.rpartition(":")[0]
        if cue := require.search(before):
            condition, rest = before[: cue.start()].rpartition(";")[2], before[cue.end() :]
        elif cue := require.search(after):
            condition, rest = after[cue.end() :], before
        else:
            continue
        if later := get_pattern("wording.later_condition").search(f"{rest} ; {after}"):
            condition += f" {later[0]}"
        condition = statement.row or condition.replace(QUOTE, " ").strip() or label
        is_choice = re.match(rf",? or {QUOTE}", after) or re.search(rf"{QUOTE},? or $", before)
        if not is_choice and not get_pattern("wording.example").search(rest):
            yield quote, condition


def _find_campaign(rule: Rule, statement: Statement | None) -> str:
    if campaigns := rule.selector.allowed("campaign"):
        return campaigns[0].removeprefix("campaign:").removesuffix("_campaign")
    pattern = get_pattern("wording.campaign", re.NOFLAG)
    texts = (statement.heading, statement.text) if statement else ()
    for text in (*texts, rule.statement.partition(". ")[0]):
        if match := pattern.search(text):
            return match[match.lastindex or 0].strip()
    return ""
