"""`kei move`, and the report of what each tool loads in every session."""

import shlex
import shutil

import pytest

from kei_pipeline.text.links import replace_link_addresses

AGENTS = """# Shop

## Style

Never use tabs.

## Wording

- Never write "utilize".
- Keep pages short.

## Releasing

Tag the commit first.
"""
RULE_FILE = ".claude/rules/wording.md"
MANIFEST = (
    'name = "writer"\ndescription = "Writes"\nrole = "Write."\nrule_blocks = ["AGENTS::wording"]\n'
)
STEPS = "".join(f"{n}. Upload part {n} of the archive to the mirror.\n" for n in range(1, 20))


@pytest.fixture
def shop(project):
    project.write("AGENTS.md", AGENTS)
    project.write("docs/page.md", "We utilize it.\n")
    project.commit("Start")
    return project


def move_wording(project, *options, **keywords):
    return project.kei("move", "AGENTS::wording", "--paths", "docs/**", *options, **keywords)


def rule_sources(project):
    return {rule["id"]: rule["source"] for rule in project.json("audit")["rules"]}


def session_tokens(project):
    return {tool["tool"]: tool["tokens"] for tool in project.json("pack")["tools"]}


def test_a_move_only_shows_a_diff_until_it_is_asked_to_write(shop):
    output = move_wording(shop).stdout
    assert "-- Keep pages short.\n" in output
    assert "+- Keep pages short.\n" in output
    assert "Claude Code loads it for the matching files." in output
    assert "Codex cannot load it by path, so AGENTS.md says when to read it." in output
    assert shop.read("AGENTS.md") == AGENTS
    assert not (shop.root / ".claude").exists()


def test_the_section_arrives_and_its_file_points_to_it(shop):
    move_wording(shop, "--write")
    assert shop.read(RULE_FILE) == (
        '---\npaths: ["docs/**/*"]\nmetadata:\n  kei-fragment: AGENTS::wording\n---\n\n'
        '# Shop\n\n## Wording\n\n- Never write "utilize".\n- Keep pages short.\n'
    )
    assert "utilize" not in shop.read("AGENTS.md")
    assert shop.read("AGENTS.md").endswith(f'- `{RULE_FILE}`: "Wording", for `docs/**`\n')
    left_out = shop.json("pack", "--path", "src/app.py")["left_out"]
    assert [each["name"] for each in left_out] == ["AGENTS::wording"]


@pytest.mark.parametrize("scope", [("--paths", "docs/**"), ("--skill",)])
@pytest.mark.parametrize("settings", ["", '# Ours\n[sources]\nrules = ["AGENTS.md"]\n'])
def test_guards_still_resolve_in_a_fresh_clone(shop, scope, settings):
    shop.write("kei.toml", settings)
    before = rule_sources(shop)
    rule = next(name for name in before if name.startswith("AGENTS::wording"))
    shop.write("guards.toml", f'[[guard]]\nrule = "{rule}"\npattern = "We"\n')
    destination = shop.json("move", "AGENTS::wording", *scope, "--write")["destination"]
    assert rule_sources(shop).keys() == before.keys()
    shutil.rmtree(shop.root / ".kei")
    after = rule_sources(shop)
    assert after.keys() == before.keys()
    assert after[rule] == destination
    findings = shop.json("check", "docs/page.md", "--no-model", exit_code=None)["findings"]
    assert "We" in [finding["quote"] for finding in findings]
    assert shop.read("kei.toml").startswith(settings)


def test_a_skill_is_loaded_on_request_and_is_not_exported_to_every_session(shop):
    shop.write("kei.toml", '[export]\ntargets = ["claude", "codex", "gemini"]\n')
    shop.kei("build")
    shop.kei("move", "AGENTS::releasing", "--skill", "--description", "For a release", "--write")
    shop.kei("build")
    skill = shop.read(".claude/skills/releasing/SKILL.md")
    assert skill.startswith("---\nname: releasing\ndescription: For a release\n")
    loaded = [file["path"] for tool in shop.json("pack")["tools"] for file in tool["files"]]
    assert not any("Tag the commit" in shop.read(path) for path in loaded)
    assert "name: releasing" in shop.read(".gemini/skills/releasing/SKILL.md")


