"""Prepare the style guides for measuring the judge alone, with a question for every rule.

    python benchmarks/judge_accuracy.py ../shared/data/style-guides WORK --model folder:requests
    kei eval WORK --model smollm3:3b --budget 600

Each guide is copied to WORK, with all its rules marked as needing judgement, and is compiled.
Run the script until no request is waiting. It keeps one pair of cases per rule: a violation, and
the most similar corrected case. Prompts are tuned on a third of the rules: see `--tuning`.
"""

import argparse
import hashlib
import json
import shutil
import sys
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

from kei_pipeline.check.compile import compile_guards
from kei_pipeline.roots import GUARDS_FILE
from kei_pipeline.rulebook.guards.config import format_guards_file_entry
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.store.rulebook import load_fragments, load_rules
from kei_pipeline.workspace import open_workspace

GUIDES = ("microsoft", "rackspace", "airbnb")
MAX_CASE_CHARS = 300


def hash_text(text):
    return int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)


def is_for_tuning(rule):
    return not rule.startswith("microsoft") and hash_text(rule) % 3 == 0


def select_pairs(cases, tuning):
    by_rule = defaultdict(list)
    for case in cases:
        if is_for_tuning(case["rule"]) == tuning and len(case["text"]) <= MAX_CASE_CHARS:
            by_rule[case["rule"], case["violates"]].append(case)
    for (rule, violates), violations in by_rule.items():
        if violates and (corrected := by_rule.get((rule, False))):
            bad = min(violations, key=lambda case: hash_text(case["id"]))
            yield bad
            yield max(
                corrected, key=lambda c: SequenceMatcher(None, c["text"], bad["text"]).ratio()
            )


def mark_all_rules_for_judgement(workspace):
    with open_synced_store(workspace) as (store, _):
        entries = [("judgement", {"rule": rule.id}) for rule in load_rules(store)]
        entries += [
            ("reviewed", {"rule": fragment.name, "written_for": fragment.body_sha})
            for fragment in load_fragments(store)
        ]
    text = "\n".join(format_guards_file_entry(*entry) for entry in entries)
    (workspace.root / GUARDS_FILE).write_text(text, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("guides", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", required=True, help="the strong model that writes the questions")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    if not arguments.guides.is_dir():
        sys.exit(f"Skipped: {arguments.guides} is absent")
    for name in GUIDES:
        source, copy = arguments.guides / name, arguments.work / name
        if not copy.exists():
            shutil.copytree(source / "rules", copy / "rules", copy_function=shutil.copyfile)
            mark_all_rules_for_judgement(open_workspace(copy))
        cases = map(json.loads, (source / "cases.jsonl").read_text(encoding="utf-8").splitlines())
        lines = (json.dumps(case) + "\n" for case in select_pairs(cases, arguments.tuning))
        (copy / "cases.jsonl").write_text("".join(lines), encoding="utf-8")
        result = compile_guards(open_workspace(copy).with_settings(strong_model=arguments.model))
        print(f"{name}: {result.summary}", *result.pending, *result.failures, sep="\n  ")


if __name__ == "__main__":
    main()
