"""`kei move`, and the report of what each tool loads in every session."""

import json
import shlex
import shutil
from itertools import permutations

import pytest

from kei_pipeline.records import make_rule_id
from kei_pipeline.rulebook.guards.config import (
    format_guards_file_entry,
    is_guard_entry_unedited,
    parse_guards_file_entries,
)
from kei_pipeline.text.frontmatter import split_front_matter
from kei_pipeline.text.links import replace_link_addresses
from kei_pipeline.text.slugs import slugify

AGENTS = """# Shop

## Style

Never use tabs.

## Wording

- Never write "utilize".
- Keep pages short.

## Releasing

Tag the commit first.
"""
CHAPTERS = """# Shop

Never use tabs.

# Workflows

Never use `latest`.

## Scripts

### Quoting

Never write "utilize".

```sh
deploy --now
```

### Errors

Never write "leverage".

# Style

Never use semicolons.

# Notes

Never shout at people.
"""
RULE_FILE = ".claude/rules/wording.md"
MANIFEST = (
    'name = "writer"\ndescription = "Writes"\nrole = "Write."\nrule_blocks = ["AGENTS::wording"]\n'
)
TREE = "```\n" + "".join(f"src/part_{n}/  # one part of the shop\n" for n in range(30)) + "```\n"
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
        '---\npaths: ["docs/**/*"]\n---\n\n# Shop\n\n<!-- kei-fragment: AGENTS::wording -->\n\n'
        '## Wording\n\n- Never write "utilize".\n- Keep pages short.\n'
    )
    assert "utilize" not in shop.read("AGENTS.md")
    assert shop.read("AGENTS.md").endswith(f"- `{RULE_FILE}`: Wording, for `docs/**`\n")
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


@pytest.mark.parametrize("name", ["AGENTS::wording", "AGENTS::wording/words"])
def test_a_scoped_rule_is_not_exported_back_to_every_session(shop, name):
    shop.write("AGENTS.md", AGENTS.replace("## Wording", "## Wording\n\n### Words"))
    shop.write("kei.toml", '[export]\ntargets = ["claude", "codex", "gemini", "cursor"]\n')
    shop.kei("build")
    shop.kei("move", name, "--paths", "docs/**", "--write")
    shop.kei("build")
    for tool in shop.json("pack")["tools"]:
        loaded = "".join(shop.read(file["path"]) for file in tool["files"])
        assert "utilize" not in loaded
        assert ".claude/rules/wording" in loaded


def test_text_that_claude_code_would_change_in_a_skill_is_not_moved_to_one(shop):
    shop.write("AGENTS.md", f"{AGENTS}\n```sh\ngit tag $1\n```\n")
    error = shop.kei("move", "AGENTS::releasing", "--skill", exit_code=2).stderr
    assert "AGENTS.md:17: cannot move 'AGENTS::releasing': in a skill, Claude Code" in error


def test_a_skill_does_not_hide_a_command(shop):
    shop.write(".claude/commands/releasing.md", "Release it.\n")
    assert "/releasing-2/" in shop.json("move", "AGENTS::releasing", "--skill")["destination"]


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


def agent_text(project, *entries):
    blocks = ", ".join(f'"{entry}"' for entry in entries)
    project.write("_manifests/writer.toml", MANIFEST.replace('"AGENTS::wording"', blocks))
    project.kei("build")
    return project.read(".claude/agents/writer.md")


@pytest.mark.parametrize(
    "names",
    [
        *permutations(["scripts/quoting", "scripts/style", "_root/workflows"]),
        ("scripts", "scripts/notes"),
        ("scripts/quoting", "scripts/errors", "scripts"),
    ],
)
def test_subsections_and_chapters_move_in_any_order_and_keep_their_rule_ids(project, names):
    project.write("AGENTS.md", CHAPTERS)
    before = rule_sources(project)
    for name in names:
        was_moved = name == "scripts/quoting" and "Quoting" not in project.read("AGENTS.md")
        project.kei("move", f"AGENTS::{name}", "--skill", "--write", exit_code=2 * was_moved)
    assert rule_sources(project).keys() == before.keys()
    shutil.rmtree(project.root / ".kei")
    assert rule_sources(project).keys() == before.keys()
    assert "utilize" not in project.read("AGENTS.md")


