import re
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import pytest

from kei_pipeline.navigate.brand.knowledge import load_brand
from kei_pipeline.navigate.runs.brief import render_design_briefs
from kei_pipeline.navigate.runs.runner import NavigationOptions, navigate_without_saving
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.sources.brands.blueprints import read_blueprint
from kei_pipeline.workspace import open_workspace
from tests.navigate.fernway import SECTIONS, rule, section_selector, when
from tests.support import skip_or_fail

MARKUP = "<script>document.title = 'ran'</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def run(fernway):
    fernway.add(
        rule("a", "Body text is 12px.", True), rule("b", f"Body text is 16px. {MARKUP}", True)
    )
    fernway.plan([SECTIONS[1] | {"copy_outline": "Try Frenway.", "headline": MARKUP}, SECTIONS[2]])
    fernway.run()
    return fernway.project.root / "run"


def test_markdown_puts_conflicts_and_findings_first_and_resolves_tokens(run):
    text = (run / "brief.md").read_text(encoding="utf-8")
    assert [line for line in text.splitlines() if line.startswith("## ")] == [
        "## Contents",
        "## Conflicts",
        "## Copy findings",
        "## 1. Offer",
        "## 2. Closing",
        "## Header and footer",
        "## Every section",
        "## Rules that may apply",
    ]
    assert "**`#FFFFFF`** (on dark backgrounds)" in text
    assert MARKUP not in text


