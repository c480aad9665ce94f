"""Recognize the rules that no text can break, because they only say what to do.

"Run `make test` before you push" is one. The judge skips these rules, so a doubtful rule is not
one of them. The vocabulary is in `lexicon/action_rules.toml`.
"""

import re
from functools import cache

from kei_pipeline import lexicon
from kei_pipeline.records import Rule
from kei_pipeline.sources.rules.directives import is_directive
from kei_pipeline.text.sentences import split_sentences

_MAX_RULE_CHARS = 600
"""A longer rule is seldom about actions only, and is not read because the patterns backtrack."""

_CODE_SPAN = re.compile(r"`([^`]+)`")


def is_about_actions(rule: Rule) -> bool:
    """Return whether a rule asks for actions, and says nothing about the content of a text.

    Its first statement must ask for an action. Each later one must too, or else give a reason.
    """
    if len(rule.statement) > _MAX_RULE_CHARS:
        return False
    text = _CODE_SPAN.sub(_name_code_span, rule.statement.replace("’", "'"))
    first, *others = _pattern("statement_break").split("\n".join(split_sentences(text)))
    return (
        _asks_only_for_actions(first)
        and all(_asks_only_for_actions(other) or _is_explanation(other) for other in others)
        and not _pattern("text_cue").search(text)
        and not any(map(_pattern("script_scope").search, (rule.fragment, *rule.selector.paths)))
    )


def _asks_only_for_actions(statement: str) -> bool:
    """Return whether the main clause asks for an action, and no clause asks for anything else."""
    if not _pattern("action_statement").match(statement):
        return False
    clauses = map(str.strip, _pattern("clause_break").split(statement))
    return all(_pattern("action_clause").match(text) or not is_directive(text) for text in clauses)


def _is_explanation(statement: str) -> bool:
    return _pattern("explanation").match(statement) is not None and not is_directive(statement)


def _name_code_span(span: re.Match[str]) -> str:
    """Return the placeholder by which the vocabulary refers to this kind of code span."""
    kind = _compile_span_kinds().fullmatch(span[1])
    return f"<{kind.lastgroup if kind else 'code'}>"


@cache
def _compile_span_kinds() -> re.Pattern[str]:
    """Return a pattern with one named group for each kind of code span."""
    kinds = lexicon.load_toml("action_rules")["spans"]
    groups = [f"(?P<{name}>{pattern})" for name, pattern in kinds.items()]
    programs = sorted(lexicon.load_word_list("code", "programs"))
    return re.compile(lexicon.fill_regex_placeholders(groups, {"programs": programs}))


def _pattern(name: str) -> re.Pattern[str]:
    return lexicon.compile_named_regex("action_rules", name)