def test_a_chapter_moves_with_its_sections_and_without_the_next_chapter(project):
    project.write("AGENTS.md", CHAPTERS)
    project.kei("move", "AGENTS::_root/workflows", "--skill", "--write")
    skill = project.read(".claude/skills/workflows/SKILL.md")
    assert skill.endswith('### Errors\n\nNever write "leverage".\n')
    assert "<!-- kei-fragment: AGENTS::scripts -->\n\n## Scripts" in skill
    assert project.read("AGENTS.md").startswith(
        "# Shop\n\nNever use tabs.\n\n<!-- kei-fragment: AGENTS::scripts/style -->\n\n# Style\n"
    )


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (["AGENTS::scripts"], {"utilize", "leverage", "semicolons"}),
        (["AGENTS::scr*"], {"utilize", "leverage", "semicolons"}),
        (["AGENTS::scripts/quoting"], {"utilize"}),
        (["AGENTS::scripts/*", "!AGENTS::scripts/quoting"], {"leverage", "semicolons"}),
        (["AGENTS::*", "!AGENTS::scripts"], set()),
    ],
)
def test_a_manifest_selects_the_same_text_after_its_fragment_is_split(project, entries, words):
    project.write("AGENTS.md", CHAPTERS)
    for name in ("AGENTS::scripts/quoting", "AGENTS::scripts"):
        text = agent_text(project, *entries)
        assert {word for word in ("utilize", "leverage", "semicolons") if word in text} == words
        project.kei("move", name, "--skill", "--write")
    text = agent_text(project, *entries)
    assert {word for word in ("utilize", "leverage", "semicolons") if word in text} == words
    assert "kei-fragment" not in text


def test_guards_of_a_split_fragment_keep_their_rules_and_do_not_become_stale(shop):
    shop.write("AGENTS.md", CHAPTERS)
    fragment = shop.json("show", "AGENTS::scripts")
    utilize, leverage = (rule["id"] for rule in fragment["rules"][:2])
    written_for = {"written_for": fragment["body_sha"]}
    command = make_rule_id("AGENTS::scripts", "deploy --now")  # a statement that is not a rule
    compiled = [
        format_guards_file_entry("guard", {"rule": rule, "pattern": pattern} | written_for)
        for rule, pattern in ((utilize, "We"), (leverage, "utilize"), (command, r"\bit\b"))
    ]
    by_hand = '[[guard]] # ours\nrule = "AGENTS::scripts"\npattern = "lize it"\n'
    shop.write("guards.toml", "\n".join([*compiled, by_hand]))

    def check():
        result = shop.kei("check", "docs/page.md", "--no-model", "--json", exit_code=None)
        assert "guards.toml" not in result.stdout + result.stderr
        return sorted(
            (each["ruleId"], each["quote"]) for each in json.loads(result.stdout)["findings"]
        )

    before = check()
    assert {rule for rule, _ in before} == {utilize, leverage, command}
    shop.kei("move", "AGENTS::scripts/quoting", "--paths", "docs/**", "--write")
    shutil.rmtree(shop.root / ".kei")
    assert check() == before
    entries = parse_guards_file_entries(shop.read("guards.toml"))[0]
    assert list(map(is_guard_entry_unedited, entries)) == [True, True, True, False]
    assert entries[-1].text == by_hand.replace("AGENTS::scripts", utilize)


