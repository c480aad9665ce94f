"""The immutable records that every layer shares. They contain no I/O and no decisions.

Every command imports this module, so it must stay cheap to import.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from kei_pipeline.hashing import short_digest

if TYPE_CHECKING:
    from kei_pipeline.notices import Notice

T = TypeVar("T")

SourceKind = Literal["rule", "memory", "decision", "brand"]
Category = Literal["hard", "voice", "format", "pmu"]
TextKind = Literal["prose", "code", "commit"]
ActionKind = Literal["command", "edit"]
TargetKind = TextKind | ActionKind
Answer = Literal["yes", "no", "unknown"]
JsonObject = Mapping[str, Any]

IGNORE_MARKER = "kei-ignore"

REEF_AXIS = ("A", "B", "C", "A1", "A2", "A3", "B1", "B2", "B3", "C1", "C2", "C3")
"""The labels of the rows, and also of the columns, in the grid of a reef."""

ProgressCallback = Callable[[int, int, str], None]
"""Receives the number of finished steps, the total, and a description of the current step."""


def ignore_progress(done: int, total: int, description: str) -> None:
    """The `ProgressCallback` for a caller that does not show progress."""


class Selector(NamedTuple):
    """The condition under which a fragment or rule applies. An empty selector always applies."""

    paths: tuple[str, ...] = ()
    """Globs relative to the root. One match is enough."""
    on_request: bool = False
    """Whether a coding agent loads it only on request, so that no path makes it certain."""
    when: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Pairs of a fact and its allowed values. Every fact must have one of its allowed values."""

    def allowed(self, fact: str) -> tuple[str, ...]:
        """Return the values allowed for a fact, or nothing if the fact is not restricted."""
        return next((values for name, values in self.when if name == fact), ())

    def without(self, *facts: str) -> "Selector":
        """Return a copy that has no condition on these facts."""
        return self._replace(when=tuple(pair for pair in self.when if pair[0] not in facts))


ALWAYS = Selector()


class SelectorFacts(NamedTuple):
    """What is known about a target. Selectors are evaluated against it."""

    path: str | None = None
    known: Mapping[str, frozenset[str]] = MappingProxyType({})
    """The values that each fact has. A missing fact is unknown; an empty set means no value."""
    possible: Mapping[str, frozenset[str]] = MappingProxyType({})
    """For a fact that is only partly known, the further values that it may have."""


class RuleOverride(NamedTuple):
    """An `[[override]]` of the settings, which switches off or replaces an inherited rule."""

    rule: str
    """A rule id or a fragment name."""
    why: str
    text: str = ""
    """The rule that takes its place, if any."""


OVERRIDE_ENTITY = "override"


class SourceFile(NamedTuple):
    """A source as it was found on disk, before it is parsed."""

    path: str
    kind: SourceKind
    slug: str
    """The prefix of its fragments' names. It is unique in the workspace."""
    place: str
    """The entry of `[sources]` through which it was found."""
    digest: str
    text: str
    personal: bool = False
    inherited: Selector = ALWAYS
    """The selector that it inherits from its folder, or from the files that import it."""
    imports: tuple[tuple[int, str], ...] = ()
    """The line and the source path of each `@` import."""
    kept_names: tuple[tuple[int, str], ...] = ()
    """The line and the fragment name of each comment that `kei move` has written in it."""
    moved_sections: tuple[str, ...] = ()
    """The names of its former sections that such comments keep, and that it cannot use again."""
    overrides: tuple[RuleOverride, ...] = ()


class Source(NamedTuple):
    """A source as it is recorded in the store."""

    path: str
    kind: SourceKind
    slug: str
    place: str
    digest: str
    personal: bool = False
    title: str = ""
    description: str = ""
    header: str = ""
    """Its front matter, verbatim, without the `---` lines."""
    selector: Selector = ALWAYS
    warnings: tuple["Notice", ...] = ()


class Fragment(NamedTuple):
    """A verbatim section of a source. Agents are given fragments."""

    name: str
    source: str
    line: int
    """The line of its heading, or of its body if it has no heading."""
    heading: str
    body: str
    body_line: int
    selector: Selector = ALWAYS
    kind: SourceKind = "rule"
    imports: tuple[str, ...] = ()
    """The sources that its body imports."""
    dna: str = ""
    """The identifier of this version. It is empty until the fragment is stored."""

    @property
    def body_sha(self) -> str:
        return short_digest(self.body)

    @property
    def markdown(self) -> str:
        """The heading and the body, as an agent reads them."""
        return f"## {self.heading}\n\n{self.body}".rstrip("\n") if self.heading else self.body


_EMPTY_OBJECT: JsonObject = {}  # not a mapping proxy, which worker processes cannot pickle


class BrandFacets(NamedTuple):
    """The further properties of a brand rule. Its conditions are in the rule's selector."""

    rule_class: str = ""
    hardness: str = ""
    status: str = "active"
    precedence: int = 0
    """Of two rules that conflict, the one with the higher precedence wins."""
    summary: str = ""
    element_path: str = ""
    """The part of an email that the rule is about, such as `cta.button.fill`."""
    doc_ref: str = ""
    """The passage of the design bible that the rule comes from."""
    governance: JsonObject = _EMPTY_OBJECT
    """Legal or regulatory requirements, such as exact wording."""
    effect: JsonObject = _EMPTY_OBJECT
    assignments: tuple[JsonObject, ...] = ()
    """The entries of `effect` that give an `element_path` a token or a value."""
    entity: JsonObject = _EMPTY_OBJECT
    """The rule's complete JSON object."""

    def __hash__(self) -> int:
        return hash((self.rule_class, self.summary))  # JSON objects cannot be hashed


