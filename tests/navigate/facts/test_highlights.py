"""A guess never costs a hard rule its delivery, and a rule is highlighted where it matters."""

import json

import pytest

from tests.navigate.fernway import SECTIONS, rule, rule_slugs, section_selector, token, when


def place(fernway, *flags):
    """Return where the rule `x` is delivered, and where it is highlighted."""
    places = fernway.find_placements("x", *flags)
    sections = json.loads(fernway.project.read("run/result.json"))["sections"]
    return places, [s["section_id"] for s in sections if "x" in rule_slugs(s["highlighted_rules"])]


@pytest.mark.parametrize(
    ("facets", "expected"),
    [
        (when(content_tag="bulbs"), (["email"], ["hero"])),
        (when(content_tag="health_claim"), (["email?"], [])),
        (when(campaign="yule"), (["email?"], [])),
        ({"rule_class": "iconography"}, (["email"], ["offer"])),
        (section_selector("other.recipe"), (["email?"], [])),
        (section_selector("cta"), (["closing"], [])),
        (when(content_tag="chart"), (["hero?", "closing?"], [])),
    ],
)
def test_a_hard_rule_is_excluded_only_on_a_stated_fact(fernway, facets, expected):
    fernway.add(rule("x", "Mind this.", hard=True, **facets))
    assert place(fernway) == expected


@pytest.mark.parametrize("facets", [section_selector("cta"), {"rule_class": "cta"}])
def test_a_section_that_does_not_mention_a_button_keeps_the_hard_rules_for_one(fernway, facets):
    fernway.add(rule("x", "Keep each button short.", hard=True, **facets))
    fernway.plan([{"section_id": "a", "design_concept": "A wide photo."}, SECTIONS[2]])
    assert place(fernway) == (["email"], ["closing"])


def test_a_stated_campaign_or_audience_excludes_a_hard_rule_but_a_guessed_one_does_not(fernway):
    fernway.add(rule("x", "Mind this.", hard=True, **when(campaign="yule")))
    assert fernway.find_placements("x", "--campaign", "none") == []
    fernway.plan(audience=None, email_summary="A patient-facing email.")
    assert fernway.find_placements("trade_tone") == ["email?"]


def test_a_clinical_fact_may_be_an_efficacy_claim(fernway):
    fernway.add(rule("x", "Qualify it.", hard=True, **section_selector("efficacy")))
    fernway.add(rule("y", "Box it.", hard=True, **section_selector("safety")))
    fernway.plan(
        [s | {"clinical_fact_covered": "Eases pain", "section_summary": "News."} for s in SECTIONS]
    )
    assert (fernway.find_placements("x"), fernway.find_placements("y")) == (["email?"], [])


def test_each_section_keeps_its_own_answer(fernway):
    fernway.add(rule("x", "Mind this.", hard=True, **when(content_tag="bulbs")))
    entries = [
        next(entry for entry in section["email_wide_rules"] if entry["id"].endswith("_x"))
        for section in fernway.navigate()["sections"]
    ]
    assert [entry.get("unknown", False) for entry in entries] == [False, True, True]
    assert entries[0]["why"] == "content tag is bulbs"


@pytest.mark.parametrize(
    ("given", "sections"),
    [
        (
            rule(
                "x",
                "Use these sizes.\n\n| Part | Size |\n|---|---|\n| Icon | 9 |\n| Big icon | 12 |",
            ),
            ["offer"],
        ),
        (
            rule(
                "x",
                "Say where bulbs come from.",
            ),
            [],
        ),
        (rule("x", "Use plain words, in buttons too.", rule_class="voice_tone"), ["closing"]),
        (rule("x", "Use plain words."), []),
    ],
)
def test_a_rule_is_highlighted_by_its_whole_text(fernway, given, sections):
    fernway.add(given)
    assert place(fernway) == (["email"], sections)


def test_a_section_may_use_another_word_than_the_rule(fernway):
    fernway.add(rule("x", "Name no person.", **when(content_tag="testimonial")))
    fernway.plan([*SECTIONS, {"section_id": "praise", "section_summary": "A gardener's review."}])
    assert fernway.find_placements("x") == ["praise?"]


def test_a_first_mention_is_in_one_section(fernway):
    fernway.add(rule("x", "Write Evergrow® in full.", **when(first_mention=True)))
    copy = {"a": "Hello.", "b": "Meet Evergrow.", "c": "Buy Evergrow."}
    fernway.plan([{"section_id": name, "copy_outline": text} for name, text in copy.items()])
    assert fernway.find_placements("x") == ["b"]


