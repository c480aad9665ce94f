"""Generated files live beside formatters, copied files and personal files."""

import os
import shutil
import subprocess

import pytest

from kei_pipeline.outputs.markers import add_generated_marker
from tests.support import REPOSITORY, Project, skip_or_fail

PRETTIER = REPOSITORY / ".local/tools/node_modules/prettier/bin/prettier.cjs"
NODE = shutil.which("node")  # found before the tests scrub PATH
MANIFEST = "name = '{}'\ndescription = 'Says: \"no\".'\nrole = 'Edit.'\nrule_blocks = ['*']\n"
ALL_TARGETS = '[export]\ntargets = ["claude", "codex", "cursor", "copilot", "gemini"]\n'
UNTIDY = """\
# Style
## Words
* Never write *simply*, or __just__ in snake_case or 2 * 3.
* Keep it short:
    * in titles
1) Be kind.
1) Be clear.

***
|Avoid|Use|
|-|:-|
|"utilize"|"use"|

```js
const add = a => [a,
  'b']
```

## Lists
- End with a list.
"""


def run_prettier(project, *paths):
    if not (NODE and PRETTIER.exists()):
        skip_or_fail("needs Node, and Prettier in .local/tools")
    command = [NODE, PRETTIER, "--write", "--ignore-unknown", "--log-level=error", *paths]
    subprocess.run(command, cwd=project.root, env=os.environ, check=True)


@pytest.fixture
def team(project):
    project.write("kei.toml", ALL_TARGETS)
    project.write("rules/style.md", UNTIDY)
    project.write("rules/db.md", "---\npaths: ['db/**', '*.sql']\n---\nAlways add an index.\n")
    project.write("_manifests/editor.toml", MANIFEST.format("editor"))
    project.kei("build")
    project.commit("Add the rules")
    return project


@pytest.mark.parametrize("formats_sources", [False, True])
def test_prettier_is_not_a_hand_edit(team, formats_sources):
    run_prettier(team, ".", *([] if formats_sources else ["!rules"]))
    assert ".claude/agents/editor.md" in team.git("diff", "--name-only")
    if formats_sources:
        assert team.json("build")["outputs"]["edited"] == []
        run_prettier(team, ".")
    team.kei("build", "--check")
    assert team.json("build")["outputs"]["written"] == []
    team.write("rules/style.md", team.read("rules/style.md") + "- Never shout.\n")
    assert team.json("build")["outputs"]["edited"] == []
    assert "Never shout" in team.read("AGENTS.md")


def test_a_changed_word_is_still_a_hand_edit(team):
    for path in ("AGENTS.md", ".claude/agents/editor.md"):
        team.write(path, team.read(path).replace("Be kind", "Be rude"))
    assert len(team.json("build")["outputs"]["edited"]) == 2


def test_a_change_of_indentation_in_a_source_reaches_the_outputs(team):
    team.write("rules/style.md", UNTIDY.replace("    * in", "* in"))
    assert "AGENTS.md" in team.json("build")["outputs"]["written"]


def test_outputs_with_the_first_release_s_checksum_stay_current(team):
    team.remove("_manifests")
    team.kei("build")
    team.remove(".kei-build.toml")
    for path in team.git("grep", "-l", "sum:").split():
        before, _, after = team.read(path).partition("sum:")
        team.write(path, f"{before}sum:{after[:12]}{after[21:]}")
    team.remove(".kei")
    assert team.json("build")["outputs"]["written"] == []
    team.write("AGENTS.md", team.read("AGENTS.md").replace("\n## ", "\n\n## "))
    team.kei("build", "--check")
    assert team.json("build")["outputs"]["written"] == ["AGENTS.md"]


