from itertools import permutations

import pytest

from tests.navigate.fernway import rule, section_selector, token, token_bindings, when

PADDINGS = (token("roomy", "32px"), token("tight", "12px 24px"), token("same", "32px 24px"))
ROOMY = rule(
    "roomy", "Sections breathe.", True, **token_bindings(section__padding__vertical="roomy")
)


def conflicts(fernway, exceptions=False):
    found = [c for c in fernway.navigate()["conflicts"] if c["is_exception"] == exceptions]
    return [(c["about"], c["values"], (c["winner"] or "").rpartition("_")[2]) for c in found]


def test_contradicting_values_are_shown_and_both_rules_are_marked(fernway):
    fernway.add(
        *PADDINGS,
        ROOMY,
        rule("tight", "Snug.", True, **token_bindings(section__padding="tight")),
    )
    assert conflicts(fernway) == [("section.padding.vertical", ["32px", "12px"], "")]
    result = fernway.navigate()
    entries = {entry["id"]: entry for entry in result["email_wide_rules"]}
    for one, other in permutations(("rule_fernway_roomy", "rule_fernway_tight")):
        assert entries[one]["conflicts_with"] == [other]
        assert "neither applies on section.padding.vertical" in entries[one]["why"]
        assert result["rules"][one]["bindings"][0]["conflicts_with"] == [other]
    assert "**see Conflicts** (this rule says 32px)" in fernway.project.read("run/brief.md")


@pytest.mark.parametrize(
    ("other", "winner"),
    [
        (rule("x", "Section padding is 12px.", True), ""),
        (rule("x", "Every section has 12 px vertical padding.", True, precedence=5), "x"),
        (rule("x", "Section padding is 12px."), ""),
        (rule("x", "Every section must have 12px of vertical padding."), ""),
        (rule("x", "Use 12px vertical padding in every section."), ""),
        (rule("x", "Snug.", **token_bindings(section__padding_vertical="snug")), ""),
        (rule("x", "Section padding is 12px.", hardness="soft_guidance"), "roomy"),
    ],
)
def test_only_precedence_or_soft_guidance_resolves_a_conflict(fernway, other, winner):
    fernway.add(token("snug", "12px"), *PADDINGS, ROOMY, other)
    assert conflicts(fernway) == [("section.padding.vertical", ["32px", "12px"], winner)]


@pytest.mark.parametrize(
    "facets",
    [
        token_bindings(section__padding="same"),
        token_bindings(section__card__padding="tight"),
        token_bindings(section__padding="tight") | section_selector("chart"),
        token_bindings(section__padding="tight") | when(breakpoint="mobile"),
        token_bindings(section__padding="tight") | {"status": "deprecated"},
    ],
)
def test_rules_that_agree_or_never_both_apply_do_not_conflict(fernway, facets):
    fernway.add(*PADDINGS, ROOMY | when(breakpoint="desktop"), rule("x", "Snug.", True, **facets))
    assert conflicts(fernway) == []


@pytest.mark.parametrize(
    ("relation", "text", "facets", "found", "exceptions"),
    [
        ("conflicts", "Centre it.", {}, [""], []),
        ("conflicts", "Centre it.", when(breakpoint="mobile"), [], []),
        ("overrides", "Centre a poem.", {}, [], ["x"]),
        ("overrides", "Centre it.", when(breakpoint="mobile"), [], []),
        ("mutually_exclusive", "Centre it.", {}, [""], []),
        ("mutually_exclusive", "When it is a poem, centre it.", {}, [], []),
    ],
)
def test_a_stated_relation(fernway, relation, text, facets, found, exceptions):
    fernway.add(
        rule("x", text, True, **facets), rule("y", "Keep left.", True, **when(breakpoint="desktop"))
    )
    if relation == "mutually_exclusive":
        fernway.add(rule("y", "Keep left."))
    ends = {"src_rule_id": "rule_fernway_x", "dst_rule_id": "rule_fernway_y"}
    fernway.file("groups/relations.json", [ends | {"relation": relation}])
    assert [winner for *_, winner in conflicts(fernway)] == found
    assert [winner for *_, winner in conflicts(fernway, exceptions=True)] == exceptions


def test_a_font_for_email_wins_over_the_one_that_it_replaces(fernway):
    fonts = (
        token(name.lower(), f"{name}, serif", token_type="font") for name in ("Alder", "Georgia")
    )
    swap = rule("swap", "Georgia replaces Alder.", content_types=["email"])
    fernway.add(*fonts, swap, rule("face", "Set all in Alder.", True, rule_class="typography"))
    assert conflicts(fernway) == []
    assert conflicts(fernway, exceptions=True) == [("font", ["Georgia", "Alder"], "swap")]


def test_a_rule_for_one_section_does_not_contradict_a_default(fernway):
    special = rule("x", "Body text is 18px.", **section_selector("hero"))
    fernway.add(rule("usual", "Body text is 16px."), special)
    assert conflicts(fernway) == []


@pytest.mark.parametrize(
    "text",
    ["Footer body text is 12px.", "Minimum body size is 12px.", "Body text is 14px on mobile."],
)
def test_a_size_for_another_case_does_not_conflict(fernway, text):
    fernway.add(rule("usual", "Body text is 16px."), rule("x", text))
    assert conflicts(fernway) == []


def test_an_override_decides_a_conflict(fernway):
    fernway.add(rule("a", "Body text is 16px."), rule("b", "Body text is 12px."))
    why = ("--brand", "fernway", "--why", "Too small")
    fernway.project.kei("brand", "override", "exclude", "rule_fernway_b", *why)
    assert conflicts(fernway) == []


@pytest.mark.parametrize(
    ("one", "other", "found"),
    [
        ("#FFF", "#ffffff", 0),
        ("0", "0px", 0),
        ("1.50em", "1.5em", 0),
        ("#FFF", "#FFF000", 1),
        ("1px", "10px", 1),
    ],
)
def test_two_spellings_of_one_value_do_not_conflict(fernway, one, other, found):
    for name, value in (("one", one), ("other", other)):
        fernway.add(token(name, value), rule(name, "So.", **token_bindings(body__style=name)))
    assert len(conflicts(fernway)) == found


@pytest.mark.parametrize("place", ["hero", "cta"], ids=["first section", "last section"])
@pytest.mark.parametrize(
    ("precedence", "mark", "value"),
    [(0, "In conflict", "**see Conflicts**"), (1, "Has exception", "**32px**")],
)
def test_an_email_wide_rule_shows_a_conflict_in_any_section(
    fernway, place, precedence, mark, value
):
    local = rule(
        "x", "Section padding is 12px.", True, precedence=precedence, **section_selector(place)
    )
    fernway.add(*PADDINGS, ROOMY | {"rule_text": "Sections breathe, with no exceptions."}, local)
    entries = {entry["id"]: entry for entry in fernway.navigate()["email_wide_rules"]}
    assert entries[ROOMY["id"]]["conflicts_with"] == [local["id"]]
    card = fernway.project.read("run/brief.md").partition("#### Roomy")[2].partition("<sub>")[0]
    assert mark in card
    assert value in card