def test_repeated_headings_keep_their_names_and_share_one_index(project):
    project.write("AGENTS.md", "".join(f"## Notes\n\nNever use {x}.\n\n" for x in "abc"))
    before = rule_sources(project)
    for name in ("AGENTS::notes", "AGENTS::notes-3"):
        project.kei("move", name, "--skill", "--write")
    assert rule_sources(project).keys() == before.keys()
    assert project.read("AGENTS.md").count("## Sections in other files") == 1
    assert project.read("AGENTS.md").count("SKILL.md") == 2


def test_the_new_file_does_not_take_the_name_of_another_source(shop):
    shop.write(".cursor/rules/wording.mdc", "## Tone\n\nNever shout.\n")
    before = rule_sources(shop)
    move_wording(shop, "--write")
    assert rule_sources(shop).keys() == before.keys()


def test_a_baseline_and_a_manifest_still_apply_in_a_fresh_clone(shop):
    shop.write("_manifests/writer.toml", MANIFEST)
    check = ("check", "docs/page.md", "--no-model")
    assert shop.json(*check, exit_code=None)["findings"]
    shop.kei(*check, "--update-baseline", exit_code=None)
    move_wording(shop, "--write")
    shutil.rmtree(shop.root / ".kei")
    assert shop.json(*check)["findings"] == []
    assert shop.json("pack", "--agent", "writer")["fragments"][0]["source"] == RULE_FILE


def test_the_index_adds_no_rule(shop):
    shop.write("AGENTS.md", f"{AGENTS}\n## Always use pnpm\n\nNever use yarn.\n")
    before = rule_sources(shop)
    shop.kei("move", "AGENTS::always-use-pnpm", "--paths", "docs/**", "--write")
    description = "Use this when you release. Always read it first."
    shop.kei("move", "AGENTS::releasing", "--skill", "--description", description, "--write")
    assert rule_sources(shop).keys() == before.keys()


def test_a_copy_of_a_moved_file_gets_a_name_of_its_own(shop):
    move_wording(shop, "--write")
    shop.write(".claude/rules/zoo.md", shop.read(RULE_FILE))
    assert {name.partition("#")[0] for name in rule_sources(shop)} >= {
        "AGENTS::wording",
        "zoo::wording",
    }


@pytest.mark.parametrize(
    ("encoding", "mark", "line_end"),
    [("utf-8", "\ufeff", "\r\n"), ("utf-16-le", "\ufeff", "\r\n"), ("cp1252", "", "\r")],
)
def test_the_file_keeps_its_encoding_and_line_ends(project, encoding, mark, line_end):
    text = AGENTS.replace("tabs", "tabs in the café menu").replace("short", "naïve")
    file = project.write("AGENTS.md", (mark + text.replace("\n", line_end)).encode(encoding))
    move_wording(project, "--write")
    project.kei("move", "AGENTS::releasing", "--skill", "--write")
    kept = mark + text.partition("## Wording")[0].replace("\n", line_end)
    assert file.read_bytes().startswith(kept.encode(encoding))
    rest = file.read_bytes().decode(encoding).replace(line_end, "|")
    assert "\n" not in rest
    assert "\r" not in rest
    assert rest.count("## Sections") == 1
    assert (project.root / RULE_FILE).read_bytes().endswith(f"naïve.{line_end}".encode())


def test_links_lead_where_they_did(project):
    section = "## Wording\n\nSee [é](docs/a.md#x), [b](#style), [c](#wording) and [d][guide].\n"
    project.write("AGENTS.md", f"{section}\n## Style\n\n[e](#wording)\n\n[guide]: ./docs/g.md\n")
    move_wording(project, "--write")
    assert project.read(RULE_FILE).endswith(
        "See [é](../../docs/a.md#x), [b](../../AGENTS.md#style), [c](#wording) and [d][guide].\n"
        "\n[guide]: ../../docs/g.md\n"
    )
    assert f"[e]({RULE_FILE}#wording)" in project.read("AGENTS.md")


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ('[![a](i.png "T")](<a b.md>)', '[![a](I.PNG "T")](<A B.MD>)'),
        ("`é [a](b)` [a](c(1).md)", "`é [a](b)` [a](C(1).MD)"),
        ('<img src="a.png">', '<img src="A.PNG">'),
        ("```\n[a](b)\n```\n[note]: not a link", "```\n[a](b)\n```\n[note]: not a link"),
    ],
)
def test_only_link_addresses_are_replaced(markdown, expected):
    assert replace_link_addresses(markdown, str.upper) == expected


