"""A gate fails, and a build loses nothing, if a source is absent or a file has conflict marks."""

import subprocess

import pytest

from tests.support import Project

GATE = ("check", "--no-model", "--fail-on", "guard")
CONFLICT = "<<<<<<< HEAD\n{}\n||||||| base\n=======\n{}\n>>>>>>> side\n"
MANIFEST = 'name = "editor"\ndescription = "Edits."\nrole = "Edit."\nrule_blocks = ["*"]\n'
TARGETS = '[export]\ntargets = ["codex", "cursor"]\n'


@pytest.fixture
def team(project):
    project.write("kei.toml", TARGETS)
    project.write("rules/words.md", '## Words\n\n- Never write "simply".\n')
    project.write("_manifests/editor.toml", MANIFEST)
    project.write("docs/a.md", "Book a lesson.\n")
    project.kei("build")
    project.commit("Add the rules")
    return project


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("kei.toml", '[sources]\nextra_rules = ["org/*.md"]\n', "org/*.md: is listed"),
        ("kei.toml", '[sources]\nrules = ["../org"]\n', "outside the workspace"),
        ("kei.toml", CONFLICT.format("", ""), "kei.toml:1: has merge conflict"),
        ("CLAUDE.md", "@docs/style.md\n", "CLAUDE.md:1: @docs/style.md is not imported"),
        ("rules/b.md", b"\0\1\2", "rules/b.md"),
        ("rules/b.md", "Be brief.\n\n" + CONFLICT.format("a", "b"), "b.md:3: has merge conflict"),
        ("rules/b.md", "Be brief.\n>>>>>>> side\n", "b.md:2: has merge conflict"),
        ("guards.toml", "\n" + CONFLICT.format("", ""), "guards.toml:2: guard not used: has merge"),
        ("guards.toml", '[[guard]]\nrule = "words::words"\npattern = "("\n', "guards.toml:1"),
        ("guards.toml", '[[guard]]\nrule = "gone::a"\nterms = ["a"]\n', "guards.toml:1"),
        ("kei-baseline.json", "{\n" + CONFLICT.format("", ""), "json:2: has merge conflict"),
    ],
)
def test_the_gate_fails_with_the_cause(team, path, content, cause):
    team.write(path, content)
    assert cause in team.kei(*GATE, exit_code=2).stderr
    assert cause in team.kei(*GATE, "--staged", exit_code=1).stderr


def test_the_cause_is_an_error_in_github_s_format(team):
    team.write("CLAUDE.md", "@docs/style.md\n")
    assert "::error file=CLAUDE.md" in team.kei(*GATE, "--format=github", exit_code=2).stdout


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("kei.toml", '[sources]\nextra_rules = ["mine.md"]\ndecisions = ["adr"]\n'),
        ("kei.toml", '[sources]\nextra_rules = ["private", "private/a.md", "private/*.md"]\n'),
        ("CLAUDE.md", "@mine.md and @~/mine.md and @AGENTS.local.md\n"),
        ("rules/git.md", f"Never commit this:\n\n```\n{CONFLICT.format('a', 'b')}```\n"),
        ("guards.toml", '[[judgement]]\nrule = "gone::a"\n'),
    ],
)
def test_what_takes_no_guard_away_does_not_fail_the_gate(team, path, content):
    team.write(".gitignore", "mine.md\nprivate/\n")
    team.write(path, content)
    team.kei(*GATE)


def test_a_shallow_clone_cannot_pass_a_check_of_its_commit(team, tmp_path):
    team.commit("Add nothing")
    clone = team.clone(tmp_path / "clone", "--depth=1")
    assert "--unshallow" in clone.kei(*GATE, "--commit=HEAD", exit_code=2).stderr


@pytest.mark.parametrize("place", ["rules/org", "vendor/org"])
def test_a_submodule_that_is_not_checked_out_fails_and_loses_nothing(team, tmp_path, place):
    library = Project(tmp_path / "library")
    library.write("money/cents.md", "- Keep money in cents.\n")
    library.commit("Add a rule")
    team.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), place)
    if place.startswith("vendor"):
        (team.root / "rules/org").symlink_to("../vendor/org/money")
    team.kei("build")
    team.commit("Add a submodule")
    team.kei(*GATE)

    clone = team.clone(tmp_path / "clone")
    assert "rules/org" in clone.kei(*GATE, exit_code=2).stderr
    assert "kei build --prune" in clone.kei("build").stderr
    assert clone.git("status", "--porcelain") == ""
    clone.kei("build", "--check", exit_code=2)
    clone.kei("build", "--prune")
    assert "cents" not in clone.read("AGENTS.md")


