"""Choose the rules and decisions to add to a coding agent's context when the user sends a prompt.

Full-text search proposes candidates. One shared word is usually a coincidence, so a candidate is
kept only with further evidence: more words, or a scope that the prompt names. Nothing is added that
the client has already loaded, or will load with a file that the prompt names.
"""

import os
from collections.abc import Set
from functools import cache
from typing import NamedTuple

from kei_pipeline import lexicon
from kei_pipeline.agents.session_context import StartupContext
from kei_pipeline.patterns import lazy_pattern
from kei_pipeline.records import Decision, Rule, Selector, SelectorFacts, T
from kei_pipeline.rulebook.open_store import open_last_built_rulebook
from kei_pipeline.rulebook.search import MAX_QUERY_WORDS
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import find_commit, load_decisions, load_rules_by_id
from kei_pipeline.store.search import (
    IndexedTable,
    build_fts_query,
    search_full_text,
    select_rarest_words,
)
from kei_pipeline.text.globs import MATCH_ALL_GLOBS
from kei_pipeline.text.words import STOP_WORDS, jaccard_index, split_words, stem, stem_content_words
from kei_pipeline.workspace import Workspace

_MAX_RULES = 3
_MAX_DECISIONS = 2
_MAX_CANDIDATES = 150
_MAX_RANKED_ROWS = 20_000
_MAX_PROMPT_LENGTH = 10_000
_MAX_PATHS = 10
_MIN_RELATIVE_SCORE = 0.7  # as a share of the best match's score
_MIN_EVIDENCE = 2
# A long prompt or a long rule shares more words by chance.
_PROMPT_WORDS_PER_EXTRA_EVIDENCE = 10
_RULE_WORDS_PER_EXTRA_EVIDENCE = 20
_WEAK_EVIDENCE = 0.5
_MIN_TITLE_SHARE = 1 / 3
_MAX_SIMILARITY = 0.6  # two rules that share more of their words say the same thing
_NO_BRAND = SelectorFacts(known={"brand": frozenset()})

_FILE_PATH = lazy_pattern(r"(?<![\w./-])[\w./-]*[\w-]{2}\.[A-Za-z]\w{0,9}(?![\w/(-])")
_PATH_OR_URL = lazy_pattern(r"(?<!\S)[^\s/]*(?:/[^\s/]*){2,}")


class _Request(NamedTuple):
    """What a prompt is about."""

    words: list[str]
    """The words that say something about its subject, including those in its paths."""
    stems: frozenset[str]
    """The stems of those words, without the ones that occur only in a path."""
    path_stems: frozenset[str]
    paths: list[str]
    existing_paths: list[str]
    """Those of the paths that the agent can read, and so probably will."""

    @property
    def required_evidence(self) -> int:
        required = _MIN_EVIDENCE + len(self.stems) // _PROMPT_WORDS_PER_EXTRA_EVIDENCE
        return min(required, len(self.words))


def find_prompt_context(
    workspace: Workspace, prompt: str, client: str
) -> tuple[list[Rule], list[Decision]]:
    """Return the few rules and current decisions that bear on a prompt, and that a client lacks."""
    if is_notification(prompt):
        return [], []
    request = _parse_request(workspace, prompt)
    if not request.stems:
        return [], []
    loaded = StartupContext(workspace, client)
    with open_last_built_rulebook(workspace) as store:
        return _search_rules(store, request, loaded), _search_decisions(store, request, loaded)


def is_notification(prompt: str) -> bool:
    """Return whether the client wrote a prompt itself, as when a background task has ended."""
    return lexicon.compile_named_regex("requests", "notification").match(prompt) is not None


def _parse_request(workspace: Workspace, prompt: str) -> _Request:
    text = lexicon.compile_named_regex("requests", "not_request").sub(" ", prompt)
    text = text[:_MAX_PROMPT_LENGTH]
    paths = list(dict.fromkeys(_FILE_PATH.findall(text)))[:_MAX_PATHS]
    words = _select_subject_words(_FILE_PATH.sub(" ", text))
    paths = [workspace.relative(workspace.absolute(path)) for path in paths]
    path_words = _select_subject_words(" ".join(paths))
    return _Request(
        list(dict.fromkeys(words + path_words))[:MAX_QUERY_WORDS],
        frozenset(map(stem, words)),
        frozenset(map(stem, path_words)),
        paths,
        [path for path in paths if os.path.isfile(workspace.root / path)],
    )


def _select_subject_words(text: str) -> list[str]:
    ignored = _load_stems("filler_words", "small_talk", "task_words")
    words = (word for word in dict.fromkeys(split_words(text)) if word not in STOP_WORDS)
    return [word for word in words if len(word) > 1 and stem(word) not in ignored][:MAX_QUERY_WORDS]


@cache
def _load_stems(*keys: str) -> frozenset[str]:
    return frozenset(stem(word) for key in keys for word in lexicon.load_word_list("requests", key))


def _count_evidence(shared_stems: Set[str]) -> float:
    """Count shared words. One that is common in any program, such as "error", counts for less."""
    common = _load_stems("common_words")
    return sum(_WEAK_EVIDENCE if each in common else 1 for each in shared_stems)