NO_FACETS = BrandFacets()


class Rule(NamedTuple):
    """One checkable statement from one fragment. Findings cite rules."""

    id: str
    name: str
    statement: str
    fragment: str
    source: str
    line: int
    category: Category = "format"
    priority: int = 5
    """Higher is more important. A priority that is inferred from wording is 1 to 10."""
    rationale: str = ""
    incident: str = ""
    guard: str = ""
    """What enforces it: one of kei's guards, or a test or hook that its author mentions."""
    created_at: str = ""
    """ISO 8601. A reader sets it only if the text gives a date."""
    wording: str = ""
    """The Markdown that the statement was extracted from, with its code spans and emphasis."""
    good: tuple[str, ...] = ()
    bad: tuple[str, ...] = ()
    selector: Selector = ALWAYS
    facets: BrandFacets = NO_FACETS
    """Set for the rules of a brand's knowledge base. They are stored with the brand's entities."""

    @property
    def is_hard(self) -> bool:
        return self.category == "hard"


def make_rule_id(fragment: str, statement: str) -> str:
    """Return an id that depends on a rule's fragment and wording, but not on its position."""
    return f"{fragment}#{short_digest(statement)[:6]}"


class Decision(NamedTuple):
    """A recorded choice, with its reasons and what it supersedes."""

    id: str
    title: str
    choice: str
    source: str
    line: int = 1
    why: str = ""
    alternatives_rejected: str = ""
    scope: str = ""
    priority: int = 5
    decided_at: str = ""
    """ISO 8601. A reader sets it only if the text or the commit gives a date."""
    status: str = "accepted"
    """One of accepted, proposed, rejected, deprecated and superseded, or the author's own word."""
    replaces: tuple[str, ...] = ()
    """References to earlier decisions, as the author wrote them."""
    replaced_by: tuple[str, ...] = ()
    """References to later decisions, as the author wrote them."""
    supersedes: str = ""
    """The id that `replaces` resolves to."""
    superseded_by: str = ""
    """The id that `replaced_by` resolves to."""

    @property
    def in_force(self) -> bool:
        inactive = self.status in ("proposed", "rejected", "deprecated", "superseded")
        return not inactive and not self.superseded_by


class Commit(NamedTuple):
    sha: str
    committed_at: str
    subject: str
    body: str
    paths: tuple[str, ...]


class BrandEntity(NamedTuple):
    """A JSON object from a source, such as a brand's token."""

    source: str
    kind: str
    id: str
    data: JsonObject


class ParsedSource(NamedTuple):
    """Everything that was read from one source."""

    source: Source
    fragments: tuple[Fragment, ...] = ()
    rules: tuple[Rule, ...] = ()
    decisions: tuple[Decision, ...] = ()
    entities: tuple[BrandEntity, ...] = ()


class PackItemChoice(NamedTuple, Generic[T]):
    """An item of a pack, with the reason why it was taken or left out."""

    item: T
    reason: str
    uncertain: bool = False
    """Whether it was taken only because nothing rules it out."""
    shared: bool = False
    """Whether it was taken for the whole that the target is part of, such as a section's email."""


class Pack(NamedTuple, Generic[T]):
    """What was selected for one target, and what was left out."""

    target: str
    taken: tuple[PackItemChoice[T], ...]
    left_out: tuple[PackItemChoice[T], ...] = ()

    @property
    def items(self) -> list[T]:
        return [choice.item for choice in self.taken]


class Finding(NamedTuple):
    """A rule broken at a location. Lines and columns start at 1, and columns count characters."""

    rule: Rule
    path: str
    line: int
    column: int
    quote: str
    why: str
    by: Literal["guard", "model"]
    confidence: float = 1.0
    decisions: tuple[str, ...] = ()
    fingerprint: str = ""
    """Identifies the location by content, so it survives a change of line. The checker sets it."""
    ask: bool = False
    """Whether the action only needs the user's approval, rather than being forbidden."""
    section: str = ""
    """The part of the file that it is in: a blueprint's section, by id, or a notebook's cell."""
    expected: str = ""
    """The wording that the rule requires, if it requires any."""
    remedy: str = ""
    """For a finding on an action, what to do instead, if the guard shows that."""

    @property
    def lines(self) -> range:
        """The lines that it quotes. A line break at the end of the quote adds none."""
        return range(self.line, self.line + self.quote.rstrip("\n").count("\n") + 1)

    @property
    def id(self) -> str:
        return short_digest(f"{self.rule.id} {self.fingerprint}")

    @property
    def exact(self) -> bool:
        """Whether it can fail a gate. Findings of a model and of drift are only advice."""
        return self.by == "guard" and self.confidence == 1

    @property
    def origin_label(self) -> str:
        """What produced the finding, and with what confidence."""
        if self.by == "model":
            return f"model, {self.confidence:.0%} sure"
        return "guard" if self.exact else "drift, advice only"
