"""Architectures A to C, through pydantic-ai's real clients, against a scripted API."""

import json
import signal
import subprocess
import sys
import threading

import pytest

from tests.llm.scripted_api import LOCAL_MODEL, TOKENS_IN
from tests.navigate.architectures.scripts import (
    CLAUDE,
    TARGETED,
    WIDE,
    lookup_then_finalize,
    make_ruleset,
)

pytest.importorskip("pydantic_ai")

HARD = "rule_acme_claims"
GEMINI = "gemini:gemini-3.8-flash"
LOCAL = ("--model", LOCAL_MODEL)
FINALIZE = [("finalize_section_ruleset", make_ruleset())]


def add_hard_rule(runs):
    rule = {"id": HARD, "rule_text": "Cite every claim.", "rule_class": "copy_editorial"}
    rule |= {"hardness": "hard_constraint", "audience": "hcp"}
    runs.project.write(f"brands/acme/rules/{HARD}.json", json.dumps(rule))


def errors(result):
    return [section["error"] for section in result["sections"]]


@pytest.mark.parametrize(
    ("arch", "model", "calls", "agents"),
    [
        ("a", LOCAL_MODEL, 3, 1),
        ("a", CLAUDE, 3, 1),
        ("a", "openai:gpt-6.1-sol", 3, 1),
        ("a", GEMINI, 3, 1),
        ("b", LOCAL_MODEL, 5, 2),
        ("b", "google:gemini-3.5-flash-lite", 5, 2),
        ("c", CLAUDE, 11, 5),
    ],
)
def test_a_rejected_answer_is_fixed_and_accepted(runs, api, arch, model, calls, agents):
    api.script = lookup_then_finalize
    result = runs.result(arch, "--model", model)
    assert (result["arch"], result["stats"]["model"], errors(result)) == (arch, model, [None, None])
    assert {"id": TARGETED, "why": "it has a headline"}.items() <= result["sections"][0][
        "targeted_rules"
    ][0].items()
    assert {rule["id"] for rule in result["email_wide_rules"]} == set(WIDE)
    assert result["stats"]["llm_calls"] == len(api.asked) == 2 * calls
    assert result["stats"]["input_tokens"] == 2 * calls * TOKENS_IN
    assert (result["stats"]["cost_usd"] > 0) == (model != LOCAL_MODEL)
    trace = runs.trace(arch)
    assert len({event["agent"] for event in trace}) == agents
    assert [e["kind"] for e in trace[-5:]] == [
        "llm_call",
        "tool_error",
        "llm_call",
        "tool_call",
        "finalize",
    ]
    assert "rejected: include these" in api.asked[-1].results[-1]
    assert ("found by search" in api.asked[-1].text) == (arch != "a")


@pytest.mark.parametrize(
    ("summary", "flags", "audience"),
    [
        ("News.", ("--audience", "hcp"), "hcp\n"),
        ("For healthcare professionals.", (), "hcp (inferred from the text)"),
        ("News.", (), "unknown"),
    ],
)
def test_the_prompt_has_the_audience_the_other_copy_and_the_mandatory_rules(
    runs, api, summary, flags, audience
):
    add_hard_rule(runs)
    plan = json.loads(runs.project.read("plan.json")) | {"email_summary": summary}
    plan["content_blueprint"][1]["copy_outline"] = "Book a lane."
    runs.project.write("plan.json", json.dumps(plan))
    api.script = lambda asked: FINALIZE
    runs.result("a", *LOCAL, "--sections", "hero", *flags)
    prompt = api.asked[0].body["messages"][1]["content"]
    assert f"Audience: {audience}" in prompt
    assert "# Another section, for context: cta\nCopy: Book a lane." in prompt
    assert f"- {HARD}: email-wide" in prompt.partition("# Mandatory rules")[2]