def test_a_symbolic_link_stays_a_link(shop):
    (shop.root / "CLAUDE.md").symlink_to("AGENTS.md")
    before = session_tokens(shop)
    assert before["claude"] == before["copilot"] == before["codex"]
    fragment = next(name for name in rule_sources(shop) if "wording" in name).partition("#")[0]
    shop.kei("move", fragment, "--skill", "--write")
    assert (shop.root / "CLAUDE.md").is_symlink()
    assert "utilize" not in shop.read("AGENTS.md")


def test_a_folder_that_git_ignores_is_not_used(shop):
    shop.write(".gitignore", ".claude/\n")
    assert ".agents/skills/" in shop.json("move", "AGENTS::wording", "--skill")["destination"]
    shop.write(".gitignore", ".*/\n")
    assert "is ignored by git" in move_wording(shop, "--write", exit_code=2).stderr
    assert shop.read("AGENTS.md") == AGENTS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("AGENTS::wordin", "--skill"), "did you mean 'AGENTS::wording'?"),
        (("AGENTS::wording",), "use either --paths"),
        (("AGENTS::wording", "--paths"), "use either --paths"),
        (("AGENTS::wording", "--paths", "../x"), "is not a glob of paths from the root"),
        (("AGENTS::more", "--skill"), "AGENTS.md:16: cannot move 'AGENTS::more': it has an `@`"),
        (("web/AGENTS::web", "--skill"), "it is already scoped"),
        (("CLAUDE.local::mine", "--skill"), "shared rule files"),
    ],
)
def test_bad_requests_are_explained(shop, arguments, message):
    shop.write("AGENTS.md", f"{AGENTS}\n## More\n\n@docs/page.md\n")
    shop.write("web/AGENTS.md", "## Web\n\nUse pnpm.\n")
    shop.write("CLAUDE.local.md", "## Mine\n\nUse vim.\n")
    assert message in shop.kei("move", *arguments, "--write", exit_code=2).stderr


def test_each_tool_is_measured_by_the_files_that_it_loads(project):
    project.write("AGENTS.md", "a" * 400)
    project.write("CLAUDE.md", "@b.md".ljust(40))
    project.write("b.md", "b" * 80)
    project.write(".claude/rules/scoped.md", "---\npaths: src/**\n---\nUse tabs.\n")
    project.write(".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\n" + "c" * 20)
    expected = {"claude": 30, "codex": 100, "cursor": 115, "copilot": 110, "gemini": 0}
    assert session_tokens(project) == expected
    assert "Claude Code      30" in project.kei("audit").stdout


def test_suggested_commands_run_and_leave_what_every_session_needs(shop):
    headings = ("Releasing", "Documentation", "Tests", "Code style", "Critical release steps")
    sections = [f"## {heading}\n\n{STEPS}" for heading in headings]
    sections.append(f"## Pull requests\n\n{STEPS}\nNever push to main.\n")
    sections.append(f"## API documentation\n\n{STEPS}\nWrite docstrings.\n")
    sections.append("## Guides\n\n" + "".join(f"- docs/topic-{n}.md\n" for n in range(40)))
    shop.write("AGENTS.md", "\n".join(sections))
    for name in "abc":
        shop.write(f"src/{name}.py", "")
    before, suggestions = session_tokens(shop), shop.json("pack")["suggestions"]
    assert sorted(each["command"] for each in suggestions) == [
        "kei move AGENTS::documentation --paths 'docs/**' '**/*.md'",
        "kei move AGENTS::releasing --skill",
    ]
    assert shop.json("audit")["context"]["suggestions"] == suggestions
    for each in suggestions:
        shop.kei(*shlex.split(each["command"])[1:], "--write")
    saved = before["claude"] - session_tokens(shop)["claude"]
    assert saved == pytest.approx(sum(each["saved_tokens"] for each in suggestions), abs=40)
    assert shop.json("pack")["suggestions"] == []
