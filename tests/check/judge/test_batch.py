"""The judge with a hosted, command or folder model, which answers several rules per request."""

import json
import re
import sys

import pytest

from tests.llm.scripted_api import scripted_api
from tests.scripted_ollama import CALIBRATION_PAIRS

BROKEN = {(pair["rule"], pair["bad"].partition("\n")[0]) for pair in CALIBRATION_PAIRS}
BROKEN.add(("Tone. Do not blame the reader for an error.", "You broke the upload."))


def answer(prompt):
    named = [
        {"rule": name, "sentence": int(number), "why": "it is rude"}
        for name, rule in re.findall(r"^\[(\S+)\] (.*)", prompt, re.MULTILINE)
        for number, sentence in re.findall(r"^(\d+)\. (.*)", prompt, re.MULTILINE)
        if (rule, sentence) in BROKEN
    ]
    return json.dumps({"violations": named})


def model_findings(report):
    return [(f["quote"], f["why"]) for f in report["findings"] if f["by"] == "model"]


def check_with_command(note, violation):
    script = note.write(
        "judge.py",
        "import json, re, sys\n"
        "rule = re.search(r'^\\[(\\S+)\\]', sys.stdin.read(), re.M)[1]\n"
        f"found = {{'rule': rule, 'sentence': 1, 'why': 'it is rude'}} | {violation}\n"
        "print(json.dumps({'violations': [found]}))\n",
    )
    model = f"command:{sys.executable} -S {script}"
    return note.json("check", "-", "--model", model, "--show-hidden", stdin="Go away.\n")


def test_a_command_can_be_the_judge(note):
    assert model_findings(check_with_command(note, {})) == [("Go away.", "it is rude")]


@pytest.mark.parametrize(
    "violation",
    [{"rule": "made-up"}, {"sentence": 0}, {"sentence": 99}, {"sentence": "1"}, {"why": None}],
    ids=str,
)
def test_one_invalid_violation_invalidates_the_reply(note, violation):
    report = check_with_command(note, violation)
    assert "does not match the requested schema" in report["unchecked"][0]["reason"]
    assert (report["findings"], report["grade"]) == ([], None)


@pytest.mark.slow
def test_a_hosted_model_can_be_the_judge(note, monkeypatch):
    with scripted_api(monkeypatch) as server:
        server.script = lambda asked: answer(asked.body["messages"][-1]["content"])
        report = note.json("check", "note.md", "--model", "openai:any", "--budget", "300")
        assert len(server.asked) == 3 + 2  # the calibration, and one request per paragraph
    assert model_findings(report) == [("You broke the\nupload.", "it is rude")]
    assert (report["coverage"], report["unchecked"]) == (1, [])


def test_a_refused_key_is_tried_once_and_leaves_the_rules_unchecked(note, monkeypatch):
    with scripted_api(monkeypatch) as server:
        server.script = lambda asked: 401
        report = note.json("check", "note.md", "--model", "openai:any", "--budget", "300")
        assert len(server.asked) == 1
    assert "401" in report["unchecked"][0]["reason"]
    assert report["grade"] is None


def test_a_folder_is_a_judge_after_one_round_of_answers(note, tmp_path):
    folder = tmp_path / "requests"
    report = note.json("check", "note.md", "--model", f"folder:{folder}")
    assert "has unanswered requests" in report["unchecked"][0]["reason"]
    assert (model_findings(report), report["grade"]) == ([], None)
    for request in folder.glob("*.request.md"):
        asked = request.read_text(encoding="utf-8")
        name = re.search(r"folder as `(.*)`", asked)[1]
        (folder / name).write_text(answer(asked), encoding="utf-8")
    report = note.json("check", "note.md", "--model", f"folder:{folder}")
    assert model_findings(report) == [("You broke the\nupload.", "it is rude")]
    assert (report["coverage"], report["calibration"]["status"]) == (1, "passed")
