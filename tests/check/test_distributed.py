"""A distributed check, with an in-process worker and scripted Ollama servers that can fail."""

import pytest

from kei_pipeline.check.distributed import (
    WorkerDispatchCounts,
    collect_worker_verdicts,
    judge_shards_as_worker,
    resolve_worker_model,
)
from kei_pipeline.errors import KeiError
from kei_pipeline.settings import Settings
from tests.scripted_ollama import DIE, ScriptedOllama, chat_reply, judge_blame


@pytest.fixture
def local_server(ollama):
    return ollama


@pytest.fixture
def worker_server():
    with ScriptedOllama(judge_blame) as server:
        yield server


@pytest.fixture
def docs(project, local_server):
    """Two files that share a sentence, and three rules, which make six shards."""
    greetings = "".join(f"- Always greet visitors at depot {n}.\n" for n in range(2))
    project.write("AGENTS.md", f"## Tone\n\n- Do not blame the reader.\n{greetings}")
    project.write("docs/a.md", "You broke the upload.\n\nIt is sunny.\n")
    project.write("docs/b.md", "It is raining.\n\nYou broke the upload.\n")
    return project


def worker(server):
    return lambda shards: judge_shards_as_worker(shards, [server.host])


def test_the_next_check_finds_everything_in_the_cache(docs, local_server, worker_server):
    assert collect_worker_verdicts(
        docs.workspace, worker(worker_server), 4
    ) == WorkerDispatchCounts(shards=6, rounds=2)
    report = docs.json("check")
    assert [(f["path"], f["line"]) for f in report["findings"]] == [
        ("docs/a.md", 1),
        ("docs/b.md", 3),
    ]
    assert (report["coverage"], local_server.questions) == (1, [])
    assert (
        collect_worker_verdicts(docs.workspace, worker(worker_server), 4) == WorkerDispatchCounts()
    )


def test_a_worker_is_asked_exactly_what_one_process_asks(docs, local_server, worker_server):
    collect_worker_verdicts(docs.workspace, worker(worker_server), 100)
    docs.remove(".kei")
    docs.kei("check")
    assert sorted(map(str, worker_server.questions)) == sorted(map(str, local_server.questions))


def test_lost_shards_are_sent_again_unchanged(docs, worker_server):
    rounds = []

    def send(shards):
        rounds.append(shards)
        return worker(worker_server)(shards[:4])

    assert collect_worker_verdicts(docs.workspace, send, 100) == WorkerDispatchCounts(
        shards=6, rounds=2, resent=2
    )
    assert rounds[1] == rounds[0][4:]


def test_a_shard_that_fails_halfway_continues_from_there(project, local_server, worker_server):
    project.write("AGENTS.md", "## Tone\n\n- Do not blame the reader.\n")
    project.write("docs/a.md", "".join(f"You broke upload {n}.\n\n" for n in range(5)))

    def send(shards):
        fails_after = len(worker_server.questions) + 1
        worker_server.script = lambda _: DIE if len(worker_server.questions) > fails_after else None
        return worker(worker_server)(shards)

    counts = collect_worker_verdicts(project.workspace, send, 100)
    assert counts == WorkerDispatchCounts(shards=1, rounds=5, resent=4)
    assert (len(project.json("check")["findings"]), local_server.questions) == (5, [])


def test_the_calibration_is_finished_whatever_the_budget(docs, worker_server):
    docs.write("kei.toml", "[check]\nbudget = 0.001\n")
    collect_worker_verdicts(docs.workspace, worker(worker_server), 100)
    assert len(docs.json("check")["findings"]) == 2


def test_a_bad_reply_is_left_to_the_check(docs, worker_server):
    worker_server.script = lambda body: chat_reply("Hm.")
    assert collect_worker_verdicts(
        docs.workspace, worker(worker_server), 100
    ) == WorkerDispatchCounts(shards=6, rounds=1)
    assert len(docs.json("check")["findings"]) == 2


def test_a_failed_sweep_reports_the_reason_and_keeps_its_verdicts(docs, worker_server):
    worker_server.script = lambda body: DIE if len(worker_server.questions) > 4 else None
    with pytest.raises(KeiError, match=r"no worker answered 4 shards in 3 rounds: .* mid-reply"):
        collect_worker_verdicts(docs.workspace, worker(worker_server), 100)
    worker_server.script = lambda body: None
    assert collect_worker_verdicts(docs.workspace, worker(worker_server), 100).shards == 4


def test_with_no_worker_it_says_how_to_start_one(docs):
    with pytest.raises(KeiError, match=r"kei sweep --worker --model qwen2\.5:7b"):
        collect_worker_verdicts(docs.workspace, lambda shards: (), 100)


def test_another_version_of_the_model_is_never_asked(docs, worker_server):
    worker_server.models["qwen2.5:7b"] = "pulled-since"
    with pytest.raises(KeiError, match="another version"):
        collect_worker_verdicts(docs.workspace, worker(worker_server), 100)
    assert worker_server.bodies() == []


def test_workers_require_an_ollama_model():
    with pytest.raises(KeiError, match="cannot use command:cat"):
        resolve_worker_model(Settings(model="command:cat"))
