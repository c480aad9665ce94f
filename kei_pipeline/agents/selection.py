"""Select an agent's fragments from its `rule_blocks` entries.

An entry is a fragment name, a subsection name, a rule id or a glob, and a leading `!` excludes.
Entries come from the manifest, and from each category of `[agents.rule_blocks]` whose glob matches
the agent's name. The selected parts of a fragment become one excerpt, under the same name.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from kei_pipeline.agents.manifest import AgentManifest
from kei_pipeline.agents.outline import FragmentOutline, TextUnits, split_part_name
from kei_pipeline.errors import KeiError, did_you_mean
from kei_pipeline.notices import Notice
from kei_pipeline.records import Fragment, Pack, PackItemChoice, Rule
from kei_pipeline.roots import SETTINGS_FILE, get_shared_rulebook_name
from kei_pipeline.rulebook.former_names import resolve_former_name
from kei_pipeline.rulebook.overrides import OverriddenRule, load_overridden_rules
from kei_pipeline.sources.moved_sections import get_base_name
from kei_pipeline.store import Store
from kei_pipeline.store.rulebook import (
    load_fragment_names_by_source,
    load_fragment_rules,
    load_fragments,
    load_rules_by_id,
    load_source_fragments,
    load_sources,
    resolve_alias,
)
from kei_pipeline.text.globs import is_glob, make_name_glob_matcher
from kei_pipeline.text.words import estimate_tokens

RuleBlocksByCategory = Mapping[str, Sequence[str]]
"""The `[agents.rule_blocks]` table: lists of entries, by a glob of agent names."""

_PERSONAL_REASON = "it is personal; list it by name, or set `personal = true` under [export]"


class FragmentMatch(NamedTuple):
    """A fragment that an entry matches, in whole or in part."""

    fragment: Fragment
    units: TextUnits | None = None
    """None for the whole fragment."""


class AgentSelection(NamedTuple):
    pack: Pack[Fragment]
    """It lists as left out only the fragments that an entry matched."""
    required_names: frozenset[str]
    """The fragments that the manifest names exactly, or names a part of."""
    excerpt_rules: Mapping[str, Sequence[Rule]]
    """The rules that remain in each fragment that is selected only in part."""
    warnings: tuple[Notice, ...]


class FragmentCatalog:
    """Looks up fragments by name, glob or source.

    Fragments are loaded on first use, because a build with no agents needs few of them.
    """

    def __init__(self, store: Store, *, share_personal: bool) -> None:
        self.store = store
        self.sources = load_sources(store)
        self.private_sources = {
            path for path, source in self.sources.items() if source.personal and not share_personal
        }
        """The paths of the sources that are exported only on request."""
        self._by_entry: dict[str, list[FragmentMatch]] = {}
        self._outlines: dict[str, FragmentOutline] = {}
        self._by_source: dict[str, list[Fragment]] = {}

    @cached_property
    def by_name(self) -> dict[str, Fragment]:
        return {fragment.name: fragment for fragment in load_fragments(self.store)}

    @cached_property
    def _by_base_name(self) -> dict[str, list[Fragment]]:
        """Each fragment together with the pieces that `kei move` has cut from it."""
        groups: dict[str, list[Fragment]] = {}
        for name, fragment in self.by_name.items():
            group = groups.setdefault(base_name := get_base_name(name), [])
            group.insert(0 if name == base_name else len(group), fragment)
        return groups

    @cached_property
    def rulebook(self) -> list[Fragment]:
        """All fragments except those of brands, which only an exact name can select."""
        return [fragment for fragment in self.by_name.values() if fragment.kind != "brand"]

    @cached_property
    def names_by_source(self) -> dict[str, list[str]]:
        """The names of the fragments in `rulebook`, by source path."""
        return load_fragment_names_by_source(self.store)

    @cached_property
    def tokens(self) -> dict[str, int]:
        """The estimated size of each fragment, by name."""
        return {name: estimate_tokens(fragment.markdown) for name, fragment in self.by_name.items()}

    @cached_property
    def rulebook_tokens(self) -> int:
        return sum(self.tokens[fragment.name] for fragment in self.rulebook)

    @cached_property
    def claude_md_fragments(self) -> list[Fragment]:
        """The fragments of the project's `CLAUDE.md`, and of every file that it imports."""
        return self.get_fragments_with_imports(["CLAUDE.md", ".claude/CLAUDE.md"])

    def get_fragments_with_imports(self, sources: Iterable[str]) -> list[Fragment]:
        """Return the fragments of these sources, and of every file that they import."""
        paths = list(sources)
        for path in paths:  # the list grows as imports are found
            imports = (each for fragment in self.get_fragments(path) for each in fragment.imports)
            paths += [each for each in dict.fromkeys(imports) if each not in paths]
        return [fragment for path in paths for fragment in self.get_fragments(path)]

    def get_fragments(self, source: str) -> list[Fragment]:
        """Return the fragments of the source with this path."""
        if source not in self.names_by_source:
            return []
        if source not in self._by_source:
            self._by_source[source] = load_source_fragments(self.store, [source])
        return self._by_source[source]

    def get_outline(self, name: str) -> FragmentOutline:
        if name not in self._outlines:
            rules = load_fragment_rules(self.store, name)
            self._outlines[name] = FragmentOutline(self.by_name[name], rules)
        return self._outlines[name]

    def find_matches(self, entry: str) -> list[FragmentMatch]:
        """Return what a name, id or glob selects.

        Raise `KeiError` if it selects nothing, unless an override has switched that off.
        """
        entry = unicodedata.normalize("NFC", entry)
        if entry not in self._by_entry:
            self._by_entry[entry] = self._match_fragments(entry) or self._match_parts(entry)
        return self._by_entry[entry]

    def _match_fragments(self, entry: str) -> list[FragmentMatch]:
        if entry in self._by_base_name:
            return list(map(FragmentMatch, self._by_base_name[entry]))
        if not is_glob(entry):
            return []
        matches = make_name_glob_matcher(entry)
        groups = (group for name, group in self._by_base_name.items() if matches(name))
        return [FragmentMatch(each) for group in groups for each in group if each.kind != "brand"]

    @cached_property
    def overridden_rules(self) -> list[OverriddenRule]:
        return load_overridden_rules(self.store)

    def _match_replacements(self, entry: str) -> list[FragmentMatch] | None:
        """Return the text that overrides what an entry selected, or None if nothing does."""
        name, matches = split_part_name(entry)[0], make_name_glob_matcher(entry)
        for rule, override in self.overridden_rules:
            if override.rule == rule.fragment and (name == rule.fragment or matches(rule.fragment)):
                is_new_rule = load_rules_by_id(self.store, [entry])
                return None if is_new_rule else self._match_fragments(name)
            if rule.id == entry:
                rules = load_fragment_rules(self.store, rule.fragment) if override.text else ()
                ids = (each.id for each in rules if each.line == rule.line)
                return [match for id_ in ids for match in self._match_rule(id_)]
        return None

    def _match_parts(self, entry: str) -> list[FragmentMatch]:
        if (replacements := self._match_replacements(entry)) is not None:
            return replacements
        name, part = split_part_name(entry)
        if not part:
            raise KeiError(f"rule_block '{entry}' matches no fragment{self._suggest_fix(entry)}")
        is_rule = part.startswith("#")
        if matches := self._match_rule(entry) if is_rule else self._match_subsections(entry):
            return matches
        problem = f"rule_block '{entry}' matches no {'rule' if is_rule else 'subsection'}"
        raise KeiError(problem + self._suggest_part(name, part))

    def _match_rule(self, entry: str) -> list[FragmentMatch]:
        rules = load_rules_by_id(self.store, [resolve_former_name(self.store, entry)]).values()
        outlines = ((self.get_outline(rule.fragment), rule.id) for rule in rules)
        return [FragmentMatch(each.fragment, each.find_rule_units(id_)) for each, id_ in outlines]

    def _match_subsections(self, entry: str) -> list[FragmentMatch]:
        matches = make_name_glob_matcher(entry)
        found = []
        for fragment, _ in self._match_fragments(split_part_name(entry)[0]):
            if fragment.name != get_base_name(fragment.name) and matches(fragment.name):
                found.append(FragmentMatch(fragment))
                continue
            outline = self.get_outline(fragment.name)
            names = filter(matches, outline.subsections)
            found += (FragmentMatch(fragment, outline.find_subsection_units(n)) for n in names)
        return found

    def _suggest_part(self, name: str, part: str) -> str:
        if name not in self.by_name:
            if (renamed := resolve_alias(self.store, name)) in self.by_name:
                return f"; did you mean '{renamed}{part}'? Its heading was renamed"
            return self._suggest_fix(name)
        outline = self.get_outline(name)
        if part.startswith("#"):
            names, advice = [rule.id for rule in outline.rules], "the current ids of its rules"
        else:
            names, advice = list(outline.subsections), "its subsections and rules"
        hint = _suggest_by_ending(part[1:], names, name)
        return hint or f"; run `kei show {name}` to see {advice}"

    def _suggest_subsection(self, entry: str, same_file: list[str]) -> str:
        """Suggest a subsection whose heading was written as if it started a fragment."""
        ending = f"/{entry.rpartition('::')[2]}"
        names = (each for name in same_file for each in self.get_outline(name).subsections)
        return next((f"; did you mean '{name}'?" for name in names if name.endswith(ending)), "")

    def _suggest_fix(self, entry: str) -> str:
        if (renamed := resolve_alias(self.store, entry)) in self.by_name:
            return f"; did you mean '{renamed}'? Its heading was renamed"
        slugs = {fragment.name.rpartition("::")[0] for fragment in self.rulebook}
        if not slugs:
            return ": the rulebook is empty"
        file_globs = sorted(f"{slug}::*" for slug in slugs)
        slug = entry.rpartition("::")[0]
        if not slug:
            folder_globs = sorted({f"{each.rpartition('/')[0]}/*" for each in slugs if "/" in each})
            as_file_glob = f"{entry.removesuffix('.md').rstrip(':*')}::*"
            hint = did_you_mean(entry, folder_globs) if is_glob(entry) else ""
            hint = hint or did_you_mean(as_file_glob, file_globs)
        elif entry.endswith("::*"):
            hint = did_you_mean(entry, file_globs)
        else:
            same_file = [name for name in self.by_name if name.startswith(f"{slug}::")]
            hint = self._suggest_subsection(entry, same_file)
            hint = hint or did_you_mean(entry, same_file or self.by_name)
        return hint or "; run `kei list fragments` to see the names"


