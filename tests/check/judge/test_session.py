"""The judge with a local model, when nothing fails."""

import pickle
import sqlite3
from contextlib import closing
from itertools import groupby

import pytest

from kei_pipeline.check.checker import CheckOptions, check_targets
from kei_pipeline.check.judge.pool import judge_shard_on_server
from kei_pipeline.check.judge.session import ModelCheckStage
from kei_pipeline.check.judge.shards import (
    ChunkToJudge,
    JudgeItem,
    JudgeShard,
    RuleQuestion,
    save_verdicts,
)
from kei_pipeline.check.scope import RelatedHistory, select_rules
from kei_pipeline.check.targets import CheckTarget, ExtraRulesAndDecisions, make_check_target
from kei_pipeline.llm.ollama import connect_ollama
from kei_pipeline.records import Decision, Rule, ignore_progress
from kei_pipeline.rulebook.embeddings import embed_rules
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.store.rulebook import load_rule_ids_by_selector
from tests.scripted_ollama import is_calibration


def model_findings(report):
    return [finding for finding in report["findings"] if finding["by"] == "model"]


def asked_rules(ollama):
    return [rule for rule, _ in ollama.questions]


def test_a_finding_quotes_its_sentence_verbatim(note, ollama):
    report = note.json("check", "note.md")
    (finding,) = model_findings(report)
    assert (finding["line"], finding["column"]) == (3, 13)
    assert (finding["quote"], finding["confidence"]) == ("You broke the\nupload.", 0.9)
    assert finding["statement"] == "Do not blame the reader for an error."
    assert (report["unchecked"], report["coverage"]) == ([], 1)
    assert 0 < report["grade"] < 95


def test_a_clean_text_gets_full_marks(note, ollama):
    report = note.json("check", "-", stdin="The upload failed.\n")
    assert (report["findings"], report["grade"], report["coverage"]) == ([], 100, 1)


def test_a_near_miss_lowers_the_grade_slightly(note, ollama):
    ollama.judge = lambda rule, sentence: 0.4 if "blame" in rule else 0
    report = note.json("check", "-", stdin="The upload failed.\n")
    assert report["findings"] == []
    assert 95 <= report["grade"] < 100
    assert "with 1 borderline answer" in note.kei("check", "-", stdin="The upload failed.\n").stdout


def test_a_models_finding_never_fails_a_check(note, ollama):
    report = note.json("check", "-", "--fail-on", "guard", stdin="You broke it.\n", exit_code=0)
    assert len(model_findings(report)) == 1


def test_the_model_gets_only_applicable_rules_without_a_guard(note, ollama):
    note.write("rules/sql.md", "---\npaths: ['**/*.sql']\n---\n## SQL\n\nAlways explain a join.\n")
    note.kei("check", "note.md")
    prompts = " ".join(asked_rules(ollama))
    assert "make fun" in prompts
    assert "Never write" not in prompts
    assert "join" not in prompts


def test_an_unchanged_file_costs_no_call(note, ollama):
    first = note.json("check", "note.md")
    ollama.requests.clear()
    assert note.json("check", "note.md") == first
    assert ollama.bodies() == []


def test_an_edited_rule_is_the_only_one_asked_again(many_rules, ollama):
    many_rules.kei("check", "note.md")
    ollama.requests.clear()
    many_rules.write("rules/tone.md", many_rules.read("rules/tone.md").replace("customer", "guest"))
    many_rules.kei("check", "note.md")
    assert asked_rules(ollama) == ["Tone. Do not make fun of a guest."] * 4


def test_an_edited_sentence_is_the_only_one_asked_again(note, ollama):
    note.kei("check", "note.md")
    ollama.requests.clear()
    note.write(
        "note.md", note.read("note.md").replace("It failed.  You broke the\n", "Ah. You broke the ")
    )
    (finding,) = model_findings(note.json("check", "note.md"))
    assert (finding["column"], finding["quote"]) == (5, "You broke the upload.")
    assert [text for _, text in ollama.questions] == ["Ah.", "Ah."]


def test_a_new_digest_is_calibrated_and_asked_again(note, ollama):
    note.kei("check", "note.md")
    calls = len(ollama.bodies())
    assert any(map(is_calibration, ollama.bodies()))
    ollama.models["qwen2.5:7b"] = "retrained"
    note.kei("check", "note.md")
    assert len(ollama.bodies()) == 2 * calls


def test_every_rule_is_judged_and_the_most_relevant_come_first(many_rules, ollama):
    many_rules.write("two.md", "The reader made an error.\n\nA customer called.\n")
    assert many_rules.json("check", "two.md")["coverage"] == 1
    assert set(ollama.questions[:4]) >= {
        ("Tone. Do not blame the reader for an error.", "The reader made an error."),
        ("Tone. Do not make fun of a customer.", "A customer called."),
    }
    assert len(set(ollama.questions)) == len(ollama.questions) == 2 * 42


def test_the_questions_on_one_rule_stay_together_for_the_prefix_cache(note, ollama):
    note.kei("check", "note.md")
    assert [len(list(run)) for _, run in groupby(asked_rules(ollama))] == [4, 4]
    assert len({str(body["messages"][:-1]) for body in ollama.bodies()}) == 1


