"""Which pairs of rules contradict each other, and which only seem to."""

import pytest

from kei_pipeline.navigate.brand.conflicts import find_brand_rule_conflicts
from tests.navigate.fernway import ref, rule, section_selector, token, token_bindings, when
from tests.sources.brands.test_read import read

MOSS, CLAY, SAND = "#1F4D2E", "#B8481C", "#F4EFE4"
COLOURS = [
    token(name, value, token_type="color")
    for name, value in (("moss", MOSS), ("clay", CLAY), ("sand", SAND))
]


def sets(text, path, *values, **facets):
    tokens = {colour["value"]["default"]: colour["id"] for colour in COLOURS}
    assignments = [
        {"element_path": path} | ({"token_id": tokens[v]} if v in tokens else {"value": v})
        for v in values
    ]
    return {"rule_text": text, "effect": {"assignments": assignments}, **facets}


def count_conflicts(*rules, tokens=()):
    entities = [rule(f"r{n}", "", True) | facets for n, facets in enumerate(rules)]
    kb = read(*entities, *COLOURS, *tokens)[1]
    return len(find_brand_rule_conflicts(kb, kb.rules))


BODY = sets("Body text is 16px.", "body.size", "16px")
HEADLINE = sets("Headlines are Moss.", "headline.color", MOSS)
PADDING = sets("Every section has 32px 24px of padding.", "section.padding", "32px 24px")
FONT = sets("Use Alder.", "body.font", "Alder, Georgia, serif")
RADIUS = sets("Buttons have 4px corners.", "cta.button.radius", "4px", **section_selector("cta"))
STOPS = sets("The gradient runs from Moss to Clay.", "hero.background", MOSS, CLAY)
PANEL = sets("A Field Note is a Sand panel.", "panel.background", SAND)


def headline(text, **facets):
    return sets(text, "headline.color", CLAY, **facets)


def body(text, value):
    return sets(text, "body.size", value)