@pytest.mark.parametrize(
    ("concept", "places"),
    [
        ("A wave along the top.", ["a"]),
        ("Wave Blue background.", []),
        ("Plain, and it leads into the wave section below.", []),
        ("Plain. The next section has a wave.", []),
    ],
)
def test_a_colour_or_a_neighbouring_section_is_not_a_device(fernway, concept, places):
    fernway.add(token("wave_blue", "#0000FF", token_type="color"), rule("x", "Waves are thin."))
    fernway.plan([{"section_id": "a", "design_concept": concept}, SECTIONS[2]])
    assert fernway.find_placements("x") == places


def test_a_garden_shop_has_no_health_care_topics(fernway):
    fernway.add(rule("x", "The administration of the shop is our own."))
    assert fernway.find_placements("x") == ["email"]


def scope(fernway, cues, **options):
    """Answer the request of `kei brand scope` with these cues for the rule `x`."""
    command = ("brand", "scope", "--brand", "fernway", "--model", "folder:asked")
    (waiting,) = fernway.project.json(*command)["pending"]
    answer = {"rules": [{"id": "rule_fernway_x", "cues": cues}, {"id": "other", "cues": 3}]}
    fernway.project.write(waiting.removeprefix("waiting for "), json.dumps(answer))
    return fernway.project.json(*command, **options)


def test_a_model_scopes_a_rule_once_and_later_runs_need_no_model(fernway):
    fernway.add(rule("x", "Say how deep to plant."))
    assert place(fernway) == (["email"], [])
    assert scope(fernway, ["seed", "bulb"])["scoped"] == ["rule_fernway_x"]
    assert place(fernway) == (["email"], ["hero"])

    path = "brands/fernway/scopes.toml"
    fernway.project.write(path, fernway.project.read(path).replace('"bulb"', '"Sunday"'))
    assert place(fernway) == (["email"], ["offer"])
    fernway.add(rule("x", "Say how deep to dig."))
    assert "run `kei brand scope`" in fernway.run().stderr
    assert place(fernway) == (["email"], [])


def test_cues_in_a_rule_meet_its_tag(fernway):
    fernway.add(rule("x", "Mind this.", cues=["[percent]", "APR"], **when(content_tag="loan_rate")))
    copy = {"a": "A loan.", "b": "Only 5.4% APR."}
    fernway.plan([{"section_id": name, "copy_outline": text} for name, text in copy.items()])
    assert fernway.find_placements("x") == ["b"]


def test_a_rule_with_an_empty_list_of_cues_is_for_every_section_alike(fernway):
    text = "Use plain words, in buttons too."
    fernway.add(rule("x", text, rule_class="voice_tone", cues=[]))
    assert place(fernway) == (["email"], [])


def test_a_mistake_in_the_scopes_file_is_named(fernway):
    fernway.project.write("brands/fernway/scopes.toml", "\n[rule_fernway_x]\ncue = []\n")
    assert "scopes.toml:2: unknown key 'cue'" in fernway.run(exit_code=2).stderr


def test_a_score_counts_highlights_and_warns_of_a_partial_run(fernway):
    fernway.add(rule("x", "Mind this.", hard=True, **when(content_tag="bulbs")))
    sections = [{"section_id": s["section_id"], "targeted": []} for s in SECTIONS]
    sections[0]["targeted"] = ["rule_fernway_x"]
    fernway.project.write("labels.json", json.dumps({"sections": sections}))
    fernway.run()
    scores = fernway.project.json("score", "run")
    assert (scores["targeted"]["recall"], scores["targeted_or_highlighted"]["recall"]) == (0, 1)
    assert fernway.project.kei("score", "run").stderr == ""
    fernway.run("--sections", "hero")
    assert "no rules for offer, closing" in fernway.project.kei("score", "run").stderr


def test_the_brief_does_not_doubt_a_rule_in_the_section_that_is_known_to_need_it(fernway):
    fernway.add(rule("x", "Mind the planting depth.", hard=True, **when(content_tag="bulbs")))
    fernway.run()
    before_rule = fernway.project.read("run/brief.md").partition("Mind the planting depth.")[0]
    assert before_rule.rpartition("\n### ")[2].startswith("Email-wide rules that matter here")


def test_scoping_says_what_it_waits_for_and_that_a_brand_is_out_of_date(fernway):
    fernway.run()
    fernway.project.write("brands/fernway/rules/rule_fernway_x.json", "{")
    result = fernway.project.kei("brand", "scope", "--brand", "fernway", "--model", "folder:asked")
    assert "Waiting for 1 answer; then run the same command again" in result.stdout
    assert "rule_fernway_x.json" in result.stderr
