from dataclasses import asdict, replace

import pytest

from kei_pipeline.navigate.finalize import SectionRuleSubmissionTool, record_moves_between_sections
from kei_pipeline.navigate.navigator import (
    NavigationJob,
    NavigatorOutput,
    NavigatorSectionOutput,
    build_section_rule_pack,
)
from kei_pipeline.navigate.runs.runner import NavigationOptions, navigate_blueprint
from kei_pipeline.navigate.select import select_brand_rules
from kei_pipeline.navigate.tools import ToolCallError
from kei_pipeline.records import PackItemChoice
from kei_pipeline.sources.brands.blueprints import read_blueprint
from tests.navigate.fernway import rule, rule_slugs, when


def ids(*slugs):
    return [f"rule_fernway_{slug}" for slug in slugs]


def excluding(*slugs):
    others = ("chart_axes", "ribbon_colour", "spring_colours", "trade_tone", "print_bleed")
    return dict.fromkeys(ids(*others, *slugs), "not here")


GOOD = {
    "targeted_rule_ids": ids("button_fill"),
    "email_wide_rule_ids": ids("friendly"),
    "section_type_mapping": ["cta"],
    "excluded": excluding(),
}


@pytest.fixture
def job(fernway, load):
    blueprint = read_blueprint(fernway.project.root / "blueprints/bulbs.json", "bulbs.json")
    return NavigationJob(fernway.project.workspace, load(), blueprint, blueprint.sections)


def test_mandatory_and_hard_footer_rules_are_added(job):
    finalizer = SectionRuleSubmissionTool(job, job.sections[2])
    accepted = finalizer.tool.call(GOOD | {"rationale": {ids("friendly")[0]: "x" * 300}})
    assert accepted["auto_included_email_wide"] == ids("footer_locked", "left_aligned")
    assert (
        PackItemChoice("rule_fernway_friendly", "x" * 200, shared=True)
        in finalizer.output.pack.taken
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"section_type_mapping": ["poster"]}, "unknown section types: poster"),
        ({"targeted_rule_ids": ids("nothing")}, "unknown rule ids: rule_fernway_nothing"),
        ({"targeted_rule_ids": ids("friendly")}, "more than one bucket: rule_fernway_friendly"),
        ({"targeted_rule_ids": ids("old_margin")}, "no longer in force"),
        ({"targeted_rule_ids": [], "email_wide_rule_ids": []}, "no rule is included"),
        ({"targeted_rule_ids": "all"}, "bad arguments"),
        ({"excluded": {"rule_fernway_chart_axes": " "}}, "no reason"),
        ({"excluded": excluding("left_aligned")}, "left_aligned is mandatory"),
        ({"excluded": excluding("footer_locked")}, "footer_locked is mandatory"),
        ({"targeted_rule_ids": [], "excluded": excluding("button_fill")}, "because it applies"),
        ({"targeted_rule_ids": [], "section_type_mapping": []}, "reason: rule_fernway_button_fill"),
    ],
)
def test_a_rejection_states_the_problem(job, change, message):
    finalizer = SectionRuleSubmissionTool(job, job.sections[2])
    with pytest.raises(ToolCallError, match=message):
        finalizer.tool.call(GOOD | change)
    assert finalizer.output.pack is None


def test_a_rule_that_is_not_hard_can_be_excluded_with_a_reason(job):
    finalizer = SectionRuleSubmissionTool(job, job.sections[2])
    finalizer.tool.call(GOOD | {"email_wide_rule_ids": [], "excluded": excluding("friendly")})
    assert PackItemChoice("rule_fernway_friendly", "not here") in finalizer.output.pack.left_out


def test_a_hard_rule_that_may_apply_to_the_whole_email_cannot_be_excluded(fernway, job, load):
    fernway.add(rule("sale_terms", "State the end date.", True, **when(theme="festive")))
    finalizer = SectionRuleSubmissionTool(replace(job, kb=load()), job.sections[2])
    assert finalizer.list_mandatory_rules()["rule_fernway_sale_terms"].answer == "unknown"
    with pytest.raises(ToolCallError, match="sale_terms is mandatory"):
        finalizer.tool.call(GOOD | {"excluded": excluding("sale_terms")})


