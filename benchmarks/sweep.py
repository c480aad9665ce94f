"""Verify that a sweep on two workers gives the same results as one process, even after a kill.

    OLLAMA_HOST=... python benchmarks/sweep.py smollm2:135m

Starts Redis, Postgres and the workers, and stops them at the end. Exits with 1 if the results
differ.
"""

import argparse
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cluster import KEI, find_missing_programs, start_cluster

from kei_pipeline.llm.ollama_address import parse_ollama_address
from kei_pipeline.llm.ollama_http import OllamaHttp

TIMEOUT_SECONDS = 1800
RULES = "## Tone\n\n- Do not blame the reader for an error.\n- Do not make fun of a customer.\n"
TEXTS = {
    "uploads.md": "You broke the upload.\n\nOnly a clown would send so large a file.\n",
    "billing.md": "It is your fault that the payment failed.\n\nWe send invoices on Mondays.\n",
}


class CountingProxy(ThreadingHTTPServer):
    """A proxy between one process and Ollama. It counts model calls and can trigger a kill."""

    def __init__(self, ollama):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.ollama, self.host = ollama, f"127.0.0.1:{self.server_port}"
        self.calls, self.on_call = 0, lambda calls: None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _ProxyHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        if self.path == "/api/chat":
            self.server.calls += 1
            self.server.on_call(self.server.calls)
        with closing(OllamaHttp(parse_ollama_address(self.server.ollama))) as http:
            reply = json.dumps(http.call(self.path, body, TIMEOUT_SECONDS)).encode()
        with suppress(OSError):  # the caller may have been killed
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(reply)

    def do_GET(self):
        self.do_POST()


class TrialRunner:
    """Runs each command in a fresh copy of one small workspace, with the same home folder."""

    def __init__(self, services, model, proxies):
        self._services, self._proxies = services, proxies
        self._template = services.folder / "seed"
        (self._template / "docs").mkdir(parents=True)
        (self._template / "AGENTS.md").write_text(RULES, encoding="utf-8")
        (self._template / "kei.toml").write_text(
            f'[check]\nmodel = "{model}"\nbudget = {TIMEOUT_SECONDS}\n', encoding="utf-8"
        )
        self._run_kei(self._template, "check", "-")  # calibrates the model, once for all trials
        for name, text in TEXTS.items():
            (self._template / "docs" / name).write_text(text, encoding="utf-8")

    def run(self, name, *command):
        root = shutil.copytree(self._template, self._services.folder / name)
        for proxy in self._proxies:
            proxy.calls = 0
        started = time.monotonic()
        report = self._run_kei(root, *command)
        return {
            "seconds": round(time.monotonic() - started),
            "calls": [proxy.calls for proxy in self._proxies],
            "sweep": report.pop("sweep", None),
            "report": report,
            "verdicts": _read_verdicts(root),
        }

    def _run_kei(self, root, *command):
        environment = self._services.make_environment(self._services.folder, self._proxies[0].host)
        argv = [*KEI, "-C", root, *command, "--json"]
        result = subprocess.run(
            argv,
            env=environment,
            input=b"",
            stdout=subprocess.PIPE,
            check=True,
            timeout=TIMEOUT_SECONDS,
        )
        return json.loads(result.stdout)


def _read_verdicts(root):
    with closing(sqlite3.connect(root / ".kei/substrate.sqlite")) as store:
        return sorted(store.execute("SELECT asked, question, candidates FROM verdicts"))


def kill_one_in_mid_shard(workers, proxies):
    """Arrange to kill the first worker that asks a second question. Every shard has two."""
    once = threading.Lock()

    def kill(worker, calls):
        if calls == 2 and once.acquire(blocking=False):
            worker.kill()

    for worker, proxy in zip(workers, proxies, strict=True):
        proxy.on_call = partial(kill, worker)


def run_trials(model, ollama):
    """Return each trial's results. `calls` lists the command's model calls, then each worker's."""
    with start_cluster() as services, ExitStack() as stack:
        proxies = [stack.enter_context(CountingProxy(ollama)) for _ in range(3)]
        for proxy in proxies:
            stack.callback(proxy.shutdown)
        workers = services.start_workers(model, [proxy.host for proxy in proxies[1:]])
        runner, sweep = TrialRunner(services, model, proxies), ("sweep", "--parcel", "1")
        runs = {"one process": runner.run("single", "check")}
        runs["two workers"] = runner.run("distributed", *sweep)
        kill_one_in_mid_shard(workers, proxies[1:])
        runs["one of them killed"] = runner.run("killed", *sweep)
        return runs


def results_match(run, single):
    """Compare the verdicts too, because a small model may have no findings to report."""
    return bool(run["verdicts"]) and all(run[key] == single[key] for key in ("verdicts", "report"))


def print_results(runs):
    print("| Run | Calls: local, per worker | Resent | Verdicts | Same | Time |")
    print("|---" * 6 + "|")
    for name, run in runs.items():
        cells = [name, ", ".join(map(str, run["calls"])), (run["sweep"] or {}).get("resent", "")]
        cells += [len(run["verdicts"])]
        cells += ["yes" if results_match(run, runs["one process"]) else "no", f"{run['seconds']} s"]
        print("|", " | ".join(map(str, cells)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("--json", action="store_true", help="print each run in full")
    options = parser.parse_args()
    if missing := find_missing_programs() + (
        [] if os.environ.get("OLLAMA_HOST") else ["OLLAMA_HOST"]
    ):
        parser.error(f"requires {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    runs = run_trials(options.model, os.environ["OLLAMA_HOST"])
    if options.json:
        print(json.dumps(runs, indent=2))
    else:
        print_results(runs)
    sys.exit(0 if all(results_match(run, runs["one process"]) for run in runs.values()) else 1)


if __name__ == "__main__":
    main()
