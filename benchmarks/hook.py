"""Measure the CPU time of `kei hook` on a folder of rule files, and on ten times as many.

python benchmarks/hook.py RULES_FOLDER [--runs N]
"""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import KEI, make_scratch_environment, measure_command, measure_medians

CODE = "import os\n\n\ndef load(name):\n    print(name)\n    return eval(os.environ[name])\n" * 10
PROSE = "We simply leverage the cache, e.g. when a page is slow. It will be cleared daily.\n\n" * 20
PROMPT = "Add tests for the Python code that handles errors when we store API secrets in a file"


def make_workspace(rules, copies, root, env):
    for copy in range(copies):
        shutil.copytree(rules, root / "rules" / f"team{copy}")
    (root / "rules" / "own.md").write_text(
        'Never call `eval()`.\n\nNever write "leverage".\n', encoding="utf-8"
    )
    (root / "app.py").write_text(CODE, encoding="utf-8")
    (root / "guide.md").write_text(PROSE, encoding="utf-8")
    measure_command([*KEI, "-C", root, "build"], env=env)
    return root


def make_events():
    yield "A prompt", {"hook_event_name": "UserPromptSubmit", "prompt": PROMPT}
    for name in ("app.py", "guide.md"):
        written = {"tool_name": "Write", "tool_input": {"file_path": name}}
        yield f"Writing {name}", {"hook_event_name": "PostToolUse", **written}


def run_hook(root, event, env):
    cost = measure_command(
        [*KEI, "-C", root, "hook", "--no-model"], env=env, stdin=json.dumps(event)
    )
    if "additionalContext" not in cost.output:  # the hook exits with 0 even if it fails
        sys.exit(f"the hook returned no context, so there is nothing to measure: {cost.output}")
    return cost


def print_row(name, costs):
    once, tenfold = (cost.cpu_seconds for cost in costs)
    print(f"| {name} | {once:.2f} s | {tenfold:.2f} s | {tenfold / once:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rules", type=Path)
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        env = make_scratch_environment(scratch)
        roots = [make_workspace(options.rules, n, Path(scratch, str(n)), env) for n in (1, 10)]
        print("| Event | The files | Ten times the files | Ratio |\n|---|---|---|---|")
        checks = ([*KEI, "-C", root, "check", "--no-model", "guide.md"] for root in roots)
        print_row(
            "The first check, which derives guards", [measure_command(c, env=env) for c in checks]
        )
        for name, event in make_events():
            costs = measure_medians(
                {r: partial(run_hook, r, event, env) for r in roots}, options.runs
            )
            print_row(name, costs.values())


if __name__ == "__main__":
    main()