AGREEING = {
    "the same list": (STOPS, STOPS),
    "overlapping lists": (STOPS, sets("Use Clay or Sand.", "hero.background", CLAY, SAND)),
    "a list and a value": (STOPS, sets("The hero is Sand.", "hero.background", SAND)),
    "a choice in the text": (HEADLINE, headline("Headlines are Clay or Moss.")),
    "a permission": (HEADLINE, headline("Headlines may be Clay.")),
    "a prohibition": (HEADLINE, headline("Never set headlines in Clay.")),
    "a section's own value": (HEADLINE, headline("It is Clay.", **section_selector("hero"))),
    "a tag's own value": (HEADLINE, headline("It is Clay.", **when(content_tag="sale"))),
    "a campaign's own value": (HEADLINE, headline("It is Clay.", **when(campaign="spring"))),
    "a kind of section": (PADDING, sets("Use 48px.", "section.hero.padding", "48px")),
    "a modifier": (HEADLINE, headline("Receipt headlines are Clay.")),
    "a place": (HEADLINE, headline("In renewal notices, headlines are Clay.")),
    "a place after the value": (HEADLINE, headline("Headlines are Clay inside a coupon.")),
    "a condition": (HEADLINE, headline("Headlines are Clay, if stock is low.")),
    "a background": (HEADLINE, headline("On dark panels, headlines are Clay.")),
    "a second clause": (BODY, body("Body text is 16px on desktop and 14px on mobile.", "14px")),
    "another medium": (BODY, body("In print, body text is 10px.", "10px")),
    "a variety": (RADIUS, sets("Secondary buttons have 8px corners.", "button.radius", "8px")),
    "two components": (PANEL, sets("A Weather Box is a Moss panel.", "panel.background", MOSS)),
    "a component in two sections": (
        sets("It is 160px.", "seal.width", "160px", **section_selector("intro")),
        sets("It is 90px.", "seal.width", "90px", **section_selector("chart")),
    ),
    "a component in the footer": (
        sets("The seal is 160px.", "seal.width", "160px"),
        sets("In the footer, the seal is 90px.", "seal.width", "90px"),
    ),
    "an introduction": (HEADLINE, headline("Tips go in a Field Note. Its headline is Clay.")),
    "the selector's element": (HEADLINE, headline("Use Clay.", selector={"element_path": "tip"})),
    "a minimum": (BODY, body("Body text is at least 14px.", "14px")),
    "a negated minimum": (BODY, body("Never set body text below 14px.", "14px")),
    "a minimum after the value": (BODY, body("Body text is 14px or larger.", "14px")),
    "a maximum in the path": (BODY, sets("Keep to 18px.", "body.max_size", "18px")),
    "a range": (BODY, body("Body text is 14–18px.", "14–18px")),
    "rem": (BODY, body("Body text is 1rem.", "1rem")),
    "another unit": (BODY, body("Body text is 12pt.", "12pt")),
    "rgb": (HEADLINE, sets("So.", "headline.color", "rgb(31, 77, 46)")),
    "a weight": (sets("So.", "h1.weight", "Bold"), sets("So.", "h1.font_weight", 700)),
    "a keyword": (sets("So.", "h1.case", "ALL CAPS"), sets("So.", "h1.case", "uppercase")),
    "a description": (sets("So.", "icon.style", "outline"), sets("So.", "icon.style", "line art")),
    "a shorter stack": (FONT, sets("So.", "body.font", "'Alder'")),
    "a font of the stack": (FONT, sets("So.", "body.font", "Georgia")),
    "a fallback": (FONT, sets("The fallback is Arial.", "body.font", "Arial")),
    "longhand": (PADDING, sets("So.", "section.padding", "32px 24px 32px 24px")),
    "one side": (PADDING, sets("So.", "section.padding_left", "24px")),
}
CONTRADICTING = {
    "a colour": (HEADLINE, headline("Check that all headlines are Clay.")),
    "a reason": (HEADLINE, headline("Headlines are Clay, so that they stand out on mobile.")),
    "another spelling": (HEADLINE, sets("Headings are Clay.", "headings.colour", CLAY)),
    "the element's section": (RADIUS, sets("Buttons have 8px corners.", "button.radius", "8px")),
    "a section in the path": (
        sets("The hero headline is Moss.", "hero.headline.color", MOSS),
        headline("The headline is Clay.", **section_selector("hero")),
    ),
    "one component": (
        sets("Tips go in a Sand note.", "note.background", SAND, **when(content_tag="tip")),
        sets("Notes are Clay.", "note.fill", CLAY),
    ),
    "no exceptions": (
        sets("Headlines are Moss, without exception.", "headline.color", MOSS),
        headline("It is Clay.", **section_selector("hero")),
    ),
    "the default kind": (PADDING, sets("News (default): 12px.", "section.news.padding", "12px")),
    "under a minimum": (BODY, body("Body text is at least 18px.", "18px")),
    "outside a range": (BODY, body("Body text is 12-14px.", "12-14px")),
    "the usual case": (BODY, body("Body text is 18px on desktop and 14px on mobile.", "18px")),
    "in email": (BODY, body("In every email, body copy must be 14px.", "14px")),
    "a font": (FONT, sets("Body text is set in Verdana.", "body.font_family", "Verdana")),
    "a weight": (sets("So.", "h1.weight", "Bold"), sets("So.", "h1.weight", 400)),
    "the bottom": (PADDING, sets("So.", "section.padding", "32px 24px 8px")),
}


@pytest.mark.parametrize("name", AGREEING)
def test_rules_that_can_both_be_followed_do_not_conflict(name):
    assert count_conflicts(*AGREEING[name]) == 0


@pytest.mark.parametrize("name", CONTRADICTING)
def test_rules_that_cannot_both_be_followed_conflict(name):
    assert count_conflicts(*CONTRADICTING[name]) == 1


@pytest.mark.parametrize(
    ("facets", "count"),
    [
        ({}, 1),
        ({"scope": "campaign:spring"}, 0),
        ({"key": "coupon.headline.color", "element_paths": ["coupon.headline.color"]}, 0),
        ({"variants": [{"when": {"background_group": "dark"}, "value": ref("moss")}]}, 0),
        ({"variants": [{"when": {"surface": "email"}, "value": ref("moss")}]}, 0),
        ({"variants": [{"when": {"surface": "print"}, "value": ref("moss")}]}, 1),
    ],
)
def test_a_token_can_state_the_case(facets, count):
    other = {"rule_text": "Headlines are Clay.", **token_bindings(headline__color="own")}
    assert count_conflicts(HEADLINE, other, tokens=[token("own", ref("clay"), **facets)]) == count