def select_agent_fragments(
    manifest: AgentManifest, categories: RuleBlocksByCategory, catalog: FragmentCatalog
) -> AgentSelection:
    entries = [each for each in _resolve_rule_blocks(manifest, categories, catalog) if each.matches]
    is_inherited = bool(get_shared_rulebook_name(manifest.path))
    builder = _RulePackBuilder(catalog, entries)
    for entry in entries:
        if not entry.excludes:
            builder.add(entry, is_inherited=is_inherited and entry.category is None)
    return AgentSelection(
        builder.build(manifest.name),
        frozenset(m.fragment.name for entry in entries if entry.is_explicit for m in entry.matches),
        builder.list_excerpt_rules(),
        tuple(_list_former_id_warnings(manifest, entries, catalog.store)),
    )


def find_explicit_fragment_names(
    manifest: AgentManifest, catalog: FragmentCatalog
) -> frozenset[str]:
    """Return the fragments that a manifest lists by their exact names, and not by a glob."""
    entries = (entry.strip() for entry in manifest.rule_blocks)
    return frozenset(entry for entry in entries if entry in catalog.by_name)


class _RuleBlocksEntry(NamedTuple):
    """One `rule_blocks` entry, with the fragments that it matches."""

    text: str
    category: str | None
    """None for an entry of the manifest itself."""
    matches: list[FragmentMatch]

    @property
    def excludes(self) -> bool:
        return self.text.startswith("!")

    @property
    def is_explicit(self) -> bool:
        """Whether the manifest selects one fragment, subsection or rule by its exact name."""
        if self.category is not None or self.excludes:
            return False
        return not is_glob(self.text.removeprefix(get_base_name(self.matches[0].fragment.name)))

    @property
    def label(self) -> str:
        if self.category is None:
            return f"'{self.text}' in the manifest"
        agents = "all agents" if self.category == "*" else f"agents matching '{self.category}'"
        return f"'{self.text}', which kei.toml sets for {agents}"


