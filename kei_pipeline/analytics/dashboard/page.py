"""Render the dashboard and write it to a file."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from kei_pipeline.analytics.dashboard.agent_grid import (
    list_agents,
    load_agent_fragment_grid,
    load_agent_sizes,
    load_failing_agents,
)
from kei_pipeline.analytics.dashboard.audit_results import STATUSES, load_audit_results
from kei_pipeline.analytics.dashboard.broken_rules import (
    MIN_TREND_COMMITS,
    TREND_DAYS,
    load_rules_broken_by_agents,
    load_rules_broken_by_commits,
)
from kei_pipeline.analytics.dashboard.commit_map import (
    CELL_SIZE,
    build_reef_map,
    query_commit_reports,
)
from kei_pipeline.analytics.dashboard.filters import format_percent, render_code_spans
from kei_pipeline.analytics.dashboard.finding_stats import (
    load_findings_timeline,
    load_violated_rules,
)
from kei_pipeline.analytics.dashboard.fragment_history import load_fragment_histories
from kei_pipeline.analytics.dashboard.mirror_reader import DuckDbMirrorReader
from kei_pipeline.analytics.mirror import open_duckdb_mirror
from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.outputs.markers import add_generated_marker, is_unedited_output
from kei_pipeline.records import REEF_AXIS
from kei_pipeline.text.display import pluralize, strip_control_codes
from kei_pipeline.workspace import Workspace, real_path

_TEMPLATES = Path(__file__).with_name("templates")
_DOCTYPE = "<!doctype html>\n"
_BRAND_COUNTS_SQL = """
    SELECT count(DISTINCT fragments.name) AS fragments, count(id) AS rules
    FROM fragments LEFT JOIN rules ON fragment = fragments.name WHERE kind = 'brand'
"""


@dataclass(frozen=True)
class DashboardResult:
    path: str
    """Relative to the root, or absolute if it is outside."""
    version: str
    """A digest of the page. The page has no timestamp, so the same data gives the same bytes."""
    size: int
    """In bytes."""
    written: bool
    """False if the file was already up to date."""
    counts: dict[str, int]

    def as_json(self) -> dict[str, Any]:
        return {"path": self.path, "written": self.written, "bytes": self.size, **self.counts}


def write_dashboard(
    workspace: Workspace, out: Path | None = None, *, audit_error: Notice | None = None
) -> DashboardResult:
    """Write the page to `out`, or else to the state folder.

    `audit_error` is why the last audit could not be brought up to date. The page shows it.
    """
    default_path = workspace.state_dir / "dashboard.html"
    path = real_path(out) if out else workspace.locate(default_path)
    display_path = workspace.relative(path)
    if path != default_path:
        _require_overwritable(path, display_path)
    with open_duckdb_mirror(workspace) as mirror:
        reader = DuckDbMirrorReader(mirror, share_personal=workspace.settings.export_personal)
        data = _load_dashboard_data(reader)
    counts = _count_dashboard_items(data)
    data |= {"name": workspace.root.name, "counts": counts, "audit_error": audit_error}
    html = _render_dashboard_html(data)
    page = (_DOCTYPE + add_generated_marker(path.name, "the store", "", html)).encode()
    written = write_file(path, page)
    return DashboardResult(display_path, digest(page), len(page), written, counts)


def _require_overwritable(path: Path, display_path: str) -> None:
    """Raise `KeiError` unless the path is unused, an empty file, or an unedited dashboard."""
    try:
        if not path.exists():
            return
        if not path.is_file():
            raise KeiError("is not a file; give a file name, such as dashboard.html", display_path)
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise KeiError(f"cannot be written: {error.strerror}", display_path) from None
    is_generated = text.startswith(_DOCTYPE) and is_unedited_output(
        path.name, text[len(_DOCTYPE) :]
    )
    if text and not is_generated:
        message = "was edited, or not written by `kei report`; delete it, or choose another path"
        raise KeiError(message, display_path)


def _load_dashboard_data(reader: DuckDbMirrorReader) -> dict[str, Any]:
    commits = query_commit_reports(reader)
    (checked,) = reader.query("SELECT count(DISTINCT path) AS paths FROM reports")
    sizes, failures = load_agent_sizes(reader), load_failing_agents(reader)
    (brands,) = reader.query(_BRAND_COUNTS_SQL)
    return {
        "audit": load_audit_results(reader),
        "by_agents": load_rules_broken_by_agents(reader),
        "by_commits": load_rules_broken_by_commits(reader),
        "brands": brands,
        "agents": list_agents(sizes, failures),
        "failures": failures,
        "sizes": sizes,
        "grid": load_agent_fragment_grid(reader),
        "checked": checked["paths"],
        "broken": load_violated_rules(reader),
        "timeline": load_findings_timeline(reader),
        "commits": commits,
        "reef": build_reef_map(reader, commits),
        "histories": load_fragment_histories(reader),
    }


def _count_dashboard_items(data: dict[str, Any]) -> dict[str, int]:
    return {
        "agents": len(data["sizes"]),
        "fragments": len(data["grid"].fragments),
        "rules": sum(rule["is_extracted"] for rule in data["grid"].rules),
        "findings": sum(rule["findings"] for rule in data["broken"]),
        "panels": len(data["commits"]),
    }


def _render_dashboard_html(data: dict[str, Any]) -> str:
    """Return the page without its doctype. Its security policy allows only its own script."""
    script = (_TEMPLATES / "page.js").read_text(encoding="utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _make_jinja_environment().get_template("page.html.jinja")
    return strip_control_codes(template.render(data, script=script, script_hash=script_hash))


def _make_jinja_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        AXIS=REEF_AXIS,
        CELL_SIZE=CELL_SIZE,
        MIN_TREND_COMMITS=MIN_TREND_COMMITS,
        STATUSES=STATUSES,
        TREND_DAYS=TREND_DAYS,
    )
    environment.filters.update(
        code_spans=render_code_spans,
        number="{:,}".format,
        percent=format_percent,
        pluralize=pluralize,
    )
    return environment
