import json

import pytest

from kei_pipeline.errors import KeiError
from kei_pipeline.sources.brands.blueprints import read_blueprint

HERO = {"order": 1, "section_id": "hero"}


def read(project, value):
    return read_blueprint(project.write("plan.json", json.dumps(value)), "plan.json")


def test_sections_are_sorted_and_unknown_keys_are_ignored(project):
    late = {"order": "10", "section_id": "end", "copy_outline": ["One.", "Two."], "headline": None}
    blueprint = read(project, {"content_blueprint": [late, HERO], "content_type": "EMAIL", "x": 1})
    assert [(s.id, s.copy) for s in blueprint.sections] == [("hero", ""), ("end", "One.\nTwo.")]
    assert blueprint.content_type == "email"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "must be a JSON object"),
        ({"content_blueprint": []}, "'content_blueprint' must be a list"),
        ({"content_blueprint": ["hero"]}, "content_blueprint[0] must be a JSON object"),
        ({"content_blueprint": [HERO, {"order": 2}]}, "content_blueprint[1] needs a 'section_id'"),
        ({"content_blueprint": [{"section_id": "hero"}]}, "('hero') needs an 'order'"),
        ({"content_blueprint": [HERO, HERO]}, "the section id 'hero' is used more than once"),
    ],
)
def test_a_malformed_blueprint_is_reported(project, value, message):
    with pytest.raises(KeiError) as error:
        read(project, value)
    assert error.value.path == "plan.json"
    assert message in error.value.message


@pytest.mark.parametrize(
    ("value", "expected"),
    [(True, True), ("Yes", True), ("hero.png", True), ("false", False), ("No", False), (0, False)],
)
def test_the_image_flag_may_be_a_string(project, value, expected):
    blueprint = read(project, {"content_blueprint": [HERO | {"use_uploaded_image": value}]})
    assert blueprint.sections[0].has_image is expected


def test_numbers_are_read_as_text_and_tags_may_be_comma_separated(project):
    data = {"content_blueprint": [HERO | {"headline": 50}], "campaign": 2026}
    blueprint = read(project, data | {"content_tags": "Partner, spring sale"})
    assert (blueprint.sections[0].headline, blueprint.campaign) == ("50", "2026")
    assert blueprint.content_tags == ("partner", "spring_sale")