def _resolve_rule_blocks(
    manifest: AgentManifest, categories: RuleBlocksByCategory, catalog: FragmentCatalog
) -> Iterator[_RuleBlocksEntry]:
    for entry in manifest.rule_blocks:
        try:
            yield _resolve_rule_block(entry, None, catalog)
        except KeiError as error:
            raise KeiError(error.message, manifest.path, manifest.find_line(entry)) from None
    for category, entries in categories.items():
        if make_name_glob_matcher(category)(manifest.name):
            try:
                yield from (_resolve_rule_block(entry, category, catalog) for entry in entries)
            except KeiError as error:
                setting = f"{SETTINGS_FILE}, [agents.rule_blocks] '{category}'"
                raise KeiError(f"{setting}: {error.message}", manifest.path) from None


def _resolve_rule_block(
    entry: str, category: str | None, catalog: FragmentCatalog
) -> _RuleBlocksEntry:
    text = entry.strip()
    return _RuleBlocksEntry(text, category, catalog.find_matches(text.removeprefix("!")))


def _suggest_by_ending(ending: str, names: Iterable[str], fragment: str) -> str:
    """Suggest a part of a fragment. The fragment's name would make all of its parts look close."""
    by_ending = {name[len(fragment) + 1 :]: name for name in names}
    by_heading = {each.rpartition("/")[2]: name for each, name in reversed(by_ending.items())}
    known = by_heading | by_ending
    closest = get_close_matches(ending.lower(), known, n=1)
    return f"; did you mean '{known[closest[0]]}'?" if closest else ""


