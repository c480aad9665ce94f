"""Each tool gets each rule once, with its scope, within its limits."""

import re

import pytest

from kei_pipeline.text.markdown import strip_html_comments
from tests.agents.support import parse_front_matter, read_all_files, with_rules
from tests.support import CASES, Project, shared_data

LIMIT = 32_768


def build(project, *targets):
    return project.kei("build", *(f"--target={target}" for target in targets)).stderr


def files_containing(project, words):
    """Return the files outside `rules/` that contain some text."""
    found = read_all_files(project).items()
    return sorted(n for n, data in found if words.encode() in data and not n.startswith("rules/"))


def without_links(text):
    """Remove what an export may change: the targets of links, and backticks."""
    return re.sub(r"\]\([^()]*\)|`", "", text)


def test_with_no_target_no_rule_file_is_written(project):
    assert with_rules(project).json("build")["outputs"]["written"] == []


def test_each_format_keeps_a_scope(project):
    build(project.copy(CASES / "comma-brace-globs"), "cursor", "copilot")
    build(project, "claude")
    assert parse_front_matter(project.read(".claude/rules/widgets.md")) == {
        "paths": ["**/web/**/*.{vue,svelte}", "**/themes/**"]
    }
    globs = "**/web/**/*.vue,**/web/**/*.svelte,**/themes/**"
    assert f"\nglobs: {globs}\nalwaysApply: false\n" in project.read(".cursor/rules/widgets.mdc")
    assert (
        parse_front_matter(project.read(".github/instructions/widgets.instructions.md"))["applyTo"]
        == globs
    )


def test_globs_from_the_root_stay_at_the_root(project):
    project.write("rules/a.md", "---\npaths: ['*.py', 'db/**', './web/a/']\n---\nBe kind.")
    warnings = build(project, "cursor", "copilot")
    build(project, "claude")
    assert parse_front_matter(project.read(".claude/rules/a.md"))["paths"] == [
        "/*.py",
        "db/**/*",
        "web/a/**",
    ]
    assert "\nglobs: *.py,db/**,web/a/**\n" in project.read(".cursor/rules/a.mdc")
    assert "Copilot matches a file name in every folder" in warnings


def test_a_nested_rule_is_exported_with_its_folder_as_scope(project):
    project.write("app/[id]/.claude/rules/a.md", "Be kind.")
    project.write("web/.cursor/rules/b.mdc", "---\nglobs: *.ts\n---\nBe brief.")
    build(project, "claude", "cursor")
    assert "\nglobs: app/[[]id]/**\n" in project.read(".cursor/rules/app/[id]/claude/rules/a.mdc")
    assert parse_front_matter(project.read(".claude/rules/web/cursor/rules/b.md"))["paths"] == [
        "web/*.ts"
    ]
    assert (
        len(files_containing(project, "Be kind.")),
        len(files_containing(project, "Be brief.")),
    ) == (2, 2)


def test_a_nested_rule_on_request_stays_on_request(project):
    project.write("web/.cursor/rules/b.mdc", "---\ndescription: Releases\n---\nBe brief.")
    build(project, "claude", "copilot")
    skill = parse_front_matter(project.read(".claude/skills/web-cursor-rules-b/SKILL.md"))
    assert skill["description"] == "Releases (for `web/**`)"
    assert not (project.root / ".claude/rules").exists()


def test_a_tool_gets_no_copy_of_a_nested_file_that_it_reads_through_a_link(project):
    project.write("CLAUDE.md", "Be kind.")
    project.write("api/AGENTS.md", "Be brief.")
    (project.root / "api/CLAUDE.md").symlink_to("AGENTS.md")
    assert project.json("build", "--target=claude")["outputs"]["written"] == []


