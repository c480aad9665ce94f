"""Find the rules that still need a guard or a question, and group them into requests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.outputs.markers import strip_generated_region
from kei_pipeline.records import Fragment, Rule
from kei_pipeline.rulebook.guards.binding import (
    bind_guards_files,
    find_unextracted_statements,
)
from kei_pipeline.rulebook.guards.config import parse_guards_file_entries, read_guards_files
from kei_pipeline.rulebook.guards.guard import Guard
from kei_pipeline.rulebook.guards.loading import load_derived_guards
from kei_pipeline.rulebook.guards.refresh import ensure_derived_guards
from kei_pipeline.sources.read_file import read_text
from kei_pipeline.store import Store
from kei_pipeline.store.guards import RejectedGuard, load_rejected_guards
from kei_pipeline.store.reports import load_feedback_examples
from kei_pipeline.store.rulebook import load_fragments, load_rules, load_sources, resolve_alias
from kei_pipeline.text.globs import make_name_glob_matcher
from kei_pipeline.workspace import Workspace

MAX_FILE_CHARACTERS = 40_000  # a longer rule file is quoted section by section
MAX_SECTION_CHARACTERS = 12_000
REVIEW_PREFIX = "Confirm or repair: "
"""The start of a rejection that lists findings to review, rather than an error to repair."""

_BATCH_CHARACTERS = 60_000
_LINES_PER_RULE = 3  # most other lines need no guard, so they count for less in a batch


@dataclass(frozen=True, slots=True)
class RuleToCompile:
    """A rule, or another line of a rule file, that the model is asked about."""

    rule: Rule
    """Its examples include those from `kei feedback`."""
    fragment: Fragment
    file_text: str = ""
    is_rule: bool = True
    """False for a line that kei did not extract as a rule, but that may still state one."""
    derived: tuple[Guard, ...] = ()
    rejection: RejectedGuard | None = None
    """The model's previous answer, and why it was sent back."""
    needs_guard: bool = True
    """False if the rule has a judgement or partial guards, and lacks only its questions."""
    needs_question: bool = True

    @property
    def awaits_review(self) -> bool:
        return self.rejection is not None and self.rejection.problem.startswith(REVIEW_PREFIX)

    @property
    def needs_answer(self) -> bool:
        """Whether the model must answer. It may skip other lines in a first request."""
        return self.is_rule or self.rejection is not None

    @property
    def quotes_whole_file(self) -> bool:
        return 0 < len(self.file_text) <= MAX_FILE_CHARACTERS


def find_rules_to_compile(
    store: Store, workspace: Workspace, names: Sequence[str] = ()
) -> list[RuleToCompile]:
    """Return the items that lack a current entry in `guards.toml`, in section order.

    `names` limits the result to these rule ids and globs of fragment names.
    """
    texts = read_guards_files(workspace)
    current = [bound for bound in bind_guards_files(store, texts)[0] if not bound.stale]
    decided = {each.rule.id for each in current if each.guard or each.entry.table == "judgement"}
    enforced = {each.rule.id for each in current if each.guard and not each.guard.partial}
    has_question = {each.rule.id for each in current if each.question}
    reviewed_sections = {
        (str(entry.keys.get("rule")), str(entry.keys.get("written_for")))
        for text in texts.values()
        for entry in parse_guards_file_entries(text)[0]
        if entry.table == "reviewed"
    }
    rejections = load_rejected_guards(store)
    derived = defaultdict(list)
    with ensure_derived_guards(store) as ready:
        for active in load_derived_guards(ready).active:
            derived[active.rule.id].append(active.guard)
    read_source = cache(partial(_read_source_text, workspace))

    candidates = list(_list_compilable_rules(store, workspace))
    pending = []
    for item in _filter_by_name(store, candidates, names) if names else candidates:
        fragment, rejection = item.fragment, rejections.get(item.rule.id)
        if rejection and rejection.written_for == fragment.body_sha:
            item = replace(item, rejection=rejection)
        is_reviewed = (fragment.name, fragment.body_sha) in reviewed_sections
        rule_id = item.rule.id
        if rule_id not in decided and (item.needs_answer or not is_reviewed):
            guards, needs_question = tuple(derived[rule_id]), rule_id not in has_question
            pending.append(replace(item, derived=guards, needs_question=needs_question))
        elif item.is_rule and rule_id not in enforced and rule_id not in has_question:
            pending.append(replace(item, needs_guard=False))
    return [replace(item, file_text=read_source(item.fragment.source)) for item in pending]


