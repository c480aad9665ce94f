"""The value of a token in a content type."""

import pytest

from kei_pipeline.navigate.brand.tokens import (
    resolve_rule_token_bindings,
    resolve_token_for_content_type,
    resolve_token_value,
)
from tests.navigate.fernway import ref, rule, token, token_bindings
from tests.sources.brands.test_read import read

REED = token("reed", "#2F7562", token_type="color", aliases=["Reed"])
FONTS = (
    token("alder", "Alder, serif", token_type="font"),
    token("alder_text", "Alder Text", token_type="font"),
    token("georgia", "Georgia, serif", token_type="font"),
)


def resolve(*entities, content_type="email"):
    kb = read(rule("any", "So."), *entities)[1]
    return resolve_token_for_content_type(kb, "tok_fernway_x", content_type)


def derived(op, amount=None):
    return {"derived_from": {"base_token_id": REED["id"], "op": op, "amount": amount}}


@pytest.mark.parametrize(
    ("value", "facets", "expected"),
    [
        (ref("reed"), derived("tint", 0.3), "#C1D6D0"),
        (ref("reed"), derived("tint", 30), "#C1D6D0"),
        ("#2f7562", derived("Tint", "30%"), "#C1D6D0"),
        (None, derived("tint_30"), "#C1D6D0"),
        ("30%", derived("tint"), "#C1D6D0"),
        ("Reed 30", derived("mix", 0.3), "#C1D6D0"),
        (ref("reed"), derived("lighten", 0.7), "#C1D6D0"),
        (ref("reed") | {"tint": 0.3}, {}, "#C1D6D0"),
        ("30% tint of Reed", {}, "#C1D6D0"),
        ("#2F7562 at 30% tint", {}, "#C1D6D0"),
        (ref("reed"), derived("tint", "1%"), "#FDFEFD"),
        (ref("reed"), derived("shade", 0.5), "#183B31"),
        (ref("reed"), derived("opacity", 0.3), "rgba(47, 117, 98, 0.3)"),
        ("#C0D5D0", derived("tint", 0.3), "#C0D5D0"),
        (ref("reed"), derived("tint", 300), "#2F7562"),
        (ref("reed"), derived("blur", 2), "#2F7562"),
    ],
)
def test_a_derived_colour_is_computed_unless_it_is_stated(value, facets, expected):
    tint = token("tint", value, token_type="color", **facets)
    assert resolve(REED, tint, token("x", ref("tint"))).default == expected


def test_an_opacity_stays_a_number_and_gives_its_colour():
    resolved = resolve(REED, token("x", 0.3, token_type="opacity", **derived("opacity", 0.3)))
    assert (resolved.default, resolved.colour_on_white) == (0.3, "#C1D6D0")


def test_a_length_is_scaled():
    source = {"base_token_id": "tok_fernway_step", "op": "multiply", "amount": 3}
    tokens = (token("step", "8px"), token("x", ref("step"), derived_from=source))
    assert resolve(*tokens).default == "24px"


@pytest.mark.parametrize(
    ("when", "default", "remaining"),
    [
        ({"surface": "email"}, "b", []),
        ({"content_type": ["web", "E-mail"]}, "b", []),
        ({"theme": "email_or_powerpoint"}, "b", []),
        ({"surface": "digital"}, "b", []),
        ({"surface": "print"}, "a", []),
        ({"surface": "email", "breakpoint": "mobile"}, "a", [{"breakpoint": "mobile"}]),
        ({"surface": "outlook_email"}, "a", [{"surface": "outlook_email"}]),
        ({"content_tag": "print"}, "a", [{"content_tag": "print"}]),
    ],
)
def test_the_variant_for_email_is_chosen_through_references(when, default, remaining):
    base = token("base", "a", variants=[{"when": when, "value": "b"}])
    resolved = resolve(base, token("x", ref("base")))
    assert (resolved.default, [v["when"] for v in resolved.variants]) == (default, remaining)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("In email, Georgia replaces Alder.", "Georgia, serif"),
        ("Emails use Georgia instead of Alder.", "Georgia, serif"),
        ("In email the substitute for Alder is Georgia.", "Georgia, serif"),
        ("Alder is not licensed for email, so use Georgia.", "Georgia, serif"),
        ("For email: Alder → Georgia.", "Georgia, serif"),
        ("In email, Georgia replaces Alder Text.", "Alder, serif"),
        ("In slides, Georgia replaces Alder.", "Alder, serif"),
        ("If an email client cannot load it, Georgia replaces Alder.", "Alder, serif"),
        ("Set email in Alder, with Georgia as the fallback.", "Alder, serif"),
    ],
)
def test_a_rule_replaces_a_font(text, expected):
    entities = (*FONTS, rule("swap", text), token("x", ref("alder")))
    assert resolve(*entities).default == expected
    assert resolve(*entities, content_type="print").default == "Alder, serif"


def test_a_binding_has_the_font_that_a_rule_about_email_gives_its_element():
    general = rule("face", "Headlines are Alder.", **token_bindings(headline__font="alder"))
    email = rule("mail", "Email takes Georgia.", **token_bindings(headline__font="georgia"))
    kb = read(*FONTS, general, email)[1]
    (binding,) = resolve_rule_token_bindings(kb, kb.rules[general["id"]])
    assert (binding["default"], binding["replaces"]) == ("Georgia, serif", "Alder, serif")
    assert resolve_token_value(kb, "tok_fernway_alder").default == "Alder, serif"
