"""First builds, rebuilds after edits, and the example brand's model-written knowledge base."""

import json

import pytest

from kei_pipeline.navigate.extract import build_brands
from tests.navigate.extract.scripted import binding, messages, rule, token
from tests.support import REPOSITORY, shared_data


def test_tokens_come_first_and_rules_bind_them(brand):
    built = brand.build()
    stages = [name.partition("-")[0] for name in brand.asked]
    assert stages == ["primitives"] * 3 + ["catalogue"] * 3 + ["rules"] * 3
    assert (built["rules"], built["tokens"], built["warnings"], built["uncovered"]) == (
        4,
        4,
        [],
        [],
    )
    headlines = brand.entities("rules")["headlines"]
    assert headlines["token_ids"] == ["tok_acme_headline_color"]
    assert (headlines["doc_ref"], headlines["group_id"]) == ("colour[1]", "grp_acme_colour_01")
    assert headlines["summary"] == headlines["rule_text"]
    assert "> Headlines are Moss" in brand.read("review/grp_acme_colour_01.md")
    assert len(brand.read("rules/_index.json")) == 4
    assert "rule_acme_headlines" in {r["id"] for r in brand.project.json("list", "rules")}


def test_nothing_is_written_while_answers_are_pending(brand):
    output = brand.project.kei("brand", "build", brand.bible, "--model", "folder:requests").stdout
    assert "acme: waiting for 1 answer;" in output
    assert not (brand.project.root / "brands").exists()


