import json
from pathlib import Path

import pytest

from kei_pipeline.navigate.brand.knowledge import load_synced_brand
from kei_pipeline.navigate.brand.tokens import resolve_token_value
from kei_pipeline.rulebook.open_store import open_synced_store

TIDEPOOL = Path(__file__).parents[3] / "data/brands/tidepool"
TOKENS = {
    "$description": "Crumb",
    "color": {
        "$type": "color",
        "rye": {
            "$root": {"$value": {"colorSpace": "srgb", "components": [1, 0.4, 0]}},
            "veil": {"$value": {"colorSpace": "hsl", "components": ["none", 0, 100], "alpha": 0.5}},
        },
        "old": {"$value": "rgb(0, 0, 255)", "$extensions": {"com.example": {"id": 7}}},
    },
    "fontSize": {"$type": "dimension", "body": {"$value": {"value": 16, "unit": "px"}}},
    "font": {"$type": "fontFamily", "$value": ["Lora", "serif"]},
    "button": {"fill": {"$value": "{color.rye.$root}"}, "text": {"$ref": "#/color/old"}},
    "ghost": {"$extends": "{button}", "text": {"$value": "{color.rye.veil}"}},
    "count": {"$type": "number", "$value": {"$ref": "#/fontSize/body/$value/value"}},
    "rule": {"$type": "border", "$value": {"color": "{color.old}", "width": "1px"}},
}


def add(project, document, *options, name="tokens.json", brand="crumb", exit_code=0):
    project.write(name, json.dumps(document))
    return project.kei("brand", "import", name, "--brand", brand, *options, exit_code=exit_code)


def load(project, brand="crumb"):
    with open_synced_store(project.workspace) as (store, warnings):
        return load_synced_brand(store, brand, warnings)[0]


def values(project, brand="crumb"):
    kb = load(project, brand)
    return {
        token["key"]: (token["token_type"], resolve_token_value(kb, token_id).default)
        for token_id, token in kb.tokens.items()
    }


def export(project, brand="crumb"):
    return json.loads(project.kei("brand", "export", "--brand", brand, "--format", "dtcg").stdout)


def test_a_file_becomes_the_tokens_of_a_new_brand_and_is_exported_unchanged(project):
    assert add(project, TOKENS).stderr == ""
    assert values(project) == {
        "color.rye": ("color", "#FF6600"),
        "color.rye.veil": ("color", "#FFFFFF80"),
        "color.old": ("color", "#0000FF"),
        "fontSize.body": ("type_scale", "16px"),
        "font": ("font", "Lora, serif"),
        "button.fill": ("color", "#FF6600"),
        "button.text": ("color", "#0000FF"),
        "ghost.fill": ("color", "#FF6600"),
        "ghost.text": ("color", "#FFFFFF80"),
        "count": ("number", 16),
        "rule": ("border", {"color": "#0000FF", "width": "1px"}),
    }
    assert export(project) == TOKENS


def test_tokens_survive_a_build(project):
    add(project, TOKENS)
    before = values(project)
    project.write("crumb.md", "# Colour\nUse rye.")
    project.kei("brand", "build", "crumb.md", "--no-model", "--force")
    assert values(project) == before
    assert len(load(project).in_force) == 1


def test_aliases_cross_files_and_sets_in_the_oldest_form(project):
    alias = {"light": {"ink": {"value": "{red}", "type": "color"}}}
    assert "refers to {red}" in add(project, alias, name="a.json").stderr
    assert add(project, {"core": {"red": {"value": "#F00", "type": "color"}}}).stderr == ""
    assert values(project)["light.ink"] == ("color", "#F00")


def test_a_built_brand_loses_nothing_on_a_round_trip(project):
    project.copy(TIDEPOOL, "brands/tidepool")
    before, document = load(project, "tidepool").tokens, export(project, "tidepool")
    assert document["color"]["lagoon"]["$value"]["hex"] == "#087E8B"
    assert document["cta"]["button"]["radius"]["$value"] == "{radius.24}"
    project.remove("brands/tidepool/tokens")
    add(project, document, brand="tidepool")
    after = load(project, "tidepool").tokens
    assert {i: {k: v for k, v in t.items() if k != "dtcg_path"} for i, t in after.items()} == before


def test_an_imported_value_replaces_a_built_one_with_a_warning(project):
    project.copy(TIDEPOOL, "brands/tidepool")
    lagoon = {"color": {"lagoon": {"$type": "color", "$value": "#008080"}}}
    assert "replaces #087E8B" in add(project, lagoon, brand="tidepool").stderr
    token = load(project, "tidepool").tokens["tok_tidepool_color_lagoon"]
    assert (token["value"]["default"], token["aliases"]) == ("#008080", ["Lagoon"])


def test_replacing_a_file_needs_force(project):
    add(project, TOKENS)
    other = {"gap": {"$type": "dimension", "$value": "8px"}}
    assert "--force" in add(project, other, exit_code=2).stderr
    add(project, other, "--force")
    assert values(project) == {"gap": ("spacing", "8px")}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "must contain a JSON object"),
        ({"name": "package"}, "contains no design tokens"),
        ({"a": {"$value": {"colorSpace": "cmyk"}}}, "'a' is not valid"),
        ({"a": {"$value": {"colorSpace": "srgb", "components": [None, 0, 0]}}}, "not valid"),
        ({"a": {"$extends": "{a}", "b": {"$value": 1}}}, "cycle"),
        ({"a": {"$extends": "{c}", "b": {"$value": 1}}}, "not a group"),
    ],
)
def test_an_invalid_file_changes_nothing(project, document, message):
    error = add(project, document, exit_code=2).stderr
    assert message in error
    assert "design_tokens/" not in error
    assert not (project.root / "brands").exists()
