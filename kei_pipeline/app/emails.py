"""Check emails against a brand, by passing the email checker of `navigate` to `check`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kei_pipeline.check.brand_rules import BrandCheckFactory, BrandCheckResult, is_email
from kei_pipeline.check.targets import STDIN, CheckTarget
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.store import Store
from kei_pipeline.text.globs import path_matcher
from kei_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from kei_pipeline.navigate.emails.checker import EmailChecker
    from kei_pipeline.navigate.emails.sections import NavigatedBlueprint

PARTLY_CHECKED = "exact tests cover only a part of these brand rules"
NOT_AN_EMAIL = "brand rules were not applied to the files that are not HTML or MJML"
NOT_TESTED = "no exact test covers these brand rules"


def make_brand_check(brand: str | None = None, blueprint: Path | None = None) -> BrandCheckFactory:
    """Check emails against `brand`, or else the blueprint's, or else that of `[check.emails]`."""
    return partial(_EmailBrandCheck, brand=brand, blueprint=blueprint)


def _is_markup(target: CheckTarget) -> bool:
    return is_email(target) or target.text.lstrip().startswith("<")


class _EmailBrandCheck:
    """Every check creates one, so `navigate` is imported only when an email needs it."""

    def __init__(
        self, store: Store, workspace: Workspace, brand: str | None, blueprint: Path | None
    ) -> None:
        self._store, self._workspace, self._brand = store, workspace, brand
        self._checkers: dict[str, EmailChecker] = {}
        self._navigated: NavigatedBlueprint | None = None
        self._warnings: tuple[Notice, ...] = ()
        if blueprint:
            self._navigate(blueprint)
        if self._brand is not None:
            self._load_checker(self._brand)  # an unknown brand is an error whatever the files are

    def __call__(self, target: CheckTarget) -> BrandCheckResult | None:
        configured = self._find_configured_brand(target)
        brand = self._brand or configured
        if not brand or target.kind == "commit":
            return None
        if not _is_markup(target):
            if target.lines is not None and target.path != STDIN:
                return None  # one of the other files of a commit
            return BrandCheckResult(warnings=(Notice(None, None, NOT_AN_EMAIL),))
        try:
            checker = self._load_checker(brand)
        except KeiError as error:
            notice = ErrorNotice(target.path, None, f"[check.emails]: {error}")
            return BrandCheckResult(unchecked={str(error): 1}, warnings=(notice,))
        result = checker.check(target.path, target.text, self._navigated)
        coverage = result.coverage
        unchecked = Counter(
            PARTLY_CHECKED if rule.id in coverage.tested else NOT_TESTED
            for rule in result.rules
            if not coverage.is_complete(rule)
        )
        return BrandCheckResult(
            tuple(result.findings),
            covered=len(result.rules) - unchecked.total(),
            unchecked=dict(sorted(unchecked.items())),
            tested=frozenset(coverage.tested),
            is_configured=brand == configured and not self._navigated,
            warnings=(*self._warnings, *result.warnings),
        )

    def _find_configured_brand(self, target: CheckTarget) -> str | None:
        """Return the brand from `[check.emails]`. A file such as a folder's README has none."""
        for brand, globs in self._workspace.settings.emails.items():
            folders = (f"{glob.rstrip('/')}/**" for glob in globs)
            if _is_markup(target) and path_matcher((*globs, *folders))(target.path):
                return brand
        return None

    def _load_checker(self, brand: str) -> "EmailChecker":
        from kei_pipeline.navigate.brand.knowledge import load_brand
        from kei_pipeline.navigate.emails.checker import EmailChecker

        if brand not in self._checkers:
            self._checkers[brand] = EmailChecker(load_brand(self._store, brand))
        return self._checkers[brand]

    def _navigate(self, file: Path) -> None:
        from kei_pipeline.navigate.brand.knowledge import load_brand
        from kei_pipeline.navigate.emails.sections import NavigatedBlueprint
        from kei_pipeline.navigate.runs import runner
        from kei_pipeline.sources.brands.blueprints import read_blueprint

        workspace = self._workspace
        blueprint = read_blueprint(workspace.locate(file), workspace.relative(file))
        self._brand = self._brand or runner.find_blueprint_brand(self._store, blueprint)
        kb = load_brand(self._store, self._brand)
        result = runner.navigate_without_saving(
            workspace, kb, blueprint, runner.NavigationOptions()
        )
        types = {section.id: result.plan.section_types(section) for section in blueprint.sections}
        self._navigated = NavigatedBlueprint(blueprint, result.resolved, types)
        self._warnings = result.warnings