def test_a_clone_asks_nothing_and_writes_nothing(brand):
    brand.build()
    brand.project.remove(".kei")
    brand.project.remove("requests")
    for file in (brand.project.root / "brands").rglob("*.*"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    for built in (brand.build(), brand.build_without_model()):
        assert (brand.asked, built["written"], built["removed"], built["warnings"]) == ([],) * 4


def test_a_deleted_brand_is_rebuilt_from_the_cache(brand):
    brand.build()
    before = brand.entities("rules")
    brand.project.remove("brands")
    brand.project.remove("requests")
    brand.build()
    assert (brand.asked, brand.entities("rules")) == ([], before)


def test_ids_are_stable_when_the_model_changes_every_slug(brand):
    brand.build()
    before = brand.entities("rules").keys(), brand.entities("tokens").keys()
    for answer in brand.answers.values():
        for item in next(iter(answer.values())):
            item["slug"] = f"other_{item['slug']}"
    brand.project.remove("requests")
    brand.build("--force")
    assert len(brand.asked) == 9
    assert (brand.entities("rules").keys(), brand.entities("tokens").keys()) == before


def test_an_edit_causes_requests_about_that_passage_only(brand):
    brand.build()
    before = brand.entities("rules")
    brand.edit("32px of padding. Never stack two quotes.", "40px of padding.")
    brand.answers["primitives-layout-0"] = {"primitives": [token("padding", "40px", "padding")]}
    brand.answers["rules-layout-0"] = {"rules": [rule("air", "Every section has 40px of padding.")]}
    built = brand.build()
    after = brand.entities("rules")
    assert brand.asked == ["primitives-layout-0", "catalogue-layout-0", "rules-layout-0"]
    assert {name for name in before | after if before.get(name) != after.get(name)} == {
        "padding",
        "quotes",
    }
    assert "40px" in after["padding"]["rule_text"]
    assert built["removed"] == ["brands/acme/rules/rule_acme_quotes.json"]
    assert "quotes" not in json.dumps(brand.read("graph/graph.json"))


def test_answers_that_use_a_removed_token_are_requested_again(brand):
    brand.build()
    brand.edit("Chalk is `#FAFAF5`.", "")
    brand.answers["primitives-colour-0"]["primitives"].pop()
    del brand.answers["catalogue-colour-1"]["semantic_tokens"][0]["variants"]
    brand.build()
    assert [name for name in brand.asked if "colour-0" not in name] == ["catalogue-colour-1"]


def test_a_passage_keeps_its_ids_when_it_moves(brand):
    brand.build()
    brand.edit("### Palette", "### Intent\n\nBe calm.\n\n### Palette")
    brand.answers = {"rules-colour-0": {"rules": [rule("palette", "Be calm.")]}}
    brand.build()
    rules = brand.entities("rules")
    assert {name.partition("-")[2] for name in brand.asked} == {"colour-0"}
    assert (rules["palette"]["doc_ref"], rules["palette_2"]["doc_ref"]) == (
        "colour[1]",
        "colour[0]",
    )


def test_without_a_model_an_edited_passage_is_kept_whole_and_its_ids_are_reserved(brand):
    brand.build()
    before = brand.entities("rules")
    brand.edit("#4A5D23", "#112233")
    built = brand.build_without_model()
    rules = brand.entities("rules")
    assert "#112233" in rules.pop("passage_palette")["rule_text"]
    assert rules == {name: entity for name, entity in before.items() if name != "palette"}
    assert brand.entities("tokens")["moss"]["status"] == "draft"
    assert "until a model reads it again" in messages(built)
    brand.edit("#112233", "#4A5D23")
    brand.build_without_model()
    assert brand.entities("rules") == before


def test_an_invalid_answer_loses_nothing_and_is_requested_again(brand):
    good, brand.answers["rules-layout-0"] = brand.answers["rules-layout-0"], {"rules": [{"a": 1}]}
    built = brand.build()
    assert built["whole"] == ["layout[0]"]
    assert "layout[0] could not be extracted: the answer does not match the schema" in messages(
        built
    )
    brand.answers["rules-layout-0"] = good
    brand.project.remove("requests")
    assert (brand.build()["whole"], brand.asked) == ([], ["rules-layout-0"])


def test_a_passage_that_a_reply_leaves_out_costs_only_that_passage(brand):
    brand.answers["rules-colour-1"] = None
    built = brand.build()
    assert built["whole"] == ["colour[1]"]
    assert messages(built) == "colour[1] could not be extracted: the answer leaves it out"


def test_passages_share_a_request_up_to_a_size(brand):
    brand.edit("Never stack two quotes.", "Never stack two quotes. " * 300)
    brand.build()
    assert [prompt.count("<passage ref=") for prompt in brand.prompts] == [2, 1] * 3


def test_an_answer_refers_to_its_own_copy_of_a_token_that_the_batch_lists_once(brand):
    brand.edit("Never stack two quotes.", "Rules are #4A5D23.")
    brand.answers["primitives-layout-0"]["primitives"].append(token("rule_green", "#4A5D23"))
    brand.answers["rules-layout-0"]["rules"][1] = rule(
        "rules", "Rules are #4A5D23.", **binding("rule.color", "tok_acme_moss")
    )
    brand.build()
    assert brand.read("build.json")["passages"][2]["answers"]["rules"]["needs"] == [
        "tok_acme_rule_green"
    ]


def test_an_unavailable_model_causes_one_warning(brand):
    built = brand.project.json("brand", "build", brand.bible, "--model", "qwen2.5:7b")
    assert built["rules"] == 3
    assert messages(built).startswith("colour[0] and 2 more could not be extracted: ")


def test_manual_edits_are_never_overwritten(brand):
    brand.build()
    for name in ("padding", "quotes"):
        edited = brand.entities("rules")[name] | {"hardness": "soft_guidance"}
        brand.project.write(f"brands/acme/rules/rule_acme_{name}.json", json.dumps(edited))
    brand.project.write("brands/acme/overrides.toml", "")
    assert brand.build()["warnings"] == []
    assert [row["hardness"] for row in brand.read("rules/_index.json")].count("soft_guidance") == 2

    brand.edit("32px of padding. Never stack two quotes.", "40px of padding.")
    reworded = rule(
        "padding", "Every section has 40px of padding.", **binding("a", "tok_acme_moss")
    )
    brand.answers["rules-layout-0"] = {"rules": [reworded]}
    for built in (brand.build(), brand.build()):
        assert "the new version is in review/proposed/rules/rule_acme_padding.json" in messages(
            built
        )
        assert "the design bible no longer produces it" in messages(built)
    assert "32px" in brand.entities("rules")["padding"]["rule_text"]
    assert "40px" in brand.read("review/proposed/rules/rule_acme_padding.json")["rule_text"]
    assert "quotes" in brand.entities("rules")

    brand.project.remove("brands/acme/rules/rule_acme_padding.json")
    removed = brand.build()["removed"]
    assert removed == ["brands/acme/review/proposed/rules/rule_acme_padding.json"]
    assert "40px" in brand.entities("rules")["padding"]["rule_text"]
    assert brand.read("overrides.toml") == ""


def test_a_folder_that_kei_did_not_build_is_refused(brand):
    brand.project.write("brands/acme/rules/mine.json", "{}")
    output = brand.project.kei("brand", "build", brand.bible, "--no-model", exit_code=2).stderr
    assert "brands/acme: was not built from a bible by kei" in output


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden"])
def test_a_brand_name_cannot_be_a_path(brand, name):
    output = brand.project.kei("brand", "build", brand.bible, "--brand", name, exit_code=2).stderr
    assert "is not a valid brand name" in output


def test_a_record_cannot_name_a_file_outside_its_brand(brand):
    brand.build_without_model()
    record = brand.read("build.json")
    kept = brand.project.write("notes.md", brand.read("review/warnings.md"))
    record["files"]["../../notes.md"] = record["files"]["review/warnings.md"]
    brand.project.write("brands/acme/build.json", json.dumps(record))
    output = brand.project.kei("brand", "build", brand.bible, "--no-model", exit_code=2).stderr
    assert "is outside the brand's folder" in output
    assert kept.exists()


def test_a_real_bible_is_kept_whole_without_a_model_and_can_be_navigated(project):
    bible = shared_data("brand/simple_kb/ibsrela/design_bible.json")
    library = shared_data("brand/template_library_202607071034.json")
    built = project.json("brand", "build", bible, "--templates", library, "--no-model")
    passages = [
        text
        for texts in json.loads(bible.read_text(encoding="utf-8"))["website"].values()
        for text in texts
    ]
    statements = {entity["statement"] for entity in project.json("list", "rules")}
    assert statements == {text.strip() for text in passages}
    assert messages(built).count("does not mark this template as approved") == 4
    blueprint = shared_data("brand/examples/ibsrela_blueprint.json")
    result = project.json("navigate", "--brand", "ibsrela", "--blueprint", blueprint, "--no-model")
    assert result["rules"]
    assert not any(section["error"] for section in result["sections"])


def test_counts_of_one_are_singular(brand):
    brand.bible.write_text("## Layout\n\nKeep left.\n", encoding="utf-8")
    build = ("brand", "build", brand.bible)
    assert "waiting for 1 answer;" in brand.project.kei(*build, "--model", "folder:r").stdout
    assert "acme: 1 passage, 1 rule, 0 tokens" in brand.project.kei(*build, "--no-model").stdout


@pytest.mark.parametrize("name", ["blue-wave", "Acme"])
def test_the_brand_name_does_not_affect_which_rules_are_selected(brand, name):
    brand.build_without_model("--brand", name)
    hero = {"order": 1, "section_id": "hero", "design_concept": "Plain."}
    brand.project.write("plan.json", json.dumps({"content_blueprint": [hero]}))
    plan = ("--blueprint", "plan.json", "--no-model", "--out", "run")
    wide = brand.project.json("navigate", *plan)["email_wide_rules"]
    assert [entry["why"] for entry in wide] == ["binds every section"] * 3
    assert "#### Headlines" in brand.project.read("run/brief.md")


BIBLE = "bibles/tidepool/design_bible.md"


@pytest.fixture
def example(project):
    for folder in ("bibles", "blueprints", "brands"):
        project.copy(REPOSITORY / "data" / folder, folder)
    return project


def read_rule_files(project):
    files = (project.root / "brands/tidepool/rules").glob("rule_*.json")
    return {file.stem: file.read_text(encoding="utf-8") for file in files}


def test_the_pipeline_leaves_the_example_unchanged_without_a_model(example):
    (built,) = build_brands(example.workspace)
    assert (built.written, built.removed, built.whole) == ((), (), ())
    assert built.counts["rules"] > built.counts["passages"]


def test_an_edit_changes_only_the_rules_of_that_passage(example):
    before = read_rule_files(example)
    example.write(
        BIBLE, example.read(BIBLE).replace("at most six sessions", "at most nine sessions")
    )
    (built,) = build_brands(example.workspace)
    after = read_rule_files(example)
    changed = [
        text for name, text in (before | after).items() if before.get(name) != after.get(name)
    ]
    assert built.whole == ("devices[2]",)
    assert all('"doc_ref": "devices[2]"' in text for text in changed)
    assert any("nine sessions" in text for text in changed)


def test_an_invalid_bible_causes_a_warning_and_others_are_still_built(example):
    example.write("bibles/acme.json", "{")
    acme, tidepool = build_brands(example.workspace)
    assert str(acme.warnings[0]).startswith("bibles/acme.json:1: not valid JSON")
    assert tidepool.counts


@pytest.mark.parametrize("flags", [(), ("--force",)], ids=["model-written", "whole passages"])
def test_the_two_paddings_in_the_example_are_an_unresolved_conflict(example, flags):
    example.kei("brand", "build", BIBLE, "--no-model", *flags)
    plan = ("--blueprint", "blueprints/summer-splash.json", "--no-model", "--out", "run")
    (conflict,) = example.json("navigate", *plan)["conflicts"]
    assert (sorted(conflict["values"]), conflict["winner"]) == (["20px", "32px"], None)
    assert "Audience: not stated" in example.read("run/brief.md")
