"""Count the tokens that a first `kei brand build` sends, with the JSON schema of each request.

    python benchmarks/brand_build.py BIBLE [KB_DIR]

No model runs. The script answers the requests of a `folder:` model, which contain the text that
every provider gets. Later stages list what earlier ones found, so the answers matter: they have the
tokens, assets and classes of KB_DIR, or are empty without it. A token is taken to be four bytes.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

from measure import KEI, make_scratch_environment, measure_command

from kei_pipeline.navigate.extract.record import EXTRACTION_STAGES
from kei_pipeline.text.words import estimate_tokens

EMPTY_ANSWER = {"primitives": [], "semantic_tokens": [], "rules": []}
KEPT_KEYS = ("key", "token_type", "aliases", "scope", "asset_type", "description", "name")


def read_answer(kb):
    """Return the entities of a knowledge base in the form of a model's answer."""
    answer = {"primitives": [], "semantic_tokens": [], "assets": [], "classes": [], "rules": []}
    for folder, key in (("tokens", "primitives"), ("assets", "assets"), ("subtypes", "classes")):
        for file in sorted(kb.glob(f"{folder}/[!_]*.json")):
            entity = json.loads(file.read_text(encoding="utf-8"))
            item = {"slug": entity["id"]} | {k: entity[k] for k in KEPT_KEYS if entity.get(k)}
            if folder == "tokens":
                item["value"] = entity["value"]["default"] or ""
                item["element_paths"] = entity.get("element_paths") or []
                item["variants"] = [
                    {"when": {k: str(w) for k, w in v["when"].items()}, "value": v["value"] or ""}
                    for v in entity["value"]["variants"] or ()
                ]
            answer["semantic_tokens" if entity.get("kind") == "semantic" else key].append(item)
    return answer


def answer_requests(files, first_answer):
    """Answer the requests of one stage. The first passage gets all the entities."""
    answers = iter([first_answer])
    for file in files:
        refs = re.findall(r'<passage ref="(.*)">', file.read_text(encoding="utf-8"))
        passages = [{"ref": ref, **next(answers, EMPTY_ANSWER)} for ref in refs]
        answer_file = file.with_name(file.name.replace(".request.md", ".answer.json"))
        answer_file.write_text(json.dumps({"passages": passages}), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bible", type=lambda path: Path(path).resolve())
    parser.add_argument("kb", type=Path, nargs="?")
    options = parser.parse_args()
    answer = read_answer(options.kb) if options.kb else EMPTY_ANSWER
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        environment = make_scratch_environment(root)
        (root / "kei.toml").touch()
        build = [*KEI, "brand", "build", options.bible, "--model", "folder:requests"]
        sizes = {}
        for stage in EXTRACTION_STAGES:
            measure_command(build, cwd=root, env=environment)
            files = sorted(root.glob(f"requests/{stage}-*.request.md"))
            sizes[stage] = [estimate_tokens(file.read_text(encoding="utf-8")) for file in files]
            answer_requests(files, answer)
        print(measure_command(build, cwd=root, env=environment).output.splitlines()[-2])
    sizes["All"] = [size for stage_sizes in sizes.values() for size in stage_sizes]
    print("\n| Stage | Requests | Tokens |\n|---|---|---|")
    for stage, stage_sizes in sizes.items():
        print(f"| {stage} | {len(stage_sizes)} | {sum(stage_sizes):,} |")


if __name__ == "__main__":
    main()
