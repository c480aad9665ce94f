"""The page in Chromium. Every test also fails on a console error, a dialog or a request."""

import json
import shutil
import time

import pytest
from playwright.sync_api import sync_playwright

from kei_pipeline.analytics.dashboard.page import write_dashboard
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.store.agent_findings import AgentFinding, save_agent_findings
from kei_pipeline.store.rulebook import load_rules
from tests.analytics.dashboard.support import PAGE, check_commits
from tests.sensors.support import manifest
from tests.support import Project, shared_data, skip_or_fail

pytestmark = pytest.mark.slow

DARK = "rgb(20, 23, 28)"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = "</script><img src=x onerror=alert(1)><u class='\"'>&amp;{{7*7}}"
STYLE = (
    f"## Words\n\n- Never write `{MARKUP}` in a page.\n\n## Tone\n\n- Never shout at 30 people.\n"
)
GUARD = '[[guard]]\nrule = "style::words"\nkind = "code"\npattern = "</script>.*}}"\n'
LANES = [
    {"domain": f"billing {MARKUP}", "coord": "A,A", "vocab": "refund", "paths": ["billing/**"]},
    {"domain": "auth", "coord": "C3,C3", "vocab": "login", "paths": ["auth/**"]},
    {"domain": "spare", "coord": "B,B1", "vocab": "spare", "paths": ["spare/**"]},
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        skip_or_fail("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    problems, pages = [], []

    def visit(project, **options):
        address = (project.root / PAGE).as_uri()
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(60_000)
        for event in ("console", "pageerror"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(address) or problems.append(sent))
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A workspace with data in each section, and markup wherever a user can put it."""
    project = Project(tmp_path_factory.mktemp("used") / "<u>shop")
    project.write("rules/style.md", STYLE)
    project.write("guards.toml", GUARD)
    project.write("reef.json", json.dumps({"domains": LANES}))
    writer = manifest("writer", "style::words").replace('"Writes."', json.dumps(MARKUP))
    project.write("_manifests/writer.toml", writer)
    project.write("_manifests/bare.toml", manifest("bare"))
    project.kei("build")
    project.write(".gitignore", "_manifests/\n")  # or the markup in one would be a finding
    project.commit("Start")
    project.write("auth/<u>.js", "".join(f"let {name} = {MARKUP}\n" for name in "abc"))
    project.commit(f"Round each refund {MARKUP}", "2026-01-05T12:00:00Z")
    check_commits(project)
    findings = project.json("check", "--no-model", "auth/<u>.js")["findings"]
    for finding, verdict in zip(findings, ("right", "wrong"), strict=False):
        project.kei("feedback", finding["id"], verdict)
    project.write("rules/style.md", STYLE.replace("30 people.", f"25 people.\n\n{MARKUP}"))
    add_agent_findings(project, {"Never write": [0]})
    project.write("_manifests/broken.toml", manifest("broken") + f"blocks = [{json.dumps(MARKUP)}]")
    project.kei("build", exit_code=2)
    # A manifest cannot give an agent such a name, but a store that was edited can.
    with open_workspace_store(project.workspace) as store, store.transaction():
        store.execute("UPDATE agents SET name = ? WHERE name = 'bare'", (MARKUP,))
    project.kei("report")
    return project


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example, with 20 commits, a month of hooks, a fixed finding and a failing agent."""
    project = Project(tmp_path_factory.mktemp("example") / "tidepool")
    project.kei("init", "--example")
    project.kei("build")
    project.write("drafts/new.md", "Simply swim.\n")
    project.kei("check", "--no-model")
    project.write("drafts/new.md", "Swim.\n")
    project.kei("check", "--no-model")
    project.write(".gitignore", "/*\n!/api\n")
    project.commit("Start", "2026-01-01T00:00:00Z")
    old_lines = ["print(1)"] * 3 + ["datetime.utcnow()"] * 4
    for day, line in enumerate([*old_lines, *["x = 1"] * 12], 2):
        project.write(f"api/day{day}.py", f"{line}\n")
        project.commit(f"Add `day{day}`", f"2026-01-{day:02}T00:00:00Z")
    add_agent_findings(
        project, {"Never call `datetime": [20, *[8] * 10, 1], "Never commit": [0, 1]}
    )
    writer = project.read("_manifests/docs-writer.toml")
    project.write("_manifests/docs-writer.toml", f"{writer}colour = 1\n")
    project.kei("build", exit_code=2)
    project.kei("report")
    return project


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A public rulebook, shared among 60 agents."""
    project = Project(tmp_path_factory.mktemp("real") / "rulebook")
    project.copy(shared_data("corpora/claude-rules/rules"), "rules")
    project.kei("build")
    slugs = sorted({row["slug"] for row in project.json("sql", "SELECT slug FROM sources")})
    for number in range(60):
        name = f"team-{number:02}-release-manager"
        blocks = (f"{slug}::*" for slug in (slugs[0], slugs[number + 1]))
        project.write(f"_manifests/{name}.toml", manifest(name, *blocks))
    project.kei("build", "--target", "claude")
    project.kei("report")
    return project


@pytest.fixture(params=["example", "real"])
def either(request):
    return request.getfixturevalue(request.param)


def add_agent_findings(project, days_ago_by_rule):
    """Record denials of the rules that start with these words. Each next attempt complied."""
    with open_workspace_store(project.workspace) as store:
        for words, days_ago in days_ago_by_rule.items():
            rule = next(rule for rule in load_rules(store) if rule.statement.startswith(words))
            denial = (
                "s",
                "claude",
                "",
                "before_command",
                "denied",
                rule.id,
                rule.statement,
                "",
                "",
            )
            times = (format_timestamp(time.time() - days * 86_400) for days in days_ago)
            rows = (AgentFinding(f"{words}{n}", at, *denial, True) for n, at in enumerate(times))
            save_agent_findings(store, rows)


def texts(page, selector):
    found = page.locator(selector).locator("visible=true").all_inner_texts()
    return [" ".join(text.split()) for text in found]


def test_markup_is_escaped_in_every_section(used, visit):
    page = visit(used)
    assert page.locator("img, u").count() == 0
    assert page.locator("script").count() == 2
    assert texts(page, "h1") == ["<u>shop"]
    places = (
        "#failures li",
        "#agent-violations code",
        "#commit-violations code",
        "#broken .found p",
        "#agents .clipped",
        ".grid thead th",
        "#grid option",
        ".grid tbody p",
        "#broken summary",
        "#findings summary code",
        "#findings q",
        ".panel h3",
        ".panel q",
        ".reef th",
        ".diff ins",
    )
    for place in places:
        assert any(MARKUP in text for text in page.locator(place).all_text_contents()), place


def test_each_section_shows_the_expected_data(used, visit):
    page = visit(used)
    size = used.json("sql", "FROM agent_sizes")[0]
    assert f"{size['share']:.0%} {size['rule_tokens']} 1 1" in texts(page, "#agents [data-item]")[1]
    assert page.locator(".grid [data-item=rule] td:last-child .included").count() == 1
    assert page.locator(".included").get_attribute("title").startswith("writer: selected by")
    assert texts(page, "#findings tbody td") == ["2", "2", "0", "50% 1 of 2"]
    assert texts(page, "#findings .legend b") == ["2", "0", "1"]
    assert texts(page, ".panel .top .mark")[0] == "off lane"
    assert page.locator(".reef .drift").get_attribute("data-landed") == "auth"
    assert texts(page, ".diff mark") == ["30", "25"]
    page.locator(".panel").first.hover()
    assert page.locator(".lane.dim title").all_text_contents() == ["spare"]


def test_the_keyboard_filters_and_reaches_a_rules_history(used, visit):
    page = visit(used)
    page.get_by_label("Find a rule", exact=True).focus()
    page.keyboard.type("PAGE never")
    assert texts(page, "#grid .pager span") == ["1–1 of 1"]
    for key in (*["Tab"] * 7, "Enter"):  # past three menus and three headings
        page.keyboard.press(key)
    assert texts(page, ".fragment[open] > summary:focus b") == ["style::words"]


def test_both_themes_fit_a_narrow_screen(used, visit):
    page = visit(used, color_scheme="dark", viewport={"width": 340, "height": 700})
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == DARK
    page.get_by_role("button", name="Dark theme", pressed=True).click()
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_each_empty_section_names_the_command_that_fills_it(project, visit):
    project.kei("report")
    page = visit(project)
    commands = {"broken": "install", "trends": "install", "findings": "check", "commits": "run"}
    commands |= dict.fromkeys(("sessions", "agents", "grid", "history"), "build")
    for section, command in commands.items():
        assert f"kei {command}" in texts(page, f"#{section} .empty")[0]
    assert "%" not in page.locator("main").inner_text()


def test_ten_thousand_rules_by_sixty_agents_are_drawn_a_page_at_a_time(project, visit):
    for file in range(100):
        rules = (f"- Always name part {file}x{number}y.\n" for number in range(100))
        project.write(f"rules/r{file:02}.md", "## Parts\n\n" + "".join(rules))
    for agent in range(60):
        project.write(f"_manifests/a{agent:02}.toml", manifest(f"a{agent:02}", f"r{agent:02}::*"))
    project.kei("build")
    write_dashboard(project.workspace)
    page = visit(project)
    grid = page.locator("#grid")
    grid.locator(".pager [data-step='1']").click()
    assert texts(grid, ".pager span") == ["16–30 of 10,000"]
    assert grid.locator("td.agent").count() == 30
    grid.locator("input").fill("59x99y")
    assert texts(grid, "th.agent") == ["a59"]
    grid.locator("[name=agent]").select_option(label="No agent")
    assert texts(grid, ".pager span") == ["Nothing matches."]
    grid.locator("input").fill("")
    grid.locator("[name=level]").select_option("source")
    assert texts(grid, ".pager span") == ["1–15 of 40"]


def test_the_overview_answers_a_team_leads_questions(example, visit):
    page = visit(example)
    assert texts(page, "#commit-violations .headline") == ["7 of the last 20 commits"]
    assert texts(page, "#commit-violations .trend") == [
        "falling 0 of the newest 10, 7 of the 10 before"
    ]
    assert texts(page, "#commit-violations li b") == ["4×", "3×"]
    assert texts(page, "#commit-violations li code")[0] == "datetime.utcnow()"
    assert texts(page, "#agent-violations .headline") == ["14 violations of 2 rules"]
    assert texts(page, "#agent-violations .trend")[0].startswith("no clear change 3 in the 7 days")
    cells = texts(page, "[data-list=broken-by-agents] td")
    assert cells[:4] == ["12", "12", "12 of 12", "10 → 1 falling"]
    assert texts(page, "#trends .legend b") == ["14", "0", "7", "13"]


def test_the_overview_agrees_with_kei_audit_or_says_why_not(either, visit):
    page, audit = visit(either), either.json("audit")
    rules = [rule for rule in audit["rules"] if not rule["source"].startswith("brands/")]
    enforced = sum(rule["status"] == "enforced" for rule in rules)
    assert f"{enforced} of {len(rules):,} rules" in texts(page, "#enforcement .headline")[0]
    fragments = len(either.json("list", "fragments"))
    assert f"{len(audit['rules']):,} rules in {fragments} fragments" in texts(page, "#totals")[0]
    tokens = sorted((tool["tokens"] for tool in audit["context"]["tools"]), reverse=True)
    assert texts(page, ".tools b") == [f"{count:,}" for count in tokens]
    page.locator("[data-filter='status=enforced']").click()
    assert texts(page, "#grid .pager span")[0].endswith(f" of {enforced}")
    assert set(texts(page, "#grid td .mark")) == {"enforced"}


def test_the_rules_that_reach_no_agent_are_counted_and_listed(either, visit):
    page = visit(either)
    [unused] = either.json("sql", "SELECT sum(rules) AS rules FROM unheld_fragments")
    assert texts(page, "#unused-rules b") == [f"{unused['rules']:,}"]
    page.locator("#unused-rules").click()
    assert texts(page, "#grid .pager span")[0].endswith(f" of {unused['rules']:,}")
    assert set(texts(page, "#grid td.n")) == {"none"}


def test_a_failing_agent_and_a_fixed_finding_are_marked(example, visit):
    page = visit(example)
    [failure] = texts(page, "#failures li")
    assert failure.startswith("docs-writer _manifests/docs-writer.toml:6 unknown key 'colour'")
    assert texts(page, "#agents [data-item] th")[0].startswith("docs-writer failing")
    assert texts(page, ".grid th.failing") == ["docs-writer"]
    assert texts(page, "#open-findings")[0].endswith(" 1 fixed")
    page.locator("#findings summary", has_text="simply").click()
    marks = texts(page, "#findings .found .mark")
    assert (marks[0], marks[-1]) == ("open", "fixed")
    assert texts(page, "q.fixed") == ["Simply"]


def test_every_table_sorts_with_the_keyboard(either, visit):
    page = visit(either)
    assert page.locator("thead th:not(.agent, :has(button))").count() == 0
    agents = either.json("sql", "SELECT agent, tokens FROM agent_sizes ORDER BY tokens DESC, agent")
    names, sizes = "#agents [data-item] th b", "#agents [data-item] td:last-child"
    original = texts(page, names)
    heading = page.locator("#agents thead th").last
    heading.locator("button").focus()
    for order, rows in (("descending", agents), ("ascending", agents[::-1])):
        page.keyboard.press("Enter")
        assert heading.get_attribute("aria-sort") == order
        shown = [text.split()[0] for text in texts(page, sizes)]
        assert shown == [f"{row['tokens']:,}" for row in rows[:12]]
    page.keyboard.press("Space")
    assert (texts(page, names), heading.get_attribute("aria-sort")) == (original, None)
    page.locator("#agents thead button").first.press("Enter")
    assert texts(page, names) == sorted(row["agent"] for row in agents)[:12]
    for _ in range(2):
        page.locator("#grid").get_by_role("button", name="Agents", exact=True).press("Enter")
    assert texts(page, "#grid td.n")[0] == "none"


def test_code_spans_are_rendered_and_can_be_searched_for(either, visit):
    page = visit(either)
    query = (
        "SELECT statement FROM rules WHERE source NOT LIKE 'brands/%' AND statement LIKE '%`%`%'"
    )
    statement = either.json("sql", f"{query} ORDER BY id")[0]["statement"]
    page.locator("#grid input").fill(statement)
    assert statement.replace("`", "") in texts(page, ".grid tbody p")
    assert statement.split("`")[1] in texts(page, ".grid tbody code")


def test_sixty_agents_fit_the_window_a_page_at_a_time(real, visit):
    page = visit(real, viewport={"width": 1280, "height": 900})
    seen = texts(page, "th.agent")
    assert texts(page, ".column-pager span") == [f"Agents 1–{len(seen)} of 60."]
    assert page.evaluate("document.documentElement.scrollWidth") == 1280
    assert page.locator(".grid thead th").first.bounding_box()["width"] > 300
    for label in page.locator("th.agent:visible span").all():
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
    while (button := page.get_by_role("button", name="Next agents")).is_enabled():
        button.click()
        seen += texts(page, "th.agent")
    assert seen == [agent["name"] for agent in real.json("list", "agents")]
    page.locator("#grid td button:visible").first.click()
    assert texts(page, ".holders dt") == [", ".join(seen)]
    page.locator("[name=agent]").select_option(label=seen[-1])
    assert texts(page, "th.agent")[0] == seen[-1]


def test_back_and_reload_keep_the_place_and_the_theme(either, visit):
    def describe():
        return texts(page, "#grid [data-item], #grid [role=status], #history [open] > summary")

    def wait_for(place, position):
        page.wait_for_function("y => Math.abs(scrollY - y) < 2", arg=position)
        assert describe() == place
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == DARK

    page = visit(either, color_scheme="light")
    page.get_by_role("button", name="Dark theme").click()
    page.locator("nav").get_by_role("link", name="Rules", exact=True).click()
    page.locator("#grid input").fill("e")
    page.locator("#grid thead button").first.click()
    page.locator("#grid .pager [data-step='1']").click()
    link = page.locator("#grid a.id:visible").last
    link.focus()
    in_grid = describe(), page.evaluate("scrollY")
    link.press("Enter")
    in_history = describe(), page.evaluate("scrollY")
    assert (in_history[0][:-1], page.url.endswith("#history")) == (in_grid[0], True)
    page.reload()
    wait_for(*in_history)
    page.go_back()
    wait_for(*in_grid)
    page.reload()
    wait_for(*in_grid)
    page.go_forward()
    wait_for(*in_history)


def test_the_sections_of_a_rulebook_fit_a_narrow_screen(either, visit):
    page = visit(either, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
