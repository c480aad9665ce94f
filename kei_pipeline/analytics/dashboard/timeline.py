"""Counts over time: the bars of a chart, and whether a count is falling."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from kei_pipeline.analytics.dashboard.mirror_reader import Row

MIN_BARS = 14
MAX_BARS = 60


@dataclass(frozen=True)
class Timeline:
    unit: str
    series: Mapping[str, str]
    """The title of each series, from the bottom of a bar to its top."""
    bars: list[Row]
    """One per period, oldest first. Each has a `label`, a `total` and a count for each series."""
    axis_maximum: int
    """An even number, so that the middle of the axis is a whole number."""


class Trend(NamedTuple):
    """A count in two consecutive periods of the same size."""

    earlier: int
    later: int
    limit: float = math.inf
    """The highest count that one period can have."""

    @property
    def direction(self) -> Literal["falling", "rising"] | None:
        """None if the change is within two standard deviations, which chance can explain."""
        total, change = self.earlier + self.later, self.later - self.earlier
        if abs(change) <= 2 * math.sqrt(total * (1 - total / (2 * self.limit))):
            return None
        return "falling" if change < 0 else "rising"


def build_timeline(
    rows: list[Row], series: Mapping[str, str], until: date | None = None
) -> Timeline | None:
    """Add up rows of `day`, `series` and `count` by the shortest period that fits the chart."""
    if not rows:
        return None
    first, last = min(row["day"] for row in rows), until or max(row["day"] for row in rows)
    days = {"day": 1, "week": 7, "month": 30}
    unit = next((unit for unit in days if (last - first).days < days[unit] * MAX_BARS), "year")
    totals: Counter[tuple[date, str]] = Counter()
    for row in rows:
        totals[_period_start(row["day"], unit), row["series"]] += row["count"]

    starts = [_period_start(last, unit)]
    while starts[-1] > first or len(starts) < MIN_BARS:
        starts.append(_period_start(starts[-1] - timedelta(days=1), unit))
    bars: list[Row] = []
    for start in reversed(starts):
        counts = {name: totals[start, name] for name in series}
        bars.append({"label": _period_label(start, unit), "total": sum(counts.values()), **counts})
    return Timeline(unit, series, bars, _chart_axis_maximum(max(bar["total"] for bar in bars)))


def _period_start(day: date, unit: str) -> date:
    monday = day - timedelta(days=day.weekday())
    starts = {"week": monday, "month": day.replace(day=1), "year": day.replace(month=1, day=1)}
    return starts.get(unit, day)


def _period_label(start: date, unit: str) -> str:
    return start.isoformat()[: {"year": 4, "month": 7}.get(unit)]


def _chart_axis_maximum(highest: int) -> int:
    step: int = 2 * 10 ** max(0, len(str(highest // 3)) - 1)
    return -(-highest // step) * step