def test_a_move_is_in_the_result(runs, api):
    add_hard_rule(runs)
    api.script = lambda asked: FINALIZE
    (section,) = runs.result("a", *LOCAL, "--sections", "hero")["sections"]
    moves = [(move["id"], move["moved_to"]) for move in section["moved_rules"]]
    assert moves == [(HARD, "email_wide")]


@pytest.mark.parametrize("can_embed", [False, True])
@pytest.mark.parametrize(("arch", "tool"), [("a", "vector_search"), ("b", "ask_vector_specialist")])
def test_a_search_by_meaning_is_offered_only_if_it_can_run(
    runs, api, monkeypatch, arch, tool, can_embed
):
    if can_embed:
        monkeypatch.setenv("KEI_EMBED_MODEL", LOCAL_MODEL)
    api.script = lambda asked: FINALIZE
    runs.result(arch, *LOCAL, "--sections", "hero")
    assert (tool in api.asked[0].tools) == can_embed


def test_the_flags_reach_the_model(runs, api):
    api.script = lambda asked: FINALIZE
    flags = ("--thinking-effort", "high", "--max-tokens", "900", "--design-concept", "off")
    runs.result("a", "--model", "openai:gpt-6.1-sol", "--sections", "cta", *flags)
    (asked,) = api.asked
    assert (asked.body["reasoning"]["effort"], asked.body["max_output_tokens"]) == ("high", 900)
    assert "A dark panel" not in asked.text


@pytest.mark.parametrize("model", ["gemini-3.8-flash", "gemini-3.5-flash-lite"])
@pytest.mark.parametrize("effort", ["none", "max"])
def test_gemini_gets_a_thinking_effort_and_a_limit_that_it_allows(runs, api, model, effort):
    api.script = lambda asked: FINALIZE
    result = runs.result("a", "--model", model, "--sections", "cta", "--thinking-effort", effort)
    assert (result["stats"]["model"], errors(result)) == (f"gemini:{model}", [None])
    config = api.asked[0].body["generationConfig"]
    assert (config["maxOutputTokens"], "thinkingConfig" in config) == (64_000, True)


def test_a_bare_name_is_a_hosted_model_only_in_the_flag(runs):
    name = "claude-sonnet-5-5"
    runs.project.write("kei.toml", f"[models]\nstrong = '{name}'")
    assert "ollama serve" in runs.kei("a", exit_code=2).stderr
    assert "ANTHROPIC_API_KEY" in runs.kei("a", "--model", name, exit_code=2).stderr
    runs.project.write("guide.md", "# Colour\n\nButtons are green.\n")
    build = ("brand", "build", "guide.md", "--brand", "other", "--model", name)
    assert "ANTHROPIC_API_KEY" in runs.project.kei(*build, exit_code=2).stderr


@pytest.mark.parametrize(
    ("reply", "error", "calls"),
    [
        ("I have chosen.", "stopped twice without calling finalize_section_ruleset", 2),
        ([("get_section_vocab", {})], "not accepted within 4 turns", 4),
        (503, "is busy (HTTP 503: scripted)", 5),
        (400, "400", 1),
    ],
)
def test_a_failed_section_does_not_fail_the_others(runs, api, reply, error, calls):
    api.script = lambda asked: reply if "Section: hero" in asked.text else FINALIZE
    hero, cta = errors(runs.result("a", *LOCAL, "--max-turns", "4"))
    assert error in hero
    assert cta is None
    assert len(api.asked) == calls + 1