def test_empty_globs_mean_always_or_on_request(project):
    build(project.copy(CASES / "empty-globs"), "cursor", "copilot")
    always, asked = (
        parse_front_matter(project.read(f".cursor/rules/{n}.mdc")) for n in ("always", "on-request")
    )
    assert always == {"description": "Units of measure", "globs": None, "alwaysApply": True}
    assert asked == {"description": "Preparing a release", "globs": None, "alwaysApply": False}
    assert (
        parse_front_matter(project.read(".github/instructions/always.instructions.md"))["applyTo"]
        == "**"
    )
    skill = parse_front_matter(project.read(".github/skills/on-request/SKILL.md"))
    assert skill == {"name": "on-request", "description": "Preparing a release"}


def test_descriptions_are_quoted_where_needed(project):
    build(project.copy(CASES / "description-quoting"), "cursor", "copilot")
    for name, description in {"retries": 'Retries: cap at 3 # per "job"', "flag": "true"}.items():
        for file in (f".cursor/rules/{name}.mdc", f".github/skills/{name}/SKILL.md"):
            assert parse_front_matter(project.read(file))["description"] == description


def test_the_codex_limit_counts_bytes(project):
    warnings = build(project.copy(CASES / "cap-in-bytes"), "codex")
    assert len(project.read("AGENTS.md").encode()) <= LIMIT
    assert "`rules/glossary.md`: always" in project.read("AGENTS.md")
    assert "Codex reads only 32,768 bytes, but the rules take 34,593" in warnings


def test_over_the_limit_hand_written_text_and_top_priority_rules_stay(project):
    for n in range(12):
        rule = "NEVER push to main." if n == 9 else "You may sort."
        project.write(f"rules/r{n}.md", f"## Part\n\n{rule}\n\n{'é' * 4000}\n")
    project.write("AGENTS.md", "é" * 5000 + "\n")
    nested = project.write("app/AGENTS.md", "é" * 5000 + "\n")
    build(project, "codex")
    text = project.read("AGENTS.md")
    assert len(text.replace("\n", "\r\n").encode()) + nested.stat().st_size <= LIMIT
    assert ("NEVER push" in text, "You may sort" in text) == (True, False)
    assert text.count("- `rules/r") == 11


def test_an_index_that_would_not_fit_gets_a_file_of_its_own(project):
    for n in range(40):
        project.write(f"rules/r{n}.md", f"---\npaths: ['{'x' * 900}{n}/**']\n---\nSort.\n")
    build(project, "codex")
    assert len(project.read("AGENTS.md").encode()) <= LIMIT
    assert "`.codex/rules-index.md`" in project.read("AGENTS.md")
    assert "rules/r9.md" in project.read(".codex/rules-index.md")


@pytest.mark.parametrize(("target", "file"), [("codex", "AGENTS.md"), ("gemini", "GEMINI.md")])
def test_a_tool_without_scopes_gets_them_as_a_sentence(project, target, file):
    assert "cannot load a rule only for certain files or tasks" in build(
        with_rules(project), target
    )
    assert "match `**/*.py`.\n\n## Fixtures\n\nPrefer fixtures." in project.read(file)


@pytest.mark.parametrize(
    "mine", [b"# Ours\n\nBe brief.\n", b"\xef\xbb\xbfBe brief.\r\nAnd kind.\r\n"]
)
def test_adding_and_removing_a_region_keeps_the_users_text(project, mine):
    with_rules(project).write("kei.toml", '[export]\ntargets = ["codex"]')
    file = project.write("AGENTS.md", mine)
    build(project)
    assert file.read_bytes().startswith(mine)
    assert file.read_bytes().count(b"Be brief.") == 1
    again = project.json("build")
    assert (again["outputs"]["written"], again["fragments"]["new"]) == ([], 0)
    project.remove("kei.toml")
    build(project)
    assert file.read_bytes() == mine


