"""Enable the built-in detectors that a rule asks for.

A detector is a ready-made guard for a concept, such as the passive voice or a force push. The
`*_detectors.toml` files of the lexicon define them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import re2

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive.bans import MentionMasker
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext
from kei_pipeline.rulebook.guards.derive.scope import (
    GuardScope,
    is_end_of_noun_phrase,
    is_recommended,
    load_predefined_scope,
    negate_globs,
    read_directive_scope,
)
from kei_pipeline.rulebook.guards.derive.source_code import narrow_code_guard_scope
from kei_pipeline.rulebook.guards.derive.vocabulary import (
    compile_phrase_regex,
    expand_phrase_placeholders,
)
from kei_pipeline.rulebook.guards.guard import Guard, parse_guard
from kei_pipeline.text.sentences import split_sentences

_TOPICS = ("prose", "commit", "code", "idiom", "action")
_DETECTOR_KEYS = (
    "cues",
    "trigger",
    "chosen",
    "names",
    "exact",
    "needs",
    "within",
    "without",
    "also_in_tests",
)
_TRIGGER_PREFIX = re.compile(r"^\{(?:against|negation|asks_for|must_have|recommends)\}")


@dataclass(frozen=True)
class ProsePatternDetector:
    """A detector's table in the lexicon. prose_detectors.toml explains its keys."""

    name: str
    table: Mapping[str, Any]
    shared: dict[str, Any]
    """The `[shared]` patterns of the detector's file."""

    @cached_property
    def guard(self) -> Guard:
        keys = {key: value for key, value in self.table.items() if key not in _DETECTOR_KEYS}
        keys |= {
            key: expand_phrase_placeholders(keys[key], self.shared)
            for key in keys.keys() & {"pattern", "unless"}
        }
        if keys["kind"] == "code":
            keys = {"match_case": True, "code_only": True} | keys
        if place := self.table.get("within"):
            keys["paths"] = load_predefined_scope(place).paths
        if place := self.table.get("without"):
            keys["paths"] = (
                *keys.get("paths", ()),
                *negate_globs(load_predefined_scope(place).paths),
            )
        return parse_guard(keys)._replace(partial=not self.table.get("exact"))

    @cached_property
    def _triggers(self) -> list[tuple[str, str]]:
        """Each trigger without and with its prefix. The prefix is slow to compile."""
        trigger = self.table.get("trigger", [])
        forms = [trigger] if isinstance(trigger, str) else list(trigger)
        if chosen := self.table.get("chosen"):
            forms.append(
                f"{{recommends}}(?P<chosen>{expand_phrase_placeholders(chosen, self.shared)})"
            )
        return [
            (expand_phrase_placeholders(_TRIGGER_PREFIX.sub("", form), self.shared), form)
            for form in forms
        ]

    def find_request(self, sentences: Sequence[str]) -> re.Match[str] | None:
        """Find where a sentence asks for the detector, and neither negates nor relaxes that."""
        for sentence in sentences:
            forms = (
                form
                for topic, form in self._triggers
                if compile_phrase_regex(topic).search(sentence)
            )
            patterns = (
                compile_phrase_regex(rf"(?:{expand_phrase_placeholders(form, self.shared)})\w*")
                for form in forms
            )
            matches = (pattern.search(sentence) for pattern in patterns)
            found = min(filter(None, matches), key=re.Match.start, default=None)
            if found and not compile_phrase_regex("{permits}").search(sentence):
                return (
                    None
                    if compile_phrase_regex("{negated}").search(sentence, 0, found.start())
                    else found
                )
        return None


@cache
def load_prose_detectors() -> list[ProsePatternDetector]:
    return [
        ProsePatternDetector(name, table, tables["shared"])
        for tables in (load_toml(f"{topic}_detectors") for topic in _TOPICS)
        for name, table in tables.items()
        if name != "shared"
    ]


def find_prose_detector(term: str) -> ProsePatternDetector | None:
    """Return the detector that checks a banned code span better than a literal match would."""
    for detector in load_prose_detectors():
        if "names" in detector.table and compile_phrase_regex(detector.table["names"]).fullmatch(
            term
        ):
            return detector
    return None


def derive_prose_detector_guards(context: RuleContext) -> Iterator[tuple[str, Guard]]:
    """Yield the name and guard of each detector that the rule asks for."""
    statement = context.statement.lower()
    cues, detectors = _detector_keyword_index()
    found = sorted(cues.Match(statement.encode(errors="replace")) or ())
    cued = {detectors[index].name: detectors[index] for index in found}
    sentences = list(map(_to_imperative, split_sentences(context.statement))) if cued else []
    for name, detector in cued.items():
        if request := detector.find_request(sentences):
            asks_more = bool(
                compile_phrase_regex("{further_requirement}").search(statement.rpartition(": ")[2])
            )
            for guard in _scope_detector_guard(detector, request, context):
                yield name, guard._replace(partial=guard.partial or asks_more or bool(guard.paths))
    if "conventional-commits" in cued or "feat" in statement:
        yield from (("commit-type", guard) for guard in _require_commit_types(context))


