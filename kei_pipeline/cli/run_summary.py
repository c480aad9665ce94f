"""Print the progress of `kei run` as one line per asset, instead of Dagster's log."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from kei_pipeline.assets.jobs import REFRESHED_ASSETS
from kei_pipeline.assets.launch import AssetSummary, RunOutcome
from kei_pipeline.assets.resources import ProgressDisplay
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings, progress_bar
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback

_NAME_WIDTH = max(map(len, REFRESHED_ASSETS))


class TerminalProgress(ProgressDisplay):
    def show(self) -> AbstractContextManager[ProgressCallback]:
        return progress_bar()


def print_asset(asset: AssetSummary, *, as_json: bool) -> None:
    if not as_json:
        echo(f"{asset.name:<{_NAME_WIDTH}}  {asset.summary}")
    echo_warnings(asset.warnings)


def print_outcome(outcome: RunOutcome, *, as_json: bool) -> bool:
    """Print the errors, and the JSON if it was asked for. Return whether the run succeeded."""
    problems = [problem for each in outcome.problems.values() for problem in each]
    problems += [
        Notice(None, None, f"{name} failed: {why}") for name, why in outcome.errors.items()
    ]
    for problem in dict.fromkeys(problems):
        echo_error(f"error: {problem}")
    if as_json:
        warnings = (warning for asset in outcome.assets.values() for warning in asset.warnings)
        summary = {
            "success": not problems,
            "assets": {name: _asset_to_json(name, outcome) for name in REFRESHED_ASSETS},
            "warnings": _notices_to_json(warnings),
            "errors": _notices_to_json(problems),
        }
        echo_json(summary)
    return not problems


def _asset_to_json(name: str, outcome: RunOutcome) -> dict[str, Any]:
    if name in outcome.errors:
        return {"status": "failed", "summary": outcome.errors[name]}
    if not (asset := outcome.assets.get(name)):
        return {"status": "skipped", "summary": "an earlier stage failed"}
    return {
        "status": "check_failed" if name in outcome.problems else "ok",
        "summary": asset.summary,
        "version": asset.version,
        "counts": asset.counts,
    }


def _notices_to_json(notices: Iterable[Notice]) -> list[dict[str, Any]]:
    return [asdict(notice) for notice in dict.fromkeys(notices)]
