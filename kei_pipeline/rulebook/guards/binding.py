"""Link each entry of `guards.toml` to its rule, and report invalid or stale entries.

An entry may also cite a whole fragment, or a statement in it from which no rule was extracted.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.records import Fragment, Rule
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.former_names import resolve_former_name
from kei_pipeline.rulebook.guards.config import (
    GuardsFileEntry,
    is_guard_entry_unedited,
    parse_guards_file_entries,
)
from kei_pipeline.rulebook.guards.examples import verify_guard
from kei_pipeline.rulebook.guards.guard import UNVALIDATED_KEYS, Guard, parse_guard
from kei_pipeline.rulebook.guards.question import Question, parse_question
from kei_pipeline.rulebook.overrides import load_overridden_rules
from kei_pipeline.rulebook.statements import find_statement, find_statements_without_rule
from kei_pipeline.store import Store
from kei_pipeline.store.guards import QUESTION_ROW, GuardRow
from kei_pipeline.store.rulebook import (
    find_first_rule_of_fragment,
    find_fragment,
    load_fragment_names,
    load_fragment_pieces,
    load_fragment_rules,
    load_rules_by_id,
)
from kei_pipeline.text.display import shorten_to_one_line
from kei_pipeline.text.tables import validate_toml_table

_MAX_SUGGESTIONS = 20  # each one compares a name with all fragment names


@dataclass(frozen=True, slots=True)
class RuleBoundGuardEntry:
    """An entry of `guards.toml`, linked to one of its rules."""

    entry: GuardsFileEntry
    rule: Rule
    stale: bool
    guard: Guard | None
    """None for an invalid guard, and for any table other than `[[guard]]`."""
    question: Question | None = None
    """Likewise, for a `[[question]]`."""
    path: str = GUARDS_FILE
    """The file of the entry, which may be that of a shared rulebook."""

    @property
    def replaces_derived(self) -> bool:
        """True for a mute, a person's judgement, and a guard that fully checks its rule."""
        if self.entry.table == "mute":
            return True
        if self.entry.table == "judgement":
            return not self.stale and not is_guard_entry_unedited(self.entry)
        return self.guard is not None and not self.stale and not self.guard.partial

    def as_row(self) -> GuardRow:
        """Return the row to store. A stale guard becomes partial: its rule may now ask more."""
        if self.question and not self.stale:
            return GuardRow(
                self.rule.id, "", self.entry.line, QUESTION_ROW, self.question.to_json()
            )
        guard = self.guard._replace(partial=True) if self.guard and self.stale else self.guard
        if guard and "compiled" in self.entry.keys:
            guard = guard._replace(compiled=True)
        name = "final" if self.replaces_derived else "added"
        return GuardRow(self.rule.id, "", self.entry.line, name, guard.to_json() if guard else "")


def bind_guards_files(
    store: Store, texts: Mapping[str, str]
) -> tuple[list[RuleBoundGuardEntry], list[Notice]]:
    """Bind the project's file and the inherited ones, which are given by path.

    An overridden rule loses its entries. A mute that a person wrote turns off inherited guards too.
    """
    overridden = load_overridden_rules(store)
    gone = {each.rule.id for each in overridden if each.rule.id != each.rule.fragment}
    gone |= {each.override.rule for each in overridden if not each.override.text}
    bound, warnings = bind_guard_entries_to_rules(store, texts.get(GUARDS_FILE, ""), gone)
    gone |= {each.override.rule for each in overridden}  # only the project guards its new text
    mutes = (each for each in bound if each.entry.table == "mute")
    muted = {each.rule.id for each in mutes if not is_guard_entry_unedited(each.entry)}
    for path in (path for path in texts if path != GUARDS_FILE):
        inherited, problems = bind_guard_entries_to_rules(store, texts[path], gone | muted)
        bound += (replace(each, path=path) for each in inherited)
        warnings += (replace(each, path=path) for each in problems)
    return bound, warnings


