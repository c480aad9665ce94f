"""The part of a check that applies a brand's rules to an email.

The exact tests are in `navigate`, so `app/emails.py` passes them in as a `BrandCheckFactory`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.notices import Notice
from kei_pipeline.records import Finding, Selector
from kei_pipeline.sources.brands.implicit_rules import IMPLICIT_RULES
from kei_pipeline.store import Store
from kei_pipeline.workspace import Workspace

EMAIL_SUFFIXES = (".html", ".htm", ".mjml")
NO_BRAND = "brand rules were not applied; pass --brand, or list the file under [check.emails]"


@dataclass(frozen=True)
class BrandCheckResult:
    findings: tuple[Finding, ...] = ()
    covered: int = 0
    """The number of rules that were checked completely."""
    unchecked: Mapping[str, int] = field(default_factory=dict)
    """The number of the other rules, by reason."""
    tested: frozenset[str] = frozenset()
    """The ids of the rules whose findings were looked for."""
    is_configured: bool = True
    """Whether the settings alone would give this result."""
    warnings: tuple[Notice, ...] = ()

    @property
    def rules(self) -> int:
        return self.covered + sum(self.unchecked.values())


BrandCheck = Callable[[CheckTarget], BrandCheckResult | None]
"""Returns None for a target that has no brand."""
BrandCheckFactory = Callable[[Store, Workspace], BrandCheck]


def is_email(target: CheckTarget) -> bool:
    """Return whether a target is in one of the formats of an email."""
    return target.kind != "commit" and target.path.lower().endswith(EMAIL_SUFFIXES)


def skip_brand_rules(
    target: CheckTarget, rule_ids: Mapping[Selector, Collection[str]]
) -> BrandCheckResult:
    """Return the result for a target without a brand.

    An email could belong to any brand, so the rules of the largest brand count as unchecked.
    """
    if not is_email(target):
        return BrandCheckResult()
    counts: Counter[str] = Counter()
    for selector, ids in rule_ids.items():
        counts.update(dict.fromkeys(selector.allowed("brand"), len(ids)))
    return BrandCheckResult(unchecked={NO_BRAND: max(counts.values())} if counts else {})


def list_brand_rule_ids(rule_ids: Mapping[Selector, Collection[str]]) -> frozenset[str]:
    groups = (ids for selector, ids in rule_ids.items() if selector.allowed("brand"))
    return frozenset(IMPLICIT_RULES).union(*groups)
