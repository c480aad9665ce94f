"""Measure what a sweep costs besides the model, with a scripted server that replies at once.

    python benchmarks/sweep_rates.py

All times are CPU time. They are read from /proc, so this requires Linux.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

from cluster import KEI, start_cluster
from measure import REPOSITORY, measure_command

from kei_pipeline.check.judge.shards import MAX_SHARD_ITEMS

RULES, FILES = 40, 20
QUESTIONS = RULES * FILES * MAX_SHARD_ITEMS


def measure_overhead():
    sys.path.append(str(REPOSITORY))
    from tests.scripted_ollama import ScriptedOllama

    with start_cluster() as services, ScriptedOllama() as ollama:
        (worker,) = services.start_workers("qwen2.5:7b", [ollama.host])
        parts = {"The worker": worker, "Postgres": services.postgres, "Redis": services.redis}
        root = services.folder / "workspace"
        (root / "docs").mkdir(parents=True)
        rules = (f"- Always greet visitors at depot {n}.\n" for n in range(RULES))
        (root / "AGENTS.md").write_text("## Depots\n\n" + "".join(rules), encoding="utf-8")
        sweep = [*KEI, "-C", root, "sweep"]
        environment = services.make_environment(root, ollama.host)
        measure_command(sweep, env=environment)  # creates the tables and calibrates the model
        idle = measure_command(sweep, env=environment)
        empty_store = _measure_store(root)
        for file in range(FILES):
            texts = (f"Van {file} leaves depot {n} at noon." for n in range(MAX_SHARD_ITEMS))
            (root / f"docs/{file}.md").write_text("\n\n".join(texts), encoding="utf-8")
        before = {name: _read_cpu_seconds(part.pid) for name, part in parts.items()}
        cost = measure_command(sweep, env=environment)
        cpu_seconds = {
            name: _read_cpu_seconds(part.pid) - before[name] for name, part in parts.items()
        }
        stored = _measure_store(root) - empty_store
    print(f"{cost.output}Peak {cost.peak_megabytes:.0f} MB")
    print(f"The store grows by {stored / QUESTIONS:.0f} bytes per verdict")
    print("| Part | CPU time per question |\n|---|---|")
    own_seconds = {"`kei sweep`": cost.cpu_seconds - idle.cpu_seconds}
    for name, seconds in (own_seconds | cpu_seconds).items():
        print(f"| {name} | {1000 * seconds / QUESTIONS:.2f} ms |")


def _measure_store(root):
    return sum(file.stat().st_size for file in root.glob(".kei/substrate.sqlite*"))


def _read_cpu_seconds(pid):
    """Return the CPU time of a process, including its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text(encoding="utf-8").rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def main():
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    measure_overhead()


if __name__ == "__main__":
    main()