def bind_guard_entries_to_rules(
    store: Store, text: str, skipped: Collection[str] = ()
) -> tuple[list[RuleBoundGuardEntry], list[Notice]]:
    """Return one bound entry per entry and existing rule, and the warnings about the file."""
    entries, warnings = parse_guards_file_entries(text)
    bound: list[RuleBoundGuardEntry] = []
    warnings += filter(None, map(_warn_about_guard_entry_keys, entries))
    for entry in (entry for entry in entries if entry.table != "reviewed"):
        found, unresolved, written_for = [], [], entry.keys.get("written_for")
        for name in (name for name in entry.names if not _is_among(name, skipped)):
            try:
                suggest = len(warnings) < _MAX_SUGGESTIONS
                found.append((name, *resolve_rule(store, name, written_for, suggest)))
            except KeiError as error:
                unresolved.append((name, error))
        warnings += (_unused_guard_warning(entry, *each, is_lost=not found) for each in unresolved)
        guard = question = None
        try:
            if found and entry.table == "guard":
                guard = _parse_and_verify(entry)
            elif found and entry.table == "question":
                question = parse_question(entry.keys)
        except KeiError as error:
            warnings.append(_unused_guard_warning(entry, found[0][0], error, is_lost=True))
        for name, rule, fragment in found:
            stale = _is_guard_entry_stale(entry, fragment)
            if stale and (guard or question not in (None, Question())):
                warnings.append(_stale_guard_warning(entry, name, fragment))
            bound.append(RuleBoundGuardEntry(entry, rule, stale, guard, question))
    return bound, sorted(warnings, key=lambda warning: warning.line or 0)


def find_outdated_guard_entries(
    store: Store, text: str, names: Collection[str], guarded: Collection[str]
) -> list[tuple[GuardsFileEntry, list[object]]]:
    """Return the unedited entries that compiling these rules and fragments makes obsolete.

    `guarded` are those of the rules that got a guard, which replaces a current judgement too.
    Each entry comes with the names of its other rules, for which it is still valid.
    """
    sections = {name.partition("#")[0] for name in names}

    def is_obsolete(entry: GuardsFileEntry, name: object) -> bool:
        try:
            rule, fragment = resolve_rule(store, name, entry.keys.get("written_for"), suggest=False)
        except KeiError:  # the rule was reworded or removed, and its section was compiled again
            return str(name).partition("#")[0] in sections
        is_named = (fragment.name if entry.table == "reviewed" else rule.id) in names
        is_replaced = entry.table == "judgement" and rule.id in guarded
        return is_replaced or (is_named and _is_guard_entry_stale(entry, fragment))

    found = []
    for entry in filter(is_guard_entry_unedited, parse_guards_file_entries(text)[0]):
        remaining = [name for name in entry.names if not is_obsolete(entry, name)]
        if remaining != entry.names:
            found.append((entry, remaining))
    return found


def resolve_rule(
    store: Store, name: object, written_for: object = None, suggest: bool = True
) -> tuple[Rule, Fragment]:
    """Return the rule and fragment for a rule id or fragment name, current or former."""
    if not isinstance(name, str) or not name:
        raise KeiError("set `rule` to a rule id or a fragment name")
    current = resolve_former_name(store, name)
    rule = load_rules_by_id(store, [current]).get(current)
    fragment = find_fragment(store, rule.fragment if rule else current)
    if fragment is None:
        # Another version of kei may extract different rules from the same section.
        pieces = load_fragment_pieces(store, current.rpartition("#")[0])
        if not pieces:
            hint = did_you_mean(name, load_fragment_names(store)) if suggest else ""
            raise KeiError(f"no rule or fragment has that name{hint}")
        fragment = next((each for each in pieces if find_statement(each, current)), pieces[0])
        rule = find_statement(fragment, current)
        if rule is None and not _matches_body_hash(written_for, fragment):
            raise KeiError(_reworded_message(store, fragment))
    rule = rule or find_first_rule_of_fragment(store, fragment.name) or fragment_to_rule(fragment)
    return rule, fragment


