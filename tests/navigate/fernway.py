"""Fernway, an invented garden shop: a small knowledge base and blueprint for tests to vary."""

import json


def rule(slug, text, hard=False, **facets):
    return {
        "id": f"rule_fernway_{slug}",
        "rule_text": text,
        "rule_class": "layout",
        "hardness": "hard_constraint" if hard else None,
        **facets,
    }


def token(slug, default, **facets):
    value = {"default": default, "variants": facets.pop("variants", None)}
    return {"id": f"tok_fernway_{slug}", "key": slug, "value": value, **facets}


def ref(slug):
    return {"$ref": f"tok_fernway_{slug}"}


def token_bindings(**paths):
    listed = [
        {"element_path": path.replace("__", "."), "token_id": f"tok_fernway_{slug}"}
        for path, slug in paths.items()
    ]
    return {"constraint_type": "binding", "effect": {"assignments": listed}}


def section_selector(*types):
    return {"selector": {"section_types": list(types)}}


def when(**predicates):
    return {"applies_when": [{"kind": kind, "value": value} for kind, value in predicates.items()]}


def rule_slugs(entries):
    return {entry["id"].removeprefix("rule_fernway_") for entry in entries}


TERMS = "Offer ends Sunday. Prices include delivery to one address."
TOKENS = [
    token("moss", "#1F4D2E", token_type="color", aliases=["Moss"]),
    token("chalk", "#FFFFFF", token_type="color"),
    token(
        "button_fill",
        ref("moss"),
        token_type="color",
        element_paths=["cta.button.fill"],
        variants=[{"when": {"background_group": "dark"}, "value": ref("chalk")}],
    ),
    token("ribbon_fill", ref("moss"), element_paths=["ribbon.fill"]),
]
RULES = [
    rule(
        "left_aligned", "Fernway text is left-aligned.", hard=True, group_id="grp_fernway_type_00"
    ),
    rule("friendly", "Write as a neighbour would.", rule_class="voice_tone", intent="Feel local."),
    rule(
        "button_fill",
        "Buttons are Moss.",
        True,
        **section_selector("cta"),
        **token_bindings(cta__fill="button_fill"),
    ),
    rule("icon_style", "Icons are drawn in one line.", hard=True),
    rule("chart_axes", "Charts start at zero."),
    rule("ribbon_colour", "The ribbon is Moss.", **token_bindings(ribbon__fill="ribbon_fill")),
    rule(
        "footer_locked", "Do not edit the legal lines.", hard=True, **section_selector("end_matter")
    ),
    rule("spring_colours", "Use blossom pink.", **when(campaign="spring_sale")),
    rule("trade_tone", "Name the cultivar.", hard=True, audience="hcp"),
    rule("print_bleed", "Leave 3 mm of bleed.", hard=True, content_types=["print"]),
    rule("old_margin", "Margins are wide.", hard=True, status="deprecated"),
    rule(
        "offer_terms",
        "An offer carries its terms.",
        **section_selector("other.offer"),
        governance={"gov_type": "legal", "severity": "block", "preferred_form": TERMS},
    ),
]
SECTIONS = [
    {
        "section_id": "hero",
        "headline": "Bulbs are in",
        "design_concept": "Moss panel, a ribbon. No icon, no button.",
    },
    {
        "section_id": "offer",
        "copy_outline": f"Three for two. {TERMS}",
        "design_concept": "White background with three icons and no chart. No button.",
    },
    {"section_id": "closing", "design_concept": "Moss background with one button. No icon."},
]


class Fernway:
    """The brand and a blueprint for it, written into a project."""

    def __init__(self, project, folder="brands/fernway"):
        self.project, self.folder = project, folder
        self.add(*RULES, *TOKENS)
        passage = {"id": "grp_fernway_type_00", "doc_ref": "type[0]"}
        self.file("groups/rule_groups.json", [passage | {"original_text": "## Type\nKeep left."}])
        self.plan()

    def file(self, name, value):
        return self.project.write(f"{self.folder}/{name}", json.dumps(value))

    def add(self, *entities):
        folders = {"rule": "rules", "tok": "tokens", "ast": "assets", "sub": "subtypes"}
        for entity in entities:
            folder = folders.get(entity["id"].partition("_")[0], "templates/_meta")
            self.file(f"{folder}/{entity['id']}.json", entity)

    def plan(self, sections=SECTIONS, **facts):
        numbered = [{"order": n, **section} for n, section in enumerate(sections, 1)]
        blueprint = {"audience": "dtp_patient", "content_blueprint": numbered, **facts}
        self.project.write("blueprints/bulbs.json", json.dumps(blueprint))

    def run(self, *flags, **options):
        given = ("--blueprint", "blueprints/bulbs.json", "--out", "run", *flags)
        model = () if "--model" in flags else ("--no-model",)
        return self.project.kei("navigate", *given, *model, **options)

    def navigate(self, *flags):
        self.run(*flags)
        return json.loads(self.project.read("run/result.json"))

    def find_placements(self, slug, *flags):
        """Return ["email"] or the sections that a rule is targeted at. `?` marks unknown."""
        result, name = self.navigate(*flags), f"rule_fernway_{slug}"
        places = [("email", result["email_wide_rules"])]
        places += [(s["section_id"], s["targeted_rules"]) for s in result["sections"]]
        return [
            place + "?" * entry.get("unknown", False)
            for place, entries in places
            for entry in entries
            if entry["id"] == name
        ]
