"""Measure the cost of writing and using the dashboard, with 60 agents and 1,000 or 10,000 rules.

    python benchmarks/dashboard.py

Requires Chromium on PATH. All times are CPU time, of `kei report` or of the page's main thread.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from measure import KEI, make_scratch_environment, measure_command
from playwright.sync_api import sync_playwright

AGENTS = 60
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TYPE_A_SEARCH = """box => {
    box.value = 'owner 7.3';
    box.dispatchEvent(new Event('input', {bubbles: true}));
}"""
WAIT_FOR_PAINT = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_workspace(root, rules):
    """Write files with ten fragments of five rules. Each agent includes a tenth of the files."""
    for folder in ("rules", "_manifests"):
        (root / folder).mkdir(parents=True)
    for file in range(rules // 50):
        sections = (
            f"## Part {part}\n\n"
            + "".join(f"- Always name the owner of item {file}.{part}.{n}.\n" for n in range(5))
            for part in range(10)
        )
        (root / f"rules/group{file % 10}-{file}.md").write_text(
            "\n".join(sections), encoding="utf-8"
        )
    for agent in range(AGENTS):
        header = f'name = "agent-{agent}"\ndescription = "Reviews."\nrole = "You review."\n'
        rule_blocks = f'rule_blocks = ["group{agent % 10}-*::*"]\n'
        (root / f"_manifests/agent-{agent}.toml").write_text(header + rule_blocks, encoding="utf-8")


def measure_page(browser, path):
    page = browser.new_page()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def read_cpu_seconds():
        page.evaluate(WAIT_FOR_PAINT)
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    page.goto(path.as_uri(), timeout=0)
    loaded = read_cpu_seconds()
    page.eval_on_selector("#grid thead button", "button => button.click()")
    ordered = read_cpu_seconds()
    page.eval_on_selector("#grid input", TYPE_A_SEARCH)
    costs = {"load s": loaded, "sort s": ordered - loaded, "search s": read_cpu_seconds() - ordered}
    page.close()
    return costs


def measure_dashboard(browser, home, rules):
    root = home / str(rules)
    write_workspace(root, rules)

    def kei(*arguments):
        return measure_command([*KEI, "-C", root, *arguments], env=make_scratch_environment(home))

    kei("build")
    kei("report")  # warm-up: creates the audit, the mirror and the bytecode
    report = kei("report", "--json")
    page = json.loads(report.output)
    sizes = {"rules": page["rules"], "page MB": page["bytes"] / 1e6}
    return sizes | {"report s": report.cpu_seconds} | measure_page(browser, root / page["path"])


def main():
    chromium = shutil.which("chromium") or sys.exit("cannot find `chromium` on PATH")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        small, large = (measure_dashboard(browser, Path(home), rules) for rules in (1_000, 10_000))
    for name in small:
        print(f"{name:10}{small[name]:10.2f}{large[name]:10.2f}{large[name] / small[name]:8.1f}x")


if __name__ == "__main__":
    main()
