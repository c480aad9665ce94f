"""Each model's cut-off: how it is measured, shared, shown, and moved by feedback."""

import json
import time

import pytest

from tests.scripted_ollama import chat_reply, is_calibration, parse_question, prompt_text
from tests.support import Project


def check(project, text="You broke it.\n", *flags):
    return project.json("check", "-", *flags, stdin=text)


def calibration_calls(ollama):
    return sum(map(is_calibration, ollama.bodies()))


def test_the_cutoff_lies_above_what_the_model_gives_to_correct_text(note, ollama):
    ollama.calibration = (0.95, 0.8)
    scores = {"You broke it.": 0.9, "It failed.": 0.75}
    ollama.judge = lambda rule, sentence: scores[sentence] if "blame" in rule else 0
    report = check(note, "You broke it. It failed.\n")
    assert [(f["quote"], f["confidence"]) for f in report["findings"]] == [("You broke it.", 0.692)]
    assert report["calibration"]["prose"] == {"cutoff": 0.8, "recall": 1}


def test_one_confident_mistake_does_not_set_the_cutoff_and_code_has_its_own(note, ollama):
    def script(body):
        rule, text = parse_question(body)
        is_mistake = "Units" in rule and "40 cm" in text
        ollama.calibration = (
            0.99,
            0.999 if is_mistake else 0.9 if "```" in prompt_text(body) else 0.6,
        )

    ollama.script = script
    calibration = check(note)["calibration"]
    assert (calibration["prose"]["cutoff"], calibration["code"]["cutoff"]) == (0.6, 0.9)


def test_it_runs_once_for_all_workspaces_and_for_eval(note, ollama, tmp_path):
    check(note)
    ollama.requests.clear()
    other = Project(tmp_path / "other")
    other.write("rules/tone.md", note.read("rules/tone.md"))
    other.write("cases.jsonl", json.dumps({"text": "Hi.", "rule": "tone::tone", "violates": False}))
    assert len(check(other)["findings"]) == 1
    assert other.json("eval", ".")["calibration"]["status"] == "passed"
    assert calibration_calls(ollama) == 0


def test_doctor_and_check_say_what_to_expect(note, ollama):
    assert "calibration of qwen2.5:7b is unfinished" in note.kei("doctor").stdout
    assert ollama.bodies() == []
    assert "found 100% of the violations in prose" in note.kei("check", "note.md").stdout
    assert "cut-offs: 0.500 for prose, 0.500 for code" in note.kei("doctor").stdout


@pytest.mark.parametrize("scores", [(0.9, 0.9), (0, 0)], ids=str)
def test_a_model_at_chance_is_hidden(note, ollama, scores):
    ollama.calibration = scores
    report = check(note)
    assert "no better than chance" in report["unchecked"][0]["reason"]
    assert (report["findings"], report["hidden"], report["grade"]) == ([], 1, None)
    assert "1 hidden" in note.kei("check", "-", stdin="You broke it.\n").stdout
    shown = check(note, "You broke it.\n", "--show-hidden")
    assert (len(shown["findings"]), shown["coverage"] < 1) == (1, True)


def test_a_model_is_not_trusted_on_a_kind_of_text_in_which_it_found_nothing(note, ollama):
    def script(body):
        ollama.calibration = (0.4 if "```" in prompt_text(body) else 0.99, 0.1)

    ollama.script = script
    assert check(note)["grade"] is not None
    report = check(note, "x = 1\n", "--kind", "code")
    assert "found no violation in this kind of text" in report["unchecked"][0]["reason"]
    assert report["grade"] is None


def test_one_question_that_never_gets_an_answer_does_not_block_it(note, ollama):
    ollama.script = lambda body: chat_reply("Hm.") if "e.g. PDF" in prompt_text(body) else None
    assert check(note)["calibration"]["prose"]["recall"] == 0.94


def test_it_stops_as_soon_as_a_model_is_at_chance(note, ollama):
    ollama.calibration = (0.9, 0.9)
    check(note)
    assert calibration_calls(ollama) == 2 * 7


def test_an_unfinished_calibration_says_why_and_resumes(note, ollama):
    ollama.script = lambda body: time.sleep(0.05)
    assert "(it needs about" in check(note, "Hi.\n", "--budget", 0.2)["unchecked"][-1]["reason"]
    ollama.script = lambda body: None
    assert len(check(note)["findings"]) == 1
    assert calibration_calls(ollama) == 192


def test_a_bad_reply_leaves_it_unfinished(note, ollama):
    ollama.script = lambda body: chat_reply("Hm.") if is_calibration(body) else None
    report = check(note)
    assert "is unfinished: qwen2.5:7b gave a bad reply" in report["unchecked"][0]["reason"]
    assert report["hidden"] == 1


@pytest.mark.parametrize("content", ["", "[1]", '{"a": "b"}'])
def test_a_damaged_cache_is_measured_again(note, ollama, home, content):
    check(note)
    (saved,) = home.glob(".cache/kei/calibration/*.json")
    saved.write_text(content, encoding="utf-8")
    assert check(note)["calibration"]["status"] == "passed"
    assert calibration_calls(ollama) == 2 * 192


def test_a_cache_that_cannot_be_written_is_a_warning(note, ollama, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(note.root / "note.md"))
    report = check(note)
    assert len(report["findings"]) == 1
    assert "set XDG_CACHE_HOME" in report["warnings"][0]["message"]


@pytest.mark.parametrize(("verdict", "left"), [("wrong", []), ("right", ["A.", "B.", "C."])])
def test_feedback_moves_the_cutoff_of_its_rule_alone(note, ollama, verdict, left):
    scores = {"A.": 0.9, "B.": 0.55, "C.": 0.45}
    ollama.judge = lambda rule, sentence: scores[sentence]
    note.write("page.md", "A.\n\nB.\n\nC.\n")

    def find(word):
        return [f for f in note.json("check", "page.md")["findings"] if word in f["statement"]]

    note.kei("feedback", find("blame")[0]["id"], verdict)
    assert [finding["quote"] for finding in find("blame")] == left
    assert [finding["quote"] for finding in find("make fun")] == ["A.", "B."]
    assert len(ollama.questions) == 6
    assert "after feedback on tone::tone#" in note.kei("doctor").stdout
