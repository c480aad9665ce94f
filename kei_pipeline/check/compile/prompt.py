"""Build the request for a batch of rules, and define the JSON schema of the answer.

A request is identified by its text, so any change to the wording invalidates requests that are
waiting for an answer.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import PurePosixPath
from typing import get_args

from kei_pipeline.check.compile.batches import MAX_SECTION_CHARACTERS, RuleToCompile
from kei_pipeline.llm.providers import CompletionRequest
from kei_pipeline.records import Category
from kei_pipeline.rulebook.guards.guard import (
    COMMIT_PARTS,
    KINDS,
    LIMIT_KEYS,
    PATH_EVENTS,
    TEXT_KINDS,
)
from kei_pipeline.rulebook.guards.languages import AST_GREP_LANGUAGES
from kei_pipeline.rulebook.guards.question import TRIGGER_KEYS
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.text.file_types import detect_language

_MAX_FOLDERS = 120
_MAX_LANGUAGES = 8
_MAX_ROOT_FILES = 60
_MAX_SAMPLED_FILES = 50_000
_FILES_PER_FOLDER = 3

_STRING, _NUMBER, _FLAG = ({"type": name} for name in ("string", "integer", "boolean"))
_STRINGS = {"type": "array", "items": _STRING}


def _value_or_array_schema(item: object) -> dict[str, object]:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _array_of_objects(properties: object, *required: str) -> dict[str, object]:
    item = {"type": "object", "properties": properties, "required": list(required)}
    return {"type": "array", "items": item}


_GUARD_PROPERTIES = {
    "kind": _value_or_array_schema({"enum": list(KINDS)}),
    "language": _value_or_array_schema(_STRING),
    "part": {"enum": list(COMMIT_PARTS)},
    "on": {"type": "array", "items": {"enum": list(PATH_EVENTS)}},
    "ast": {"type": "object"},
    **dict.fromkeys(("pattern", "unless", "when", "must_match", "run", "before", "why"), _STRING),
    **dict.fromkeys(("paths", "unless_changed", "imports", "calls", "terms", "required"), _STRINGS),
    **dict.fromkeys(("bad", "good"), _STRINGS),
    **dict.fromkeys(LIMIT_KEYS, _NUMBER),
    **dict.fromkeys(("match_case", "in_code", "whole_text", "as_written", "code_only"), _FLAG),
    **dict.fromkeys(("ask", "partial"), _FLAG),
}
_QUESTION_PROPERTIES = {
    "text": _STRING,
    **{key: _GUARD_PROPERTIES[key] for key in TRIGGER_KEYS},
    "kind": _value_or_array_schema({"enum": list(TEXT_KINDS)}),
}
_ENTRY_PROPERTIES = {
    "rule": _value_or_array_schema(_STRING),
    "guards": _array_of_objects(_GUARD_PROPERTIES, "kind", "bad", "good"),
    **dict.fromkeys(("judgement", "statement"), _STRING),
    "derived": {"enum": ["keep", "drop"]},
    "questions": _array_of_objects(_QUESTION_PROPERTIES, "text", "kind", "bad"),
    **dict.fromkeys(("skip", "confirm"), _FLAG),
    "category": {"enum": list(get_args(Category))},
    "priority": _NUMBER,
}
ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"rules": _array_of_objects(_ENTRY_PROPERTIES, "rule")},
    "required": ["rules"],
}


def build_guard_compile_request(
    batch: Sequence[RuleToCompile], repository: str
) -> CompletionRequest:
    """Return the request for a batch. `repository` comes from `describe_repository`."""
    instructions = files(__package__).joinpath("instructions.md").read_text(encoding="utf-8")
    parts = [instructions.replace("$languages", ", ".join(sorted(AST_GREP_LANGUAGES))), repository]
    for _, items in groupby(batch, lambda item: item.fragment.source):
        parts += _format_rule_file_for_prompt(list(items))
    task = "review" if batch[0].rejection else "guards"
    slug = batch[0].fragment.name.partition("::")[0]
    return CompletionRequest("\n".join(parts), ANSWER_SCHEMA, f"{task} for {slug}")


def describe_repository(paths: Sequence[str]) -> str:
    """Summarize a repository's languages and folders for the model.

    The summary has no counts, so that an ordinary commit does not change a waiting request.
    """
    sampled = sorted(paths)[:: len(paths) // _MAX_SAMPLED_FILES + 1]
    counts = Counter(filter(None, (detect_language(path, "") for path in sampled)))
    languages = ", ".join(name for name, _ in counts.most_common(_MAX_LANGUAGES))
    root_files = sorted(path for path in paths if "/" not in path)[:_MAX_ROOT_FILES]
    lines = [
        "## The repository\n",
        f"Languages, commonest first: {languages or 'unknown'}.\n",
        f"Files at the root: {', '.join(root_files) or 'none'}.\n",
    ]
    if folders := list(_describe_folders(sampled)):
        lines += ["The main folders, each with a few of its files:\n", *folders, ""]
    return "\n".join(lines)


def _describe_folders(paths: Sequence[str]) -> Iterator[str]:
    """Yield a line for each of the largest folders. Shallow folders are preferred."""
    sizes: Counter[PurePosixPath] = Counter()
    names = defaultdict(list)
    for path in map(PurePosixPath, paths):
        sizes.update(path.parents[:-1])
        names[path.parent].append(path.name)
    ranked = sorted(sizes, key=lambda f: (len(f.parts) > 1, -sizes[f] / 4 ** len(f.parts), f))
    for folder in sorted(ranked[:_MAX_FOLDERS]):
        step = len(names[folder]) // _FILES_PER_FOLDER or 1
        yield f"- {folder}/ {', '.join(names[folder][::step][:_FILES_PER_FOLDER])}".rstrip()


def _format_rule_file_for_prompt(items: Sequence[RuleToCompile]) -> Iterator[str]:
    """Quote one rule file and list its items. A long file is quoted section by section."""
    first = items[0]
    yield f"## The file {first.fragment.source}\n"
    if first.quotes_whole_file:
        yield from _quote_with_line_numbers(first.file_text, 1)
    for _, grouped in groupby(items, lambda item: item.fragment.name):
        section = list(grouped)
        fragment = section[0].fragment
        scope = f", for {', '.join(fragment.selector.paths)}" if fragment.selector.paths else ""
        yield f"### Items under “{fragment.heading or 'the top of the file'}”{scope}\n"
        if not first.quotes_whole_file:
            body = fragment.body[:MAX_SECTION_CHARACTERS]
            yield from _quote_with_line_numbers(body, fragment.body_line)
        for item in section:
            yield from _format_rule_to_compile(item)
        yield ""


def _quote_with_line_numbers(text: str, first_line: int) -> Iterator[str]:
    for number, line in enumerate(text.rstrip("\n").split("\n"), first_line):
        yield f"> {number} {line}".rstrip()
    yield ""


def _format_rule_to_compile(item: RuleToCompile) -> Iterator[str]:
    rule = item.rule
    if item.is_rule:
        yield f"- Rule `{rule.id}`: {rule.statement} (line {rule.line})"
    else:
        opening = shorten_to_one_line(
            rule.statement.removeprefix(f"{item.fragment.heading}: "), 100
        )
        yield f"- Line `{rule.id}`: {opening} (line {rule.line})"
    yield from (f"  - Breaks it: {_to_json(example)}" for example in rule.bad)
    yield from (f"  - Keeps it: {_to_json(example)}" for example in rule.good)
    if not item.needs_guard:
        yield "  - Its guards are decided: give only `questions` or `skip`."
    yield from (f"  - Derived guard: {_to_json(guard.as_table())}" for guard in item.derived)
    if rejection := item.rejection:
        yield f"  - Your answer {rejection.rounds}: {rejection.answer or '(none)'}"
        yield f"  - {'' if item.awaits_review else 'Repair this: '}{rejection.problem}"


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
