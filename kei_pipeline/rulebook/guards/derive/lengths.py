"""Derive guards for limits on the length of sentences, lines, functions, files and commits."""

import re
from collections.abc import Iterator
from itertools import chain

from kei_pipeline.lexicon import load_toml
from kei_pipeline.rulebook.guards.derive.rule_context import RuleContext, find_programming_languages
from kei_pipeline.rulebook.guards.derive.scope import load_predefined_scope, negate_globs
from kei_pipeline.rulebook.guards.derive.vocabulary import (
    compile_phrase_regex,
    load_code_regex,
    load_code_word_list,
)
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.text.sentences import split_sentences


def derive_length_limit_guards(context: RuleContext) -> Iterator[Guard]:
    """Yield a guard for each limit that the rule states, as in `Keep lines under 100 columns`."""
    if not re.search(r"\d", context.statement):
        return
    # A semicolon also separates two limits.
    parts = (re.split("(?<=;) ", text.lower()) for text in split_sentences(context.statement))
    sentences = list(chain.from_iterable(parts))
    for sentence in sentences:
        amounts = list(compile_phrase_regex("{limit_amount}").finditer(sentence))
        if not amounts or not compile_phrase_regex("{states_limit}").match(sentence):
            continue
        partial = (
            len(sentences) > 1
            or compile_phrase_regex("{limit_qualifier}").search(sentence) is not None
        )
        # If a sentence has two limits, each belongs to the words before it.
        starts = [0, *(amount.end() for amount in amounts)]
        for start, amount in zip(starts, amounts, strict=False):
            if compile_phrase_regex("{at_least}").search(sentence[start : amount.start()]):
                continue
            clause = sentence[start : amount.end()] if len(amounts) > 1 else sentence
            size = int(amount["size"] or amount["bare"])
            if amount["unit"] in ("lines", "loc") and compile_phrase_regex(
                "{limit_of_function}"
            ).match(clause):
                yield from _limit_function_length(size, context)
            elif guard := _build_limit_guard(clause, size, amount["unit"] or "char", context):
                yield guard._replace(partial=partial or guard.partial)


def _build_limit_guard(clause: str, size: int, unit: str, context: RuleContext) -> Guard | None:
    if unit == "word":
        is_about_sentences = compile_phrase_regex("{limit_of_sentence}").match(clause)
        kinds = context.word_kinds
        return Guard(kind=kinds, max_words=size) if is_about_sentences and kinds else None
    if unit in ("lines", "loc"):
        if not compile_phrase_regex("{limit_of_file}").match(clause) or context.about_writing:
            return None
        paths = negate_globs(load_predefined_scope("tests").paths)
        return Guard(kind=("code",), language=context.languages, paths=paths, max_lines=size)
    if context.about_commits and not compile_phrase_regex("{limit_of_pull_request}").search(clause):
        return _limit_commit_message(clause, size)
    if compile_phrase_regex("{limit_of_comment}").match(clause) and 40 < size < 1000:
        pattern = rf"^[ \t]*(?://|# ).{{{size - 1}}}.*"
        why = f"is a comment of over {size} characters"
        guard = Guard(kind=("code",), language=context.languages, pattern=pattern, why=why)
        return guard._replace(unless=load_code_regex("unbreakable_comment"))
    if compile_phrase_regex("{limit_of_heading}").match(clause) and not context.about_code:
        pattern = rf"^{'#' if 'title' in clause else '#+'} .{{{min(size, 999)}}}.+"
        why = f"is a heading of over {size} characters"
        return Guard(kind=("prose",), pattern=pattern, partial=True, why=why)
    is_about_lines = compile_phrase_regex("{limit_of_line}").match(clause)
    # A rule that is loaded only on request would report many files that never load it.
    applies = is_about_lines and size >= 10 and not context.rule.selector.on_request
    return _limit_line_length(clause, size, context) if applies else None


def _limit_function_length(size: int, context: RuleContext) -> Iterator[Guard]:
    paths, why = (
        negate_globs(load_predefined_scope("tests").paths),
        f"is a function of over {size} lines",
    )
    guard = Guard(kind=("code",), paths=paths, partial=True, why=why)
    for language, kinds in load_toml("code")["function_nodes"].items():
        if size < 1000 and language in (context.languages or (language,)):
            ast = {"any": [{"kind": k} for k in kinds.split()], "regex": rf"^(?:.*\n){{{size}}}"}
            yield guard._replace(language=(language,), ast=ast)


def _limit_commit_message(clause: str, size: int) -> Guard:
    part = next((part for part in ("footer", "body") if part in clause), "")
    is_about_body = part or compile_phrase_regex("{limit_of_message_line}").search(clause)
    if compile_phrase_regex("{limit_of_subject}").search(clause) or not is_about_body:
        part = "subject"
    unless = "" if part == "subject" else "https?://"
    return Guard(kind=("commit",), max_chars=size, part=part, unless=unless)


def _limit_line_length(clause: str, size: int, context: RuleContext) -> Guard:
    languages = find_programming_languages(clause) or context.languages
    is_prose = context.about_writing or compile_phrase_regex("{limit_of_prose}").search(clause)
    kinds: tuple[str, ...] = ("prose",) if is_prose and not languages else ("code",)
    if not (languages or is_prose) and compile_phrase_regex("{prose_suffix}").search(
        " ".join(context.paths)
    ):
        kinds = ("prose", "code")
    if kinds == ("code",) and not (languages or context.paths):
        languages = tuple(sorted(load_code_word_list("formatted_languages")))
    unless = load_code_regex("unbreakable_line")
    return Guard(kind=kinds, language=languages, max_chars=size, unless=unless)