def test_text_below_the_region_stays_and_does_not_change_as_the_region_grows(project):
    with_rules(project).write("AGENTS.md", "Be brief.\n")
    build(project, "codex")
    project.write("AGENTS.md", project.read("AGENTS.md") + "Be kind.\n")
    project.write("rules/new.md", "One.\n\nTwo.\n")
    build(project, "codex")
    assert project.read("AGENTS.md").endswith("<!-- kei:end -->\nBe kind.\n")
    assert project.json("build", "--target=codex")["fragments"]["superseded"] == 0


@pytest.mark.parametrize("words", ["Use whole words.", "<!-- kei:end -->"])
def test_an_edit_inside_the_region_is_kept(project, words):
    build(with_rules(project), "codex")
    project.write("AGENTS.md", edited := project.read("AGENTS.md").replace(words, "Mine."))
    assert "inside kei's region" in build(project, "codex")
    assert project.read("AGENTS.md") == edited


def test_a_rule_that_quotes_a_marker_does_not_end_the_region(project):
    project.write("rules/a.md", "Leave this line:\n<!-- kei:end -->\nAnd this.\n")
    build(project, "codex")
    project.kei("build", "--check", "--target=codex")


def test_a_context_file_in_another_encoding_is_not_changed(project):
    file = with_rules(project).write("AGENTS.md", mine := "Café.\n".encode("utf-16"))
    assert "save it as UTF-8" in build(project, "codex")
    assert file.read_bytes() == mine


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (".claude/rules/a.md", "claude"),
        ("CLAUDE.md", "claude"),
        ("AGENTS.md", "claude"),
        ("AGENTS.md", "codex"),
        ("AGENTS.md", "cursor"),
        (".cursor/rules/a.mdc", "cursor"),
        (".github/instructions/a.instructions.md", "copilot"),
        (".github/copilot-instructions.md", "copilot"),
        ("GEMINI.md", "gemini"),
    ],
)
def test_no_rule_goes_back_to_a_tool_that_reads_its_source(project, source, target):
    project.write(source, "Be brief.\n")
    assert project.json("build", "--target", target)["outputs"]["written"] == []


def test_what_claude_md_imports_is_not_written_for_claude(project):
    with_rules(project).write(".claude/CLAUDE.md", "See @../rules/style.md for names.\n")
    build(project, "claude", "cursor")
    assert files_containing(project, "Use whole words.") == [".cursor/rules/style.mdc"]
    assert "See `rules/style.md` for names." in project.read(".cursor/rules/CLAUDE.mdc")


def test_an_import_that_claude_cannot_follow_is_exported_to_it(project):
    project.copy(CASES / "import-with-space").write("CLAUDE.md", "@team notes/naming.md\n")
    build(project, "claude")
    assert ".claude/rules/team notes/naming.md" in files_containing(project, "Name each queue")


@pytest.mark.parametrize("together", [True, False])
def test_cursor_gets_as_files_only_what_agents_md_lacks(project, together):
    with_rules(project)
    for targets in [("codex", "cursor")] if together else [("codex",), ("cursor",)]:
        build(project, *targets)
    assert files_containing(project, "Use whole words.") == ["AGENTS.md"]
    assert files_containing(project, "Prefer fixtures.") == [".cursor/rules/python/testing.mdc"]
    assert "`rules/python/testing.md`: for `**/*.py`" in project.read("AGENTS.md")


