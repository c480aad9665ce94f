import pytest

from tests.navigate.fernway import SECTIONS, rule, section_selector, token, when


@pytest.mark.parametrize(
    ("slug", "places"),
    [
        ("left_aligned", ["email"]),
        ("button_fill", ["closing"]),
        ("offer_terms", ["offer"]),
        ("icon_style", ["offer"]),
        ("ribbon_colour", ["hero"]),
        ("footer_locked", ["email"]),
        ("chart_axes", []),
        ("spring_colours", []),
        ("trade_tone", []),
        ("print_bleed", []),
        ("old_margin", []),
    ],
)
def test_each_rule_is_placed_by_the_facts(fernway, slug, places):
    assert fernway.find_placements(slug) == places


@pytest.mark.parametrize(
    ("facets", "places"),
    [
        (when(background_group="dark"), ["hero", "closing"]),
        (when(background_group=["dark", "light"]), ["email"]),
        (when(background_group="white"), ["offer"]),
        (when(background_token="tok_fernway_moss"), ["hero", "closing"]),
        (when(position_in_email="last_content_section"), ["closing"]),
        (when(position_in_email="first", background_group="light"), []),
        (when(adjacent_section_state="populated_section_above"), ["offer", "closing"]),
        (when(content_tag="bulbs"), ["hero"]),
        (when(content_tag="tulip_bulbs"), ["hero?"]),
        (when(content_tag=None), ["email"]),
        (when(theme="festive"), ["email?"]),
        (when(breakpoint=480, first_mention=True), ["email"]),
        (
            section_selector("cta")
            | {"constraint_type": "cardinality", "effect": {"per": "email"}},
            ["email"],
        ),
    ],
)
def test_predicates_decide_where_a_rule_applies(fernway, facets, places):
    fernway.add(rule("x", "Mind this.", **facets))
    assert fernway.find_placements("x") == places


@pytest.mark.parametrize(
    ("given", "places"),
    [
        (rule("x", "Icons sit above their labels."), ["offer"]),
        (rule("x", "Keep them small.", rule_class="iconography"), ["offer"]),
        (rule("x", "Keep it short.", selector={"element_path": "button.label"}), ["closing"]),
        (rule("x", "Headlines and buttons are bold."), ["email"]),
        (rule("x", "Use plain words, in buttons too."), ["email"]),
        (
            rule("x", "Buttons own gold.", effect={"subject": "gold", "reserved_for": "cta"}),
            ["email"],
        ),
        (rule("x", "The ribbon may frame a button."), ["hero", "closing"]),
        (rule("x", "Charts need a source.", hard=True), ["hero?", "closing?"]),
        (rule("x", "Buttons and links are Moss."), ["email"]),
        (rule("x", "Buttons, links and captions are Moss."), ["email"]),
        (rule("x", "Links are Moss.", rule_class="cta"), ["email"]),
        (rule("x", "Icon headlines and body are small."), ["offer"]),
        (rule("x", "Headlines above icons are small."), ["offer"]),
        (rule("x", "An icon's header is bold."), ["offer"]),
        (rule("x", "The header icon is Moss."), ["email"]),
        (rule("x", "Do not use shadows or gradients."), ["email"]),
        (rule("x", "Gradients are not permitted."), ["email"]),
        (rule("x", "Gradients are not used behind text."), []),
    ],
)
def test_a_rule_without_a_selector_is_placed_by_its_subject(fernway, given, places):
    fernway.add(given)
    assert fernway.find_placements("x") == places


def test_facts_come_from_flags_then_blueprint_fields_then_blueprint_text(fernway):
    fernway.plan(audience=None, email_summary="Spring Sale news for physicians.")
    assert (
        fernway.find_placements("spring_colours")
        == fernway.find_placements("trade_tone")
        == ["email"]
    )
    fernway.plan(email_summary="Spring Sale news for physicians.", campaign="none")
    assert fernway.find_placements("spring_colours") == fernway.find_placements("trade_tone") == []
    assert fernway.find_placements("spring_colours", "--campaign", "Spring Sale") == ["email"]
    assert fernway.find_placements("trade_tone", "--audience", "hcp") == ["email"]


def test_a_stated_tag_applies_to_its_section_or_to_the_email(fernway):
    fernway.add(rule("x", "Credit the grower.", **when(content_tag="partner")))
    fernway.plan([SECTIONS[0], SECTIONS[1] | {"content_tags": ["Partner"]}])
    assert fernway.find_placements("x") == ["offer"]
    assert fernway.find_placements("x", "--content-tag", "partner") == ["email"]


def test_unknown_is_never_treated_as_no(fernway):
    fernway.plan(audience=None)
    assert fernway.find_placements("trade_tone") == ["email?"]
    assert fernway.find_placements("chart_axes", "--design-concept", "off") == ["email?"]


