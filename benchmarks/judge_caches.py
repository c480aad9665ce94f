"""Measure the model calls and prompt time that the judge's caches save, with a real Ollama.

    OLLAMA_HOST=... python benchmarks/judge_caches.py MODEL

Prompt time is as reported by Ollama. Do not use the model for anything else during the run,
because other requests would evict its prefix cache.
"""

import argparse
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from kei_pipeline.check.checker import check_targets
from kei_pipeline.check.targets import make_check_target
from kei_pipeline.llm.ollama import connect_ollama
from kei_pipeline.llm.ollama_http import OllamaHttp
from kei_pipeline.workspace import open_workspace

EXAMPLE = Path(__file__).parents[1] / "data"
DRAFT = "drafts/waiting-lists.md"
TIMEOUT_SECONDS = 3600
REPLAY_EVERY = 5  # a call is much slower without the prefix cache


@contextmanager
def record_requests():
    """Yield a list that collects each chat request, with its reply, while the block runs."""
    calls, send = [], OllamaHttp.call

    def send_and_record(http, path, body, *limits):
        reply = send(http, path, body, *limits)
        if path == "/api/chat":
            calls.append((body, reply))
        return reply

    with patch.object(OllamaHttp, "call", send_and_record):
        yield calls


def collect_calls(workspace, text):
    """Check a text and return the model calls that the check made."""
    with record_requests() as calls:
        check_targets(workspace, [make_check_target(DRAFT, text)])
    return calls


def count_uncached_tokens(workspace, calls):
    """Return the most prompt tokens that the calls can have read.

    Ollama does not report cached tokens, so only the examples that start every prompt count as
    cached.
    """
    body, _ = calls[0]
    start = body | {"messages": body["messages"][:-1]}
    with connect_ollama(workspace.settings.hosts, workspace.settings.model) as ollama:
        reply = ollama.servers[0].http.call("/api/chat", start, TIMEOUT_SECONDS)
    shared = reply["prompt_eval_count"]
    return shared + sum(reply["prompt_eval_count"] - shared for _, reply in calls)


def replay_without_prefix_cache(workspace, calls):
    """Send the requests again, each with a different first token so that no prefix is cached."""
    with connect_ollama(workspace.settings.hosts, workspace.settings.model) as ollama:
        for number, (body, _) in enumerate(calls):
            system, *rest = body["messages"]
            messages = [system | {"content": f"{number} {system['content']}"}, *rest]
            request = body | {"messages": messages}
            yield request, ollama.servers[0].http.call("/api/chat", request, TIMEOUT_SECONDS)


def print_row(name, calls):
    seconds = sum(reply["prompt_eval_duration"] for _, reply in calls) / 1e9
    print(f"| {name} | {len(calls)} | {seconds / (len(calls) or 1):.2f} s |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch  # so that the calibration is measured too
        outputs = shutil.ignore_patterns("substrate.sqlite*", ".kei")
        root = shutil.copytree(EXAMPLE, Path(scratch, "example"), ignore=outputs)
        workspace = open_workspace(root).with_settings(model=model, budget=TIMEOUT_SECONDS)
        text = (root / DRAFT).read_text(encoding="utf-8")
        print("| Check | Calls | Prompt time per call |\n|---|---|---|")
        print_row("The calibration, once", collect_calls(workspace, ""))
        print_row("First check", first := collect_calls(workspace, text))
        replayed = list(replay_without_prefix_cache(workspace, first[::REPLAY_EVERY]))
        print_row("A sample of those calls, with no prefix cache", replayed)
        print_row("Unchanged", collect_calls(workspace, text))
        (root / "rules/added.md").write_text(
            "## Names\n\nDo not name a member of staff.\n", encoding="utf-8"
        )
        print_row("After one new rule", collect_calls(workspace, text))
        tokens = count_uncached_tokens(workspace, first) / len(first)
        print(f"\nThe first check read at most {tokens:.0f} uncached tokens per question")


if __name__ == "__main__":
    main()
