"""When the model fails, guards still run, and unchecked text is never reported as clean."""

import itertools
import json
import time

import pytest

from kei_pipeline.check.checker import Checker
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.rulebook.open_store import open_synced_store
from tests.scripted_ollama import DIE, HANG, ScriptedOllama, chat_reply, is_calibration, prompt_text
from tests.support import CASES


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr("kei_pipeline.check.judge.pool.CALL_TIMEOUT_SECONDS", 2)


def reasons(report):
    return " | ".join(entry["reason"] for entry in report["unchecked"])


def assert_unchecked(report, message):
    assert message in reasons(report)
    assert report["grade"] is None
    assert report["coverage"] < 1


def fail_after(calls, fault):
    """Return a script that answers the calibration and this many other calls, and then fails."""
    counter = itertools.count()
    return lambda body: None if is_calibration(body) or next(counter) < calls else fault


def calibrate(project):
    project.kei("check", "-", stdin="")


def test_without_ollama_guards_still_run(note):
    report = note.json("check", "note.md")
    assert [finding["quote"] for finding in report["findings"]] == ["Simply"]
    assert [(entry["path"], entry["rules"]) for entry in report["unchecked"]] == [("note.md", 2)]
    assert_unchecked(report, "ollama serve")


def test_a_missing_model_suggests_ollama_pull(note, ollama):
    assert_unchecked(note.json("check", "note.md", "--model", "other:3b"), "ollama pull other:3b")


def test_with_the_model_off_no_server_is_asked(note, ollama):
    assert_unchecked(note.json("check", "note.md", "--no-model", "--show-context"), "--no-model")
    assert ollama.requests == []


@pytest.mark.parametrize("tested", [True, False])
@pytest.mark.parametrize("reply", ["prose.json", "wrong-shape.json"])
def test_a_reply_that_is_no_answer_leaves_rules_unchecked(project, ollama, reply, tested):
    project.copy(CASES / "schema-ignored")
    if tested:
        calibrate(project)
    ollama.script = lambda body: json.loads(project.read(f"replies/{reply}"))
    report = project.json("check", "input/note.md")
    assert_unchecked(report, "neither yes nor no")
    assert (report["findings"], report["coverage"], report["unchecked"][0]["rules"]) == ([], 0, 1)


def test_a_bad_reply_about_one_sentence_does_not_stop_the_others(note, ollama):
    ollama.script = lambda body: chat_reply("Hm.") if "Uploads" in prompt_text(body) else None
    report = note.json("check", "note.md")
    assert_unchecked(report, "neither yes nor no")
    assert len(report["findings"]) == 2


def test_a_model_that_always_thinks_gets_one_message_after_one_call(note, ollama):
    thinking = {"role": "assistant", "content": "", "thinking": "We"}
    ollama.script = lambda body: {"message": thinking, "done": True, "done_reason": "length"}
    assert note.kei("check", "note.md").output.count("cannot be the judge") == 1
    assert len(ollama.bodies()) == 1


def test_an_over_long_text_is_split_so_that_its_first_line_is_judged(project, ollama):
    project.copy(CASES / "over-long-prompt")
    ollama.judge = lambda rule, sentence: 0.9 if "guarantee" in sentence else 0
    report = project.json("check", "input/long.md")
    assert ([finding["line"] for finding in report["findings"]], report["coverage"]) == ([1], 1)
    assert max(len(prompt_text(body)) for body in ollama.bodies()) < 4096


@pytest.mark.parametrize("reply", ["200-truncated.json", "400-refused.json"])
def test_a_truncated_or_refused_prompt_leaves_rules_unchecked(project, ollama, reply):
    project.copy(CASES / "over-long-prompt")
    ollama.script = lambda body: (int(reply[:3]), json.loads(project.read(f"replies/{reply}")))
    report = project.json("check", "input/long.md")
    assert_unchecked(report, "too long")
    assert report["coverage"] == 0


def test_a_rule_too_long_for_the_window_does_not_affect_other_rules(note, ollama):
    ollama.context = 1500
    note.write("rules/long.md", "## Long\n\nAlways mention " + "every depot and " * 300 + "me.\n")
    report = note.json("check", "note.md")
    assert_unchecked(report, "too long")
    assert (report["unchecked"][0]["rules"], len(report["findings"])) == (1, 2)


def test_rules_beyond_the_budget_are_unchecked_until_the_next_check(many_rules, ollama):
    calibrate(many_rules)
    ollama.script = lambda body: time.sleep(0.05)
    report = many_rules.json("check", "note.md", "--budget", 0.2)
    assert "budget of 0.2 s" in reasons(report)
    assert 1 / 43 < report["coverage"] < 1
    assert report["grade"] is not None
    assert report["secondsLeft"] >= 0.05 * (4 * 42 - len(ollama.questions))
    ollama.script = lambda body: None
    assert many_rules.json("check", "note.md")["coverage"] == 1
    assert len(ollama.questions) == 4 * 42


def test_a_call_that_outlasts_the_budget_is_kept_and_the_model_is_called_slow(note, ollama):
    calibrate(note)
    ollama.script = lambda body: time.sleep(0.5)
    shown = note.kei("check", "-", "--budget", 0.2, stdin="You broke it: an error.\n").stdout
    assert "Do not blame the reader" in shown
    assert "The model is too slow for the budget; at this rate the rest takes" in shown
    assert len(ollama.questions) == 1


@pytest.mark.parametrize(
    ("fault", "message"), [(DIE, "stopped in mid-reply"), (HANG, "is too slow")]
)
def test_a_server_that_fails_midway_loses_no_verdict(note, ollama, short_timeout, fault, message):
    calibrate(note)
    ollama.script = fail_after(7, fault)
    note.write("other.md", "Hello.\n")
    report = note.json("check", "note.md", "other.md")
    assert_unchecked(report, message)
    assert [entry["path"] for entry in report["unchecked"]] == ["note.md", "other.md"]
    assert (len(report["findings"]), len(ollama.questions)) == (2, 8)
    ollama.script = lambda body: None
    ollama.requests.clear()
    assert note.json("check", "note.md")["coverage"] == 1
    assert len(ollama.bodies()) == 1


def test_a_hang_is_waited_for_once_however_many_texts_follow(note, ollama, short_timeout):
    ollama.script = lambda body: HANG
    workspace = note.workspace
    with open_synced_store(workspace) as (store, _):
        checker = Checker(store, workspace)
        for text in ("One.", "Two."):
            assert_unchecked(checker.check([CheckTarget("a.md", text)]).as_json(), "is too slow")
    assert len(ollama.bodies()) == 1


@pytest.mark.parametrize("fault", [None, DIE, HANG, (500, {"error": "out of memory"})], ids=str)
def test_several_hosts_share_the_work_and_survive_a_loss(
    many_rules, ollama, short_timeout, monkeypatch, fault
):
    calibrate(many_rules)
    with ScriptedOllama(ollama.judge) as second:
        second.script = fail_after(0, fault)
        monkeypatch.setenv("KEI_OLLAMA_HOSTS", f"{second.host},{ollama.host}")
        report = many_rules.json("check", "note.md")
    assert (report["coverage"], len(report["findings"])) == (1, 2)
    assert report["grade"] is not None
    assert ollama.questions
    assert second.questions
    assert [second.host in w["message"] for w in report["warnings"]] == ([True] if fault else [])