@pytest.mark.parametrize("kept", ["_manifests", "rules"])
def test_a_sparse_checkout_loses_nothing(team, tmp_path, kept):
    clone = team.clone(tmp_path / "clone")
    clone.git("sparse-checkout", "set", kept, "docs", ".claude", ".codex", ".cursor")
    clone.kei(*GATE, exit_code=0 if kept == "rules" else 2)
    clone.kei("build", exit_code=None)
    assert clone.git("status", "--porcelain") == ""


def test_a_listed_folder_that_never_had_rules_does_not_stop_builds(team):
    team.write("kei.toml", f'{TARGETS}[sources]\nextra_rules = ["later"]\n')
    team.write("rules/words.md", "- Keep money in cents.\n")
    team.kei("build")
    assert "cents" in team.read("AGENTS.md")


def test_conflicts_in_generated_text_are_resolved_by_a_build(team):
    team.write("AGENTS.md", "Be brief.\n\n" + team.read("AGENTS.md"))
    team.commit("Write a line")
    for branch in ("left", "right"):
        team.git("checkout", "-qb", branch, "main")
        team.write(f"rules/{branch}.md", f'- Never write "{branch}".\n')
        team.kei("build")
        team.commit("Add a rule")
    with pytest.raises(subprocess.CalledProcessError):
        team.git("merge", "left")
    assert "AGENTS.md:3: a merge conflict" in team.kei("build", "--check", exit_code=1).stderr
    team.kei(*GATE)
    team.kei("build")
    team.commit("Merge")
    assert team.git("grep", "-c", "-e", "<<<<<<<", "-e", "^Be brief") == "\n".join(
        f"{path}:1" for path in team.git("grep", "-l", "^Be brief").split()
    )
    assert all(f'"{word}"' in team.read("AGENTS.md") for word in ("left", "right", "simply"))
    team.kei("build", "--check")


def test_a_conflicted_source_fails_the_check_of_outputs_in_every_checkout(team, tmp_path):
    team.write("rules/words.md", CONFLICT.format("a", "b"))
    team.commit("Commit a conflict")
    for checkout in (team, team.clone(tmp_path / "clone")):
        stderr = checkout.kei("build", "--check", exit_code=2).stderr
        assert "error: rules/words.md: cannot be used" in stderr


def test_a_file_written_while_a_source_is_absent_is_removed_later(team):
    team.write("kei.toml", '[export]\ntargets = ["cursor"]\n[sources]\nextra_rules = ["org.md"]\n')
    team.write("org.md", "Be brief.\n")
    team.kei("build")
    team.commit("Add a source")
    team.remove("org.md")
    team.write("rules/new.md", "Be kind.\n")
    assert team.json("build")["outputs"]["written"] == [".cursor/rules/new.mdc"]
    team.kei("build")
    assert "Be brief" in team.read(".claude/agents/editor.md")
    team.git("checkout", "org.md")
    team.remove("rules/new.md")
    assert team.json("build")["outputs"]["removed"] == [".cursor/rules/new.mdc"]


@pytest.mark.parametrize("text", ["oops", "targets = [1]", 'agent_folders = ["a\\u0000"]'])
def test_a_damaged_build_record_is_named_with_the_remedy(team, text):
    team.write(".kei-build.toml", text)
    stderr = team.kei("build", exit_code=2).stderr
    assert (".kei-build.toml" in stderr, "restore this file" in stderr) == (True, True)


def test_a_missing_folder_is_not_personal_if_git_tracks_a_file_in_it(team):
    team.write("kei.toml", '[sources]\nrules = ["rules"]\n')
    team.write(".gitignore", "rules/*\n!rules/words.md\n")
    team.remove("rules")
    assert "rules: is listed" in team.kei(*GATE, exit_code=2).stderr


def test_one_build_after_a_merge_gives_what_a_clone_builds(team, tmp_path):
    team.write("AGENTS.md", "Be brief.\n\n" + team.read("AGENTS.md"))
    team.write("rules/zoo.md", "## Zoo\n\n" + "".join(f"- Feed animal {n}.\n" for n in range(9)))
    team.kei("build")
    team.commit("Add rules")
    for branch, path in (("left", "rules/words.md"), ("right", "rules/zoo.md")):
        team.git("checkout", "-qb", branch, "main")
        team.write(path, team.read(path) + f'- Never write "{branch}".\n')
        team.kei("build")
        team.commit("Add a rule")
    with pytest.raises(subprocess.CalledProcessError):
        team.git("merge", "left")
    team.kei("build")
    team.commit("Merge")
    team.clone(tmp_path / "clone").kei("build", "--check")
    assert "conflict" not in team.kei("build").stderr