def test_embeddings_affect_the_ranking_once_they_exist(many_rules, ollama):
    def first_rules(text):
        ollama.requests.clear()
        many_rules.kei("check", "-", stdin=text)
        return " ".join(asked_rules(ollama)[:2])

    # Search drops "do", but the scripted vectors keep every word.
    assert "make fun" not in first_rules("Do zebras yawn?")
    embed_rules(many_rules.workspace)
    assert "make fun" in first_rules("Do zebras doze?")


def test_a_statement_written_twice_is_asked_and_reported_once(note, ollama):
    note.write("rules/again.md", "## Tone\n\nDo not blame the reader for an error.\n")
    report = note.json("check", "note.md")
    assert (len(model_findings(report)), report["coverage"]) == (1, 1)
    assert len(ollama.questions) == 2 * 4


def test_only_the_sentences_that_a_change_wrote_are_judged(note, ollama):
    note.write("page.md", "You broke it. Wait.\n\nIt moves.\n\nIt stays.\n\nIt ends.\n")
    note.commit("Start")
    note.write("page.md", "You broke it. Call us.\n\nIt stays.\n\nIt ends.\n\nIt moves.\n")
    note.git("add", "page.md")
    assert note.json("check", "--staged")["findings"] == []
    assert {text for _, text in ollama.questions} == {"Call us."}


def test_text_from_another_file_and_code_with_new_indentation_are_judged(note, ollama):
    note.write("old.md", "You broke it.\n\n" + "It stays.\n" * 9)
    note.write("a.py", "if ready:\n    go()\n    stop()\n")
    note.commit("Start")
    note.write("old.md", "It stays.\n" * 9)
    note.write("new.md", "You broke it.\n")
    note.write("a.py", "if ready:\n    go()\nstop()\n")
    note.git("add", "-A")
    note.kei("check", "--staged")
    assert {text for _, text in ollama.questions} == {"You broke it.", "stop()"}


def test_no_lock_is_held_while_the_model_works(note, ollama):
    locked = []

    def take_the_lock(body):
        with closing(sqlite3.connect(note.workspace.store_path, timeout=0)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                locked.append(body)

    ollama.script = take_the_lock
    assert model_findings(note.json("check", "note.md"))
    assert locked == []


def test_a_targets_extra_context_reaches_the_prompt(note, ollama):
    lane = Rule("lane::1", "Lane", "Stay on billing.", "lane", "reef.json", 1)
    decision = Decision("d1", "Billing apart", "Billing has its own queue.", "docs/adr/1.md")
    context = ExtraRulesAndDecisions((lane,), (decision,), "It meant billing and landed in search.")
    ollama.judge = lambda rule, sentence: 0.8 if "billing" in rule else 0
    report = check_targets(
        note.workspace, [CheckTarget("m", "Tune search", "commit", extra_context=context)]
    )
    assert [finding.rule for finding in report.findings] == [lane]
    for_lane, *others = asked_rules(ollama)
    assert context.note in for_lane
    assert decision.choice in for_lane
    assert "billing" not in " ".join(others).lower()


def test_shards_can_be_answered_where_there_is_no_store(note, ollama):
    target = make_check_target("note.md", note.read("note.md"))
    with open_synced_store(note.workspace) as (store, _):
        stage = ModelCheckStage(store, note.workspace, RelatedHistory(store), ignore_progress)
        with stage.open_session() as judge:
            plan = judge.plan(target, select_rules(target, load_rule_ids_by_selector(store), ()))
            sent = [pickle.dumps(shard) for shard in plan.shards()]
    with connect_ollama([ollama.host], "qwen2.5:7b") as worker:
        results = [
            pickle.dumps(judge_shard_on_server(pickle.loads(one), worker.servers[0]))
            for one in sent
        ]
    with open_synced_store(note.workspace) as (store, _):
        for result in results:
            save_verdicts(store, pickle.loads(result))
    ollama.requests.clear()
    assert len(model_findings(note.json("check", "note.md"))) == 1
    assert ollama.bodies() == []


def test_progress_counts_the_questions(note, ollama):
    steps = []
    target = make_check_target("note.md", note.read("note.md"))
    check_targets(note.workspace, [target], CheckOptions(progress=lambda *step: steps.append(step)))
    assert steps[0] == (0, 192, "Calibrating qwen2.5:7b, once")
    assert steps[-1] == (8, 8, "Judging note.md")


@pytest.mark.live
def test_a_real_model_gives_a_probability(live_ollama):
    question = RuleQuestion("tone::tone#1", "Do not blame the reader for an error.")
    item = JudgeItem(question, ChunkToJudge("prose", ("You broke the upload.",)), "key")
    with connect_ollama([live_ollama], "smollm2:135m") as real:
        result = judge_shard_on_server(JudgeShard(real.model, 4096, (item,)), real.servers[0])
    ((candidate,),) = result.verdicts
    assert 0 < candidate.probability < 1


@pytest.mark.live
def test_a_real_check_quotes_verbatim_and_accounts_for_every_rule(note, live_ollama):
    report = note.json(
        "check", "note.md", "--model", "smollm2:135m", "--show-hidden", "--budget", 10
    )
    lines = note.read("note.md").split("\n")
    assert "guard" in [finding["by"] for finding in report["findings"]]
    for finding in report["findings"]:
        rest = "\n".join(lines[finding["line"] - 1 :])[finding["column"] - 1 :]
        assert rest.startswith(finding["quote"])
        assert 0.5 <= finding["confidence"] <= 1
    assert bool(report["unchecked"]) == (report["coverage"] < 1)
