"""Tie each entry of `guards.toml` to its rule, and say which are unusable or stale."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.records import Fragment, Notice, Rule
from kei_pipeline.rulebook.guards.file import GUARDS_FILE, Entry, read_entries
from kei_pipeline.rulebook.guards.guard import Guard, guard_from
from kei_pipeline.rulebook.guards.matching import verify
from kei_pipeline.rulebook.guards.writing import untouched
from kei_pipeline.store import Store
from kei_pipeline.store.fragments import fragment_named, fragment_names
from kei_pipeline.store.guards import GuardRow
from kei_pipeline.store.rules import current_name, rules_in, rules_with_ids

_MAX_SUGGESTIONS = 20  # each compares a name with every fragment's


@dataclass(frozen=True, slots=True)
class Bound:
    entry: Entry
    rule: Rule
    stale: bool
    guard: Guard | None
    """None for a judgement, and for a guard that cannot be used."""

    @property
    def replaces_derived(self) -> bool:
        """A guard that settles its rule does. So does a judgement, but only a person's."""
        if self.entry.table == "judgement":
            return not self.stale and not untouched(self.entry)
        return self.guard is not None and not self.stale and not self.guard.partial

    def as_row(self) -> GuardRow:
        """A stale guard still runs, but as a partial one: the rule may now ask for more."""
        guard = replace(self.guard, partial=True) if self.guard and self.stale else self.guard
        name = "final" if self.replaces_derived else "added"
        return GuardRow(self.rule.id, "", self.entry.line, name, guard.as_spec() if guard else "")


def bind(store: Store, text: str) -> tuple[list[Bound], list[Notice]]:
    """The entries whose rule exists, and the warnings about the file."""
    entries, warnings = read_entries(text)
    bound = []
    for entry in entries:
        name, written_for = entry.keys.get("rule"), entry.keys.get("written_for")
        try:
            rule, fragment = cited(store, name, written_for, len(warnings) < _MAX_SUGGESTIONS)
        except KeiError as error:
            warnings.append(_unused(entry, error))
            continue
        stale = _is_stale(entry, fragment)
        try:
            guard = _usable(entry) if entry.table == "guard" else None
        except KeiError as error:
            warnings.append(_unused(entry, error))
            guard = None
        if stale and guard:
            advice = f'run `kei compile`, or review it and set written_for = "{fragment.body_sha}"'
            message = f"guard for '{name}' is stale: the rule has changed; {advice}"
            warnings.append(Notice(GUARDS_FILE, entry.line, message))
        bound.append(Bound(entry, rule, stale, guard))
    return bound, sorted(warnings, key=lambda warning: warning.line or 0)


def outdated(store: Store, text: str, rules: Collection[str]) -> list[Entry]:
    """The entries for these rules that a new guard makes obsolete: stale ones, and judgements."""
    found = []
    for entry in read_entries(text)[0]:
        with suppress(KeiError):
            rule, fragment = cited(store, entry.keys.get("rule"), suggest=False)
            if rule.id in rules and (entry.table == "judgement" or _is_stale(entry, fragment)):
                found.append(entry)
    return found


def _is_stale(entry: Entry, fragment: Fragment) -> bool:
    written_for = entry.keys.get("written_for")
    return bool(written_for) and not _names_body(written_for, fragment)


def _names_body(written_for: object, fragment: Fragment) -> bool:
    """A whole hash, or one in capitals, is as good as the short one."""
    return str(written_for).lower()[:8] == fragment.body_sha


def _usable(entry: Entry) -> Guard:
    guard = guard_from(entry.keys)
    verify(guard)
    return guard


def _unused(entry: Entry, error: KeiError) -> Notice:
    whose = f" for '{entry.keys['rule']}'" if entry.keys.get("rule") else ""
    return Notice(GUARDS_FILE, entry.line, f"{entry.table}{whose} not used: {error.message}")


def cited(
    store: Store, name: object, written_for: object = None, suggest: bool = True
) -> tuple[Rule, Fragment]:
    """The rule that a rule id or fragment name, perhaps a former one, leads to."""
    if not isinstance(name, str) or not name:
        raise KeiError("it needs `rule`: a rule id or a fragment name")
    current = current_name(store, name)
    rule = rules_with_ids(store, [current]).get(current)
    fragment = fragment_named(store, rule.fragment if rule else current)
    if fragment is None:
        # Another version of kei may draw other rules from the very same section.
        fragment = fragment_named(store, name.rpartition("#")[0])
        if fragment is None:
            hint = did_you_mean(name, fragment_names(store)) if suggest else ""
            raise KeiError(f"no rule or fragment has that name{hint}")
        if not _names_body(written_for, fragment):
            raise KeiError(_reworded(store, fragment))
    return rule or next(iter(rules_in(store, fragment.name)), as_rule(fragment)), fragment


def _reworded(store: Store, fragment: Fragment) -> str:
    """Only the store that saw a rewording knows the new id, so a fresh clone has to ask."""
    ids = [rule.id for rule in rules_in(store, fragment.name)] or [fragment.name]
    new = f'"{ids[0]}"' if len(ids) == 1 else f"its new id, which `kei show {fragment.name}` lists"
    return (
        f"its rule in {fragment.source} has been reworded or removed; set `rule` to {new},"
        " or delete this entry and run `kei compile`"
    )


def as_rule(fragment: Fragment) -> Rule:
    """What a finding cites where a fragment has no rule."""
    title = fragment.heading or fragment.name
    statement = " ".join(fragment.body.strip().partition("\n\n")[0].split()) or title
    place = (fragment.name, fragment.source, fragment.line)
    return Rule(fragment.name, title, statement, *place, selector=fragment.selector)
