"""The example's email, through the command, git, the baseline and the API."""

import json
from pathlib import Path

import pytest

import kei_pipeline
from kei_pipeline.app.freshness import WorkspaceInputs
from kei_pipeline.errors import KeiError
from kei_pipeline.workspace import open_workspace

DOCUMENTS = Path(__file__).parents[1] / "sources/brands/documents"
EXAMPLE = Path(__file__).parents[2] / "data"
EMAIL = "emails/early-lanes.mjml"
PLAN = "blueprints/early-lanes.json"
FAULTS = [(22, "image_accessibility"), (23, "brand_name"), (38, "palette_only")]
SETTING = '[check.emails]\ntidepool = ["emails"]\n'


@pytest.fixture
def shop(project):
    for folder in ("brands", "emails", "blueprints"):
        project.copy(EXAMPLE / folder, folder)
    project.write("kei.toml", "")
    return project


def faults(report):
    return [(f["line"], f["ruleId"].removeprefix("rule_tidepool_")) for f in report["findings"]]


def check(project, *arguments):
    return project.json("check", "--no-model", *arguments)


def test_findings_cite_brand_rules_and_untested_rules_are_unchecked(shop):
    report = check(shop, EMAIL, "--brand", "tidepool")
    assert faults(report) == FAULTS
    assert 0 < report["coverage"] < 0.5
    shop.kei("check", EMAIL, "--brand", "tidepool", "--no-model", "--fail-on", "guard", exit_code=1)
    for name in ("sarif", "github"):
        output = shop.kei("check", EMAIL, "--brand", "tidepool", "--no-model", "--format", name)
        assert "#1A73E8 is not one of the brand's colours" in output.stdout


def test_without_a_brand_the_report_says_so(shop):
    report = check(shop, EMAIL)
    assert (report["findings"], report["coverage"]) == ([], 0)
    assert "brand rules were not applied" in report["unchecked"][0]["reason"]


def test_approved_templates_have_no_findings(shop):
    assert faults(check(shop, "brands/tidepool/templates", "--brand", "tidepool")) == []


@pytest.mark.parametrize("marker", ["<!-- Timetable -->", '<mj-raw id="timetable" />', ""])
def test_a_blueprint_adds_the_rules_of_each_section(shop, marker):
    shop.write(EMAIL, shop.read(EMAIL).replace("<!-- Timetable -->", marker))
    assert faults(check(shop, EMAIL, "--blueprint", PLAN)) == sorted(
        [*FAULTS, (29, "timetable_closing_line")]
    )


def test_a_campaign_colour_belongs_only_in_its_campaign(shop):
    plan = json.loads(shop.read(PLAN))
    shop.write(PLAN, json.dumps(plan | {"campaign": "summer_splash"}))
    assert (19, "summer_splash_hero_background") in faults(check(shop, EMAIL, "--blueprint", PLAN))
    shop.write(
        EMAIL, shop.read(EMAIL).replace('background-color="#0B3C5D"', 'background-color="#FFD23F"')
    )
    assert 19 not in dict(faults(check(shop, EMAIL, "--blueprint", PLAN)))
    shop.write(PLAN, json.dumps(plan | {"campaign": "none"}))
    assert 19 in dict(faults(check(shop, EMAIL, "--blueprint", PLAN)))


def test_a_section_that_is_not_found_gets_a_warning(shop):
    shop.write(EMAIL, shop.read(EMAIL).replace("<!-- CTA -->", "").replace("Save your lane", "Go"))
    (warning,) = check(shop, EMAIL, "--blueprint", PLAN)["warnings"]
    assert "'cta'" in warning["message"]


def test_comments_feedback_and_the_baseline_silence_findings(shop):
    image = '<mj-image src="swimmer.jpg" />'
    shop.write(
        EMAIL, shop.read(EMAIL).replace(image, f"{image} <!-- kei-ignore rule_tidepool_image* -->")
    )
    name, _ = check(shop, EMAIL, "--brand", "tidepool")["findings"]
    shop.kei("feedback", name["id"], "wrong")
    shop.kei("check", EMAIL, "--brand", "tidepool", "--no-model", "--update-baseline")
    shop.kei("check", EMAIL, "--no-model", "--update-baseline")  # it did not look for them
    report = check(shop, EMAIL, "--brand", "tidepool")
    assert (report["findings"], report["silenced"]) == (
        [],
        {"comment": 1, "baseline": 1, "feedback": 1},
    )


def test_the_setting_gives_the_brand_to_a_plain_check_and_to_git(shop):
    shop.write("kei.toml", SETTING)
    assert faults(check(shop)) == FAULTS
    shop.commit("Add the email")
    shop.write(EMAIL, shop.read(EMAIL).replace("12 places", "12 customers"))
    shop.git("add", "-A")
    assert faults(check(shop, "--staged")) == [(31, "call_people_swimmers")]
    shop.commit("Edit the email")
    assert faults(check(shop, "--commit", "HEAD")) == [(31, "call_people_swimmers")]