def find_unextracted_statements(fragment: Fragment, rules: Sequence[Rule]) -> list[Rule]:
    """Return the paragraphs, items, table rows and code blocks with no rule or example."""
    starts = {rule.line for rule in rules}
    examples = [
        shorten_to_one_line(sample, 100).rstrip("…")
        for rule in rules
        for sample in (*rule.good, *rule.bad)
    ]
    found = {
        candidate.id: candidate
        for candidate in find_statements_without_rule(fragment, starts)
        if not any(len(example) > 10 and example in candidate.statement for example in examples)
    }
    return list(found.values())


def fragment_to_rule(fragment: Fragment) -> Rule:
    """Return a rule for findings to cite when the fragment has none."""
    title = fragment.heading or fragment.name
    statement = " ".join(fragment.body.strip().partition("\n\n")[0].split()) or title
    location = (fragment.name, fragment.source, fragment.line)
    return Rule(fragment.name, title, statement, *location, selector=fragment.selector)


def _is_among(name: object, names: Collection[str]) -> bool:
    """Return whether `names` has a name, or the fragment that it belongs to."""
    return isinstance(name, str) and (name in names or name.partition("#")[0] in names)


def _is_guard_entry_stale(entry: GuardsFileEntry, fragment: Fragment) -> bool:
    written_for = entry.keys.get("written_for")
    return bool(written_for) and not _matches_body_hash(written_for, fragment)


def _matches_body_hash(written_for: object, fragment: Fragment) -> bool:
    """Compare with the fragment's short hash. A full or uppercase hash also matches."""
    hashes = written_for if isinstance(written_for, list) else [written_for]
    return fragment.body_sha in (str(value).lower()[:8] for value in hashes)


def _warn_about_guard_entry_keys(entry: GuardsFileEntry) -> Notice | None:
    """Warn about a wrong key in a mute, judgement or review. Unlike a guard, it stays in effect."""
    if entry.table in ("guard", "question"):
        return None
    keys = {key: value for key, value in entry.keys.items() if key not in UNVALIDATED_KEYS}
    try:
        validate_toml_table(keys, {"why": str}, suggest=_suggest_key)
    except KeiError as error:
        return Notice(GUARDS_FILE, entry.line, f"[[{entry.table}]]: {error.message}")
    return None


def _suggest_key(key: str, known: Iterable[str]) -> str:
    return did_you_mean(key, (*known, *UNVALIDATED_KEYS))


def _parse_and_verify(entry: GuardsFileEntry) -> Guard:
    guard = parse_guard(entry.keys)
    verify_guard(guard)
    return guard


def _unused_guard_warning(
    entry: GuardsFileEntry, name: object, error: KeiError, *, is_lost: bool
) -> Notice:
    """`is_lost` means that the entry applies to no rule at all, which for a guard is an error."""
    subject = f" for '{name}'" if name else ""
    notice = ErrorNotice if is_lost and entry.table == "guard" else Notice
    return notice(GUARDS_FILE, entry.line, f"{entry.table}{subject} not used: {error.message}")


def _stale_guard_warning(entry: GuardsFileEntry, name: object, fragment: Fragment) -> Notice:
    advice = f'run `kei compile`, or review it and set written_for = "{fragment.body_sha}"'
    message = f"{entry.table} for '{name}' is stale: the rule has changed; {advice}"
    return Notice(GUARDS_FILE, entry.line, message)


def _reworded_message(store: Store, fragment: Fragment) -> str:
    ids = [rule.id for rule in load_fragment_rules(store, fragment.name)] or [fragment.name]
    new = f'"{ids[0]}"' if len(ids) == 1 else f"its new id, which `kei show {fragment.name}` lists"
    return (
        f"its rule in {fragment.source} has been reworded or removed; set `rule` to {new},"
        " or delete this entry and run `kei compile`"
    )
