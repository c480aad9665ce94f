import pytest

from kei_pipeline.navigate.architectures.agent_tools import build_agent_tools
from kei_pipeline.navigate.facts.email_plan import EmailPlan
from kei_pipeline.navigate.tools import build_brand_tools
from kei_pipeline.sources.brands.blueprints import read_blueprint
from tests.navigate.fernway import ref, rule, token, token_bindings

FONT, FONT_RULE = "tok_fernway_body_font", "rule_fernway_font"


@pytest.fixture
def tools(fernway, load):
    in_email = [{"when": {"surface": "email"}, "value": "Arial"}]
    fernway.add(
        token("house_font", "Avenir", token_type="font"),
        token("body_font", ref("house_font"), token_type="font", variants=in_email),
        rule(
            "font",
            f"Use {FONT}. " + "It reads well. " * 30,
            **token_bindings(body__font="body_font"),
        ),
    )
    blueprint = read_blueprint(fernway.project.root / "blueprints/bulbs.json", "bulbs.json")
    return build_agent_tools(fernway.project.workspace, EmailPlan(load(), blueprint))


def test_a_listed_rule_is_one_short_line(tools, fernway, load):
    lines = tools["query_rules"].call({})["rules"]
    assert "rule_fernway_button_fill [hard; section_type=cta] Buttons are Moss." in lines
    assert "rule_fernway_print_bleed [hard; content_type=print] Leave 3 mm of bleed." in lines
    assert max(map(len, lines)) < 250
    full = build_brand_tools(fernway.project.workspace, load())["query_rules"].call({})["rules"]
    assert [line.split()[0] for line in lines] == [row["id"] for row in full]
    (old,) = tools["get_rules"].call({"ids": ["rule_fernway_old_margin"]})["rules"]
    assert "not in force" in old


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("resolve_token", {"token_id": FONT}),
        ("query_tokens", {"key_contains": "body_font"}),
        ("search_tokens", {"query": "body_font", "k": 1}),
        ("get_entity", {"id": FONT}),
        ("get_entity", {"id": FONT_RULE}),
        ("get_rules", {"ids": [FONT_RULE]}),
        ("get_rules", {"ids": [FONT_RULE], "view": "full"}),
    ],
)
def test_a_token_has_its_value_for_the_email(tools, name, arguments):
    text = str(tools[name].call(arguments))
    assert ("Arial" in text, "Avenir" in text, "$ref" in text) == (True, False, False)


def test_a_tool_with_nothing_to_read_is_not_offered(tools):
    assert "resolve_token" in tools
    assert not {"list_templates", "rules_for_template", "rules_for_subtype"} & tools.keys()
