import pytest

from kei_pipeline.navigate.runs.runner import NavigationOptions, navigate_blueprint
from tests.navigate.fernway import TERMS, Fernway, rule


def findings(fernway, copy, section="offer"):
    fernway.plan([{"section_id": section, "copy_outline": copy}])
    return [(f["kind"], f["quote"] or f["expected"]) for f in fernway.navigate()["copy_findings"]]


@pytest.mark.parametrize(
    ("copy", "found"),
    [
        (f"Buy now.\n{TERMS.replace(' to ', chr(10) + 'to  ')}", []),
        (TERMS.replace(" ", "\xa0"), []),
        ("Buy now.", [("missing", TERMS)]),
        ("Offer ends Sunday.", [("missing", "Prices include delivery to one address.")]),
        (TERMS.replace(". P", "; p"), [("near_miss", TERMS.replace(". P", "; p"))]),
        (TERMS.replace("one", "any"), [("near_miss", TERMS.replace("one", "any"))]),
    ],
)
def test_missing_and_nearly_correct_wording_is_reported(fernway, copy, found):
    assert findings(fernway, copy) == found


def test_wording_is_required_only_where_its_rule_applies(fernway):
    assert findings(fernway, "Buy now.", "hero") == []


@pytest.mark.parametrize("placeholder", ["[Name]", "{{name}}", "XX"])
def test_a_placeholder_and_an_ellipsis_match_anything(fernway, placeholder):
    wording = f"{placeholder} grows these for us… Stock may run out early."
    fernway.add(
        rule("x", "Credit.", constraint_type="verbatim_content", effect={"content": wording})
    )
    assert (
        findings(fernway, "A nursery grows these for us. Hurry. Stock may run out early.", "a")
        == []
    )


@pytest.mark.parametrize(
    ("copy", "quotes"),
    [
        ("Visit Fernway, FERNWAY's shop, or fernway.example.", []),
        ("Visit Frenway or ERNWAY.", ["Frenway", "ERNWAY"]),
        ("Visit fernway or FernWay.", ["fernway", "FernWay"]),
        ("A fern on the way to Norway, the fern way.", []),
        ("Visit Fern Way or Fern-Way.", ["Fern Way", "Fern-Way"]),
    ],
)
def test_wrong_forms_of_the_brand_name_are_reported(fernway, copy, quotes):
    assert findings(fernway, copy, "hero") == [("brand_name", quote) for quote in quotes]


def test_a_misspelling_that_a_rule_quotes_is_still_reported(fernway):
    fernway.add(rule("x", 'Write Fernway, never "Fernwey".'))
    assert findings(fernway, "Visit Fernwey.", "hero") == [("brand_name", "Fernwey")]


@pytest.mark.parametrize("text", ["The footer says why.", "Charts carry this line."])
def test_wording_for_the_footer_or_an_absent_device_is_not_required(fernway, text):
    fernway.add(rule("x", text, True, governance={"preferred_form": "You asked for this email."}))
    assert findings(fernway, "Buy now.", "hero") == []


@pytest.mark.parametrize("brand", ["blue-heron", "blue_heron", "blueheron"])
@pytest.mark.parametrize(
    ("copy", "quotes"),
    [
        ("Blue Heron is here. BLUE HERON's shop, Blue\nHeron, Blue Herons, blueheron.example", []),
        ("A heron in blue. Blue hero panel. Blue, heron grey. The Heron. Blue iron.", []),
        (
            "See Blue Herron, Bleu Heron or blue herron.",
            ["Blue Herron", "Bleu Heron", "blue herron"],
        ),
        ("See BlueHeron, Blue-Heron or Blue heron.", ["BlueHeron", "Blue-Heron", "Blue heron"]),
        ("Visit Bluheron or Blu Heron in May.", ["Bluheron", "Blu Heron"]),
    ],
)
def test_a_brand_name_of_several_words_is_checked_as_one_name(project, brand, copy, quotes):
    shop = Fernway(project, f"brands/{brand}")
    shop.add(rule("x", "Always write Blue Heron in full."))
    assert findings(shop, copy, "hero") == [("brand_name", quote) for quote in quotes]


@pytest.mark.parametrize(
    "text", ["Call it Garden Club Plus®.", "Garden Club Plus™ is ours.", "Say Garden Club Plus®."]
)
def test_a_trademark_of_several_words_is_one_name(fernway, text):
    fernway.add(rule("x", text))
    copy = "Garden Club Plus is free, plus tax. Join Garden Clob Plus or Garden club Plus."
    quotes = [quote for _, quote in findings(fernway, copy, "hero")]
    assert quotes == ["Garden Clob Plus", "Garden club Plus"]


def test_a_copy_finding_cites_its_rule_and_section(fernway):
    fernway.plan([{"section_id": "offer", "copy_outline": "Buy now."}])
    workspace = fernway.project.workspace
    run = navigate_blueprint(
        workspace, workspace.root / "blueprints/bulbs.json", NavigationOptions()
    )
    (finding,) = run.result.findings
    assert (finding.rule.id, finding.expected) == ("rule_fernway_offer_terms", TERMS)
    assert (finding.path, finding.section) == ("blueprints/bulbs.json", "offer")


def test_an_abbreviation_does_not_split_required_wording(fernway):
    wording = "Ask Dr. Moss about planting depth."
    fernway.add(rule("x", "Refer readers.", governance={"preferred_form": wording}))
    assert findings(fernway, "Ask Dr. Fern.", "hero") == [("missing", wording)]