def _list_former_id_warnings(
    manifest: AgentManifest, entries: Iterable[_RuleBlocksEntry], store: Store
) -> Iterator[Notice]:
    for entry in entries:
        name = entry.text.removeprefix("!")
        if entry.matches[0].units and (current := resolve_former_name(store, name)) != name:
            message = f"rule '{name}' now has the id '{current}'; update rule_blocks"
            if entry.category is None:
                yield Notice(manifest.path, manifest.find_line(entry.text), message)
            else:
                yield Notice(SETTINGS_FILE, None, message)


class _RulePackBuilder:
    """Collects fragments in order. Each is followed by the fragments that it imports."""

    def __init__(self, catalog: FragmentCatalog, entries: Iterable[_RuleBlocksEntry]) -> None:
        self._catalog = catalog
        self._exclusions: dict[str, list[tuple[_RuleBlocksEntry, FragmentMatch]]] = {}
        self._explicit: dict[str, list[FragmentMatch]] = {}
        for entry in entries:
            if entry.excludes:
                for match in entry.matches:
                    self._exclusions.setdefault(match.fragment.name, []).append((entry, match))
            elif entry.is_explicit:
                for match in entry.matches:
                    self._explicit.setdefault(match.fragment.name, []).append(match)
        self._order: list[tuple[str, str]] = []
        """The name of each fragment in the pack, with the reason why it was first taken."""
        self._taken: dict[str, Fragment] = {}
        self._taken_explicitly: set[str] = set()
        self._excerpts: dict[str, TextUnits] = {}
        self._later_reasons: dict[str, list[str]] = {}
        self._left_out: dict[str, PackItemChoice[Fragment]] = {}

    def add(self, entry: _RuleBlocksEntry, *, is_inherited: bool) -> None:
        """Add what an entry selects. An inherited entry cannot select a personal source."""
        reason = f"selected by {entry.label}"
        if entry.text in self._taken_explicitly and entry.is_explicit:
            self._order.append((entry.text, reason))  # KeiSeiKit repeats a name listed twice
            return
        is_new = entry.text not in self._taken
        allow_private = not is_inherited and self._requests_private(entry)
        stack = [(match, reason) for match in reversed(entry.matches)]
        while stack:
            if taken := self._take_match(*stack.pop(), allow_private=allow_private):
                stack += reversed(self._find_imports(taken))
        if is_new and entry.text in self._taken and entry.is_explicit:
            self._taken_explicitly.add(entry.text)

    def build(self, target: str) -> Pack[Fragment]:
        taken = (
            PackItemChoice(self._taken[name], self._explain_choice(name, reason))
            for name, reason in self._order
        )
        left_out = (each for name, each in self._left_out.items() if name not in self._taken)
        return Pack(target, tuple(taken), tuple(left_out))

    def list_excerpt_rules(self) -> dict[str, list[Rule]]:
        return {
            name: self._catalog.get_outline(name).list_rules(units)
            for name, units in self._excerpts.items()
        }

    def _explain_choice(self, name: str, first_reason: str) -> str:
        reason = "; ".join(dict.fromkeys([first_reason, *self._later_reasons.get(name, ())]))
        if name not in self._excerpts:
            return reason
        labels = dict.fromkeys(entry.label for entry, _ in self._exclusions.get(name, ()))
        return f"in part: {reason}" + "".join(f"; cut by {label}" for label in labels)

    def _requests_private(self, entry: _RuleBlocksEntry) -> bool:
        """An entry does so if it is more than wildcards, and matches only private fragments."""
        private = self._catalog.private_sources
        has_word = re.search(r"\w", entry.text) is not None
        return has_word and all(match.fragment.source in private for match in entry.matches)

    def _take_match(
        self, match: FragmentMatch, reason: str, *, allow_private: bool
    ) -> Fragment | None:
        """Add a match, and return all that is taken of its fragment. None if it adds nothing."""
        fragment, name = match.fragment, match.fragment.name
        if name in self._taken and name not in self._excerpts:
            return None
        units = self._apply_exclusions(match)
        is_excluded = units is not None and not units
        if is_excluded or (fragment.source in self._catalog.private_sources and not allow_private):
            why = _PERSONAL_REASON
            if is_excluded:
                why = f"left out by {self._exclusions[name][-1][0].label}"
            self._left_out.setdefault(name, PackItemChoice(fragment, why))
            return None
        earlier = self._excerpts.get(name, frozenset())
        if units is not None and units <= earlier:
            return None
        if name in self._taken:
            self._later_reasons.setdefault(name, []).append(reason)
        else:
            self._order.append((name, reason))
        self._excerpts.pop(name, None)
        self._taken[name] = fragment
        if units is not None:
            outline = self._catalog.get_outline(name)
            if (units := units | earlier) != outline.all_units:
                self._excerpts[name], self._taken[name] = units, outline.make_excerpt(units)
        return self._taken[name]

    def _apply_exclusions(self, match: FragmentMatch) -> TextUnits | None:
        """Return what remains of a match, with its context. None stands for the whole fragment.

        A category cannot exclude what the manifest lists by name.
        """
        name = match.fragment.name
        explicit, exclusions = self._explicit.get(name, []), self._exclusions.get(name, [])
        if any(each.units is None for each in explicit):
            exclusions = [(entry, each) for entry, each in exclusions if entry.category is None]
        if not exclusions and match.units is None:
            return None
        if not explicit and any(each.units is None for _, each in exclusions):
            return frozenset()
        outline = self._catalog.get_outline(name)
        protected = frozenset().union(*(each.units or () for each in explicit))
        protected = outline.add_context(protected)
        excluded: TextUnits = frozenset()
        for entry, each in exclusions:
            units = each.units or outline.all_units
            excluded |= units if entry.category is None else units - protected
        return outline.add_context((match.units or outline.all_units) - excluded) - excluded

    def _find_imports(self, fragment: Fragment) -> list[tuple[FragmentMatch, str]]:
        return [
            (FragmentMatch(imported), f"imported by {fragment.name}")
            for source in fragment.imports
            for imported in self._catalog.get_fragments(source)
        ]
