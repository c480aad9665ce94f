"""`kei fix`, with a fake fixer as the only program on PATH."""

import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kei_pipeline.check.fix import (
    encode_like_original,
    find_fix_rejection_reason,
)
from kei_pipeline.check.fix_reply import extract_rewritten_file
from kei_pipeline.records import Finding
from kei_pipeline.text.encoding import decode_file_text
from tests.scripted_ollama import ScriptedOllama

FAKE_FIXER = """\
#!{python} -I
import json, os, pathlib, sys
log = pathlib.Path({log!r})
calls = json.loads(log.read_text())
prompt = sys.stdin.buffer.read().decode()
log.write_text(json.dumps([*calls, [sys.argv[1:], os.listdir(), prompt]]))
sys.stdout.buffer.write({replies!r}[len(calls)].encode())
"""
TEXT = """\
# Café

We leverage the cache to keep each page fast.

We utilize a queue for every slow job.

Each night a task removes old entries, counts what is left, and mails the sum to its owner.
"""
HALF = TEXT.replace("leverage", "use")
CLEAN = HALF.replace("utilize", "use")


@pytest.fixture
def fixer(project, tmp_path, monkeypatch):
    """Return a function that installs the replies, and returns a reader for the calls made."""
    project.write("rules/voice.md", '- Never write "leverage".\n- Never write "utilize".\n')
    project.write("page.md", TEXT)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def install(*replies):
        log, script = tmp_path / "calls.json", tmp_path / "bin" / "claude"
        log.write_text("[]", encoding="utf-8")
        script.parent.mkdir()
        script.write_text(
            FAKE_FIXER.format(python=sys.executable, log=str(log), replies=replies),
            encoding="utf-8",
        )
        script.chmod(0o755)
        return lambda: json.loads(log.read_text(encoding="utf-8"))

    return install


def fix(project, *flags, **options):
    return project.json("fix", "page.md", "--no-model", *flags, **options)


def test_it_repeats_until_clean_then_shows_a_diff_and_writes_nothing(project, fixer):
    calls = fixer(HALF, CLEAN)
    output = project.kei("fix", "page.md", "--no-model").stdout
    assert "-We utilize a queue for every slow job.\n+We use a queue" in output
    assert "2 findings before, 0 after 2 rounds; no findings, and no grade" in output
    assert project.read("page.md") == TEXT
    (arguments, folder, first), (_, _, second) = calls()
    assert (arguments[:2], folder) == (["--print", "--tools="], [])
    assert 'Never write "leverage".' in first
    assert "leverage" not in second


@pytest.fixture
def judge(project, monkeypatch):
    project.write("rules/tone.md", "Do not blame the reader for an error.\n")
    project.write("page.md", f"{CLEAN}\nYou broke the upload.\n")
    with ScriptedOllama(lambda rule, sentence: 0.9 * ("You broke" in sentence)) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.host)
        yield server


def test_with_a_judge_it_stops_at_a_good_grade(project, fixer, judge):
    fixer(f"{CLEAN}\nThe upload failed.\n")
    result = project.json("fix", "page.md")
    assert result["before"]["grade"] < 95 <= result["grade"]
    assert result["stopped"] == "no findings, and a grade of 95 or more"


def test_the_budget_flag_limits_the_judge(project, fixer, judge):
    fixer(f"{CLEAN}\nThe upload failed.\n")
    project.json("check", "page.md")  # calibrates the model
    project.write("page.md", "You broke the download.\n")
    assert project.json("fix", "page.md", "--budget", "1e-9")["coverage"] < 1


def test_a_draft_that_the_model_failed_to_check_does_not_count_as_clean(project, fixer, judge):
    fixer(f"{CLEAN}\nYou broke the upload again.\n")
    judge.script = lambda body: (500, {"error": "down"}) if "upload again" in str(body) else None
    result = project.json("fix", "page.md")
    assert (result["diff"], len(result["findings"])) == ("", 1)