def test_an_unknown_brand_is_an_error(shop):
    assert (
        "no brand 'tidepol'" in shop.kei("check", EMAIL, "--brand", "tidepol", exit_code=2).output
    )
    shop.write("kei.toml", SETTING.replace("tidepool", "tidepol"))
    result = shop.kei("check", "--no-model", "--fail-on", "guard", exit_code=2)
    assert "[check.emails]: no brand 'tidepol'" in result.output


def test_the_setting_cannot_name_files_outside_the_workspace(shop):
    shop.write("kei.toml", SETTING.replace('"emails"', '"../elsewhere"'))
    assert "outside the workspace" in shop.kei("check", EMAIL, "--no-model").output


def test_the_api_checks_files_and_texts(shop):
    book = kei_pipeline.open_workspace(shop.root)
    assert faults(book.check(EMAIL, brand="tidepool", use_model=False)) == FAULTS
    assert len(faults(book.check_text(shop.read(EMAIL), blueprint=PLAN, use_model=False))) == 4


def test_the_user_may_name_a_blueprint_outside_the_workspace(shop):
    outside = str(EXAMPLE / PLAN)
    assert len(faults(check(shop, EMAIL, "--blueprint", outside))) == 4
    with pytest.raises(
        KeiError, match="outside the workspace"
    ):  # an agent's path is not the user's
        kei_pipeline.open_workspace(shop.root).check(EMAIL, blueprint=outside, use_model=False)


@pytest.mark.parametrize(
    ("setting", "flags", "count"),
    [(SETTING, (), 3), ("", ("--brand", "tidepool"), 3), ("", ("--blueprint", PLAN), 4)],
)
def test_fix_asks_the_fixer_about_brand_findings(shop, setting, flags, count):
    shop.write("kei.toml", setting)
    result = shop.json("fix", EMAIL, "--no-model", "--fixer", "folder:asked", *flags)
    assert result["before"]["findings"] == count
    (request,) = shop.root.glob("asked/*.request.md")
    assert "#1A73E8 is not one of the brand's colours" in request.read_text("utf-8")


def test_the_pipeline_notices_an_edit_to_an_email_or_to_the_scopes(shop):
    def versions():
        inputs = WorkspaceInputs(open_workspace(shop.root))
        return inputs.hash_checked_files(), inputs.hash_brands()

    shop.write("kei.toml", SETTING)
    emails, brands = versions()
    shop.write(EMAIL, shop.read(EMAIL).replace("TidePool", "Tidepool"))
    assert versions()[0] != emails
    assert versions()[1] == brands
    shop.write("brands/tidepool/scopes.toml", "[rule_tidepool_brand_name]\ncues = []\n")
    assert versions()[1] != brands


@pytest.mark.parametrize("bible", ["crumb.pdf", "crumb.docx"])
def test_a_document_and_a_markdown_blueprint_give_a_brief_and_a_check(project, bible):
    project.write(bible, (DOCUMENTS / bible).read_bytes())
    project.write("plan.md", "# Spring\n\nNew loaves.\n\n## Hero\n\nA rye loaf is £4.\n")
    project.write("a.html", '<body><p id="hero" style="color:#FF0000">A rye loaf</p></body>')
    project.kei("brand", "build", bible, "--no-model")
    project.kei("navigate", "--blueprint", "plan.md", "--no-model", "--out", "run")
    brief = project.read("run/brief.md")
    assert "Spring\n\nNew loaves.\n" in brief
    assert "#### Allergens\n\n**Must.** Every section that names a loaf" in brief
    assert "##" not in project.read("run/brief.html")
    (finding,) = check(project, "a.html", "--blueprint", "plan.md")["findings"]
    assert (finding["quote"], finding["ruleId"]) == ("#FF0000", "rule_crumb_passage_palette")


def test_cues_alone_do_not_give_a_section_the_background_of_a_component(shop):
    path = "brands/tidepool/rules/rule_tidepool_summer_splash_hero_background.json"
    rule = json.loads(shop.read(path))
    del rule["applies_when"]
    rule["selector"] = {"section_types": ["other.ticket"]}
    rule["effect"]["assignments"][0]["element_path"] = "section.background"
    plan = json.loads(shop.read(PLAN))
    plan["content_blueprint"][0]["section_summary"] = "A voucher and a coupon."
    shop.write(path, json.dumps(rule | {"cues": ["voucher", "coupon"]}))
    shop.write(PLAN, json.dumps(plan))
    assert 19 not in dict(faults(check(shop, EMAIL, "--blueprint", PLAN)))
    plan["content_blueprint"][0]["design_concept"] = "A ticket."
    shop.write(PLAN, json.dumps(plan))
    assert 19 in dict(faults(check(shop, EMAIL, "--blueprint", PLAN)))
