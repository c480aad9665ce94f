"""The colours, fonts and sizes that a brand allows, from its tokens and from its text."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.tokens import (
    ResolvedDesignToken,
    resolve_token_for_content_type,
    resolve_token_value,
)
from kei_pipeline.navigate.emails.rule_text import Statement, split_statements
from kei_pipeline.navigate.emails.styles import PIXELS_PER_UNIT, parse_colour
from kei_pipeline.navigate.emails.vocabulary import get_pattern, get_words
from kei_pipeline.records import Rule
from kei_pipeline.sources.brands.entities import iter_json_strings

WHITE = "#ffffff"

_COLOUR = re.compile(
    r"#(?:[0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b|(?:rgb|hsl)a?\([^()]*\)"
    r"|(?<=hex )(?P<bare>[0-9a-f]{6})\b|\brgb:? (?P<channels>\d+[ ,/]+\d+[ ,/]+\d+)",
    re.IGNORECASE,
)
_LENGTH = re.compile(
    r"(?<![\w.#])(?P<numbers>"
    r"(?:\d{1,4}(?:\.\d+)?(?:, | or | and | ?/ ?|(?:px)? ?[–-] ?| to )){0,12}"
    r"\d{1,4}(?:\.\d+)?) ?(?P<unit>px|pt|pixels?|rem)\b"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_CLAUSE_END = re.compile(r"[,;:.(\d]|\b(?:and|with|on|in|at|over)\b")
_TINT_TOLERANCE = 2  # of 255, since tools round a tint differently
_MIN_PALETTE_SIZE = 2
_MIN_SCALE_SIZE = 3  # fewer sizes are examples or limits, and not a scale


class Mention(NamedTuple):
    """A value in a sentence of the brand."""

    before: str
    after: str

    @classmethod
    def around(cls, match: re.Match[str]) -> "Mention":
        return cls(match.string[: match.start()], match.string[match.end() :])

    @property
    def is_ban(self) -> bool:
        if get_pattern("design.ban_after").search(self.after):
            return True
        is_limited = get_pattern("design.limit").search(self.after)
        return not is_limited and bool(get_pattern("design.ban").search(self.before))


class BrandValues:
    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._kb = kb
        texts: list[tuple[str, Rule | None]] = [(rule.statement, rule) for rule in kb.in_force]
        texts += ((str(p.get("original_text") or ""), None) for p in kb.passages.values())
        self._statements = [(s, rule) for text, rule in texts for s in split_statements(text)]
        self._sentences = [(statement.text, rule) for statement, rule in self._statements]

    @cached_property
    def palette(self) -> set[str]:
        """The colours that the brand states, except those that it only forbids."""
        values = self._list_token_values(".")
        values += (text for r in self._kb.in_force for text in iter_json_strings(r.facets.effect))
        colours = {colour for value in values for colour, _ in find_colours(value)}
        colours |= {c for value in self._list_token_values("^color") if (c := parse_colour(value))}
        mentions = self._colour_mentions
        colours = (colours | mentions.keys()) - {
            colour for colour in mentions if all(each.is_ban for each in mentions[colour])
        }
        return colours if len(colours) >= _MIN_PALETTE_SIZE else set()

    def allows_colour(self, colour: str) -> bool:
        """White is the page's own colour, so it is allowed unless the brand forbids it."""
        if colour in self.palette or colour in self._colour_mentions:
            return colour in self.palette
        return colour == WHITE or any(
            all(
                abs(255 - (255 - full) * strength - actual) <= _TINT_TOLERANCE
                for full, actual in zip(_to_rgb(base), _to_rgb(colour), strict=True)
            )
            for base in self.palette
            for strength in self._tint_strengths
        )

    def find_nearest_colour(self, colour: str) -> str:
        def distance(other: str) -> int:
            return sum((a - b) ** 2 for a, b in zip(_to_rgb(colour), _to_rgb(other), strict=True))

        return min(sorted(self.palette), key=distance)

    def find_rule_against_text_in(self, colour: str) -> Rule | None:
        """Return the rule that forbids setting any text in a colour of the palette."""
        names = {colour}
        for statement, _ in self._statements:
            for found, match in find_colours(statement.text):
                name = re.search(r"((?:[A-Z]\w+ )+)\(?$", match.string[: match.start()])
                if found == colour and (name or statement.row):
                    names.add(name[1].strip() if name else statement.row.strip("* "))
        for token_id, token in self._kb.tokens.items():
            if parse_colour(str(token["value"]["default"])) == colour:
                names.add(token.get("key", token_id).rpartition(".")[2].replace("_", " "))
        choices = "|".join(map(re.escape, filter(None, names)))
        ban = get_pattern("design.not_for_text").pattern.replace("COLOUR", f"(?:{choices})")
        pattern = re.compile(ban, re.IGNORECASE)
        return next((r for text, r in self._sentences if r and pattern.search(text)), None)

    def find_rules_using_colour(self, colour: str) -> list[Rule]:
        def uses_colour(rule: Rule) -> bool:
            texts = (rule.statement, *self._list_rule_token_values(rule))
            return any(found == colour for text in texts for found, _ in find_colours(text))

        return list(filter(uses_colour, self._kb.in_force))

    def list_section_backgrounds(self, rule: Rule) -> set[str]:
        """Return the background colours that a rule requires of one type of section."""
        types = rule.selector.allowed("section_type")
        if len(types) != 1 or rule.facets.entity.get("polarity") != "must":
            return set()
        path = rf"(?:\w+\.)?(?:{re.escape(types[0])}|section)\.background(?:\.color)?"
        return {
            colour
            for item in rule.facets.assignments
            if re.fullmatch(path, item["element_path"])
            for value in self._values_by_token.get(str(item.get("token_id")), ())
            for colour, _ in find_colours(value)
        }

    @cached_property
    def states_fonts(self) -> bool:
        sentences = (text for text, _ in self._sentences)
        named = re.compile(r"(?i:font|typeface)\b.*\w,? [A-Z][a-z]|\b(?i:serif|Arial|Helvetica)\b")
        return bool(self._email_fonts or any(map(named.search, sentences)))

    def allows_font(self, family: str) -> bool:
        if family.lower() in get_words("markup.generic_fonts"):
            return True
        name = re.compile(rf"(?<![\w-]){re.escape(family)}(?![\w-])", re.IGNORECASE)
        is_token = any(map(name.search, self._email_fonts))
        mentions = [
            Mention.around(match)
            for statement, rule in self._statements
            for match in name.finditer(statement.text)
            if not match[0].islower() and (is_token or _is_about_type(statement, rule))
        ]
        uses = [mention.before + mention.after for mention in mentions if not mention.is_ban]
        if any(map(get_pattern("email").search, uses)) and not self._is_replaced(mentions):
            return True
        if len(uses) < len(mentions):
            return False
        return not all(map(get_pattern("design.other_medium").search, uses)) if uses else is_token

    @cached_property
    def font_sizes(self) -> set[float]:
        """The sizes of the brand's type scale in pixels, or nothing if it has no scale."""
        values = self._list_token_values(r"^type_scale|(?:font|text|body|headline).size")
        values += self._list_composite_parts("fontsize")
        sizes = {size for value in values for size in _read_first_length(value)}
        for statement, rule in self._statements:
            if _is_about_type(statement, rule):
                sizes.update(_find_font_sizes(statement))
        return sizes if len(sizes) >= _MIN_SCALE_SIZE else set()

    @cached_property
    def minimum_font_size(self) -> float:
        limits = [
            min(_to_pixels(match))
            for text, _ in self._sentences
            for match in _LENGTH.finditer(text)
            if get_pattern("design.minimum").search(text[: match.start()])
            and get_pattern("design.text").search(text)
            and not _is_other_length(match)
        ]
        return min(limits, default=0)

    @cached_property
    def button_radii(self) -> tuple[set[float], Rule | None]:
        """The corner radii that the brand states, and the rule that gives buttons one."""
        corner, button = get_pattern("design.corner"), get_pattern("design.button")
        stated = [(t, r) for t, r in self._sentences if corner.search(t) and _LENGTH.search(t)]
        radii = {
            r for value in self._list_token_values("^radius") for r in _read_first_length(value)
        }
        for text, _ in stated:
            radii.update(r for match in _LENGTH.finditer(text) for r in _to_pixels(match))
        if any(button.search(text) and "pill" in text.lower() for text, _ in self._sentences):
            return radii, None  # any large radius makes a pill
        return radii, next((rule for text, rule in stated if rule and button.search(text)), None)

    @cached_property
    def email_widths(self) -> dict[int, Rule]:
        return {
            int(match[1] or match[2]): rule
            for text, rule in self._sentences
            for match in get_pattern("design.email_width").finditer(text)
            if rule
        }

    @cached_property
    def _colour_mentions(self) -> dict[str, list[Mention]]:
        mentions: dict[str, list[Mention]] = {}
        for text, _ in self._sentences:
            for colour, match in find_colours(text):
                mentions.setdefault(colour, []).append(Mention.around(match))
        return mentions

    @cached_property
    def _tint_strengths(self) -> set[float]:
        texts = self._list_token_values("opacity|tint")
        numbers = {float(number) for text in texts for number in _NUMBER.findall(text)}
        for statement, _ in self._statements:
            if get_pattern("design.tint").search(f"{statement.lead_in} {statement.text}"):
                for percentages in re.findall(
                    r"(?:\d{1,3}(?:, | or | and |/)){0,9}\d+ ?%", statement.text
                ):
                    numbers.update(map(float, _NUMBER.findall(percentages)))
        return {number / 100 if number > 1 else number for number in numbers}

    @cached_property
    def _email_fonts(self) -> list[str]:
        fonts = (
            self._email_tokens[token_id]
            for token_id, token in self._kb.tokens.items()
            if str(token.get("token_type")).startswith("font")
        )
        families = [value for font in fonts for value in _list_values(font)]
        return families + self._list_composite_parts("fontfamily")

    def _list_composite_parts(self, name: str) -> list[str]:
        """Return one part of each composite token, such as a text style's `fontSize`."""
        return [
            text
            for token in self._email_tokens.values()
            for value in (token.default, *(variant["value"] for variant in token.variants))
            if isinstance(value, dict)
            for key, part in value.items()
            if re.sub("[-_ ]", "", key).lower() == name
            for text in _flatten(part)
        ]

    def _is_replaced(self, mentions: list[Mention]) -> bool:
        """Return whether a sentence about email forbids a font."""
        bans = (mention.before + mention.after for mention in mentions if mention.is_ban)
        return any(map(get_pattern("email").search, bans))

    def _list_token_values(self, kind: str) -> list[str]:
        """Return every value of the tokens whose type and key match a pattern."""
        return [
            value
            for token_id, token in self._kb.tokens.items()
            if re.search(kind, f"{token.get('token_type')} {token.get('key')}")
            for value in self._values_by_token[token_id]
        ]

    def _list_rule_token_values(self, rule: Rule) -> list[str]:
        token_ids = rule.facets.entity.get("token_ids", ())
        return [
            value for token_id in token_ids for value in self._values_by_token.get(token_id, ())
        ]

    @cached_property
    def _email_tokens(self) -> dict[str, ResolvedDesignToken]:
        return {name: resolve_token_for_content_type(self._kb, name) for name in self._kb.tokens}

    @cached_property
    def _values_by_token(self) -> dict[str, list[str]]:
        return {name: _list_values(resolve_token_value(self._kb, name)) for name in self._kb.tokens}