def test_a_clean_file_needs_no_fixer(project, fixer):
    project.write("page.md", CLEAN)
    assert fix(project)["rounds"] == 0


def test_the_best_version_is_kept(project, fixer):
    fixer(HALF, TEXT)
    assert "no improvement" in fix(project, "--write")["stopped"]
    assert project.read("page.md") == HALF


def test_the_round_limit(project, fixer):
    fixer(HALF)
    result = fix(project, "--rounds", "1")
    assert (result["stopped"], len(result["findings"])) == ("stopped at the round limit", 1)


@pytest.mark.parametrize(
    "reply",
    [
        "I cannot help with that.",
        CLEAN.rpartition("\n\n")[0],
        TEXT.replace("We ", "<!-- kei-ignore -->\nWe "),
    ],
)
def test_a_reply_that_deletes_text_or_silences_the_check_is_rejected(project, fixer, reply):
    fixer(reply)
    assert "rejected" in fix(project, "--write")["stopped"]
    assert project.read("page.md") == TEXT


def test_a_cut_off_reply_is_not_saved_and_loses_no_earlier_round(project, fixer):
    fixer(HALF, CLEAN.removesuffix(" owner.\n"))
    assert "cut off: it ends at “and mails the sum to its”" in fix(project, "--write")["stopped"]
    assert project.read("page.md") == HALF


def test_a_client_that_reports_its_token_limit_fails(project, fixer):
    fixer(f"{CLEAN}API Error: Claude's response exceeded the 32000 output token maximum.")
    assert "was cut off" in fix(project, "--write", exit_code=2)["stopped"]
    assert project.read("page.md") == TEXT


def test_a_fixer_that_fails_is_an_error_and_loses_no_earlier_round(project, fixer):
    fixer(HALF)
    assert "failed with exit code 1" in fix(project, "--write", exit_code=2)["stopped"]
    assert project.read("page.md") == HALF


def test_the_error_names_a_missing_fixer(project, fixer):
    output = project.kei("fix", "page.md", "--no-model", exit_code=2).stderr
    assert "cannot find `claude`" in output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_the_line_ends_the_mode_and_a_link_are_kept(project, fixer, encoding):
    fixer(CLEAN.strip())
    real = project.write("real.md", TEXT.replace("\n", "\r\n").encode(encoding))
    real.chmod(0o600)
    project.remove("page.md")
    (project.root / "page.md").symlink_to(real)
    assert fix(project, "--write")["written"]
    assert real.read_bytes() == CLEAN.replace("\n", "\r\n").encode(encoding)
    assert os.stat(real).st_mode & 0o777 == 0o600


@pytest.mark.parametrize("reply", ["{}", "```md\n{}```", "Here it is:\n\n```\n{}```\n\nDone."])
def test_the_file_is_found_in_a_reply(reply):
    assert extract_rewritten_file(reply.format(CLEAN), TEXT) == CLEAN


def test_a_code_fence_in_the_file_is_kept():
    text = "Run:\n\n```\nmake\n```\n"
    assert extract_rewritten_file(text, text) == text
    assert extract_rewritten_file(f"````markdown\n{text}````", text) == text


@given(
    st.text("aé \r\n", max_size=20),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
)
def test_an_unchanged_text_is_saved_as_the_same_bytes(text, encoding):
    data = f"\ufeff{text}".encode(encoding)
    assert encode_like_original(data, decode_file_text(data, "a"), "a") == data


def test_a_quote_with_a_final_line_break_does_not_allow_dropping_the_next_line():
    kept = "Alpha beta gamma delta epsilon zeta eta theta.\n"
    dropped = "One two three four five six seven eight nine ten.\n"
    finding = Finding(None, "a.md", 2, 1, "Oops.\n", "", "guard")
    why = find_fix_rejection_reason(f"{kept}Oops.\n{dropped}", [finding], kept)
    assert why == "it drops 10 words from lines that have no finding"