def split_into_batches(items: Sequence[RuleToCompile], size: int) -> list[list[RuleToCompile]]:
    """Return the batches of first requests, followed by the batches of reviews and repairs.

    Where a batch ends depends only on its own contents, and a repair stays with its original
    batch. So answering one request changes no other, and requests that wait in a folder stay valid.
    The other lines of a section are never split, because one entry marks them all as reviewed.
    """
    batches: list[list[RuleToCompile]] = []
    repairs = defaultdict(list)
    for item in items:
        if item.rejection:
            repairs[item.rejection.batch].append(item)
            continue
        must_join = batches and not item.is_rule and batches[-1][-1].fragment == item.fragment
        if not batches or (not must_join and _is_batch_full(batches[-1], size)):
            batches.append([])
        batches[-1].append(item)
    return [*batches, *repairs.values()]


def add_feedback_examples(store: Store, rules: Sequence[Rule]) -> Iterator[Rule]:
    """Yield the rules with the findings from `kei feedback` added to their examples."""
    examples = load_feedback_examples(store)
    for rule in rules:
        good, bad = examples.get(rule.id, ((), ()))
        yield rule._replace(good=(*rule.good, *good), bad=(*rule.bad, *bad))


def _list_compilable_rules(store: Store, workspace: Workspace) -> Iterator[RuleToCompile]:
    """Yield every rule and other statement. Personal sources are included only on request."""
    sources, rules_by_fragment = load_sources(store), defaultdict(list)
    for rule in add_feedback_examples(store, load_rules(store)):
        rules_by_fragment[rule.fragment].append(rule)
    for fragment in load_fragments(store):
        source, rules = sources.get(fragment.source), rules_by_fragment[fragment.name]
        if not source or source.kind == "brand":
            continue
        if source.personal and not workspace.settings.export_personal:
            continue
        yield from (RuleToCompile(rule, fragment) for rule in rules)
        if source.kind == "rule":
            for statement in find_unextracted_statements(fragment, rules):
                yield RuleToCompile(statement, fragment, is_rule=False)


def _filter_by_name(
    store: Store, items: list[RuleToCompile], names: Sequence[str]
) -> list[RuleToCompile]:
    rules = [*load_rules(store), *(item.rule for item in items if not item.is_rule)]
    selected: set[str] = set()
    for name in names:
        glob = resolve_alias(store, name)
        matches = make_name_glob_matcher(glob)
        matched = {rule.id for rule in rules if glob == rule.id or matches(rule.fragment)}
        if not matched:
            hint = did_you_mean(name, {rule.fragment for rule in rules})
            raise KeiError(f"no rule or fragment is named '{name}'{hint}")
        selected |= matched
    return [item for item in items if item.rule.id in selected]


def _read_source_text(workspace: Workspace, path: str) -> str:
    with suppress(KeiError):  # a missing source keeps its rules, and its sections are sent instead
        return strip_generated_region(read_text(workspace.locate(path), path))
    return ""


def _is_batch_full(batch: Sequence[RuleToCompile], size: int) -> bool:
    quoted_lengths = {}
    for item in batch:
        if item.quotes_whole_file:
            quoted_lengths[item.fragment.source] = len(item.file_text)
        else:
            quoted_lengths[item.fragment.name] = min(
                len(item.fragment.body), MAX_SECTION_CHARACTERS
            )
    weight = sum(1 if item.is_rule else 1 / _LINES_PER_RULE for item in batch)
    return weight >= size or sum(quoted_lengths.values()) >= _BATCH_CHARACTERS
