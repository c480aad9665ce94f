"""Score navigation and the check of emails on the invented brands in `benchmarks/brands/`.

Each folder has a bible, two blueprints with their labels, a correct email, and a copy of it with
the faults that `faults.json` lists. `brand.json` holds the files that `kei brand build` made from
the bible, by path. All of it is model-written.
"""

import json
import shutil
import tempfile
from pathlib import Path

from measure import KEI, REPOSITORY, make_scratch_environment, measure_command


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def make_workspace(source, root):
    shutil.copytree(source, root)
    (root / "kei.toml").touch()
    for path, content in read_json(source / "brand.json").items():
        file = root / "brands" / source.name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content), encoding="utf-8")


def run_kei(root, *arguments):
    environment = make_scratch_environment(root.parent)
    return measure_command([*KEI, *arguments], cwd=root, env=environment).output


def score_blueprint(root, name):
    run_kei(root, "navigate", "--blueprint", f"blueprints/{name}", "--no-model", "--out", "run")
    scores = json.loads(run_kei(root, "score", "run", f"labels/{name}", "--json"))
    placed, delivered = scores["targeted_or_highlighted"], scores["delivered"]
    shares = (
        placed["recall"],
        placed["precision"],
        delivered["hard_recall"],
        delivered["precision"],
    )
    return f"| {root.name} | {name} | {' | '.join(f'{share:.1%}' for share in shares)} |"


def list_finding_lines(root, email):
    output = run_kei(root, "check", email, "--brand", root.name, "--no-model", "--json")
    report, _ = json.JSONDecoder().raw_decode(output, output.index("{"))  # among any warnings
    return [finding["line"] for finding in report["findings"]]


def score_emails(root):
    faults = {fault["line"] for fault in read_json(root / "faults.json")}
    lines = list_finding_lines(root, "email.html")
    false_findings = sum(line not in faults for line in lines)
    false_findings += len(list_finding_lines(root, "clean.html"))
    return (
        f"| {root.name} | {len(faults.intersection(lines))} of {len(faults)} | {false_findings} |"
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        roots = []
        for source in sorted((REPOSITORY / "benchmarks/brands").iterdir()):
            roots.append(Path(scratch, source.name))
            make_workspace(source, roots[-1])
        print("| Brand | Blueprint | Recall | Precision | Hard rules | Delivered precision |")
        print("|---|---|---|---|---|---|")
        for root in roots:
            for blueprint in sorted((root / "blueprints").iterdir()):
                print(score_blueprint(root, blueprint.name))
        print("\n| Brand | Faults found | False findings |\n|---|---|---|")
        for root in roots:
            print(score_emails(root))


if __name__ == "__main__":
    main()
