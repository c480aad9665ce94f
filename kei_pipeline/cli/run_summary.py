"""Print the progress of `kei run` as one line per stage, instead of Dagster's log."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from kei_pipeline.assets.analytics import ANALYTICS_LAYER
from kei_pipeline.assets.jobs import STAGES
from kei_pipeline.assets.metadata import StageResult
from kei_pipeline.assets.resources import PipelineRunReporter
from kei_pipeline.cli.output import echo, echo_error, echo_json, echo_warnings, progress_bar
from kei_pipeline.notices import Notice
from kei_pipeline.records import ProgressCallback

_LAYER_BY_STAGE = {stage.name: stage.layer for stage in STAGES}
_NAME_WIDTH = max(map(len, _LAYER_BY_STAGE))


class TerminalReporter(PipelineRunReporter):
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._results: dict[str, StageResult] = {}

    def progress(self) -> AbstractContextManager[ProgressCallback]:
        return progress_bar()

    def on_stage_done(self, stage: str, result: StageResult) -> None:
        previous = self._results.get(stage)
        self._results[stage] = result
        has_changed = previous is None or previous.version != result.version
        # Analytics stages run after every job, so only their last result is printed, by `finish`.
        if has_changed and _LAYER_BY_STAGE[stage] != ANALYTICS_LAYER:
            self._print_stage(stage)

    def finish(self, errors: Mapping[str, str]) -> bool:
        """Print the remaining results and the errors by stage. Return whether the run succeeded."""
        for stage in self._results:
            if _LAYER_BY_STAGE[stage] == ANALYTICS_LAYER and stage not in errors:
                self._print_stage(stage)
        problems = [problem for result in self._results.values() for problem in result.problems]
        problems += [Notice(None, None, f"{stage} failed: {why}") for stage, why in errors.items()]
        for problem in problems:
            echo_error(f"error: {problem}")
        if self._as_json:
            warnings = (warning for result in self._results.values() for warning in result.warnings)
            summary = {
                "success": not problems,
                "assets": {stage: self._stage_to_json(stage, errors) for stage in _LAYER_BY_STAGE},
                "warnings": _notices_to_json(warnings),
                "errors": _notices_to_json(problems),
            }
            echo_json(summary)
        return not problems

    def _print_stage(self, stage: str) -> None:
        result = self._results[stage]
        if not self._as_json:
            echo(f"{stage:<{_NAME_WIDTH}}  {result.summary}")
        echo_warnings(result.warnings)

    def _stage_to_json(self, stage: str, errors: Mapping[str, str]) -> dict[str, Any]:
        if stage in errors:
            return {"status": "failed", "summary": errors[stage]}
        if not (result := self._results.get(stage)):
            return {"status": "skipped", "summary": "an earlier stage failed"}
        return {
            "status": "check_failed" if result.problems else "ok",
            "summary": result.summary,
            "version": result.version,
            "counts": dict(result.counts),
        }


def _notices_to_json(notices: Iterable[Notice]) -> list[dict[str, Any]]:
    return [asdict(notice) for notice in dict.fromkeys(notices)]