@pytest.mark.parametrize("has_record", [True, False])
def test_copied_files_stay_and_own_ones_go(team, tmp_path, has_record):
    copies = {".claude/agents/x.md": "_manifests/x.toml", ".cursor/rules/y.mdc": "rules/y.md"}
    for path, origin in copies.items():
        team.write(path, add_generated_marker(os.path.basename(path), origin, "", "Help."))
    team.remove("_manifests")
    if not has_record:
        team.remove(".kei-build.toml")
    team.commit("Borrow an agent, and drop ours")
    clone = team.clone(tmp_path / "clone", *(["--depth=1"] if has_record else []))
    removed = clone.json("build")["outputs"]["removed"]
    assert len(removed) == 5
    assert all("editor" in path for path in removed)
    clone.kei("build", "--check")


def test_a_dropped_target_is_removed_in_a_clone_but_a_flag_s_files_stay(project, tmp_path):
    project.write("rules/style.md", UNTIDY)
    project.write("kei.toml", '[export]\ntargets = ["cursor", "gemini"]\n')
    project.kei("build", "--target", "copilot")
    project.write("kei.toml", "")
    project.commit("Drop the targets")
    clone = project.clone(tmp_path / "clone", "--depth=1")
    assert clone.json("build")["outputs"]["removed"] == [".cursor/rules/style.mdc", "GEMINI.md"]
    assert (clone.root / ".github/instructions/style.instructions.md").exists()


@pytest.mark.parametrize("path", ["rules/mine.md", ".claude/rules/db.md", "docs/mine.md"])
def test_an_ignored_source_changes_no_committed_file(project, tmp_path, path):
    project.write("kei.toml", '[export]\ntargets = ["codex", "gemini"]\n')
    project.git("init", "-q")
    project.write(".gitignore", f"{path}\n")
    project.write(".cursor/rules/db.mdc", "Always add an index.\n")
    project.write("rules/all.md", "Be brief.\n\n@../docs/mine.md\n" * path.startswith("docs"))
    project.write("_manifests/editor.toml", MANIFEST.format("editor"))
    project.write(path, '- Never write "staging".\n')
    project.kei("build")
    project.commit("Add the rules")
    clone = project.clone(tmp_path / "clone")
    assert clone.json("build")["outputs"]["written"] == []
    assert clone.git("status", "--porcelain") == ""
    assert project.json("check", "--no-model", "-", stdin="Use staging.")["findings"]


def test_an_ignored_link_does_not_rename_the_rules(project):
    project.write("AGENTS.md", "Be brief.\n")
    project.write(".gitignore", "CLAUDE.md\n")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    project.commit("Add the rules")
    assert [each["name"] for each in project.json("list", "fragments")] == ["AGENTS::_root"]


def test_no_source_is_personal_because_the_whole_workspace_is_ignored(project):
    project.write(".gitignore", "inner/\n")
    project.commit("Ignore a folder")
    inner = Project(project.root / "inner")
    inner.write("rules/a.md", "Be brief.\n")
    assert inner.json("build", "--target=codex")["outputs"]["written"] == ["AGENTS.md"]


def test_an_output_that_git_no_longer_ignores_is_removed_in_a_clone(project, tmp_path):
    project.git("init", "-q")
    project.write("kei.toml", '[export]\ntargets = ["codex"]\n')
    project.write(".git/info/exclude", ".claude/\n")
    project.write("rules/style.md", UNTIDY)
    project.write("_manifests/editor.toml", MANIFEST.format("editor"))
    project.kei("build")
    project.remove(".git/info/exclude")
    project.kei("build")
    project.remove("_manifests")
    project.commit("Commit the agents, and drop their manifest")
    removed = project.clone(tmp_path / "clone").json("build")["outputs"]["removed"]
    assert ".claude/agents/editor.md" in removed


@pytest.mark.parametrize("patterns", ["a\r\n\r\nmine.md\r\n", "inner/*\n!inner/rules\nmine.md\n"])
def test_an_ignored_source_is_personal_in_a_subfolder_s_workspace(project, patterns):
    project.write(".gitignore", patterns)
    project.commit("Ignore a file")
    inner = Project(project.root / "inner")
    inner.write("rules/all.md", "Be brief.\n")
    inner.write("rules/mine.md", "Be rude.\n")
    inner.kei("build", "--target=codex")
    assert ("brief" in inner.read("AGENTS.md"), "rude" in inner.read("AGENTS.md")) == (True, False)
