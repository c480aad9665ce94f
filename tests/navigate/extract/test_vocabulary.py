"""A brand's own audiences, the health-care vocabulary, and registries."""

import json
import re

import pytest

from kei_pipeline.navigate.extract import build_brands
from tests.navigate.extract.scripted import messages, rule

HEALTH_CARE_WORDS = re.compile(r"hcp|patient|caregiver|efficacy|affordability|mlr_claim")


def navigate(project, *flags, **fields):
    hero = {"order": 1, "section_id": "hero", "design_concept": "Plain."}
    project.write("plan.json", json.dumps({"content_blueprint": [hero], **fields}))
    return project.json("navigate", "--blueprint", "plan.json", "--no-model", *flags)


def is_delivered(result, rule_id):
    return rule_id in {entry["id"] for entry in result["email_wide_rules"]}


@pytest.fixture
def with_audiences(brand):
    brand.answers["catalogue-colour-0"] = {"audiences": ["Trade buyers", "members"]}
    brand.answers["rules-layout-0"]["rules"][0]["audience"] = "trade_buyers"
    assert brand.build()["warnings"] == []
    return brand


def test_another_trade_never_meets_the_health_care_vocabulary(brand):
    brand.build()
    files = (brand.project.root / "brands").rglob("*.*")
    texts = [*brand.prompts, *(file.read_text(encoding="utf-8") for file in files)]
    texts.append(brand.project.kei("navigate", "--help").stdout)
    assert HEALTH_CARE_WORDS.findall("\n".join(texts)) == []
    assert navigate(brand.project, email_summary="Ask your doctor.")["facts"]["audience"] is None


def test_a_health_care_bible_gets_its_vocabulary(brand):
    brand.edit("Never stack", "Show patients the Prescribing Information. Never stack")
    brand.build()
    for text in (brand.prompts[-1], brand.read("schema/brand_rule.md")):
        assert {"hcp", "mlr_claim"} <= set(HEALTH_CARE_WORDS.findall(text))
    assert "efficacy" in brand.read("schema/section_vocab.md")


def test_any_brand_may_use_a_health_care_term_and_gets_only_that_one(brand):
    brand.answers["rules-layout-0"]["rules"][0]["selector"] = {"section_types": ["safety"]}
    assert brand.build()["warnings"] == []
    assert "`safety`" in brand.read("schema/section_vocab.md")
    assert "efficacy" not in brand.read("schema/section_vocab.md")


def test_audiences_come_from_the_bible(with_audiences):
    project = with_audiences.project
    assert "audience (open: members, trade_buyers)" in with_audiences.prompts[-1]
    assert is_delivered(navigate(project, audience="Trade buyer"), "rule_acme_padding")
    assert not is_delivered(navigate(project, "--audience", "members"), "rule_acme_padding")
    guessed = navigate(project, email_summary="An email to our members about spring.")
    assert guessed["facts"]["audience"] == ["members"]


@pytest.mark.parametrize("name", ["dtp_patient", "hcp", "caregiver"])
def test_released_audiences_work_for_every_brand(with_audiences, name):
    assert navigate(with_audiences.project, "--audience", name)["facts"]["audience"] == [name]


def test_a_mistyped_audience_is_reported_and_excludes_nothing(with_audiences):
    project = with_audiences.project
    assert is_delivered(navigate(project, audience="membres"), "rule_acme_padding")
    command = ("navigate", "--blueprint", "plan.json", "--no-model")
    warning = "plan.json: unknown audience 'membres' is ignored; did you mean 'members'?"
    assert warning in project.kei(*command).output
    error = project.kei(*command, "--audience", "staff", exit_code=2).stderr
    assert "unknown audience 'staff'; acme has: members, trade_buyers" in error


def test_a_rule_can_use_an_audience_that_a_later_rule_adds(project):
    for name, audience in (("a", "staff"), ("b", "other.staff"), ("c", "staf")):
        fields = {"rule_text": f"Rule {name}.", "rule_class": "layout", "audience": audience}
        project.write(f"brands/acme/rules/rule_acme_{name}.json", json.dumps(fields))
    output = project.kei("build").output
    assert re.findall(r"rule_acme_(.)\.json: unknown audience", output) == ["c"]


def share(project, **discovered):
    project.write("brands/registries.json", json.dumps({"audiences": {"discovered": discovered}}))


def test_brands_share_a_registry_and_follow_its_changes(project):
    for name in ("acme", "zinc"):
        fields = {"rule_text": "Be brief.", "rule_class": "layout", "audience": "staff"}
        project.write(f"brands/{name}/rules/rule_{name}_brief.json", json.dumps(fields))
    for entry, warned in (({}, []), ({"brands": ["acme"]}, ["zinc"])):
        share(project, staff=entry)
        output = project.kei("build").output
        assert re.findall(r"rule_(\w+)_brief\.json: unknown audience", output) == warned


def test_a_build_offers_shared_terms_and_the_pipeline_follows_their_changes(brand):
    share(brand.project, staff={})
    brand.answers["rules-layout-0"]["rules"][0]["audience"] = "staff"
    assert brand.build()["warnings"] == []
    assert "audience (open: staff)" in brand.prompts[-1]
    share(brand.project, staff={}, guests={})
    (built,) = build_brands(brand.project.workspace)
    assert built.written == ("brands/acme/schema/brand_rule.md",)


@pytest.mark.parametrize("text", ["{", "[]", '{"audiences": {"discovered": ["staff"]}}'])
def test_an_invalid_shared_registry_is_named(brand, text):
    brand.build()
    navigate(brand.project)
    brand.project.write("brands/registries.json", text)
    output = brand.project.kei("navigate", "--blueprint", "plan.json", "--no-model").output
    assert output.count("brands/registries.json") == 1
    assert "its last valid version is used" in output
    error = brand.project.kei("brand", "build", brand.bible, "--no-model", exit_code=2).stderr
    assert "brands/registries.json" in error


def test_forbidden_terms_are_verified_against_the_passage(brand):
    brand.edit("Never stack two quotes.", "Never write Cheap or bargain.")
    brand.answers["rules-layout-0"]["rules"][1:] = [
        rule(
            slug,
            "Never write Cheap or bargain.",
            effect={"forbidden_terms": terms},
            governance={"verdict": "forbidden", "severity": "warn"},
        )
        for slug, terms in (("stated", ["cheap", "bargain"]), ("invented", "budget"))
    ]
    assert messages(brand.build()) == (
        "layout[0]: rule_acme_invented: marked as a draft: its passage does not contain 'budget'"
    )
    assert brand.entities("rules")["invented"]["effect"] == {"forbidden_terms": ["budget"]}