def test_an_ignore_comment_still_covers_a_piece_of_its_fragment(shop):
    shop.write("AGENTS.md", CHAPTERS)
    shop.write("docs/page.md", "We utilize it. <!-- kei-ignore AGENTS::scripts -->\n")
    shop.kei("move", "AGENTS::scripts/quoting", "--skill", "--write")
    assert shop.json("check", "docs/page.md", "--no-model")["findings"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("### A\n\nNever use tabs.\n\n### B\n\nNever use tabs.\n", "would be in both files"),
        (
            "### A\n\nNever shout.\n\n### A\n\nNever run.\n",
            "'AGENTS::tone/a-2' would lose its name",
        ),
    ],
)
def test_a_move_that_would_change_an_id_or_a_name_is_refused(project, text, message):
    project.write("AGENTS.md", f"## Tone\n\n{text}")
    assert message in project.kei("move", "AGENTS::tone/a", "--skill", exit_code=2).stderr


def test_a_name_comment_in_a_code_block_is_only_text(shop):
    shop.write("AGENTS.md", f"```md\n<!-- kei-fragment: AGENTS::style -->\n```\n\n{AGENTS}")
    assert "Never use tabs." in shop.json("show", "AGENTS::style")["body"]


def test_links_from_other_files_follow_a_moved_heading(project):
    project.write("AGENTS.md", "## A\n\n### Notes\n\nOne.\n\n## B\n\n### Notes\n\nTwo.\n")
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    links = "[a](../AGENTS.md#a) [n](/CLAUDE.md#notes) [m](../AGENTS.md#notes-1)\r\n"
    kept = "[b](../AGENTS.md#b) [c](AGENTS.md#a) `[d](../AGENTS.md#a)`\n"
    page = project.write("docs/page.md", (links + kept).encode())
    project.kei("move", "CLAUDE::a", "--skill", "--write")
    skill = "../.claude/skills/a/SKILL.md"
    updated = f"[a]({skill}#a) [n]({skill}#notes) [m](../AGENTS.md#notes)\r\n"
    assert page.read_bytes().decode() == updated + kept


def test_the_index_adds_no_rule(shop):
    shop.write("AGENTS.md", f"{AGENTS}\n## You must always use pnpm\n\nNever use yarn.\n")
    before = rule_sources(shop)
    shop.kei("move", "AGENTS::you-must-always-use-pnpm", "--paths", "docs/**", "--write")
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
    assert "docs/skills/" in shop.json("move", "AGENTS::wording", "--skill")["destination"]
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


def test_a_file_that_cannot_be_read_is_named_as_the_cause(shop):
    shop.write("AGENTS.md", f"{AGENTS}\0")
    assert move_wording(shop, exit_code=2).stderr.startswith("error: AGENTS.md:15: ")


def test_each_tool_is_measured_by_the_files_that_it_loads(project):
    project.write("AGENTS.md", "a" * 400)
    project.write("CLAUDE.md", "@b.md".ljust(40))
    project.write("b.md", "b" * 80)
    project.write(".claude/rules/scoped.md", "---\npaths: src/**\n---\nUse tabs.\n")
    project.write(".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\n" + "c" * 20)
    expected = {"claude": 30, "codex": 100, "cursor": 115, "copilot": 110, "gemini": 0}
    assert session_tokens(project) == expected
    assert "Claude Code      30" in project.kei("audit").stdout


@pytest.mark.parametrize(
    ("section", "description"),
    [
        (
            "## Releases\n\n### Tags\n\n### Notes",
            "Releases. Use when preparing or publishing a release. Covers: Tags; Notes.",
        ),
        ("## Editing menus\n\nSee `*.resx`.", "Use when editing menus. Covers: *.resx."),
        (
            "## 2. Layout\n\nFlat.",
            "Layout. Use when looking for a file, or deciding where new code belongs.",
        ),
    ],
)
def test_a_skill_says_when_to_use_it(project, section, description):
    project.write("AGENTS.md", section)
    name = f"AGENTS::{slugify(section.splitlines()[0])}"
    skill = project.read(project.json("move", name, "--skill", "--write")["destination"])
    assert split_front_matter(skill).text("description") == description


