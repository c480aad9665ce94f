"""Rules in many wordings, and emails in many styles. The expected findings are model-labelled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kei_pipeline.navigate.brand.knowledge import load_brand
from kei_pipeline.navigate.emails.checker import EmailChecker
from kei_pipeline.rulebook.open_store import open_synced_store
from tests.navigate.fernway import rule, section_selector, token, when

DESIGN = """## Look

Use only these colours: Moss #1F4D2E, Clay `#B5532A` and Ink (RGB 34, 34, 34). Moss may be tinted to
20% or 40%. Never use pure black #000000. Clay is never used for text.

In print our typeface is Garamond. Emails use Open Sans, with Arial as the fallback. Never use
Impact.

Headlines are 28px with a 34px line height, body text is 16/24px, and small print is 9pt.
Sections have 20px of padding. Buttons have 6px corners. An email is 600px wide.
"""


@pytest.fixture
def check(project):
    """Return a function that gives the quotes of the findings in a body, under some rules."""

    def run(body, *rules, tokens=(), whole=True):
        entities = [
            r if isinstance(r, dict) else rule(f"r{i}", r, rule_class="copy_editorial")
            for i, r in enumerate(rules)
        ]
        for folder, items in (("rules", entities), ("tokens", tokens)):
            for item in items:
                project.write(f"brands/fernway/{folder}/{item['id']}.json", json.dumps(item))
        with open_synced_store(project.workspace) as (store, _):
            run.checker = EmailChecker(load_brand(store, "fernway"))
        text = f"<html><body>{body}</body></html>" if whole else body
        run.findings = run.checker.check("a.html", text).findings
        return [finding.quote for finding in run.findings]

    return run


@pytest.mark.parametrize(
    ("markup", "quotes"),
    [
        ('<p style="color:#F0A;background:rgb(1, 2, 3)">a</p>', ["#F0A", "rgb(1, 2, 3)"]),
        (
            '<td bgcolor=FF00AA><font color="red" face="Verdana" size="5">a',
            ["FF00AA", "red", "Verdana", "5"],
        ),
        ("<style>@media (x:1){\n.a{color:#123456}}</style><p class=a>a</p>", ["#123456"]),
        ('<p style="background:linear-gradient(#1F4D2E,#123456)">a</p>', ["#123456"]),
        ('<!--[if mso]><v:rect fillcolor="#123456"></v:rect><![endif]-->', ["#123456"]),
        ('<!--[if !mso]><!--><p style="color:black">a</p><!--<![endif]-->', ["black"]),
        ('<p style="font:bold 15px/20px Comic Sans MS, Arial">a</p>', ["15px", "Comic Sans MS"]),
        (
            '<p style="font-family:Garamond">a</p><p style="font-family:Impact">a',
            ["Garamond", "Impact"],
        ),
        (
            '<p style="font-size:20px">a<p style=font-size:34px>a<b style=font-size:24px>b',
            ["20px", "34px", "24px"],
        ),
        ('<p style="color:#B5532A;border:1px solid #B5532A">a</p>', ["#B5532A"]),
        (
            '<mj-attributes><mj-class name="a" font-size="13px"/></mj-attributes>'
            '<mj-text mj-class="a">a',
            ["13px"],
        ),
        (
            '<mj-button border-radius="20px" container-background-color="#123456">a',
            ["20px", "#123456"],
        ),
        ('<table width="700"><tr><td>a', ["700"]),
        ('<img src="a.png">', ['<img src="a.png">']),
        ('<a href="x"><img src="a.png" alt=""></a>', ['<img src="a.png" alt="">']),
    ],
)
def test_a_value_that_is_not_the_brands_is_quoted(check, markup, quotes):
    assert check(markup, DESIGN) == quotes


@pytest.mark.parametrize(
    "markup",
    [
        '<p style="color:#222;background:#d2dbd5;border-color:rgba(31,77,46,.5)">a</p>',
        '<p style="color:white;background:transparent url(red.png);border:0 solid red">a</p>',
        '<p style="box-shadow:0 0 2px #000;font-size:12px">a',
        '<p style="font-family:&quot;Open Sans&quot;,Tahoma">a',
        '<td style="font-size:0"><p style="font-size:1rem;font-family:Arial">a</p></td>',
        '<td style="font-size:40px;color:red">&nbsp;</td>',
        '<div style="display:none;font-size:5px;color:#fefefe">Preview</div>',
        "<style>.ExternalClass, #outlook a{color:red} @font-face{font-family:X}</style>",
        '<p style="color:{{ colour }};font-family:*|FONT|*">a</p><!-- <p style="color:red">a -->',
        '<img src="swirl.png" alt=""><img src="t.gif" width="1" height="1">',
    ],
)
def test_tints_fallbacks_and_resets_are_not_faults(check, markup):
    assert check(markup, DESIGN) == []


def test_tokens_alone_define_the_values_and_an_implicit_rule_is_cited(check):
    tokens = [
        token("a", "#111111", token_type="color"),
        token("b", "#222222", token_type="color"),
        token("f", "Lora", token_type="font"),
    ]
    markup = '<p style="color:#111;font-family:Lora">a<b style="color:#333;font-family:Inter">b'
    assert check(markup, "Be kind.", tokens=tokens) == ["#333", "Inter"]
    assert [finding.rule.id for finding in check.findings] == ["brand_colour", "brand_font"]


@pytest.mark.parametrize(
    "text",
    [
        'Never write "bargain" or "cheap".',
        "Avoid ‘cheap’; say ‘good value’.",
        'Say "good value", not "cheap".',
        'Use "good value" instead of "cheap".',
        'Don\'t say "cheap" (say "good value").',
        'Never describe a plant as "cheap" or “nasty”.',
        '"Cheap" and "nasty" are banned.',
        'The word "cheap" must never appear in an email.',
        'The following words must not be used: "cheap", "nasty".',
        'We don\'t use "cheap", "nasty" or "deal" in any email.',
        "Banned words: bargain, cheap, steal.",
        "Never use the words bargain, cheap or steal.",
        "Never say *bargain* or *cheap*.",
        "**Never** write **cheap**.",
        "**Words to avoid:** bargain, cheap, steal",
        "Do not use these words:\n\n- bargain\n- cheap",
        '### Words we never use\n\n- "bargain"\n- "cheap" (say "good value")',
        "### Banned words\n\nbargain, cheap, steal",
        "| Say | Don't say |\n|---|---|\n| good value | cheap |",
        '| Instead of | Write |\n|---|---|\n| "cheap" | "good value" |',
    ],
)
def test_a_ban_is_read_from_prose(check, text):
    assert check("<p>Good value, and ch<b>e&#97;</b>p.</p>", text) == ["ch<b>e&#97;</b>p"]


@pytest.mark.parametrize(
    "text",
    [
        'Never omit the "good value" badge.',
        'Never say "good value" without a price.',
        'Never use "good value" in a subject line.',
        'Do not use "good value" more than once.',
        'Never write "bargain"; "good value" is fine.',
        'Never write "bargain", write "good value".',
        'Avoid jargon and prefer "good value".',
        'Do not say "good value" about a tool.',
        'Labels are short, such as "Good value".',
        "Never use more than one exclamation mark.",
    ],
)
def test_a_quotation_that_is_not_forbidden_outright_is_allowed(check, text):
    assert check("<p>Seeds are good value!</p>", text) == []


NAMES = (
    "Write Fernway. Our compost is RootBoost®, with the ® at first mention."
    ' Our club is always Potting Shed, never "The Shed Club".'
)


@pytest.mark.parametrize(
    ("copy", "quotes"),
    [
        ("Fern Way, fernway and Fernwey", ["Fern Way", "fernway", "Fernwey"]),
        ("Try RootBoost, then RootBoost®.", ["RootBoost"]),
        ("Try RootBoost™.", ["RootBoost"]),
        ("Try Rootboost® at the Potting shed", ["Rootboost", "Potting shed"]),
        ("RootBoost<sup>&reg;</sup> and RootBoost, from FERNWAY", []),
        ("See fernway.com/rootboost, hi@fernway.com, #fernway or {{ fernway }}", []),
    ],
)
def test_names(check, copy, quotes):
    assert sorted(check(f"<p>{copy}</p>", NAMES)) == sorted(quotes)


LINE = "Prices include delivery to one address."


@pytest.mark.parametrize(
    "text",
    [
        f'Any price must be followed by "{LINE}"',
        f'When an email shows a price, add "{LINE}"',
        f'Include "{LINE}" whenever a price appears.',
        f'"{LINE}" must appear with every price.',
        f'Prices always carry the line: "{LINE}"',
        f"Every section with a price must say:\n\n> {LINE}",
        f'| When the email | It must say |\n|---|---|\n| Shows a price | "{LINE}" |',
        f"| Trigger | Required wording |\n|---|---|\n| A price | {LINE} |",
        f'Required wording:\n\n- Prices: "{LINE}"\n- Seeds: "Germination is not guaranteed."',
        rule(
            "a",
            "Add the delivery line.",
            governance={"preferred_form": LINE},
            **when(content_tag="price"),
        ),
    ],
)
def test_wording_is_required_only_when_its_condition_holds(check, text):
    assert check("<p>Ferns are here.</p>", text) == []
    assert check("<p>Ferns are £4.</p>", text) == ["£4"]
    assert check(f"<p>Ferns are £4.</p><p>{LINE}</p>", text) == []
    assert check("<p>£4</p><p>Prices include delivery to any address.</p>", text) == [
        "Prices include delivery to any address."
    ]


def test_footer_wording_must_be_visible_and_is_not_required_of_a_component(check):
    footer = rule(
        "a",
        "Say why.",
        governance={"preferred_form": "Sent to [email] at your request."},
        **section_selector("end_matter"),
    )
    assert check("<div>Sent to {{ to }} at<br>your request</div>", footer) == []
    assert check("<div>Hi</div><div hidden>Sent to you at your request.</div>", footer) != []
    assert check("<div>Hi</div>", footer, whole=False) == []


def test_characters_and_hidden_text(check):
    markup = '<title>Cheap ferns</title><img src=a alt="cheap fern"><p>Hello!</p>'
    quotes = check(markup, 'Never write "cheap". No exclamation marks.')
    assert sorted(quotes) == ["!", "Cheap", "cheap"]


PIECES = [
    "<p",
    "<td ",
    "</p>",
    ">",
    '"',
    " style=",
    "color:",
    "#12",
    "rgb(",
    "{{",
    "}}",
    "<!--",
    "-->",
    "<![",
    "[if mso]>",
    "&#x0;",
    "&",
    "\n",
    "<style>",
    "{",
    "<html>",
    "cheap £4 ",
    "<img",
    "font:",
    "1e999px",
    "İ",
]


def test_any_markup_gives_findings_that_quote_the_file(check):
    check("", DESIGN, NAMES, f'Never write "cheap". The footer must say "{LINE}"')

    @given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
    def run(text):
        for finding in check.checker.check("a.html", text).findings:
            rest = "\n".join(text.split("\n")[finding.line - 1 :])
            assert rest[finding.column - 1 :].startswith(finding.quote)

    run()
    assert check.checker.check("a.html", "<div>" * 5000 + "cheap").findings


def test_a_text_style_token_gives_a_font_and_a_size(check):
    styles = {"title": ("Fraunces", "2rem"), "body": ("Work Sans", "16px"), "note": ("Lato", "9pt")}
    tokens = [
        token(name, {"fontFamily": [font, "serif"], "fontSize": size}, token_type="typography")
        for name, (font, size) in styles.items()
    ]
    body = '<p style="font:32px Fraunces">a</p><p style="font:15px Papyrus">a</p>'
    assert check(body, "Be kind.", tokens=tokens) == ["15px", "Papyrus"]