@cache
def _detector_keyword_index() -> tuple[Any, list[ProsePatternDetector]]:
    """Return an RE2 set that finds all cues in one pass, and the detector for each index."""
    cues, detectors = re2.Set.SearchSet(), []
    for detector in load_prose_detectors():
        if words := detector.table.get("cues"):
            cues.Add("|".join(map(re2.escape, words)))
            detectors.append(detector)
    cues.Compile()
    return cues, detectors


def _split_around_detector_trigger(
    request: re.Match[str], mentions: MentionMasker
) -> tuple[str, str] | None:
    """Return the masked text before and after a request, or None if it is not a real request."""
    end = request.start() + len(request[0].rstrip())
    before = mentions.mask(request.string[: request.start()]).lower()
    after = mentions.mask(request.string[end:].removeprefix("`")).lower()
    if after.startswith("-"):
        return None
    if "chosen" in request.groupdict():
        if not is_recommended(request.string[: request.start("chosen")], after):
            return None
        after = compile_phrase_regex("^{elaboration}").sub("", after)
    elif compile_phrase_regex("{choose} ").match(request[0]):
        after = compile_phrase_regex("{rejected_alternative}").sub("", after)
    if not compile_phrase_regex(r"{prohibit}|{choose}\b").match(request[0]):
        # This clause does not name a subject.
        before = re.sub(r"(?:^|(?<=[:,;] ))[^:,;]*$", "", before)
    return before, after


def _scope_detector_guard(
    detector: ProsePatternDetector, request: re.Match[str], context: RuleContext
) -> Iterator[Guard]:
    guard, needs, mentions = detector.guard, detector.table.get("needs"), MentionMasker()
    around = _split_around_detector_trigger(request, mentions)
    if not around or (needs == "code" and context.about_writing):
        return
    before, after = around
    if guard.kind == ("commit",):
        yield from [guard] if context.about_commits else []
    elif "prose" in guard.kind:
        lenient = context.about_writing and not context.in_agent_file
        scope = read_directive_scope(before, after, mentions, context, lenient=lenient)
        if scope and (context.about_writing or needs != "writing"):
            yield from _scope_prose_guard(guard, scope, context)
    elif is_end_of_noun_phrase(after) and (
        scope := read_directive_scope(
            before, after, mentions, context, is_action=guard.checks_actions
        )
    ):
        if guard.kind == ("code",):
            also_in_tests = detector.table.get("also_in_tests", False)
            yield from narrow_code_guard_scope(guard, scope, context, request[0], also_in_tests)
        elif scope.ask or needs != "approval":
            yield from scope.narrow(guard)


def _scope_prose_guard(guard: Guard, scope: GuardScope, context: RuleContext) -> Iterator[Guard]:
    kinds = scope.kinds or (() if context.about_code else context.word_kinds[:1])
    if kinds:
        # The pattern matches headings already.
        unless = "" if "#" in guard.pattern else scope.unless
        guard = guard._replace(partial=guard.partial or bool(unless))
        yield from replace(scope, kinds=kinds, unless=unless).narrow(guard)


def _to_imperative(sentence: str) -> str:
    """Rewrite `Emoji are not allowed` or `Emoji distract, so skip them` as `Avoid emoji`."""
    if not compile_phrase_regex("{passive_cue}").search(sentence):
        return sentence
    if compile_phrase_regex("{ban_of_subject}").search(sentence):
        return f"avoid {sentence}"
    for form, verb in (("{passive_request}", "use"), ("{passive_ban}", "avoid")):
        if passive := compile_phrase_regex(form).match(sentence):
            return f"{passive[1] or ''}{verb} {passive[2]}."
    return sentence


def _require_commit_types(context: RuleContext) -> Iterator[Guard]:
    """Yield a guard for the conventional commit types that the rule or its section lists."""
    if not context.about_commits or compile_phrase_regex("{against}conventional").search(
        context.statement
    ):
        return
    blocks = [context.statement, *context.fragment.body.split("\n\n")]
    for block in blocks if "conventional" in context.statement.lower() else blocks[:1]:
        listed = compile_phrase_regex("{inline_types}").search(re.sub(r" \([^()]*\)", "", block))
        types = re.findall(r"\b(?!or\b|and\b)[a-z]+", listed[0]) if listed else []
        types = (
            types if "feat" in types else compile_phrase_regex("(?m){listed_type}").findall(block)
        )
        if "feat" in types and "fix" in types:
            if not compile_phrase_regex("{incomplete_list}").search(block):
                standard = (
                    []
                    if compile_phrase_regex("{closed_list}").search(block)
                    else ["{standard_type}"]
                )
                yield Guard(
                    kind=("commit",),
                    pattern=r"\A\w+(?:\([^)\n]*\))?!?:",
                    unless=rf"^(?:{expand_phrase_placeholders([*types, *standard])})[(!:]",
                    why=f"has a commit type that is not one of {', '.join(types)}",
                )
            return
