"""A small design bible, and a `folder:` model whose answers each test can set."""

import json
import re
from copy import deepcopy

BIBLE = """\
# Acme

## Colour

### Palette

Moss is `#4A5D23`. Chalk is `#FAFAF5`.

### Headlines

Headlines are Moss on light panels and Chalk on dark panels.

## Layout

Every section has 32px of padding. Never stack two quotes.
"""


def token(slug, value, token_type="color", **fields):
    return {"slug": slug, "key": slug, "token_type": token_type, "value": value, **fields}


def rule(slug, text, **fields):
    return {"slug": slug, "rule_text": text, "rule_class": "layout", **fields}


def binding(path, token_id):
    effect = {"assignments": [{"element_path": path, "token_id": token_id}]}
    return {"constraint_type": "binding", "effect": effect}


HEADLINE = token(
    "headline_color",
    {"$ref": "tok_acme_moss"},
    element_paths=["headline.color"],
    variants=[{"when": {"background_group": "dark"}, "value": {"$ref": "tok_acme_chalk"}}],
)
ANSWERS = {
    "primitives-colour-0": {"primitives": [token("moss", "#4A5D23"), token("chalk", "#FAFAF5")]},
    "primitives-layout-0": {"primitives": [token("padding", "32px", "padding")]},
    "catalogue-colour-1": {"semantic_tokens": [HEADLINE]},
    "rules-colour-0": {"rules": [rule("palette", "Moss is #4A5D23. Chalk is #FAFAF5.")]},
    "rules-colour-1": {
        "rules": [
            rule(
                "headlines",
                "Headlines are Moss on light panels and Chalk on dark panels.",
                **binding("headline.color", "tok_acme_headline_color"),
            )
        ]
    },
    "rules-layout-0": {
        "rules": [
            rule("padding", "Every section has 32px of padding."),
            rule("quotes", "Never stack two quotes."),
        ]
    },
}
EMPTY_ANSWER = {"primitives": [], "semantic_tokens": [], "rules": []}


class Brand:
    """Builds the bible with scripted answers.

    `answers` has the answer about each passage, by a name such as `rules-colour-0`, or None to
    leave it out. `asked` lists those names for the last build, and `prompts` its requests.
    """

    def __init__(self, project):
        self.project = project
        self.answers = deepcopy(ANSWERS)
        self.asked, self.prompts = [], []
        self.bible = project.write("bibles/acme.md", BIBLE)

    def build(self, *flags):
        self.asked, self.prompts = [], []
        model = ("--model", "folder:requests")
        while (built := self.project.json("brand", "build", self.bible, *model, *flags))["pending"]:
            for waiting in built["pending"]:
                stem, stage = re.search(r"(requests/(\w+)-.*)\.answer\.json", waiting).groups()
                self.prompts.append(self.project.read(f"{stem}.request.md"))
                refs = re.findall(r'<passage ref="(.*)">', self.prompts[-1])
                passages = [answer for ref in refs if (answer := self._answer(stage, ref))]
                self.project.write(f"{stem}.answer.json", json.dumps({"passages": passages}))
        return built

    def _answer(self, stage, ref):
        self.asked.append(name := "-".join([stage, *re.findall(r"\w+", ref)]))
        answer = self.answers.get(name, EMPTY_ANSWER)
        return None if answer is None else {"ref": ref, **answer}

    def build_without_model(self, *flags):
        return self.project.json("brand", "build", self.bible, "--no-model", *flags)

    def edit(self, old, new):
        text = self.bible.read_text(encoding="utf-8")
        assert old in text
        self.bible.write_text(text.replace(old, new), encoding="utf-8")

    def read(self, name):
        text = self.project.read(f"brands/acme/{name}")
        return json.loads(text) if name.endswith(".json") else text

    def entities(self, folder):
        files = (self.project.root / "brands/acme" / folder).glob("[!_]*.json")
        return {
            file.stem.split("_", 2)[2]: json.loads(file.read_text(encoding="utf-8"))
            for file in files
        }


def messages(built):
    return "\n".join(warning["message"] for warning in built["warnings"])
