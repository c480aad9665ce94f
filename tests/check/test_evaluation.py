import json

import pytest

from tests.scripted_ollama import ScriptedOllama, chat_reply
from tests.support import shared_data

CASES = [
    ("Simply go.", "words", True),
    ("Merely go.", "words", True),
    ("Go.", "words", False),
    ("Simply your fault.", "tone", True),
    ("Not your fault.", "tone", False),
]


@pytest.fixture
def guide(project):
    rules = '## Words\n\nNever write "simply".\n\n## Tone\n\nDo not blame the reader.\n'
    project.write("guide/rules/a.md", rules)
    project.write("guide/guards.toml", '[[guard]]\nrule = "a::tone"\nterms = ["your fault"]\n')
    lines = (json.dumps({"text": t, "rule": f"a::{r}", "violates": v}) for t, r, v in CASES)
    return project.write("guide/cases.jsonl", "\n".join(lines)).parent


def test_each_layer_is_scored_and_nothing_is_written(project, guide):
    before = set(project.root.rglob("*"))
    result = project.json("eval", guide, "--no-model")
    figures = {
        layer: (score["recall"], score["falseAlarms"], score["otherRules"])
        for layer, score in result["layers"].items()
    }
    assert figures == {
        "file": (0.333333, 0.5, 0),
        "derived": (0.333333, 0, 0.2),
        "guards": (0.666667, 0.5, 0.2),
    }
    assert result["guides"]["guide"]["guards"]["missed"] == ["2"]
    assert set(project.root.rglob("*")) == before
    assert "guide\tguards\t5\t66.7%\t50.0%" in project.kei("eval", ".", "--no-model").stdout


def test_an_unavailable_model_gets_a_warning_and_no_score(project, guide):
    result = project.json("eval", guide)
    assert (result["model"], "model" in result["layers"]) == (None, False)
    assert "the model is not measured" in result["warnings"][0]["message"]


def test_the_model_layer_is_asked_about_every_rule(project, guide, monkeypatch):
    def judge(rule, sentence):
        return 0.95 if "simply" in rule and "Simply" in sentence else 0

    with ScriptedOllama(judge) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        score = project.json("eval", guide)["guides"]["guide"]["model"]
    assert (score["missed"], score["otherRules"], score["unchecked"]) == (["2", "4"], 0.2, 0)


def test_triggers_and_the_model_with_the_guards_are_layers_too(project, guide, monkeypatch):
    questions = '[[question]]\nrule = "a::words"\nterms = ["merely", "go"]\n'
    questions += '[[question]]\nrule = "a::tone"\nterms = ["blunder"]\n'
    project.write("guide/guards.toml", project.read("guide/guards.toml") + questions)
    with ScriptedOllama(lambda rule, sentence: 0.9 if "Merely" in sentence else 0) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        layers = project.json("eval", guide)["guides"]["guide"]
    assert (layers["triggers"]["missed"], layers["triggers"]["falselyReported"]) == (["4"], ["3"])
    assert (layers["model"]["missed"], layers["both"]["missed"]) == (["1", "4"], [])


def test_only_unanswered_cases_are_unchecked_even_if_the_model_fails_its_calibration(
    project, guide, monkeypatch
):
    def unchecked(reply):
        with ScriptedOllama() as server:
            server.script = lambda body: chat_reply(reply)
            monkeypatch.setenv("OLLAMA_HOST", server.host)
            result = project.json("eval", guide, "--model", "qwen2.5:7b")
        return result["layers"]["model"]["unchecked"]

    assert (unchecked("No"), unchecked("Looks fine.")) == (0, len(CASES))


def test_any_model_that_check_accepts_can_be_measured(project, guide):
    project.write("judge", """#!/bin/sh\necho '{"violations": []}'\n""").chmod(0o755)
    model = "command:./judge"
    result = project.json("eval", guide, "--model", model, "--sample", 2)
    assert (result["model"], result["layers"]["model"]["unchecked"]) == (model, 0)


@pytest.mark.parametrize("budget", ["0", "inf", "nan"])
def test_a_budget_must_be_a_positive_number(project, guide, budget):
    assert "seconds above 0" in project.kei("eval", guide, "--budget", budget, exit_code=2).stderr


@pytest.mark.live
def test_the_model_reads_a_sample(project, guide, live_ollama):
    result = project.json("eval", guide, "--model", "smollm2:135m", "--sample", 2, "--budget", 20)
    assert (result["layers"]["model"]["cases"], result["layers"]["guards"]["cases"]) == (2, 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [("{", "cases.jsonl:2: not valid JSON"), ('{"text": "a"}', "cases.jsonl:2: a case needs")],
)
def test_an_invalid_case_is_an_error_with_a_line_number(project, guide, line, message):
    (guide / "cases.jsonl").write_text(f"\n{line}\n", encoding="utf-8")
    assert message in project.kei("eval", guide, "--no-model", exit_code=2).stderr


AGENTS = "# Tools\n\n- Install packages the usual way.\n- Leave the build output as it is.\n"
ACTION_GUARDS = """\
[[guard]]
rule = "CLAUDE::_root"
kind = "command"
pattern = '^npm '
"""


def test_a_case_can_give_its_rule_by_file_and_line(project):
    def case(text, line, violates):
        source = "AGENTS.md" if line else None
        keys = {"kind": "command", "text": text, "source": source, "line": line}
        return json.dumps(keys | {"violates": violates})

    cases = [
        case("npm install", 3, True),
        case("npm run clean", 4, True),  # a finding that cites another rule catches nothing
        case("pnpm install", 3, False),
        case("npm --version", None, False),  # any finding on a compliant case is a false alarm
    ]
    files = {"AGENTS.md": AGENTS, "CLAUDE.md": {"link": "AGENTS.md"}}
    project.write("repo/files.json", json.dumps(files))
    project.write("repo/guards.toml", ACTION_GUARDS)
    project.write("repo/cases.jsonl", "\n".join(cases))
    score = project.json("eval", "repo", "--no-model")["guides"]["repo"]["file"]
    assert (score["missed"], score["falselyReported"]) == (["2"], ["4"])
    assert not (project.root / "repo/AGENTS.md").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "must map each rule file's path to its text"),
        ({"../AGENTS.md": "Be brief."}, "is not a path inside the repository"),
        ({"CLAUDE.md": {"link": "../AGENTS.md"}}, "needs a text, or a link inside"),
    ],
)
def test_invalid_rule_files_are_an_error(project, guide, files, message):
    project.write("guide/files.json", json.dumps(files))
    assert message in project.kei("eval", guide, "--no-model", exit_code=2).stderr


def test_the_guards_meet_their_targets_on_the_public_guides(project):
    result = project.json("eval", shared_data("style-guides"), "--no-model")
    assert result["warnings"] == []
    assert result["layers"]["guards"]["recall"] >= 0.85
    assert result["layers"]["guards"]["falseAlarms"] <= 0.02
    prose = [result["guides"][name]["derived"] for name in ("microsoft", "rackspace")]
    assert all(score["recall"] >= 0.4 and score["falseAlarms"] <= 0.03 for score in prose)
    assert sum(s["otherRules"] * s["cases"] for s in prose) < 0.2 * sum(s["cases"] for s in prose)