def _search_rules(store: Store, request: _Request, loaded: StartupContext) -> list[Rule]:
    text_scores = _score_full_text_matches(store, "rules", request.words)
    rules = load_rules_by_id(store, text_scores)
    scored = [
        (score * weight, rules[rule_id])
        for rule_id, score in text_scores.items()
        if (weight := _weigh_rule(rules[rule_id], request))
    ]
    # Loaded rules set the standard too: if they answer the prompt, weak matches add only noise.
    chosen: list[Rule] = []
    for rule in _select_top_scoring(scored):
        is_in_scope = any(_scope_includes(rule.selector, path) for path in request.existing_paths)
        is_loaded = loaded.includes_rule(rule) or (is_in_scope and loaded.loads_by_path(rule))
        if not is_loaded and not any(_is_restatement(rule, other) for other in chosen):
            chosen.append(rule)
        if len(chosen) == _MAX_RULES:
            break
    return chosen


def _is_restatement(rule: Rule, other: Rule) -> bool:
    stems = stem_content_words(rule.statement), stem_content_words(other.statement)
    return jaccard_index(*stems) > _MAX_SIMILARITY


def _weigh_rule(rule: Rule, request: _Request) -> float:
    """Return the factor for a rule's full-text score, or 0 if the rule is not relevant."""
    if evaluate_selector(rule.selector, _NO_BRAND)[0] == "no":
        return 0
    file_name, _, heading = rule.fragment.partition("::")
    file_subject = stem_content_words(file_name) - _load_stems("rule_path_words")
    named_subject = file_subject & (request.stems | request.path_stems)
    statement = stem_content_words(_PATH_OR_URL.sub(" ", rule.statement))
    shared = request.stems & statement
    if not shared:
        return 0
    shared |= request.stems & stem_content_words(heading)
    # A file's name is evidence for all its rules alike, so it singles out only the hard ones.
    file_weight = 1 if rule.is_hard else _WEAK_EVIDENCE
    evidence = _count_evidence(shared) + file_weight * _count_evidence(named_subject - shared)
    subject_share = len(named_subject) / len(file_subject) if file_subject else 0
    if rule.selector.paths:
        # A scope that includes every file says nothing about the task.
        paths = request.paths if MATCH_ALL_GLOBS.isdisjoint(rule.selector.paths) else []
        if any(_scope_includes(rule.selector, path) for path in paths):
            evidence = max(evidence, _count_evidence(shared) + 1)
        elif any("/" in path for path in paths):
            return 0
        elif subject_share < 0.5:  # nothing suggests that the task is within its scope
            evidence -= 1
    evidence -= len(statement) // _RULE_WORDS_PER_EXTRA_EVIDENCE
    return 1 + subject_share if evidence >= request.required_evidence else 0


def _scope_includes(selector: Selector, path: str) -> bool:
    return evaluate_selector(Selector(selector.paths), SelectorFacts(path))[0] == "yes"


def _search_decisions(store: Store, request: _Request, loaded: StartupContext) -> list[Decision]:
    scores = _score_full_text_matches(store, "decisions", request.words)
    scored = [
        (scores[decision.id], decision)
        for decision in (load_decisions(store) if scores else ())
        if decision.id in scores
        and decision.in_force
        and _is_decision_relevant(decision, request)
        and not _is_ordinary_commit(store, decision)
    ]
    best = _select_top_scoring(scored)
    return [each for each in best if not loaded.includes_source(each.source)][:_MAX_DECISIONS]


def _is_decision_relevant(decision: Decision, request: _Request) -> bool:
    """A record is long enough to share words with any prompt, so its title must match too."""
    title = set(map(stem, _select_subject_words(decision.title)))
    in_title = request.stems & title
    in_choice = request.stems & stem_content_words(f"{decision.choice} {decision.scope}")
    required_in_title = min(_MIN_EVIDENCE, max(1, _MIN_TITLE_SHARE * len(title)))
    return (
        _count_evidence(in_title) >= required_in_title
        and _count_evidence(in_title | in_choice) >= request.required_evidence
    )


def _is_ordinary_commit(store: Store, decision: Decision) -> bool:
    """Return whether a decision was only inferred from a commit that explains its change."""
    commit = find_commit(store, decision.source.partition(":")[2])
    if commit is None:
        return False
    from kei_pipeline.sources.decisions import declares_decision  # slow, and seldom needed

    return not declares_decision(commit)


def _score_full_text_matches(
    store: Store, table: IndexedTable, words: list[str]
) -> dict[str, float]:
    """Return the full-text score of the best matches by id, best first."""
    rare_words = select_rarest_words(store, table, words, _MAX_RANKED_ROWS)
    if not rare_words:
        return {}
    matches = search_full_text(store, table, build_fts_query(rare_words, "OR"), _MAX_CANDIDATES)
    return {match.id: match.score for match in matches}


def _select_top_scoring(scored: list[tuple[float, T]]) -> list[T]:
    """Return the items whose score is close to the best one, best first."""
    ranked = sorted(scored, key=lambda pair: -pair[0])
    return [item for score, item in ranked if score >= _MIN_RELATIVE_SCORE * ranked[0][0]]
