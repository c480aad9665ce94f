"""The Commits section: a report per commit, and a map of the lanes with their drift."""

import json
import math
from collections import Counter
from dataclasses import dataclass

from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader, Row, group_rows
from kei_pipeline.records import REEF_AXIS

CELL_SIZE = 30
"""The side of one cell of the map, in SVG units."""

_COMMITS_SQL = """
    SELECT *, report IN (SELECT regexp_extract(path, '^commit:[0-9a-f]+') FROM reports) AS has_texts
    FROM panels ORDER BY committed_at DESC, sha
"""
_COMMIT_FINDINGS_SQL = """
    SELECT DISTINCT sha, findings.id, coalesce(target, findings.rule) AS rule, findings.statement,
           findings.path, findings.line, findings.quote, findings.found_by, feedback.verdict, status
    FROM findings JOIN reports ON reports.key = findings.report
    JOIN panels ON panels.report = regexp_extract(reports.path, '^commit:[0-9a-f]+')
    LEFT JOIN aliases ON alias = findings.rule
    LEFT JOIN (SELECT finding, verdict FROM feedback WHERE latest = 1) AS feedback
        ON finding = findings.id
    LEFT JOIN tracked_finding_ids AS ids ON ids.id = findings.id
    LEFT JOIN tracked_findings ON tracked_findings.key = tracked
    WHERE reports.latest = 1
    ORDER BY findings.path, findings.line, findings.id
"""

_Point = tuple[float, float]


@dataclass(frozen=True)
class ReefMap:
    lanes: list[Row]
    """Each has a `number`, a count of `commits`, and how many of those were `off_lane`."""
    markers: list[Row]
    """One for each cell that has a lane."""
    drifts: list[Row]
    """Arrows from the lane in a commit's message to the lane that the commit changed."""


def query_commit_reports(reader: DuckDbMirrorReader) -> list[Row]:
    """Return the commit reports, newest first, each with its `findings`."""
    findings_by_sha = group_rows(reader.query_rules(_COMMIT_FINDINGS_SQL), "sha")
    commits = reader.query(_COMMITS_SQL)
    for commit in commits:
        commit["paths"] = json.loads(commit["paths"])
        commit["findings"] = findings_by_sha.get(commit["sha"], [])
    return commits


def build_reef_map(reader: DuckDbMirrorReader, commits: list[Row]) -> ReefMap:
    off_lane = [commit for commit in commits if commit["verdict"] == "off_lane"]
    totals = Counter(commit["landed"] for commit in commits)
    off_lane_totals = Counter(commit["landed"] for commit in off_lane)
    lanes = reader.query("SELECT domain, coord, y, x FROM lanes ORDER BY y, x, domain")
    for number, lane in enumerate(lanes, 1):
        name = lane["domain"]
        lane |= {"number": number, "commits": totals[name], "off_lane": off_lane_totals[name]}
        lane["cell"] = None if lane["x"] is None else (lane["x"], lane["y"])

    cells = group_rows([lane for lane in lanes if lane["cell"]], "cell")
    markers = [_build_commit_map_marker(cell, cells, len(commits)) for cell in cells]
    centres = {lane["domain"]: _map_cell_centre(cell) for cell in cells for lane in cells[cell]}
    moves = Counter((commit["intent"], commit["landed"]) for commit in off_lane)
    drifts = [
        {
            "intent": a,
            "landed": b,
            "commits": count,
            "curve": _svg_arrow_path(centres[a], centres[b]),
        }
        for (a, b), count in moves.items()
        if a in centres and b in centres and centres[a] != centres[b]
    ]
    return ReefMap(lanes, markers, drifts)


def _build_commit_map_marker(
    cell: tuple[int, int], cells: dict[tuple[int, int], list[Row]], commits: int
) -> Row:
    """Return a circle sized by its commits. It has a label if no other circle is close."""
    lanes, (x, y) = cells[cell], _map_cell_centre(cell)
    share = sum(lane["commits"] for lane in lanes) / max(commits, 1)
    nearby = sum(abs(cell[0] - other[0]) < 3 and abs(cell[1] - other[1]) < 3 for other in cells)
    return {
        "x": x,
        "y": y,
        "radius": round(CELL_SIZE * (0.3 + 0.2 * math.sqrt(share)), 1),
        "lanes": lanes,
        "side": -1 if cell[1] < len(REEF_AXIS) / 2 else 1,  # for the label, away from the arrows
        "has_label": nearby == len(lanes) == 1,
    }


def _map_cell_centre(cell: tuple[int, int]) -> _Point:
    return (cell[0] + 0.5) * CELL_SIZE, (cell[1] + 0.5) * CELL_SIZE


def _svg_arrow_path(start: _Point, end: _Point) -> str:
    """Return an SVG path between two circles. It bends left, so a reverse arrow is visible too."""
    (x0, y0), (x1, y1) = start, end
    bend = (x0 + x1) / 2 + (y1 - y0) / 6, (y0 + y1) / 2 - (x1 - x0) / 6
    points = (_move_point_towards(start, bend), bend, _move_point_towards(end, bend))
    return "M{} Q{} {}".format(*(f"{x:.1f},{y:.1f}" for x, y in points))


def _move_point_towards(point: _Point, goal: _Point) -> _Point:
    share = min(0.7, CELL_SIZE * 0.55 / math.dist(point, goal))
    return point[0] + (goal[0] - point[0]) * share, point[1] + (goal[1] - point[1]) * share
