"""Compare the CPU time of `kei hook` on 200 guards with that of a minimal hook written in Python.

python benchmarks/hook_startup.py [--runs N]
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from measure import make_scratch_environment, measure_command

KEI = Path(sys.executable).with_name("kei")

MINIMAL_HOOK = """\
import dataclasses, glob, json, re, sys

event = json.load(sys.stdin)
for name in glob.glob("rules/*.md"):
    with open(name, encoding="utf-8") as file:
        re.search(r"rm\\s+-rf", file.read() + json.dumps(event))
"""

GUARD_TEMPLATES = {  # by how many there are of each, with a statement and a guard
    70: ("Never run toolN with force.", r"""kind = "command"
pattern = '^toolN (?:push|publish|deploy)\b.* (?:--force|-f)(?: |$)'
unless = '--dry-run'
"""),
    25: ("Never edit generated folder N.", 'kind = "path"\npaths = ["generatedN/**"]'),
    5: ("Run suite N before a release.", """kind = "sequence"
paths = ["packageN/**"]
run = '^make testN'
before = '^make release'
"""),
    30: ("Never call legacy function N.", 'language = "python"\ncalls = ["legacyN"]'),
    35: ("Never read old setting N.", r"""kind = "code"
paths = ["**/*.py"]
pattern = '\bsettings\.OLD_N\b'
code_only = true
"""),
    20: ("Avoid jargon term N.", 'kind = "prose"\nterms = ["jargonN"]'),
    15: ("Avoid filler phrase N.", "kind = \"prose\"\npattern = 'as (?:we|you) saidN'"),
}  # fmt: skip

CODE = "def total(rows):\n    return sum(row.price for row in rows)\n\n\n" * 50
PROSE = "The cache is cleared daily. A page that is slow can be *pinned* with `pin`.\n\n" * 50
FILES = {"app.py": CODE, "guide.md": PROSE, "old.py": f"{CODE}legacy1()\n"}


def make_workspace(root, env):
    sections, guards = [], []
    for count, (statement, guard) in GUARD_TEMPLATES.items():
        for number in range(count):
            name = f"rule-{count}-{number}"
            sections.append(f"## {name}\n\n{statement.replace(' N', f' {number}')}\n")
            keys = guard.replace("N", str(number))
            guards.append(f'[[guard]]\nrule = "team::{name}"\n{keys}\n')
    files = {"rules/team.md": "\n".join(sections), "guards.toml": "\n".join(guards), **FILES}
    for name, text in {"kei.toml": "", "minimal_hook.py": MINIMAL_HOOK, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    measure_command(["git", "init", "--quiet"], cwd=root, env=env)
    if "warning" in (output := measure_command([KEI, "build"], cwd=root, env=env).output):
        sys.exit(f"not every guard can be used:\n{output}")


def make_cases():
    """Yield each case's name and event, and the text that the hook must print, if any."""

    def command(name, line):
        return {"hook_event_name": name, "tool_name": "Bash", "tool_input": {"command": line}}

    def write(name, path):
        return {"hook_event_name": name, "tool_name": "Write", "tool_input": {"file_path": path}}

    usual = "cd src && python -m pytest -q tests/test_app.py 2>&1 | tail -20"
    yield "Before an allowed command", command("PreToolUse", usual), ""
    yield "After that command", command("PostToolUse", usual), ""
    yield "Before an allowed command that writes a file", command("PreToolUse", "ls > list"), ""
    yield "Before a denied command", command("PreToolUse", "tool7 push --force"), '"deny"'
    yield "Before an allowed edit", write("PreToolUse", "app.py"), ""
    yield "After an edit of code", write("PostToolUse", "app.py"), ""
    yield "After an edit of Markdown", write("PostToolUse", "guide.md"), ""
    yield "After an edit that breaks a rule", write("PostToolUse", "old.py"), "legacy1"


def run_hook(command, event, expected, root, env):
    cost = measure_command(command, cwd=root, env=env, stdin=json.dumps(event | {"cwd": str(root)}))
    if expected not in cost.output or bool(cost.output) != bool(expected):
        sys.exit(f"unexpected output for {event}: {cost.output}")  # the exit code is always 0
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=61)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        env, root = make_scratch_environment(scratch), Path(scratch, "project").resolve()
        make_workspace(root, env)
        hook = [KEI, "hook", "--no-model", "--fail-on", "guard"]
        minimal = partial(run_hook, [sys.executable, "minimal_hook.py"], {}, "", root, env)
        cases = {"The minimal hook": minimal} | {
            name: partial(run_hook, hook, event | {"session_id": name}, expected, root, env)
            for name, event, expected in make_cases()
        }
        # The cases take turns, after a round to warm up. Each is compared within its round.
        rounds = [{name: run().cpu_seconds for name, run in cases.items()} for _ in range(runs + 1)]
    print("| Event | CPU time | Ratio |\n|---|---|---|")
    for name in cases:
        seconds = median(costs[name] for costs in rounds[1:])
        ratio = median(costs[name] / costs["The minimal hook"] for costs in rounds[1:])
        print(f"| {name} | {seconds * 1000:.0f} ms | {ratio:.2f} |")


if __name__ == "__main__":
    main()
