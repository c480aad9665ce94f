"""Guards, baseline entries and ignore comments follow a rule that changes, in every clone."""

import subprocess

import pytest

from kei_pipeline.records import make_rule_id
from tests.support import Project

GATE = ("check", "--no-model", "--fail-on", "guard")
RULES = '## Tone\n\n- Keep the tone friendly in every page.\n- Never write "simply" in a page.\n'
CHANGES = {
    "wording": lambda text: text.replace("page.", "help page."),
    "heading": lambda text: text.replace("Tone", "Voice"),
    "both": lambda text: text.replace("Tone", "Voice").replace("page.", "help page."),
    "longer": lambda text: text.replace(
        "page.",
        "page, since busy parents read it on small phones at the pool while their children wait.",
    ),
}


@pytest.fixture
def team(project):
    project.git("init", "-q")
    project.write("rules/writing.md", RULES)
    tone, simply = (r["id"] for r in sorted(project.json("list", "rules"), key=lambda r: r["line"]))
    keys = 'terms = ["stupid"]\nbad = ["A stupid idea"]\ngood = ["A bold idea"]\n'
    project.write("guards.toml", f'[[guard]]\nrule = "{tone}"\n{keys}')
    project.write("docs/a.md", f"A stupid plan.\n\nSimply go. <!-- kei-ignore {simply} -->\n")
    project.kei("check", "--no-model", "--update-baseline")
    return project


def assert_all_still_apply(project):
    report = project.json(*GATE)
    assert (report["silenced"]["baseline"], report["silenced"]["comment"]) == (1, 1)


@pytest.mark.parametrize("change", CHANGES)
def test_history_is_enough_without_a_build(team, tmp_path, change):
    team.commit("Add the rules")
    team.write("rules/writing.md", CHANGES[change](RULES))
    team.commit("Change the rules")
    team.git("mv", "rules/writing.md", "rules/style.md")
    team.commit("Rename the file")
    assert_all_still_apply(team.clone(tmp_path / "clone"))
    assert_all_still_apply(team)


@pytest.mark.parametrize("change", CHANGES)
def test_the_build_record_is_enough_without_history(team, tmp_path, change):
    team.write("rules/writing.md", CHANGES[change](RULES))
    team.kei("build")
    team.commit("Add the rules")
    assert_all_still_apply(team.clone(tmp_path / "clone", "--depth=1"))


def test_an_id_that_only_one_store_knows_must_be_recorded_once_it_is_committed(team, tmp_path):
    team.write("rules/writing.md", CHANGES["wording"](RULES))
    assert "run `kei build`, and commit .kei-build.toml" in team.kei(*GATE).stderr
    team.commit("Add the rules")
    team.clone(tmp_path / "before").kei(*GATE, exit_code=2)
    team.kei(*GATE, exit_code=2)
    team.kei("build")
    team.commit("Record the new ids")
    assert_all_still_apply(team.clone(tmp_path / "after"))


def test_a_guard_on_a_plain_statement_follows_it(project, tmp_path):
    project.write("AGENTS.md", "## Stack\n\nOur first client was httpx.\n")
    name = make_rule_id("AGENTS::stack", "Our first client was httpx.")
    keys = 'terms = ["urllib"]\nbad = ["urllib"]\ngood = ["httpx"]\n'
    project.write("guards.toml", f'[[guard]]\nrule = "{name}"\n{keys}')
    project.write("docs/a.md", "Call urllib.\n")
    project.commit("Add the rules")
    project.write("AGENTS.md", "## Stack\n\nOur very first client was httpx.\n")
    project.commit("Reword")
    project.clone(tmp_path / "clone").kei(*GATE, exit_code=1)


def test_the_hooks_of_a_worktree_find_the_history_of_a_subfolder(team, tmp_path):
    (team.root / "site").mkdir()
    for name in ("rules", "docs", "guards.toml", "kei-baseline.json"):
        (team.root / name).rename(team.root / "site" / name)
    team.commit("Add the rules")
    team.write("site/rules/writing.md", CHANGES["both"](RULES))
    team.commit("Change the rules")
    Project(team.root / "site").kei("install", "git", "--fail-on", "guard")
    team.git("worktree", "add", "-q", str(tmp_path / "other"))
    other = Project(tmp_path / "other")
    other.write("site/docs/b.md", "A fine plan.\n")
    other.commit("Add a page")
    other.write("site/docs/b.md", "A stupid idea.\n")
    with pytest.raises(subprocess.CalledProcessError):
        other.commit("Break a rule")


@pytest.mark.parametrize("is_linked_first", [True, False])
def test_a_link_to_the_rule_file_does_not_lose_its_guards(project, tmp_path, is_linked_first):
    project.write("AGENTS.md", RULES)
    link = project.root / "CLAUDE.md"
    if is_linked_first:
        link.symlink_to("AGENTS.md")
    project.write("docs/a.md", "Simply go.\n")
    project.kei("check", "--no-model", "--update-baseline")
    project.commit("Add the rules")
    if is_linked_first:
        project.write("AGENTS.md", CHANGES["wording"](RULES))
    else:
        link.symlink_to("AGENTS.md")
    project.commit("Change the rules")
    assert project.clone(tmp_path / "clone").json(*GATE)["silenced"]["baseline"] == 1
