import json
import sys

import pytest

from tests.llm.scripted_api import TOKENS_IN, scripted_api
from tests.navigate.architectures.scripts import CLAUDE
from tests.navigate.fernway import RULES, rule, rule_slugs, when
from tests.support import shared_data

ANSWER = """
import json, re, sys
prompt = sys.stdin.read()
open(sys.argv[2], "a").write("call\\n")
names = re.findall(r"^## (rule_\\w+)", prompt, re.M) + ["rule_fernway_friendly"]
print(json.dumps({name: {"applies": sys.argv[1], "why": "scripted"} for name in names}))
"""


def test_every_rule_is_in_exactly_one_bucket_with_a_reason(fernway):
    result = fernway.navigate()
    for section in result["sections"]:
        entries = (
            section["targeted_rules"] + section["email_wide_rules"] + section["excluded_rules"]
        )
        assert sorted(entry["id"] for entry in entries) == sorted(r["id"] for r in RULES)
        assert all(entry["why"] for entry in entries)
    assert result["stats"]["llm_calls"] == 0
    assert "rule_fernway_old_margin" not in result["rules"]
    assert result["rules"]["rule_fernway_button_fill"]["bindings"] == [
        {
            "path": "cta.fill",
            "token": "tok_fernway_button_fill",
            "default": "#1F4D2E",
            "variants": [{"when": {"background_group": "dark"}, "value": "#FFFFFF"}],
        }
    ]


def test_without_ollama_the_run_continues_with_a_warning(fernway):
    fernway.add(rule("x", "Add holly.", **when(theme="festive")))
    process = fernway.project.kei("navigate", "--blueprint", "blueprints/bulbs.json", "--json")
    assert "unknown rules are included and marked" in process.stderr
    wide = json.loads(process.stdout)["email_wide_rules"]
    assert rule_slugs(entry for entry in wide if entry.get("unknown")) == {"x"}
    assert len(list(fernway.project.root.glob(".kei/outputs/*_select_fernway_bulbs/traces/*"))) == 3


@pytest.mark.parametrize(
    ("answer", "hard", "places"),
    [
        ("yes", False, ["hero"]),
        ("no", False, []),
        ("no", True, ["email?"]),
        ("?", False, ["hero?"]),
    ],
)
def test_a_model_is_asked_once_and_only_about_the_unknown(fernway, answer, hard, places):
    fernway.add(rule("x", "Show the flower.", hard, **when(content_tag="tulip_bulbs")))
    script, calls = fernway.project.write("model.py", ANSWER), fernway.project.root / "calls"
    model = f"command:{sys.executable} {script} {answer} {calls}"
    assert fernway.find_placements("x", "--model", model) == places
    assert calls.read_text(encoding="utf-8") == "call\n"
    assert "friendly" in rule_slugs(
        json.loads(fernway.project.read("run/result.json"))["email_wide_rules"]
    )
    trace = fernway.project.read("run/traces/01_hero.jsonl").splitlines()
    assert [json.loads(line)["kind"] for line in trace] == ["facts", "llm_call", "finalize"]


@pytest.mark.live
def test_a_real_model_answers_in_the_schema(fernway, live_ollama):
    fernway.add(rule("x", "Show the flower.", **when(content_tag="tulip_bulbs")))
    result = fernway.navigate("--model", "smollm2:135m")
    assert (result["stats"]["llm_calls"], result["warnings"]) == (1, [])
    assert result["stats"]["input_tokens"] > result["stats"]["output_tokens"] > 0


def test_only_the_named_sections_are_navigated(fernway):
    result = fernway.navigate("--sections", "closing", "hero")
    assert [section["section_id"] for section in result["sections"]] == ["hero", "closing"]
    assert "did you mean 'hero'" in fernway.run("--sections", "heor", exit_code=2).stderr


def test_a_section_id_cannot_move_its_trace_out_of_the_folder(fernway):
    fernway.plan([{"section_id": "../../Key Points"}])
    fernway.run()
    assert [f.name for f in (fernway.project.root / "run/traces").iterdir()] == [
        "01_key_points.jsonl"
    ]


def test_the_real_brand_meets_its_targets(project):
    brand = shared_data("brand")
    imported = project.json("brand", "import", brand / "kb/ibsrela", "--no-model")
    assert (imported["rules"], imported["warnings"]) == (91, [])
    blueprint = brand / "examples/ibsrela_blueprint.json"
    result = project.json("navigate", "--blueprint", blueprint, "--no-model", "--out", "run")
    scores = project.json("score", "run", brand / "labels.json")
    assert min(scores["delivered"]["recall"], scores["delivered"]["hard_recall"]) >= 0.99
    assert scores["delivered"]["precision"] >= 0.943
    assert scores["targeted"]["recall"] >= 0.80
    assert scores["targeted"]["precision"] >= 0.60
    assert scores["targeted_or_highlighted"]["recall"] >= 0.90
    undecided = [c["values"] for c in result["conflicts"] if not c["winner"]]
    assert sorted(undecided) == [["12px", "16px"], ["32px", "12px"]]
    efficacy = [f["kind"] for f in result["copy_findings"] if f["section_id"] == "efficacy"]
    assert efficacy == ["near_miss", "missing"]


def test_a_hosted_models_tokens_and_cost_are_counted(fernway, monkeypatch):
    fernway.add(rule("x", "Add holly.", **when(theme="festive")))
    with scripted_api(monkeypatch) as server:
        server.script = lambda asked: "{}"
        stats = fernway.navigate("--model", CLAUDE)["stats"]
    assert (stats["llm_calls"], stats["input_tokens"]) == (3, 3 * TOKENS_IN)
    assert stats["cost_usd"] > 0


def test_reusing_a_folder_removes_only_unedited_traces(fernway):
    fernway.run()
    fernway.project.write("run/traces/02_offer.jsonl", "my notes")
    fernway.project.write("run/traces/09_mine.jsonl", "{}")
    fernway.run("--sections", "closing")
    left = sorted(file.stem for file in (fernway.project.root / "run/traces").iterdir())
    assert left == ["02_offer", "03_closing", "09_mine"]


@pytest.mark.parametrize(
    ("campaign", "warning"),
    [
        ("Spring Sale campaign", ""),
        ("none", ""),
        ("sprng sale", "no rule is for the campaign 'sprng_sale'; did you mean 'spring_sale'?"),
        ("yule", "no rule is for the campaign 'yule'; the brand has: spring_sale"),
    ],
)
def test_an_unknown_campaign_gives_a_warning(fernway, campaign, warning):
    stderr = fernway.run("--campaign", campaign).stderr
    assert stderr.partition("bulbs.json: ")[2].strip() == warning


@pytest.mark.parametrize("answer", ["[]", "{}", '{"rule_fernway_chart_axes": "no"}'])
def test_a_malformed_answer_gives_a_warning(fernway, answer):
    fernway.plan([{"section_id": "hero"}])
    fernway.run("--model", "folder:asked")
    (request,) = (fernway.project.root / "asked").iterdir()
    request.with_name(request.name.replace("request.md", "answer.json")).write_text(
        answer, encoding="utf-8"
    )
    stderr = fernway.run("--model", "folder:asked").stderr
    assert "section 'hero': the model gave no valid answer for" in stderr