def test_a_class_is_unknown_until_the_plan_names_a_layout(fernway):
    fernway.add(*({"id": f"sub_fernway_c{n}", "name": f"Block {n} Column"} for n in (1, 2)))
    fernway.add(rule("x", "Stack on mobile.", content_sub_type_ids=["sub_fernway_c2"]))
    layouts = {"a": "A two-column row.", "b": "A single column.", "c": "Plain."}
    fernway.plan([{"section_id": name, "design_concept": text} for name, text in layouts.items()])
    assert fernway.find_placements("x") == ["a", "c?"]


def test_a_superseded_rule_is_excluded(fernway):
    fernway.add(rule("centred", "Text is centred.", supersedes="rule_fernway_left_aligned"))
    left_out = fernway.navigate()["sections"][0]["excluded_rules"]
    why = "superseded by rule_fernway_centred"
    assert {"id": "rule_fernway_left_aligned", "why": why} in left_out


@pytest.mark.parametrize("facets", [{"evaluation_scope": "email"}, {"rule_class": "assembly"}])
def test_a_device_that_starts_both_id_and_text_overrides_an_email_wide_facet(fernway, facets):
    fernway.add(*(rule(slug, "Icons are 48px.", **facets) for slug in ("icon_size", "sizes")))
    assert (fernway.find_placements("icon_size"), fernway.find_placements("sizes")) == (
        ["offer"],
        ["email"],
    )


@pytest.mark.parametrize("path", ["corner.radius", "accent.fill"])
def test_a_visual_property_is_not_a_device(fernway, path):
    slug = path.replace(".", "_")
    fernway.add(token("x", "4px", element_paths=[path]), rule(slug, "Keep to it."))
    assert fernway.find_placements(slug) == ["email"]


def test_a_graphic_asset_defines_a_device_regardless_of_colour_and_side(fernway):
    sprig = {"id": "ast_fernway_sprig_left_moss_2", "asset_type": "svg_shape"}
    fernway.add(sprig, rule("sprig_size", "Keep it small."))
    fernway.plan([SECTIONS[0] | {"design_concept": "A sprig in the corner."}, SECTIONS[2]])
    assert fernway.find_placements("sprig_size") == ["hero"]


@pytest.mark.parametrize(("copy", "places"), [("Only £6.", ["b"]), ("Soon.", ["email?"])])
def test_a_tag_in_the_summary_is_unknown_unless_a_section_has_it(fernway, copy, places):
    fernway.add(rule("x", "Mind this.", **when(content_tag="price")))
    sections = [{"section_id": "a"}, {"section_id": "b", "copy_outline": copy}]
    fernway.plan(sections, email_summary="Gives the new price.")
    assert fernway.find_placements("x") == places


def test_people_that_readers_are_referred_to_are_not_the_audience(fernway):
    fernway.plan(audience=None, email_summary="Urges readers to talk to dermatologists.")
    assert fernway.navigate()["facts"]["audience"] is None


@pytest.mark.parametrize(("copy", "places"), [("Button: Buy", ["b"]), ("Buy.", ["a?", "b?"])])
def test_a_section_has_no_button_if_only_other_sections_mention_one(fernway, copy, places):
    outlines = {"a": "Bulbs are in.", "b": copy}
    fernway.plan([{"section_id": name, "copy_outline": text} for name, text in outlines.items()])
    fernway.add(rule("x", "Buttons are round.", **section_selector("cta")))
    assert fernway.find_placements("x") == places


def test_a_gift_card_is_not_a_callout(fernway):
    fernway.add(rule("x", "Callouts are Moss."))
    fernway.plan([SECTIONS[0] | {"copy_outline": "Send a gift card."}, SECTIONS[2]])
    assert fernway.find_placements("x") == []


def test_bullets_in_the_copy_are_a_list(fernway):
    fernway.add(rule("x", "Bullets are square."))
    fernway.plan([SECTIONS[0] | {"copy_outline": "New:\n- Tulips\n- Crocuses"}, SECTIONS[2]])
    assert fernway.find_placements("x") == ["hero"]


def test_rules_that_supersede_each_other_are_reported_and_both_kept(fernway):
    fernway.add(*(rule(a, "Mind this.", supersedes=f"rule_fernway_{b}") for a, b in ("ab", "ba")))
    assert "rule_fernway_a -> rule_fernway_b" in fernway.run().stderr
    assert fernway.find_placements("a") == fernway.find_placements("b") == ["email"]


@pytest.mark.parametrize(
    "text", ["Don’t use ribbons.", "Ribbons aren't allowed.", "Ribbons mustn't be used."]
)
def test_a_ban_with_a_contraction_applies_to_every_section(fernway, text):
    fernway.add(rule("x", text))
    assert fernway.find_placements("x") == ["email"]


def test_a_negated_background_is_ignored(fernway):
    fernway.add(rule("x", "Text is pale.", **when(background_group="dark")))
    fernway.plan(
        [{"section_id": "a", "design_concept": "White panel. Don't use a dark background."}]
    )
    assert fernway.find_placements("x") == []
