"""Measure what the judge reads to check one page against a compiled style guide.

    OLLAMA_HOST=... python benchmarks/judge_page.py WORK/rackspace MODEL

WORK comes from `judge_accuracy.py`. The page has ten paragraphs, each of three of the guide's
cases, and half of them break a rule. Ollama does not report cached tokens, so the count is an
upper bound: only the examples that start every prompt are taken to be cached.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

from judge_caches import TIMEOUT_SECONDS, count_uncached_tokens, record_requests

from kei_pipeline.check.checker import check_targets
from kei_pipeline.check.judge.calibration import calibrate_model
from kei_pipeline.check.targets import make_check_target
from kei_pipeline.records import ignore_progress
from kei_pipeline.workspace import open_workspace

PARAGRAPHS, CASES_PER_PARAGRAPH = 10, 3


def make_page(guide):
    lines = (guide / "cases.jsonl").read_text(encoding="utf-8").splitlines()
    texts = iter(json.loads(line)["text"].rstrip(".") + "." for line in lines[::3])
    paragraphs = ([next(texts) for _ in range(CASES_PER_PARAGRAPH)] for _ in range(PARAGRAPHS))
    return "\n\n".join(map(" ".join, paragraphs))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("guide", type=Path)
    parser.add_argument("model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(arguments.guide, Path(scratch, "guide"))
        workspace = open_workspace(root).with_settings(
            model=arguments.model, budget=TIMEOUT_SECONDS
        )
        calibrate_model(workspace, ignore_progress)
        started = time.monotonic()
        with record_requests() as calls:
            report = check_targets(workspace, [make_check_target("page.md", make_page(root))])
        seconds = time.monotonic() - started
        tokens = count_uncached_tokens(workspace, calls)
    print(f"{report.results[0].rules} rules; {report.summary}")
    print(f"{len(calls)} questions, at most {tokens:,} uncached tokens, {seconds:.0f} s")


if __name__ == "__main__":
    main()
