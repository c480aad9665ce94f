"""A rule that applies on request becomes one valid skill, and the user's skills are left alone."""

import re

import pytest

from kei_pipeline.outputs.markers import add_generated_marker
from tests.agents.support import parse_front_matter, read_all_files

RULE = "Sign every tag."
RELEASING = f"---\ndescription: How to release\nalwaysApply: false\n---\n{RULE}\n"
SKILL = ".claude/skills/releasing/SKILL.md"
OWN_SKILL = "---\nname: releasing\ndescription: Mine\n---\nTag on Mondays.\n"


@pytest.fixture
def shop(project):
    project.write("rules/releasing.mdc", RELEASING)
    return project


def build(project, *targets):
    project.write("kei.toml", f"[export]\ntargets = {list(targets)}\n")
    return project.kei("build").stderr


def list_copies(project):
    found = read_all_files(project).items()
    return sorted(n for n, data in found if RULE.encode() in data and b"GENERATED" in data)


@pytest.mark.parametrize(
    ("targets", "copies"),
    [
        ("claude", [SKILL]),
        ("copilot", [".github/skills/releasing/SKILL.md"]),
        ("cursor", [".cursor/rules/releasing.mdc"]),
        ("codex", []),
        ("claude cursor copilot codex", [SKILL]),
        ("claude gemini", [SKILL, ".gemini/skills/releasing/SKILL.md"]),
    ],
)
def test_each_tool_finds_one_copy(shop, targets, copies):
    build(shop, *targets.split())
    assert list_copies(shop) == copies
    shop.kei("build", "--check")
    assert shop.json("build")["files"] == 1


def test_codex_gets_the_description_in_its_index(shop):
    build(shop, "codex")
    assert "- `rules/releasing.mdc`: on request (How to release)" in shop.read("AGENTS.md")