def test_suggested_commands_run_and_leave_what_every_session_needs(shop):
    headings = ("Releasing", "Documentation", "Tests", "Code style", "Critical release steps")
    sections = [f"## {heading}\n\n{STEPS}" for heading in headings]
    sections.append(f"## Pull requests\n\n{STEPS}\nNever push to main.\n")
    sections.append(f"## API documentation\n\n{STEPS}\nWrite docstrings.\n")
    sections.append(f"## Layout\n\n{TREE}\nBefore changing `src/`, see its README.\n")
    sections.append(f"## Aufbau\n\nDas ist nicht für die Tests und der Code.\n\n{TREE}")
    sections.append(f"## Triaging issues\n\nSee `triage/SKILL.md`.\n\n{STEPS}")
    sections.append(f"## Deploying\n\nOnly do this when the user asks.\n\n{STEPS}")
    sections.append(f"## Git\n\nUse rebase.\n\n### Backports\n\n{STEPS}")
    sections.append(f"## Running tests\n\nUse fixtures.\n\n```sh\npytest\n```\n\n{STEPS}")
    sections.append(f"## Folders\n\n{TREE.replace('one part of', 'generated, do not edit')}")
    sections.append(f"## PRs and CI\n\n### Commit messages\n\n{STEPS}")
    sections.append(f"## Test targets\n\nUse the suffix.\n\n```\nmake a@\n```\n\n{STEPS}")
    sections.append("## Guides\n\n" + "".join(f"- docs/topic-{n}.md\n" for n in range(40)))
    shop.write("AGENTS.md", "\n".join(sections))
    for name in "abc":
        shop.write(f"src/{name}.py", "")
    before, suggestions = session_tokens(shop), shop.json("pack")["suggestions"]
    assert sorted(each["command"] for each in suggestions) == [
        "kei move AGENTS::documentation --paths 'docs/**' '**/*.md'",
        "kei move AGENTS::git/backports --skill",
        "kei move AGENTS::releasing --skill",
    ]
    assert shop.json("audit")["context"]["suggestions"] == suggestions
    for each in suggestions:
        shop.kei(*shlex.split(each["command"])[1:], "--write")
    saved = before["claude"] - session_tokens(shop)["claude"]
    assert saved == pytest.approx(sum(each["saved_tokens"] for each in suggestions), abs=60)
    assert shop.json("pack")["suggestions"] == []


@pytest.mark.parametrize(
    ("heading", "opening", "is_suggested"),
    [
        ("Local cluster", "Use this to try a change.", True),
        ("Local cluster", "Never connect to the shared one.", False),
        ("Docker", "Run all commands in the container.", False),
        ("Docker build", "Use this to try a change.", False),
    ],
)
def test_the_steps_for_one_environment_are_suggested(project, heading, opening, is_suggested):
    steps = "".join(f"{n}. Start node {n}, and wait until it is ready.\n" for n in range(1, 30))
    project.write("AGENTS.md", f"## {heading}\n\n{opening}\n\n{steps}")
    assert bool(project.json("pack")["suggestions"]) == is_suggested


def test_a_large_context_without_suggestions_is_explained(project):
    project.write("AGENTS.md", "## Rules\n\n" + "Never hide an error.\n" * 700)
    assert "No move is suggested" in project.kei("pack").stdout


def test_a_skill_that_no_tool_lists_is_indexed_and_not_copied_back(shop):
    shop.write(".gitignore", ".claude/skills/\n.agents/\n.github/\n")
    path = shop.json("move", "AGENTS::wording", "--skill", "--write")["destination"]
    assert f"- `{path}`" in shop.read("AGENTS.md")
    shop.kei("build", "--target=codex,claude")
    assert "utilize" in shop.read(path)
    assert "utilize" not in shop.read("AGENTS.md")
    assert not list(shop.root.glob(".claude/rules/**/*.md"))