def find_colours(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    for match in _COLOUR.finditer(text):
        css = f"#{match['bare']}" if match["bare"] else match[0]
        if match["channels"]:
            css = f"rgb({','.join(_NUMBER.findall(match['channels']))})"
        if colour := parse_colour(css):
            yield colour, match


def _list_values(token: ResolvedDesignToken) -> list[str]:
    variants = [variant["value"] for variant in token.variants]
    return list(_flatten([token.default, token.colour_on_white, variants]))


def _flatten(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _flatten(item)
    elif value is not None:
        yield str(value)


def _to_rgb(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])


def _is_about_type(statement: Statement, rule: Rule | None) -> bool:
    context = f"{statement.heading} {statement.lead_in} {statement.text}"
    is_typography = rule is not None and rule.facets.rule_class == "typography"
    return is_typography or any(
        get_pattern(f"design.{key}").search(context) for key in ("font", "text", "text_role")
    )


def _read_first_length(value: str) -> list[float]:
    match = _LENGTH.search(value)
    return _to_pixels(match) if match else [float(value)] if _NUMBER.fullmatch(value) else []


def _to_pixels(match: re.Match[str]) -> list[float]:
    """Return the lengths of a list or a range. In `16/24px`, the second is the line height."""
    numbers = [float(number) for number in _NUMBER.findall(match["numbers"].partition("/")[0])]
    if len(numbers) == 2 and re.search(r"[–-]|to", match["numbers"]):
        numbers += range(int(numbers[0]) + 1, int(numbers[1]))
    return [number * PIXELS_PER_UNIT.get(match["unit"], 1) for number in numbers]


def _find_font_sizes(statement: Statement) -> Iterator[float]:
    text = statement.text
    if statement.row:
        is_size_column = get_pattern("design.size").search(statement.lead_in)
        if not is_size_column and _names_other_length(statement.lead_in):
            return
        if is_size_column and not _LENGTH.search(text):
            text = _NUMBER.sub(r"\g<0>px", text)
    for match in _LENGTH.finditer(text):
        if not _is_other_length(match):
            yield from _to_pixels(match)


def _is_other_length(match: re.Match[str]) -> bool:
    """Return whether the words next to a length show that it is not a font size."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    if re.search(r"(?:px|pt|\d) ?/ ?$", before):
        return True
    following = _CLAUSE_END.split(after)[0].split()[:3]
    preceding = re.split(r"[,;.\d]|\b(?:and|with)\b", before)[-1].split()[-5:]
    if get_pattern("design.text").search(" ".join(following + preceding[-2:])):
        return _names_other_length(" ".join(following[:2] + preceding[-2:]))
    return _names_other_length(" ".join(following + preceding))


def _names_other_length(text: str) -> bool:
    return any(map(get_pattern("design.other_length").fullmatch, re.findall(r"[a-zA-Z]+", text)))
