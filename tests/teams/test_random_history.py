"""After any history, a long-used checkout and a fresh clone give the same answers."""

import json
import os
import random
import subprocess

import pytest

SEEDS = range(int(os.environ.get("KEI_HISTORY_SEEDS", "5")))
STEPS = 30
WORDS = [f"{start}{end}" for start in ("zor", "blen", "quim", "tav") for end in "aeiou"]
FILES = ["rules/one.md", "rules/two.md", "rules/sub/three.md", ".claude/rules/four.md"]
TOOLS = ["claude", "codex", "cursor"]
GATE = ("check", "--no-model", "--fail-on", "guard")


class Author:
    """Does what people do to a repository, at random."""

    def __init__(self, project, seed):
        self.project, self.random, self.counter = project, random.Random(seed), 0
        project.write(".gitignore", "private.md\n")
        project.write("docs/page.md", "".join(f"We say {word} here.\n\n" for word in WORDS))
        for action in (self.set_targets, self.add_rule, self.add_rule, self.add_guard):
            action()
        self.accept_findings()
        self.commit()

    def act(self):
        edits = [self.add_rule, self.delete_rule, self.rename_heading, self.rename_file]
        edits += [self.reword] * 3 + [self.add_guard, self.accept_findings]
        others = [self.set_targets, self.toggle_agent, self.build_for_flag, self.check]
        history = [self.build, self.commit, self.switch] * 2 + [self.merge]
        self.random.choice(edits + others + history)()

    def next_number(self):
        self.counter += 1
        return self.counter

    def pick_file(self):
        files = [name for name in FILES if (self.project.root / name).exists()]
        handwritten = [name for name in files if "GENERATED" not in self.project.read(name)]
        return self.random.choice(handwritten) if handwritten else None

    def edit_line(self, prefix, change):
        if name := self.pick_file():
            lines = self.project.read(name).splitlines(keepends=True)
            if numbers := [n for n, line in enumerate(lines) if line.startswith(prefix)]:
                number = self.random.choice(numbers)
                lines[number] = change(lines[number])
                self.project.write(name, "".join(lines))

    def append(self, name, text):
        exists = (self.project.root / name).exists()
        self.project.write(name, (self.project.read(name) if exists else "") + text)

    def add_rule(self):
        name = self.pick_file() if self.random.random() < 0.5 else None
        free = [each for each in FILES if not (self.project.root / each).exists()]
        heading, word = f"## Part {self.next_number()}", self.random.choice(WORDS)
        rule = f'\n{heading}\n\n- Never write "{word}" in a page.\n'
        self.append(name or (free[0] if free else FILES[0]), rule)

    def reword(self):
        self.edit_line("- ", lambda line: line.replace(".\n", f" of part{self.next_number()}.\n"))

    def delete_rule(self):
        self.edit_line("- ", lambda line: "")

    def rename_heading(self):
        self.edit_line("## ", lambda line: f"## Part {self.next_number()}\n")

    def rename_file(self):
        free = [each for each in FILES if not (self.project.root / each).exists()]
        if (name := self.pick_file()) and free:
            self.project.write(self.random.choice(free), self.project.read(name))
            self.project.remove(name)

    def add_guard(self):
        self.check()
        if rules := self.project.json("list", "rules"):
            rule, word = self.random.choice(rules)["id"], self.random.choice(WORDS)
            keys = f'rule = "{rule}"\nterms = ["{word}"]\nbad = ["{word}"]\ngood = ["fine"]'
            self.append("guards.toml", f"\n[[guard]]\n{keys}\n")

    def accept_findings(self):
        self.project.kei("check", "--no-model", "--update-baseline")

    def set_targets(self):
        targets = self.random.sample(TOOLS, self.random.randrange(3))
        self.project.write("kei.toml", f"[export]\ntargets = {targets}\n")

    def toggle_agent(self):
        name = self.random.choice(["writer", "reviewer"])
        if (self.project.root / f"_manifests/{name}.toml").exists():
            self.project.remove(f"_manifests/{name}.toml")
        else:
            keys = f'name = "{name}"\ndescription = "Helps."\nrole = "Help."\nrule_blocks = ["*"]\n'
            self.project.write(f"_manifests/{name}.toml", keys)

    def build(self):
        self.project.kei("build", exit_code=None)

    def build_for_flag(self):
        self.project.kei("build", "--target", self.random.choice(TOOLS), exit_code=None)

    def check(self):
        self.project.kei(*GATE, exit_code=None)

    def commit(self):
        self.project.commit(
            f"Change {self.next_number()}", f"@{1_800_000_000 + self.counter} +0000"
        )

    def switch(self):
        self.commit()
        branch = self.random.choice(["main", "left", "right"])
        exists = self.project.git("branch", "--list", branch)
        self.project.git("checkout", "-q", *([] if exists else ["-b"]), branch)

    def merge(self):
        """Keep our side of the files that people write, and let kei resolve its own."""
        self.commit()
        git = self.project.git
        try:
            git("merge", self.random.choice(git("branch", "--format=%(refname:short)").split()))
        except subprocess.CalledProcessError:
            for name in git("diff", "--name-only", "--diff-filter=U").split():
                is_written = name in FILES or not name.startswith((".", "AGENTS", "CLAUDE"))
                if is_written and git("ls-tree", "HEAD", name):
                    git("checkout", "HEAD", "--", name)
            self.build()
            self.commit()


def observe(project):
    """Return the results of the gates, and what a build then changes."""
    gate = project.kei(*GATE, "--json", exit_code=None)
    verify = project.kei("build", "--check", exit_code=None)
    build = project.kei("build", exit_code=None)
    project.git("add", "-A")
    # The record may gain an id that only one store knew, which is how the team comes to know it.
    changes = project.git("diff", "--cached", "--", ".", ":!.kei-build.toml")
    findings = json.loads(gate.stdout)["findings"]
    return gate.exit_code, findings, verify.exit_code, verify.stdout, build.exit_code, changes


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fresh_clone_agrees_with_a_long_used_checkout(project, tmp_path, seed):
    author = Author(project, seed)
    for number in range(1, STEPS + 1):
        author.act()
        if number % 10 == 0:
            author.commit()
            clone = project.clone(tmp_path / f"clone-{number}")
            assert observe(project) == observe(clone)