def test_a_shared_folder_of_skills_gets_one_copy(shop):
    (shop.root / ".agents").mkdir()
    (shop.root / ".agents/skills").symlink_to("../.claude/skills")
    build(shop, "claude", "gemini")
    assert list_copies(shop) == [SKILL]


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("rules/Über__Tests (v2).mdc", "description: 'Tests: \"all\" # of them'"),
        ("rules/发布.mdc", "description: true"),
        (f"rules/{'long-name/' * 9}a.mdc", f"description: {'word ' * 400}"),
        ("web/.cursor/rules/a.mdc", f"description: {'word ' * 400}"),
        ("rules/a.mdc", "description:"),
    ],
)
def test_a_skill_follows_the_specification(project, path, header):
    project.write(path, f"\ufeff---\r\n{header}\r\n---\r\n{RULE}\r\n")
    build(project, "claude")
    (skill,) = list_copies(project)
    fields = parse_front_matter(project.read(skill))
    assert fields.keys() == {"name", "description"}
    assert skill == f".claude/skills/{fields['name']}/SKILL.md"
    assert re.fullmatch(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*", fields["name"])
    assert 0 < len(fields["description"]) <= 1024


@pytest.mark.parametrize(
    "path",
    [
        SKILL,
        ".agents/skills/releasing/SKILL.md",
        ".claude/skills/releasing/notes.txt",
        ".claude/commands/releasing.md",
    ],
)
def test_a_name_that_the_user_has_taken_is_avoided(shop, path):
    shop.write(path, OWN_SKILL)
    build(shop, "claude")
    assert list_copies(shop) == [".claude/skills/releasing-2/SKILL.md"]
    shop.kei("build", "--check")
    build(shop)
    assert (shop.read(path), list_copies(shop)) == (OWN_SKILL, [])


def test_a_skill_gives_way_to_one_that_the_user_adds_later(shop):
    build(shop, "claude")
    shop.write(".agents/skills/releasing/SKILL.md", OWN_SKILL)
    build(shop, "claude")
    assert list_copies(shop) == [".claude/skills/releasing-2/SKILL.md"]


def test_an_edited_skill_is_kept(shop):
    build(shop, "claude")
    shop.write(SKILL, edited := shop.read(SKILL) + "Mine.\n")
    assert "was edited by hand" in build(shop, "claude")
    assert (shop.read(SKILL), list_copies(shop)) == (edited, [SKILL])


@pytest.mark.parametrize("change", ["source", "target"])
def test_a_stale_skill_is_removed_with_its_folder(shop, change):
    build(shop, "claude")
    if change == "source":
        shop.remove("rules/releasing.mdc")
    build(shop, *["claude"] * (change == "source"))
    assert not (shop.root / SKILL).parent.exists()


def test_a_generated_skill_is_never_a_source(shop):
    settings = '[sources]\nextra_rules = [".claude/skills/*/SKILL.md"]\n'
    shop.write("kei.toml", f'{settings}[export]\ntargets = ["claude"]\n')
    shop.kei("build")
    assert shop.json("build")["files"] == 1
    assert shop.json("audit")["unread"] == []


def test_the_users_skill_is_copied_only_for_a_tool_that_cannot_list_it(project):
    project.write(SKILL, OWN_SKILL.replace("Tag on Mondays.", RULE))
    project.write("kei.toml", f'[sources]\nextra_rules = ["{SKILL}"]\n')
    project.kei("build", "--target=claude,cursor,copilot,gemini")
    assert list_copies(project) == [".gemini/skills/releasing/SKILL.md"]


def test_a_skill_only_links_to_a_source_that_another_target_loads(project):
    project.write(".cursor/rules/releasing.mdc", RELEASING)
    assert "Cursor also lists the skills in .claude/skills/" in build(project, "claude")
    assert build(project, "claude", "cursor") == ""
    assert list_copies(project) == []
    assert "Read `.cursor/rules/releasing.mdc`" in project.read(SKILL)


@pytest.mark.parametrize(
    "text", ["Mind !`date` here.", "```!\ndate\n```", "Use `awk '{print $1}'`."]
)
def test_text_that_claude_code_would_run_or_replace_stays_in_its_source(shop, text):
    shop.write("rules/releasing.mdc", f"{RELEASING}\n{text}\n")
    build(shop, "claude", "gemini")
    assert list_copies(shop) == [".gemini/skills/releasing/SKILL.md"]
    assert "Read `rules/releasing.mdc`" in shop.read(SKILL)


def test_links_and_imports_lead_from_the_skill_to_their_files(shop):
    shop.write("docs/tags.md", "Use semantic versions.\n")
    shop.write("rules/releasing.mdc", f"{RELEASING}\n[Keys](../docs/keys.md), @../docs/tags.md\n")
    build(shop, "claude")
    assert "[Keys](../../../docs/keys.md), `docs/tags.md`" in shop.read(SKILL)
    assert [path.name for path in (shop.root / ".claude/skills").iterdir()] == ["releasing"]


def test_the_files_of_an_earlier_release_are_replaced(shop):
    old = [".claude/rules/rules-index.md", ".github/instructions/releasing.instructions.md"]
    for path in old:
        shop.write(path, add_generated_marker(path.rpartition("/")[2], "the rulebook", "", RULE))
    build(shop, "claude", "copilot")
    assert list_copies(shop) == [SKILL]


def test_a_skills_folder_outside_the_workspace_is_not_written_to(shop, tmp_path):
    (tmp_path / "dotfiles").mkdir()
    (shop.root / ".claude").mkdir()
    (shop.root / ".claude/skills").symlink_to(tmp_path / "dotfiles")
    assert "only in an index" in build(shop, "claude")
    assert "on request (How to release)" in shop.read(".claude/rules/rules-index.md")
    assert not any((tmp_path / "dotfiles").iterdir())


def test_a_skills_folder_that_git_ignores_gets_a_warning(shop):
    shop.git("init")
    shop.write(".claude/skills/.gitignore", "*\n")
    assert ".claude/skills: git ignores the skills" in build(shop, "claude")


def test_a_skill_of_an_earlier_target_flag_gets_a_warning(shop):
    shop.kei("build", "--target=claude")
    assert "until you also build with --target claude" in build(shop, "cursor")


@pytest.mark.parametrize(("folder", "is_copied"), [("rules", True), (".cursor/rules", False)])
def test_a_long_file_of_another_tool_is_not_copied(project, folder, is_copied):
    project.write(f"{folder}/releasing.mdc", RELEASING + "Check the changelog.\n" * 100)
    assert build(project, "claude") == ""
    assert (RULE in project.read(SKILL)) == is_copied