def test_each_move_is_reported(job):
    def describe(moves):
        return {
            m["id"].removeprefix("rule_fernway_"): (m["submitted_as"], m["moved_to"]) for m in moves
        }

    offer, closing = (SectionRuleSubmissionTool(job, section) for section in job.sections[1:])
    reply = offer.tool.call(
        {
            "targeted_rule_ids": ids("offer_terms", "left_aligned"),
            "email_wide_rule_ids": [],
            "section_type_mapping": [],
            "excluded": excluding("friendly"),
        }
    )
    added = {"icon_style": ("omitted", "targeted"), "footer_locked": ("omitted", "email_wide")}
    assert describe(reply["moved_rules"]) == added
    closing.tool.call(GOOD)
    output, _ = record_moves_between_sections([offer.output, closing.output])
    assert describe(map(asdict, output.moves)) == added | {
        "left_aligned": ("targeted", "email_wide"),
        "friendly": ("excluded", "email_wide"),
    }
    assert output.moves[-1].why == "email-wide in closing"


def test_contradicting_mandatory_rules_are_not_both_forced_in(fernway, job, load):
    fernway.add(rule("a", "Body text is 12px.", True), rule("b", "Body text is 16px.", True))
    finalizer = SectionRuleSubmissionTool(replace(job, kb=load()), job.sections[2])
    with pytest.raises(ToolCallError, match="mandatory"):
        finalizer.tool.call(GOOD | {"excluded": excluding("a", "b")})
    finalizer.tool.call(
        GOOD | {"excluded": excluding("a"), "targeted_rule_ids": ids("button_fill", "b")}
    )
    assert "rule_fernway_a" not in finalizer.output.pack.items


@pytest.mark.parametrize(("chosen", "delivered"), [((), {"a", "b"}), (("b",), {"b"})])
def test_an_omitted_side_is_not_forced_in_and_the_conflict_is_shown(fernway, chosen, delivered):
    fernway.add(rule("a", "Body text is 12px.", True), rule("b", "Body text is 16px.", True))

    def navigator(job):
        finalizer = SectionRuleSubmissionTool(job, job.sections[0])
        finalizer.tool.call(GOOD | {"email_wide_rule_ids": ids("friendly", *chosen)})
        return NavigatorOutput("x", (finalizer.output,))

    workspace, options = fernway.project.workspace, NavigationOptions(sections=("closing",))
    run = navigate_blueprint(
        workspace, workspace.root / "blueprints/bulbs.json", options, navigator
    )
    result = run.result.as_json()
    assert result["sections"][0]["auto_included_email_wide"] == ids("footer_locked", "left_aligned")
    assert rule_slugs(result["email_wide_rules"]) & {"a", "b"} == delivered
    assert [conflict["rules"] for conflict in result["conflicts"]] == [ids("a", "b")]


def test_the_default_navigators_answer_is_accepted(job):
    for output in select_brand_rules(job).sections:
        accepted = SectionRuleSubmissionTool(job, output.section).tool.function(
            [choice.item for choice in output.pack.taken if not choice.shared],
            [choice.item for choice in output.pack.taken if choice.shared],
            list(output.section_types),
            {choice.item: choice.reason for choice in output.pack.left_out},
        )
        assert accepted["auto_included_email_wide"] == []


def test_a_rule_has_one_bucket_across_sections_and_a_failure_is_isolated(fernway):
    def navigator(job):
        left = {"rule_fernway_left_aligned": "mine"}
        outcomes = (
            NavigatorSectionOutput(job.sections[0], build_section_rule_pack("hero", left, {})),
            NavigatorSectionOutput(job.sections[1], build_section_rule_pack("offer", {}, left)),
            NavigatorSectionOutput(job.sections[2], None, "gave up"),
        )
        return NavigatorOutput("x", outcomes)

    workspace = fernway.project.workspace
    run = navigate_blueprint(
        workspace, workspace.root / "blueprints/bulbs.json", NavigationOptions(), navigator
    )
    result = run.result.as_json()
    hero, offer, closing = result["sections"]
    assert [(e["id"], e["voted_by"]) for e in result["email_wide_rules"]] == [
        ("rule_fernway_left_aligned", ["offer"])
    ]
    assert (rule_slugs(hero["targeted_rules"]), rule_slugs(offer["targeted_rules"])) == (
        set(),
        {"icon_style"},
    )
    why_not = {entry["id"]: entry["why"] for entry in hero["excluded_rules"]}
    assert why_not["rule_fernway_friendly"].startswith("not chosen by the navigator")
    assert (closing["error"], result["stats"]["sections_ok"]) == ("gave up", 2)
