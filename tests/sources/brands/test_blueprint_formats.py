import json
from dataclasses import replace

import pytest

from kei_pipeline.errors import KeiError
from kei_pipeline.navigate.brand.overrides import BrandRuleOverride
from kei_pipeline.navigate.runs.runner import navigate_all_blueprints
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.sources.brands.blueprints import read_blueprint

JSON = {
    "brand": "crumb",
    "campaign": "Spring Sale",
    "email_summary": "Spring email\nAnnounces the sale.",
    "content_blueprint": [
        {
            "order": 1,
            "section_id": "hero",
            "headline": "Fresh at 06:30",
            "copy_outline": "Loaves are half price.\nButton: Order now",
            "design_concept": "Dark #0B3C5D panel\nImage: a loaf on a board",
            "use_uploaded_image": True,
        },
        {
            "order": 2,
            "section_id": "small_print",
            "copy_outline": "Contains wheat.",
            "content_tags": ["allergen", "legal"],
        },
    ],
}
LABELLED = """---
brand: crumb
campaign: Spring Sale
---
# Spring email

Announces the sale.

## 1. Hero

**Headline:** Fresh at 06:30
Loaves are **half
price**.

- Button: Order now
- **Design**: Dark `#0B3C5D`
  panel
- Image: a loaf on a board

<!-- ## Dropped
idea -->

## Section 2: Small print
Tags: allergen, legal
Image: none needed

Contains wheat.
"""
HEADED = """# Spring email

| Brand | crumb |
|---|---|
| Campaign | Spring Sale |

## Overview
Announces the sale.

## Sections
### Hero: Fresh at 06:30
#### Design
Dark #0B3C5D panel
#### Copy
Loaves are half price.

Button: Order now
#### Image
a loaf on a board
### Small print
Tags:
- allergen
- legal

Contains wheat.
"""
YAML_LIST = """brand: crumb
campaign: Spring Sale
audience:
title: Spring email
summary: Announces the sale.
sections:
  - id: hero
    headline: Fresh at 06:30
    copy:
      - Loaves are half price.
      - Button: Order now
    design: "Dark #0B3C5D panel"
    image: a loaf on a board
  - small_print:
      body: Contains wheat.
      image: no
      tags: [allergen, legal]
"""
YAML_MAPPING = """Brand: crumb
Campaign: Spring Sale
Subject: Spring email
Goal: Announces the sale.
Sections:
  hero:
    <<: {title: "Fresh at 06:30"}
    text: Loaves are half price.
    Button: Order now
    layout: 'Dark #0B3C5D panel'
    photo: a loaf on a board
  small_print: {copy: Contains wheat., tags: "allergen, legal"}
"""


def read(project, name, text):
    return replace(read_blueprint(project.write(name, text), name), path="")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.md", LABELLED), ("a.md", HEADED), ("a.yaml", YAML_LIST), ("a.yml", YAML_MAPPING)],
    ids=["labelled", "headed", "list", "mapping"],
)
def test_every_format_gives_the_same_blueprint(project, name, text):
    assert read(project, name, text) == read(project, "a.json", json.dumps(JSON))


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("# Hero\nHi\n# CTA\nGo\n# CTA\nGo", ["hero", "cta", "cta_2"]),
        ("## Sale\n### Quote\nName: Ann\n### CTA\nOrder: today", ["quote", "cta"]),
        ("## Section\xa02: Cafe\u0301", ["café"]),
        ("## Hero\nHi\n### Design\nDark", ["hero"]),
        ("# Sale\n## 20% off\n## Summary\n## Section 3", ["20_off", "summary", "section_3"]),
        ("# Sale\n## Hero\n### Left\n### Right", ["hero"]),
    ],
)
def test_headings_name_the_sections(project, text, ids):
    assert [section.id for section in read(project, "a.md", text).sections] == ids


@pytest.mark.parametrize(
    ("name", "text", "line", "message"),
    [
        ("a.md", "Some text", 1, "has no sections"),
        ("a.md", "---\nbrand: a\ncontent type: mail\n---\n## A", 3, "unknown content_type"),
        ("a.md", "---\nbrand: a\n---\nBrand: b\n## A", 4, "already given on line 2"),
        ("a.md", "## A\n## B\nId: a", 3, "used more than once"),
        ("a.yaml", "sections:\n- id: a\n  order: now", 3, "whole number"),
        ("a.yaml", "brand: a\nsections: 3", 2, "must be a list"),
        ("a.yaml", "sections:\n- id: a\n- copy: Hi", 3, "needs an 'id'"),
        ("a.yaml", "sections:\n- id: a\n  copy: Sale: now", 3, "in quotes"),
        ("a.yaml", "sections:\n- id: a\n  design: Dark #0B3C5D panel", 3, "as a comment"),
        ("a.yaml", "sections:\n- id: a\n  id: b", 3, "already given on line 2"),
        ("a.yaml", "a: &a [*a]", None, "nested too deeply"),
    ],
)
def test_an_error_names_the_line(project, name, text, line, message):
    with pytest.raises(KeiError, match=message) as error:
        read(project, name, text)
    assert (error.value.path, error.value.line) == (name, line)


@pytest.mark.parametrize("name", ["sale", "sale.md", "blueprints/sale.yaml", "sale.json"])
def test_an_override_names_a_blueprint_in_any_format(project, name):
    blueprint = replace(read(project, "a.md", LABELLED), path="blueprints/sale.md")
    assert BrandRuleOverride("rule", "include", "why", "", name).applies_to(blueprint)


def test_the_pipeline_skips_a_readme_and_keeps_briefs_apart(project):
    project.write("brands/crumb/rules/rule_crumb_a.json", '{"rule_text": "Be kind."}')
    for name, text in {"README.md": "Hi", "a.md": LABELLED, "a.yml": YAML_LIST}.items():
        project.write(f"blueprints/{name}", text)
    with open_synced_store(project.workspace) as (store, _):
        result = navigate_all_blueprints(store, project.workspace)
    assert [run.result.plan.blueprint.path for run in result.runs] == ["blueprints/a.md"]
    assert [failure.path for failure in result.failures] == ["blueprints/a.yml"]