@pytest.mark.parametrize("how", ["import", "link"])
def test_claude_and_gemini_get_nothing_that_they_read_in_agents_md(project, how):
    with_rules(project).write("AGENTS.md", "Be brief.\n")
    if how == "link":
        (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
        (project.root / "GEMINI.md").symlink_to("AGENTS.md")
    else:
        project.write("CLAUDE.md", "@AGENTS.md\n")
        project.write(".gemini/settings.json", '{"context": {"fileName": ["AGENTS.md"]}}')
    build(project, "claude", "codex", "gemini")
    real = [
        n for n in files_containing(project, "whole words") if not (project.root / n).is_symlink()
    ]
    assert real == ["AGENTS.md"]
    assert (project.root / "CLAUDE.md").is_symlink() == (how == "link")
    project.kei("build", "--check", "--target=claude,codex,gemini")


def test_claude_is_kept_from_falling_back_to_a_generated_agents_md(project):
    build(with_rules(project), "claude", "codex")
    assert files_containing(project, "Use whole words.") == [".claude/rules/style.md", "AGENTS.md"]
    assert "-->\nThe rules of this project are in `.claude/rules/`.\n" in project.read("CLAUDE.md")
    assert project.json("build", "--target=claude,codex")["files"] == 3


def test_an_unavoidable_duplicate_gets_a_warning(project):
    project.write(".cursor/rules/a.mdc", "---\nalwaysApply: true\n---\nBe brief.\n")
    project.write(".claude/rules/b.md", "Be kind.\n")
    warnings = build(project, "codex")
    assert (
        "Cursor loads these rules twice, since it also reads AGENTS.md: .cursor/rules/a.mdc"
        in warnings
    )
    assert "Claude Code loads these rules twice" in warnings
    assert "Claude Code loads these rules twice" not in build(project, "codex", "claude")


@pytest.mark.parametrize("link", [".claude/rules", ".claude/rules/shared"])
def test_a_linked_folder_is_loaded_already(project, link):
    (with_rules(project).root / link).parent.mkdir(parents=True)
    (project.root / link).symlink_to(project.root / "rules")
    assert project.json("build", "--target=claude")["outputs"]["written"] == []


def test_a_generated_rule_file_avoids_the_name_of_a_hand_written_one(project):
    with_rules(project).write(".cursor/rules/style.mdc", "Mine.\n")
    build(project, "cursor")
    assert project.read(".cursor/rules/style.mdc") == "Mine.\n"
    assert files_containing(project, "Use whole words.") == [".cursor/rules/style-2.mdc"]


def test_unsupported_globs_get_a_warning(project):
    project.write("rules/a.md", f"---\npaths: ['{'{a,b}' * 12}']\n---\nSort.\n")
    project.write("rules/b.md", "---\npaths: ['src/**', '!src/old/**']\n---\nSort.\n")
    warnings = build(project, "cursor")
    assert "over 1,000 expansions: rules/a.md" in warnings
    assert "exclude paths with `!`: rules/b.md" in warnings


def test_real_rules_reach_every_tool(project):
    project.copy(shared_data("corpora/claude-rules/rules"), to="rules")
    build(project, "claude", "codex", "cursor", "copilot", "gemini")
    files = {name: data.decode() for name, data in read_all_files(project).items()}
    assert len(files["AGENTS.md"].encode()) <= LIMIT
    texts = {name: without_links(text) for name, text in files.items()}
    for fragment in project.json("list", "fragments"):
        slug, body = fragment["name"].rpartition("::")[0], fragment["body"]
        body = without_links(body)
        assert body in texts.get(f".claude/rules/{slug}.md", "") + texts["AGENTS.md"]
        assert body in texts.get(f".cursor/rules/{slug}.mdc", "") + texts["AGENTS.md"]
        for context in ("AGENTS.md", "GEMINI.md"):
            assert body in texts[context] or f"`{fragment['source']}`" in files[context]


@pytest.mark.parametrize(
    ("tool", "file"), [("cursor", ".cursor/rules/a.mdc"), ("claude", ".claude/rules/a.md")]
)
def test_old_rule_files_that_duplicate_agents_md_get_a_warning(project, tool, file):
    project.write("rules/a.md", "## Logs\n\nNever log tokens.\n")
    build(project, tool)
    assert f"until you also build with --target {tool}: {file}" in build(project, "codex")
    build(project, "codex", tool)
    assert "twice" not in build(project, "codex")


def test_cursor_gets_no_copy_of_claude_md(project):
    project.write("CLAUDE.md", "## Logs\n\nNever log tokens.\n")
    assert project.json("build", "--target=cursor")["outputs"]["written"] == []


def test_a_build_that_changes_nothing_counts_its_old_warnings(project):
    project.write("rules/a.md", "---\npaths: [src/**, '!src/old/**']\n---\nNever log tokens.\n")
    targets = ("codex", "cursor", "copilot", "gemini")
    assert build(project, *targets).count("warning:") == 4
    assert build(project, *targets).startswith("warning: 4 earlier warnings")
    assert len(project.json("build", "--target", ",".join(targets))["warnings"]) == 4


@pytest.mark.parametrize("source", ["AGENTS.md", "api/AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"])
def test_copilot_gets_no_copy_of_a_context_file_that_it_reads(project, source):
    project.write(source, "Be brief.\n")
    assert project.json("build", "--target=copilot")["outputs"]["written"] == []


def test_copilot_gets_no_copy_of_what_is_in_claude_rules(project):
    project.write(".claude/rules/a.md", "Be brief.\n")
    project.write("rules/b.md", "Be kind.\n")
    assert "on GitHub it may not get them: .claude/rules/a.md\n" in build(project, "copilot")
    assert files_containing(project, "Be brief.") == [".claude/rules/a.md"]
    assert files_containing(project, "Be kind.") == [".github/instructions/b.instructions.md"]
    assert "rules/b.md" in build(project, "copilot", "claude")
    assert files_containing(project, "Be kind.") == [".claude/rules/b.md"]


def test_a_nested_agents_md_is_indexed_for_codex(project):
    project.write("api/AGENTS.md", "Be brief.\n")
    build(project, "codex")
    assert "- `api/AGENTS.md`: for `api/**`" in project.read("AGENTS.md")
    assert files_containing(project, "Be brief.") == ["api/AGENTS.md"]


def test_a_claude_md_of_only_comments_does_not_hide_agents_md(project):
    project.write("CLAUDE.md", "<!-- Nothing yet. -->\n")
    project.write("AGENTS.md", "Be brief.\n")
    assert project.json("build", "--target=claude,codex")["outputs"]["written"] == []


@pytest.mark.parametrize("text", ["Use my login.\n", "@rules/style.md\n", "@AGENTS.md\n"])
def test_a_personal_file_does_not_change_shared_outputs(project, text):
    with_rules(project).write("AGENTS.md", "Be brief.\n")
    build(project, "claude")
    project.write("CLAUDE.local.md", text)
    warnings = project.kei("build", "--check", "--target=claude").stderr
    assert ("stops Claude Code from reading AGENTS.md" in warnings) == ("AGENTS" not in text)


def test_a_shared_import_stays_shared_if_a_personal_file_has_it_too(project):
    project.write("docs/a.md", "Be brief.")
    project.write("CLAUDE.local.md", "@docs/a.md")
    project.write("api/CLAUDE.md", "@../docs/a.md")
    build(project, "cursor")
    assert ".cursor/rules/docs/a.mdc" in files_containing(project, "Be brief.")


@pytest.mark.parametrize("in_repository", [True, False])
def test_a_claude_md_above_the_workspace_hides_agents_md(project, in_repository):
    inner = Project(project.root / "app")
    (project if in_repository else inner).git("init")
    inner.write("AGENTS.md", "Be brief.\n")
    build(inner, "claude")
    project.write("CLAUDE.md", "Be kind.\n")
    assert ("stops Claude Code from reading" in build(inner, "claude")) != in_repository
    assert (inner.root / "CLAUDE.md").exists() == in_repository


@pytest.mark.parametrize(("target", "file"), [("gemini", "GEMINI.md"), ("codex", "AGENTS.md")])
def test_gemini_cli_finds_no_import_in_a_region(project, target, file):
    project.write(".gemini/settings.json", '{"context": {"fileName": "AGENTS.md"}} // ours')
    project.write("rules/a.md", "Ask @team/web, a@b.c or `x @y`.\n\n~~~\n@cache\n~~~\n")
    assert "does not read this file" not in build(project, target)
    assert "Ask `@team/web`, a@b.c or `x @y`.\n\n~~~\n`@cache`\n~~~" in project.read(file)


@pytest.mark.parametrize(
    ("text", "is_imported"),
    [("See @docs/a.md now", True), ("See @docs/a.md.", False), ("(@docs/a.md)", False)],
)
def test_an_import_that_gemini_cli_cannot_follow_is_exported_to_it(project, text, is_imported):
    project.write("docs/a.md", "Be brief.\n")
    project.write("GEMINI.md", text)
    build(project, "gemini")
    assert ("Be brief." in project.read("GEMINI.md")) != is_imported


@pytest.mark.parametrize(
    ("globs", "written", "is_wider"),
    [
        (["db/*", "web/**/*.js"], ["db/*", "web/**/*.js", "!db/*/"], False),
        (["*"], ["/*", "!/*/"], False),
        (["db/*", "db/old/a"], ["db/*", "db/old/a"], True),
    ],
)
def test_a_glob_for_one_folder_stays_out_of_its_subfolders(project, globs, written, is_wider):
    project.write("rules/a.md", f"---\npaths: {globs}\n---\nSort.\n")
    assert ("also matches subfolders" in build(project, "claude")) == is_wider
    assert parse_front_matter(project.read(".claude/rules/a.md"))["paths"] == written


@pytest.mark.parametrize(("tool", "file"), [("claude", "CLAUDE.md"), ("gemini", "GEMINI.md")])
def test_agents_md_is_imported_instead_of_copied(project, tool, file):
    project.write("AGENTS.md", "Be brief.\n\n@docs/a.md\n")
    project.write("docs/a.md", "Be kind.\n")
    project.write(file, "Use tabs.\n")
    assert project.json("build", "--target", tool)["outputs"]["written"] == [file]
    assert project.read(file).endswith("-->\n@./AGENTS.md\n<!-- kei:end -->\n")
    assert "twice, since it also reads AGENTS.md" in build(project, "codex")
    build(project, "codex", tool)  # AGENTS.md now repeats the tool's own file
    assert "@./AGENTS.md" not in project.read(file)
    assert len(files_containing(project, "Be brief.")) == 2


def test_an_agents_md_that_gemini_cli_would_damage_is_copied(project):
    project.write("AGENTS.md", "Ask @sam first.\n")
    build(project, "gemini")
    assert "Ask `@sam` first." in project.read("GEMINI.md")


def test_with_every_target_an_unscoped_rule_is_written_once_for_copilot(project):
    warnings = build(with_rules(project), "claude", "codex", "copilot", "cursor")
    assert files_containing(project, "Use whole words.") == ["AGENTS.md"]
    assert "\n@./AGENTS.md\n" in project.read("CLAUDE.md")
    assert "twice" not in warnings


def test_a_section_that_was_copied_by_hand_is_not_exported_again(project):
    project.write("AGENTS.md", "## Logs\n\nNever log tokens.\n\n## Tone\n\nBe kind.\n")
    project.write("CLAUDE.md", "## Logs\n\nNever log tokens.\n\n## Tone\n\nBe brief.\n")
    build(project, "claude", "codex")
    assert project.read("AGENTS.md").count("Never log tokens.") == 1
    assert files_containing(project, "Never log tokens.") == ["AGENTS.md", "CLAUDE.md"]
    assert ".claude/rules/AGENTS.md" in files_containing(project, "Be kind.")


def test_a_copy_with_a_narrower_scope_does_not_count(project):
    project.write(".claude/rules/a.md", "---\npaths: ['src/**']\n---\nBe brief.\n")
    project.write("rules/b.md", "Be brief.\n")
    assert project.json("build", "--target=claude")["outputs"]["written"] == [".claude/rules/b.md"]


def test_an_index_leaves_out_what_agents_md_already_names(project):
    project.write("AGENTS.md", "For the API, see ./api/AGENTS.md.\n")
    for folder in ("api", "web/api"):
        project.write(f"{folder}/AGENTS.md", "Be brief.\n")
    build(project, "codex", "gemini")
    assert re.findall(r"- `(.*?)`", project.read("AGENTS.md")) == ["web/api/AGENTS.md"]
    assert "More rules" not in project.read("GEMINI.md")


def test_an_agents_md_inside_a_skill_is_not_exported(project):
    project.write("CLAUDE.md", "@AGENTS.md\n")
    project.write("AGENTS.md", "Be brief.\n")
    project.write("web/.agents/skills/react/AGENTS.md", "Prefer hooks. " * 3000)
    result = project.json("build", "--target=claude,codex")
    assert (result["outputs"]["written"], result["warnings"]) == ([], [])


@pytest.mark.parametrize("personal", ["CLAUDE.local.md", "rules/mine.local.md"])
def test_a_personal_import_does_not_change_a_nested_files_export(project, personal):
    project.write("api/AGENTS.md", "Be brief.\n")
    build(project, "codex")
    project.write(personal, f"@{'../' * personal.count('/')}api/AGENTS.md\n")
    project.kei("build", "--check", "--target=codex")


def test_a_gemini_md_that_is_a_link_to_claude_md_shares_its_import(project):
    project.write("AGENTS.md", "Be brief.\n")
    project.write("CLAUDE.md", "Be kind.\n")
    (project.root / "GEMINI.md").symlink_to("CLAUDE.md")
    build(project, "claude", "gemini")
    assert files_containing(project, "Be brief.") == ["AGENTS.md"]


def test_a_moved_section_is_not_copied_back(project):
    project.write("AGENTS.md", "Be brief.\n\n## Wording\n\nNever write utilize.\n")
    project.kei("move", "AGENTS::wording", "--paths", "docs/**", "--write")
    build(project, "codex", "gemini")
    assert "utilize" not in project.read("AGENTS.md") + project.read("GEMINI.md")


@pytest.mark.parametrize(("other", "is_hidden"), [("claude", True), ("cursor", False)])
def test_the_index_is_hidden_from_claude_code_if_it_gets_the_rules(project, other, is_hidden):
    project.write("AGENTS.md", "Use tabs.\n")
    project.write("rules/db.md", "---\npaths: ['db/**']\n---\nWrite a rollback.\n")
    project.write("rules/tags.mdc", "---\ndescription: From a --> b\n---\nSign tags.\n")
    build(project, other, "codex", "gemini")
    agents_md = project.read("AGENTS.md")
    assert "- `rules/db.md`: for `db/**`" in agents_md
    assert ("rules/" not in strip_html_comments(agents_md)) == is_hidden
    assert "rollback" not in project.read("GEMINI.md")


def test_a_linked_agents_md_counts_once_towards_codexs_limit(project):
    project.write("docs/AGENTS.md", "A word.\n" * 2500)
    (project.root / "AGENTS.md").symlink_to("docs/AGENTS.md")
    assert "Codex reads only" not in build(project, "codex")


def test_a_block_that_starts_both_context_files_does_not_prevent_an_import(project):
    project.write("CLAUDE.md", "Plan first.\n")
    project.write("AGENTS.md", "Plan first.\n\nUse tabs.\n")
    build(project, "claude", "codex")
    assert "@./AGENTS.md" in project.read("CLAUDE.md")
    assert files_containing(project, "Use tabs.") == ["AGENTS.md"]
    assert project.read("AGENTS.md").count("Plan first.") == 1


def test_an_index_file_that_git_ignores_is_reported(project):
    project.write(".gitignore", ".codex/\n")
    project.write("AGENTS.md", "A word.\n" * 5000)
    project.write("web/AGENTS.md", "Use tabs.\n")
    project.commit("Add rules")
    assert ".codex/rules-index.md: git ignores this file" in build(project, "codex")
