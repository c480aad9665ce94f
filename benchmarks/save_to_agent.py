"""Measure how long `kei ui` and `kei watch` take to rebuild an agent after a rule file is saved.

    python benchmarks/save_to_agent.py [--saves N] [--only ui|watch] [--pause SECONDS] [--large]

The benchmark edits a temporary copy of the example workspace and does not use Ollama. It measures
wall time, so run it on an idle machine. The baseline is `kei build` with the same edits.
`--large` fills the workspace up to 60 agents, all reached by the edit, and 1,000 checked files.
"""

import argparse
import os
import random
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

KEI = [sys.executable, "-m", "kei_pipeline"]
RULES, AGENT = "rules/testing.md", ".claude/agents/code-implementer.md"
COMMANDS = {"watch": ["watch"], "ui": ["ui", "--port", "0"]}
PAUSE_SECONDS = {"watch": 1.0, "ui": 20.0}  # enough for the runs after a save to finish
TICK_SECONDS = 5
TIMEOUT_SECONDS = 300


@contextmanager
def example_workspace(large: bool) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a new workspace, and an environment whose `OLLAMA_HOST` is a closed port."""
    with TemporaryDirectory() as scratch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        root = Path(scratch, "workspace")
        root.mkdir()
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        environment = {"PATH": os.defpath, "HOME": scratch, "OLLAMA_HOST": host}
        environment["KEI_ROOT"] = str(root)
        subprocess.run(
            [*KEI, "init", "--example"], env=environment, check=True, capture_output=True
        )
        if large:
            add_agents_and_files(root)
        yield root, environment


def add_agents_and_files(root: Path) -> None:
    for number in range(len(list(root.glob("_manifests/*.toml"))), 60):
        manifest = f'name = "code-{number}"\ndescription = "Codes."\nrole = "You code."\n'
        (root / f"_manifests/code-{number}.toml").write_text(manifest, encoding="utf-8")
    for number in range(1000):
        text = f"# Page {number}\n\n" + "Press the button, and wait for the list.\n\n" * 20
        (root / f"docs/help/page-{number}.md").write_text(text, encoding="utf-8")


def time_save(root: Path, word: str, after_save: Callable[[], object] = lambda: None) -> float:
    """Add a rule that bans a word. Return the seconds until the agent contains it."""
    started = time.monotonic()
    with (root / RULES).open("a", encoding="utf-8") as rules:
        rules.write(f'- Never write "{word}".\n')
    after_save()
    while time.monotonic() < started + TIMEOUT_SECONDS:
        with suppress(FileNotFoundError):
            if f'"{word}"' in (root / AGENT).read_text(encoding="utf-8"):
                return time.monotonic() - started
        time.sleep(0.01)
    sys.exit(f"{AGENT} was not rebuilt in {TIMEOUT_SECONDS} s")


def time_manual_build(saves: int, large: bool) -> list[float]:
    with example_workspace(large) as (root, environment):

        def build() -> None:
            subprocess.run([*KEI, "build"], env=environment, check=True, capture_output=True)

        build()
        return [time_save(root, f"word{number}", build) for number in range(saves)]


def time_watcher(name: str, saves: int, pause: float, large: bool) -> list[float]:
    rng, times = random.Random(0), []
    with example_workspace(large) as (root, environment):
        process = subprocess.Popen(
            [*KEI, *COMMANDS[name]], env=environment, stdout=subprocess.DEVNULL, process_group=0
        )
        try:
            time_save(root, "started")
            for number in range(saves):
                # Save at a random point between two ticks of the sensor.
                time.sleep(pause + rng.uniform(0, min(pause, TICK_SECONDS)))
                times.append(time_save(root, f"word{number}"))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--saves", type=int, default=9)
    parser.add_argument("--only", choices=COMMANDS)
    parser.add_argument("--pause", type=float, help="minimum seconds between saves")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {options.saves} saves each")
    baseline = statistics.median(time_manual_build(options.saves, options.large))
    print(f"kei build  median {baseline:5.2f} s", flush=True)
    for name in [options.only] if options.only else COMMANDS:
        pause = PAUSE_SECONDS[name] if options.pause is None else options.pause
        times = time_watcher(name, options.saves, pause, options.large)
        median = statistics.median(times)
        print(
            f"kei {name:<5}  median {median:5.2f} s ({min(times):.2f} to {max(times):.2f}),"
            f" {median / baseline:.1f} times kei build",
            flush=True,
        )


if __name__ == "__main__":
    main()
