"""What a user of `kei ui` sees in Chromium, on the example and then on a real rulebook."""

import json
import re
import shutil
from contextlib import contextmanager

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sensors.support import manifest
from tests.support import shared_data, skip_or_fail

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("daemon"), pytest.mark.timeout(900)]

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PAGE_TIMEOUT_MS = 120_000
DOCS_WRITER = ".claude/agents/docs-writer.md"


class DagsterPage:
    def __init__(self, page, daemon):
        self.page, self._daemon = page, daemon

    def open_asset(self, name, partition=None, view="overview"):
        query = f"partitions&partition={partition}" if partition else view
        self.page.goto(f"{self._daemon.address}/assets/{name}?view={query}")

    def expect_texts(self, *texts):
        for text in texts:
            expect(self.page.locator("body")).to_contain_text(
                text, use_inner_text=True, timeout=PAGE_TIMEOUT_MS
            )

    def wait_until(self, condition):
        """Leave the page first, because its animations would slow the runs down."""
        self.page.goto("about:blank")
        return self._daemon.wait_until(condition)

    def wait_for_partition(self, asset, key, count=1):
        """Wait until a partition has been materialized this many times."""
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key])
        fetch = self._daemon.instance.fetch_materializations
        self.wait_until(lambda: len(fetch(wanted, count).records) == count)

    def read(self):
        return self.page.inner_text("body")

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()


@pytest.fixture(scope="module")
def ui(daemon):
    if not (chromium := shutil.which("chromium")):
        skip_or_fail("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1600, "height": 1200}, reduced_motion="reduce")
        page.set_default_timeout(PAGE_TIMEOUT_MS)
        yield DagsterPage(page, daemon)


def add_rule(project, name, word):
    project.write(name, f'{project.read(name)}\n- Never write "{word}".\n')


@contextmanager
def stopped_file_sensor(daemon):
    states = daemon.instance.all_instigator_state()
    (state,) = (each for each in states if each.instigator_name == "file_sensor")
    daemon.instance.update_instigator_state(state.with_status(type(state.status).STOPPED))
    try:
        yield
    finally:
        daemon.instance.update_instigator_state(state)


def test_the_printed_address_shows_the_assets_and_their_edges(daemon, ui):
    (address,) = re.findall(r"http://\S+", daemon.log.read_text(encoding="utf-8"))
    ui.page.goto(address)
    ui.expect_texts("rule_files", "fragments", "registry")
    ui.page.wait_for_selector("path[marker-end]", state="attached")


def test_the_pages_show_what_each_edit_reached_and_what_it_broke(daemon, ui):
    project = daemon.project
    add_rule(project, "rules/writing.md", "zebra")
    project.write("_manifests/lost.toml", manifest("lost", "missing::*"))
    project.remove("_manifests/release-manager.toml")
    project.write("drafts/new.md", "A zebra.\n" * 201)
    project.remove("drafts/reminders.py")
    project.write("blueprints/early-lanes.json", '{\n"sections": ,\n}')

    ui.wait_for_partition("agent", "docs-writer", count=2)
    ui.open_asset("agents")
    ui.expect_texts("1 failed: lost", "_manifests/lost.toml:4", "promises edited docs-writer")
    ui.open_asset("agent", "docs-writer")
    ui.expect_texts('+- Never write "zebra".', "help-centre::steps", "historical events (2)")
    assert "release-manager" not in ui.read()
    ui.open_asset("agent", "code-reviewer")
    ui.expect_texts("code-reviewer.toml", "historical events (1)")
    assert "Unsynced" not in ui.read()

    ui.wait_for_partition("file_report", "drafts/new.md")
    ui.open_asset("file_report", "drafts/new.md")
    ui.expect_texts("201 findings", "The first 200 of 201 rows.")
    assert "reminders.py" not in ui.read()
    ui.open_asset("blueprints", view="checks")
    ui.expect_texts("Failed", "blueprints/early-lanes.json:2: not valid JSON")

    ui.wait_until(lambda: daemon.runs("build_agent", dg.DagsterRunStatus.FAILURE))
    ui.open_asset("agent", "lost")
    ui.expect_texts("Failed (1)", "did not materialize this asset")
    ui.page.goto((project.root / ".kei/dashboard.html").as_uri())
    ui.expect_texts("lost", "_manifests/lost.toml:4")


def test_without_the_sensor_a_button_builds_an_agent_and_what_it_skips_is_unsynced(daemon, ui):
    with stopped_file_sensor(daemon):
        ui.open_asset("agent", "docs-writer")
        ui.click("Materialize")
        add_rule(daemon.project, "rules/writing.md", "quagga")
        ui.click("Launch 1 run")
        daemon.wait_until(lambda: "quagga" in daemon.project.read(DOCS_WRITER))
        ui.open_asset("rule_files")
        ui.expect_texts("Unsynced")


def test_broken_settings_turn_the_assets_red_and_the_run_names_the_line(daemon, ui):
    settings = daemon.project.read("kei.toml")
    daemon.project.write("kei.toml", f"broken =\n{settings}")
    try:
        (run,) = ui.wait_until(lambda: daemon.runs("refresh_all", dg.DagsterRunStatus.FAILURE))
        ui.open_asset("agents")
        ui.expect_texts("Failed in", run.run_id[:8])
        ui.page.goto(f"{daemon.address}/runs/{run.run_id}")
        ui.expect_texts("kei.toml:1")
    finally:
        daemon.project.write("kei.toml", settings)


def test_an_agent_of_a_real_rulebook_gets_its_page(daemon, ui):
    files = shared_data("agent-rules/Homebrew+brew/files.json").read_text(encoding="utf-8")
    daemon.clear_workspace()
    daemon.project.write("AGENTS.md", json.loads(files)["AGENTS.md"])
    daemon.project.write("_manifests/brewer.toml", manifest("brewer", "AGENTS::*"))
    ui.wait_for_partition("agent", "brewer")
    ui.open_asset("agent", "brewer")
    ui.expect_texts("AGENTS::key-guidelines")
    ui.page.get_by_text("[Show Markdown]").last.click()
    ui.expect_texts(daemon.project.read(".claude/agents/brewer.md").strip().splitlines()[-1])
    assert "docs-writer" not in ui.read()