@pytest.fixture
def page(run):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        skip_or_fail("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 375, "height": 800})
        page.goto((run / "brief.html").as_uri())
        yield page


@pytest.mark.slow
def test_the_page_shows_swatches_and_text_as_text_at_any_width(page):
    assert page.locator(".dispute .figure").all_inner_texts() == ["12px", "16px"]
    assert page.locator("#copy del").inner_text() == "Frenway"
    assert page.locator(".plan h3").inner_text() == MARKUP
    swatch = page.locator("#section-2 .rule .colour i").first
    assert swatch.evaluate("e => getComputedStyle(e).backgroundColor") == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    targets = page.locator("nav a").evaluate_all("links => links.map(a => a.hash)")
    assert {page.locator(target).count() for target in targets} == {1}


@pytest.mark.slow
def test_on_paper_conflicts_keep_their_text_and_must_is_the_darkest_badge(page, tmp_path):
    if not shutil.which("pdftotext"):
        skip_or_fail("needs Poppler")
    pdf = tmp_path / "brief.pdf"
    page.pdf(path=pdf, prefer_css_page_size=True)  # without backgrounds, as browsers print

    def run_poppler(*command):
        return subprocess.run(command, capture_output=True, check=True).stdout

    assert b"(A4)" in run_poppler("pdfinfo", pdf)
    text = " ".join(run_poppler("pdftotext", "-raw", pdf, "-").decode().split())
    assert "Header and footer" in text.partition("CONTENTS")[2].partition("These rules")[0]
    conflict = text.partition("These rules disagree")[2].partition("Copy findings")[0]
    assert "Body text is 12px." in conflict
    assert "Body text is 16px." in conflict

    boxes = run_poppler("pdftotext", "-bbox", "-l", "1", pdf, "-").decode()
    _, size, _, pixels = run_poppler("pdftoppm", "-gray", "-r", "72", "-l", "1", pdf).split(
        b"\n", 3
    )
    width = int(size.split()[0])

    def brightness(word):
        box = re.search(f"<word ([^>]*)>{word}<", boxes)[1]
        left, top, right, bottom = (round(float(n)) for n in re.findall(r"[\d.]+", box))
        area = [pixels[y * width + x] for y in range(top, bottom) for x in range(left, right)]
        return sum(area) / len(area)

    assert brightness("MUST") < 128 < brightness("Default") < brightness("Guidance")


def read_chapters(text):
    return dict(chapter.split("\n", 1) for chapter in text.split("\n## ")[1:])


def write_brief(fernway):
    fernway.run()
    return fernway.project.read("run/brief.md")


def list_links(fernway):
    """Return the links that leave the page, which must be the same in both briefs."""
    links = set(re.findall(r"\]\(([^#][^)]*)\)", write_brief(fernway)))
    assert links == set(re.findall('href="([^#][^"]*)"', fernway.project.read("run/brief.html")))
    return links


@pytest.mark.parametrize(
    "state", [{"approved": False}, {"approved": "false"}, {"status": "draft"}], ids=str
)
def test_only_approved_templates_are_linked_from_the_folder_of_the_run(fernway, state):
    header = {"fills_section_types": ["top_matter"]}
    fernway.add(
        {"id": "tpl_fernway_a", "name": "Plain", "file": "templates/a (1).mjml", **header},
        {"id": "tpl_fernway_b", "name": "Festive", **header, **state},
        {"id": "tpl_fernway_c", "name": "Retired", "status": "deprecated", **header},
    )
    for name in ("a (1)", "tpl_fernway_b", "tpl_fernway_c"):
        fernway.project.write(f"brands/fernway/templates/{name}.mjml", name)
    (link,) = list_links(fernway)
    assert (fernway.project.root / "run" / unquote(link)).read_text(encoding="utf-8") == "a (1)"
    text = fernway.project.read("run/brief.md")
    assert f"[Plain]({link})" in read_chapters(text)["Header and footer"]
    offered, _, unapproved = text.partition("Not approved")
    assert "Festive" in unapproved
    assert "Festive" not in offered
    assert "Retired" not in text


def test_an_asset_is_linked_only_on_the_web_or_in_the_folder_of_the_brand(fernway):
    addresses = [
        "https://example.com/leaf(1).png", "leaf.svg", "missing.svg", "javascript:alert(1)",
        "data:text/html,x", "//example.com/a.png", "../../blueprints/bulbs.json", "a\0b", 7,
    ]  # fmt: skip
    fernway.add(*({"id": f"ast_fernway_n{n}", "uri": uri} for n, uri in enumerate(addresses)))
    fernway.project.write("brands/fernway/assets/leaf.svg", "<svg/>")
    assert list_links(fernway) == {
        "https://example.com/leaf%281%29.png",
        "../brands/fernway/assets/leaf.svg",
    }


def test_ids_become_words_but_text_to_copy_is_kept(fernway):
    literals = '"see top_matter", utm_source, {{first_name}}, leaf_icon.png and fernway.com'
    text = f"Set cta.button.fill to tok_fernway_moss (ribbon.fill) in top_matter. Keep {literals}."
    fernway.add(
        rule("top_matter_links", text), rule("x", "Be kind.", **when(content_tag="gift_box"))
    )
    relation = {"src_rule_id": "rule_fernway_friendly", "dst_rule_id": "rule_fernway_left_aligned"}
    note = "rule_fernway_friendly differs in end_matter for dtp_patient"
    fernway.file("groups/relations.json", [relation | {"relation": "conflicts", "note": note}])
    brief = re.sub("<sub>.*?</sub>", "", write_brief(fernway))
    assert f"Set CTA button fill to `#1F4D2E` in header. Keep {literals}." in brief
    assert "“Friendly” differs in footer for patients" in brief
    assert "_" not in brief.replace(literals, "")


def test_a_table_in_a_rule_stays_a_table(fernway):
    fernway.add(rule("sizes", "Use these.\n| Text | Size |\n|--|--|\n| <b> | 9pt |\nNo others."))
    table = "| Text | Size |\n|---|---|\n| \\<b\\> | 9pt |"
    assert f"Use these.\n\n{table}\n\nNo others." in write_brief(fernway)
    assert "<td>&lt;b&gt;</td><td>9pt</td>" in fernway.project.read("run/brief.html")


def test_header_and_footer_rules_are_grouped(fernway):
    fernway.add(
        rule("logo", "Show the logo.", **section_selector("top_matter")),
        rule("footer_address", "Give our address."),
    )
    chapters = read_chapters(write_brief(fernway))
    headings = re.findall("^#+ (.*)", chapters["Header and footer"], re.MULTILINE)
    assert headings == ["Header", "Logo", "Footer", "Footer locked", "Footer address"]
    assert "Footer" not in chapters["Every section"]


def test_a_section_shows_its_highlights_and_reasons_and_unknown_rules_are_apart(fernway):
    fernway.run()
    workspace = open_workspace(fernway.project.root)
    with open_workspace_store(workspace) as store:
        kb = load_brand(store, "fernway")
    blueprint = read_blueprint(workspace.root / "blueprints/bulbs.json", "bulbs.json")
    result = navigate_without_saving(workspace, kb, blueprint, NavigationOptions())
    friendly, aligned = "rule_fernway_friendly", "rule_fernway_left_aligned"

    def vary(section_id, choice):
        if choice.item == aligned:
            return choice._replace(reason="applies if content tag is long_text", uncertain=True)
        return choice._replace(reason=f"{section_id} talks") if choice.item == friendly else choice

    packs = {
        name: pack._replace(taken=tuple(vary(name, choice) for choice in pack.taken))
        for name, pack in result.resolved.packs.items()
    }
    highlighted = {"offer": {friendly: "it sells"}, "closing": {friendly: "it ends", aligned: "x"}}
    resolved = replace(result.resolved, packs=packs, highlighted=highlighted)
    chapters = read_chapters(render_design_briefs(replace(result, resolved=resolved))["brief.md"])
    assert "Friendly" not in chapters["1. Hero"]
    assert "Why: It sells" in chapters["2. Offer"].partition("rules that matter here")[2]
    certain, _, uncertain = chapters["3. Closing"].partition("Check whether these apply")
    assert "Why: It ends" in certain
    assert "Left aligned" in uncertain
    assert "Hero: hero talks · Offer: offer talks" in chapters["Every section"]
    assert "Left aligned" not in chapters["Every section"]
    assert "Applies if the content includes: long text" in chapters["Rules that may apply"]


@pytest.mark.parametrize("name", ["brief.md", "brief.html", "result.json"])
def test_a_file_that_no_run_wrote_is_not_replaced(fernway, name):
    fernway.project.write(f"run/{name}", '{"notes": "mine"}')
    assert f"run/{name}: was edited, or was not written by" in fernway.run(exit_code=2).stderr
    assert fernway.project.read(f"run/{name}") == '{"notes": "mine"}'


def test_a_brief_is_replaced_until_somebody_edits_it(fernway, run):
    brief = run / "brief.md"
    brief.write_bytes(brief.read_bytes().replace(b"\n", b"\r\n"))
    fernway.run()
    brief.write_text(
        brief.read_text(encoding="utf-8") + "Ask legal about the offer.\n", encoding="utf-8"
    )
    fernway.run(exit_code=2)
    assert "Ask legal" in brief.read_text(encoding="utf-8")
