"""Put a brand's ids, tags and element paths into words that a designer can read."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from textwrap import shorten
from typing import Any

from kei_pipeline import lexicon
from kei_pipeline.navigate.brand.knowledge import BrandKnowledgeBase
from kei_pipeline.navigate.brand.tokens import resolve_token_for_content_type
from kei_pipeline.sources.brands.entities import iter_json_strings
from kei_pipeline.sources.brands.schema import KIND_BY_ID_PREFIX

_ENTITY_ID = re.compile(rf"\b(?:{'|'.join(KIND_BY_ID_PREFIX)})_[^\W_]+(?:-\w+)*_\w+(?:-\w+)*")
_SNAKE_CASE = re.compile(r"[a-z0-9]+(?:_[a-z0-9]+)+")
_WORD_OR_PATH = re.compile(r"\w+(?:\.\w+)*")
_LITERAL = re.compile(  # text that a designer must copy exactly
    r"""( "[^"\n]*" | “[^”\n]*”                      # a quotation
        | \b\w+://\S+ | (?<![\w.+-])[\w.+-]+@\S+     # an address
        | \{[^{}\n]*\} | \[\w+\] | %%\w+%%           # a merge field
        )""",
    re.VERBOSE,
)
_PARENTHESES = re.compile(r" ?\(([^()\n]+)\)")
_HEADING = re.compile(r"^#+ +(.+)", re.MULTILINE)
_OPENING_HEADING = re.compile(r"\A#+ +(.+)\n+(?=\S)")
_MAX_TITLE_LENGTH = 70


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


class BriefWording:
    """The wording of one brand's briefs."""

    def __init__(self, kb: BrandKnowledgeBase) -> None:
        self._kb = kb
        self._lexicon = lexicon.load_toml("brief")

    def words(self, identifier: str) -> str:
        """Return a tag, a path or the end of an id as words, spelled as the brand spells them."""
        terms = self._lexicon["terms"]
        text = terms.get(identifier) or identifier.removeprefix("other.").replace(".", "_")
        for term in terms:
            if "_" in term:
                text = re.sub(rf"(?<![^_ ]){term}(?![^_ ])", terms[term], text)
        text = " ".join(self._spellings.get(word, word) for word in text.split("_"))
        if " " in text and self._prose.count(text.title()) > self._prose.count(text):
            text = text.title()  # a name, such as a campaign's
        acronym = lexicon.compile_named_regex("email", "acronym", re.NOFLAG)
        return acronym.sub(lambda match: match[0].upper(), text)

    def heading(self, identifier: str) -> str:
        return capitalize_first(self.words(identifier))

    def rule_class(self, name: str) -> str:
        return str(self._lexicon["rule_classes"].get(name) or self.heading(name))

    def title(self, item: str) -> str:
        """Return the name of an entity, or of the passage that has this ref."""
        if not (found := self._kb.find(item)):
            return self._passage_titles.get(item) or self.heading(item.partition("[")[0])
        kind, entity = found
        if kind != "rule" and entity.get("name"):
            return self.text(entity["name"])
        if heading := _OPENING_HEADING.match(entity.get("rule_text") or ""):
            return self.text(heading[1].strip("# *"))
        slug = self._kb.short_id(item)
        description = entity.get("summary") or entity.get("rule_text") or entity.get("description")
        if description and not re.search(r"[^\W\d_]", slug):  # the id is only a number
            return shorten(self.text(description), _MAX_TITLE_LENGTH, placeholder="…")
        return self.heading(slug)

    def rule_text(self, rule_id: str) -> str:
        """Return a rule's text. A passage that was copied whole has its heading as its title."""
        body = _OPENING_HEADING.sub("", self._kb.rules[rule_id].statement)
        return self.text(_HEADING.sub(lambda heading: f"{heading[1].strip('# *:')}:", body))

    def value(self, value: Any) -> str:
        return self._format_value(value, self.text)

    def variant_condition(self, when: Mapping[str, Any]) -> str:
        """Return when a variant of a value applies, such as `on dark backgrounds`."""
        phrases = []
        for fact, value in when.items():
            pattern, text = self._lexicon["variants"].get(fact), self.reason(self.value(value))
            phrases.append(pattern.format(text) if pattern else f"for {self.words(fact)} {text}")
        return " ".join(", ".join(phrases).split())

    def text(self, text: str) -> str:
        """Return the brand's own prose with words for the ids, tags and paths that it defines.

        Any other name, such as `utm_source` or a file's, may have to be typed and is kept.
        """
        text = _PARENTHESES.sub(lambda m: "" if self._is_cross_reference(m[1]) else m[0], text)
        return self._replace_identifiers(text, every_tag=False)

    def reason(self, reason: str) -> str:
        """Return a reason or message that kei or a model wrote, without kei's own terms."""
        if reason in self._lexicon["obvious_reasons"]:
            return ""
        for phrase, plain in self._lexicon["reasons"].items():
            reason = re.sub(rf"(^|[;:] |\bif ){phrase}\b", rf"\g<1>{plain}", reason)
        reason = reason.replace(", which is unknown", "")
        reason = re.sub(r"(?<=; )applies (only )?if ", "and if ", reason).replace("; and", " and")
        return self._replace_identifiers(reason, every_tag=True)

    def _format_value(self, value: Any, format_text: Callable[[str], str]) -> str:
        if isinstance(value, dict):
            if "unresolved_ref" in value:
                return "not defined by the brand"
            items = ((key, self._format_value(item, format_text)) for key, item in value.items())
            return ", ".join(f"{self.words(key)} {text}" for key, text in items)
        if isinstance(value, list):
            return "; ".join(self._format_value(item, format_text) for item in value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        text = "not set" if value is None else str(value)
        is_tag = _SNAKE_CASE.fullmatch(text) and not _ENTITY_ID.fullmatch(text)
        return self.words(text) if is_tag else format_text(text)

    def _replace_identifiers(self, text: str, *, every_tag: bool) -> str:
        def replace(match: re.Match[str]) -> str:
            word = match[0]
            is_tag = _SNAKE_CASE.fullmatch(word) and (every_tag or word in self._vocabulary)
            is_term = every_tag and word in self._vocabulary
            return self.words(word) if is_tag or is_term or self._is_path(word) else word

        parts = _LITERAL.split(text)
        for n, part in enumerate(parts):
            if n % 2 == 0:
                parts[n] = _WORD_OR_PATH.sub(replace, _ENTITY_ID.sub(self._name_entity, part))
            elif self._kb.find(part[1:-1]):
                parts[n] = _ENTITY_ID.sub(self._name_entity, part[1:-1])
        return "".join(parts)

    def _name_entity(self, match: re.Match[str]) -> str:
        """Return a token's value or an entity's name. An id that starts a file name is kept."""
        entity_id = match[0]
        if re.match(r"\.[a-z]", match.string[match.end() :]):
            return entity_id
        kind, entity = self._kb.find(entity_id) or ("", {})
        if kind == "token":
            value = resolve_token_for_content_type(self._kb, entity_id).default
            return self._format_value(value, self._spell_out_ids)
        name = self._spell_out_ids(entity.get("name") or entity_id)
        return f"“{capitalize_first(name)}”" if kind == "rule" else name

    def _spell_out_ids(self, text: str) -> str:
        """Replace ids without looking them up, which could lead in a circle."""
        return _ENTITY_ID.sub(lambda match: self.words(self._kb.short_id(match[0])), text)

    def _is_cross_reference(self, text: str) -> bool:
        """Return whether text only lists element paths, whose values a rule's card shows."""
        return all(map(self._is_path, re.split(r" ?[,;/] ?", text)))

    def _is_path(self, word: str) -> bool:
        """Return whether a word is an element path, and not a file, a domain or a number."""
        first, *rest = word.split(".")
        is_dotted_name = bool(rest) and first[:1].isalpha() and _WORD_OR_PATH.fullmatch(word)
        return bool(is_dotted_name) and self._vocabulary.issuperset((first, rest[-1]))

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        """The tags that the brand defines, and the parts of its element paths."""
        names = [*self._lexicon["terms"], *self._kb.section_types, *self._iter_defined_names()]
        return frozenset(part for name in names for part in name.split("."))

    def _iter_defined_names(self) -> Iterator[str]:
        for rule in self._kb.rules.values():
            yield rule.facets.element_path
            yield from (str(item["element_path"]) for item in rule.facets.assignments)
            for fact, values in rule.selector.when:
                yield from (fact, *values)
        for token in self._kb.tokens.values():
            yield from iter_json_strings([token.get("key"), token.get("element_paths")])
            yield from filter(_SNAKE_CASE.fullmatch, iter_json_strings(token["value"]))
        for entity in (*self._kb.assets.values(), *self._kb.templates.values()):
            yield from iter_json_strings(entity.get("usage_conditions"))

    @cached_property
    def _prose(self) -> str:
        return "\n".join(rule.statement for rule in self._kb.rules.values())

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The spelling of each word that the rules always capitalize, by its lower-case form."""
        lower_case = set(re.findall(r"(?<![\w.])[a-z]+(?!\w)", self._prose))
        inside_sentence = re.findall(r"\b[a-z]+,? ([A-Z][A-Za-z]+)\b(?! [A-Z])", self._prose)
        names = (*inside_sentence, *re.findall(r"\b[A-Z][a-z]+[A-Z][a-z]+\b", self._prose))
        return {word.lower(): word for word in names if word.lower() not in lower_case}

    @cached_property
    def _passage_titles(self) -> dict[str, str]:
        return {
            passage["doc_ref"]: heading[1].strip("# *")
            for passage in self._kb.passages.values()
            if "doc_ref" in passage
            and (heading := _HEADING.search(passage.get("original_text", "")))
        }