def test_ollama_gets_the_key_and_a_refusal_is_explained(runs, api, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    api.script = lambda asked: 401
    (error,) = errors(runs.result("a", *LOCAL, "--sections", "hero"))
    assert "refused access (HTTP 401: scripted); check OLLAMA_API_KEY" in error
    assert [asked.authorization for asked in api.asked] == ["Bearer secret"]


def test_invalid_tool_calls_are_reported_to_the_model(runs, api):
    bad = [("get_rule", {}), ("get_rules", "{not json"), ("get_rules", {"ids": 1})]
    api.script = lambda asked: [bad, "Thinking.", FINALIZE][asked.turn]
    assert errors(runs.result("a", *LOCAL, "--sections", "hero")) == [None]
    unknown, unparsed, mistyped = api.asked[-1].results
    assert "did you mean 'get_rules'" in unknown
    assert "must be one JSON object" in unparsed
    assert "bad arguments" in mistyped


def test_a_failed_shard_is_recorded(runs, api):
    api.script = lambda asked: (
        400 if "the imagery_assets shard" in asked.text else lookup_then_finalize(asked)
    )
    (section,) = runs.result("c", *LOCAL, "--sections", "hero")["sections"]
    assert section["error"] is None
    assert list(section["stats"]["shard_errors"]) == ["imagery_assets"]
    (reports,) = (event for event in runs.trace("c") if event["kind"] == "shard_reports")
    assert list(reports["sizes"].values()) == [1, 1, 1]


def test_a_failed_specialist_is_reported_to_the_orchestrator(runs, api):
    api.script = lambda asked: (
        "No." if "report_candidates" in asked.tools else lookup_then_finalize(asked)
    )
    assert errors(runs.result("b", *LOCAL, "--sections", "hero")) == [None]
    assert "stopped twice" in api.asked[-1].results[0]


def test_the_cost_budget_is_for_the_whole_run(runs, api):
    api.script = lambda asked: FINALIZE
    result = runs.result(
        "a", "--model", CLAUDE, "--max-cost", "0.001", "--section-concurrency", "1"
    )
    assert errors(result) == [None, "the budget of $0.001 (--max-cost) is spent"]
    assert len(api.asked) == 1


def test_an_interrupted_run_stops_calling_the_model(runs, api):
    def script(asked):
        if asked.turn == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return [("get_section_vocab", {})]

    api.script = script
    runs.kei("a", *LOCAL, "--sections", "hero", exit_code=1)
    assert len(api.asked) < 10


def test_a_conversation_that_ollama_would_truncate_is_refused(runs, api):
    api.script = lambda asked: FINALIZE
    api.window = 1500
    runs.kei("a", *LOCAL)
    assert "raise OLLAMA_CONTEXT_LENGTH" in runs.project.read("runs/a/result.json")


@pytest.mark.parametrize(
    ("arch", "model", "advice"),
    [
        ("a", CLAUDE, "set ANTHROPIC_API_KEY"),
        ("b", "openai:gpt-6.1-sol", "set OPENAI_API_KEY"),
        ("c", "folder:requests", "cannot call tools"),
        ("d", CLAUDE, "set ANTHROPIC_API_KEY"),
        ("e", CLAUDE, "set ANTHROPIC_API_KEY"),
    ],
)
def test_a_missing_requirement_is_reported_in_one_line(runs, arch, model, advice):
    (line,) = runs.kei(arch, "--model", model, exit_code=2).stderr.splitlines()
    assert advice in line


@pytest.mark.parametrize(
    ("arch", "package", "extra"),
    [("a", "pydantic_ai", "models"), ("d", "claude_agent_sdk", "claude-agent")],
)
def test_a_missing_extra_is_named(runs, monkeypatch, arch, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    (line,) = runs.kei(arch, "--model", CLAUDE, exit_code=2).stderr.splitlines()
    assert f"pip install 'kei-pipeline[{extra}]'" in line


def test_the_extras_are_imported_only_on_use():
    modules = ("tool_loops", "coding_agents")
    imports = "".join(f"import kei_pipeline.navigate.architectures.{name};" for name in modules)
    code = f"{imports}import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert not {"pydantic_ai", "claude_agent_sdk"} & set(loaded)


@pytest.mark.parametrize("model", [LOCAL_MODEL, CLAUDE, "openai:gpt-6.1-sol"])
def test_a_transient_error_gets_five_attempts(runs, api, model):
    api.script = lambda asked: 503
    (error,) = errors(runs.result("a", "--model", model, "--sections", "hero"))
    assert ("503" in error, len(api.asked)) == (True, 5)
