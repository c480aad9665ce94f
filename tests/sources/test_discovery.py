"""Every rule file that a tool loads is found, with or without git, and governs its own folder."""

import pytest

from kei_pipeline.app.freshness import fingerprint_build
from kei_pipeline.sources import discovery
from kei_pipeline.sources.scan import scan_sources
from tests.support import Project


@pytest.fixture(params=["plain", "untracked", "committed"])
def scopes(request, project):
    """Gives each source's inherited globs, after putting the project in one state or another."""

    def scanned():
        if request.param == "untracked":
            project.git("init", "-q")
        elif request.param == "committed":
            project.commit("Add rules")
        return {file.path: file.inherited.paths for file in scan_sources(project.workspace).files}

    return scanned


def write(project, *names):
    for name in names:
        project.write(name, "Never push to main.")


def slugs(project):
    return {file.path: file.slug for file in scan_sources(project.workspace).files}


def test_each_tools_files_are_found_at_any_depth(project, scopes):
    expected = {
        ".cursorrules": (),
        "CLAUDE.local.md": (),
        ".cursor/rules/_base.mdc": (),
        "tests/AGENTS.md": ("tests/**",),
        "tests/fixtures/AGENTS.md": ("tests/fixtures/**",),
        ".github/workflows/AGENTS.md": (".github/workflows/**",),
        "a/b/c/d/e/GEMINI.md": ("a/b/c/d/e/**",),
        "api/AGENTS.override.md": ("api/**",),
        "api/.claude/CLAUDE.md": ("api/**",),
        "api/.claude/rules/db/sql.md": ("api/**",),
        "web/.cursor/rules/css.mdc": ("web/**",),
        "web/.github/copilot-instructions.md": ("web/**",),
        "web/.github/instructions/a.instructions.md": ("web/**",),
        "docs/adr/AGENTS.md": ("docs/adr/**",),
    }
    write(project, *expected, "web/.cursor/rules/README.md", "web/rules/a.md", "web/MY_AGENTS.md")
    assert scopes() == expected


def test_third_party_folders_are_left_out(project, scopes):
    write(project, "AGENTS.md", "node_modules/x/AGENTS.md", "go/vendor/x/.claude/rules/a.md")
    write(project, "tests/fixtures/sample/CLAUDE.md", "site/AGENTS.md", "site/a/AGENTS.md")
    project.write("site/kei.toml", "")
    clone = Project(project.root / "clone")
    write(clone, "AGENTS.md")
    clone.commit("Start")
    assert scopes() == {"AGENTS.md": ()}


def test_ignored_files_are_left_out_except_personal_ones(project):
    project.write(".gitignore", "out/\nCLAUDE.local.md\n")
    write(project, "api/AGENTS.md", "api/CLAUDE.local.md", "out/AGENTS.md", "out/CLAUDE.local.md")
    project.commit("Start")
    project.git("worktree", "add", "-q", ".claude/worktrees/one")
    personal = {file.path: file.personal for file in scan_sources(project.workspace).files}
    assert personal == {"api/AGENTS.md": False, "api/CLAUDE.local.md": True}


@pytest.mark.parametrize("ignored", ["", "site/"])
def test_a_workspace_below_the_top_of_a_repository(project, ignored):
    project.write(".gitignore", ignored)
    write(project, "api/AGENTS.md", "site/help/AGENTS.md")
    project.commit("Start")
    assert list(slugs(Project(project.root / "site"))) == ["help/AGENTS.md"]


def test_a_home_folder_is_not_searched(home):
    user = Project(home / ".claude")
    write(user, "CLAUDE.md", "plugins/one/CLAUDE.md")
    assert list(slugs(user)) == ["CLAUDE.md"]


def test_the_search_without_git_says_when_it_stops(project, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_SEARCHED_FOLDERS", 2)
    write(project, "a/AGENTS.md", "a/b/AGENTS.md")
    found = scan_sources(project.workspace)
    assert [file.path for file in found.files] == ["a/AGENTS.md"]
    assert "stopped at the limit of 2 folders" in found.warnings[0].message


def test_links_are_one_source_that_applies_to_each_of_their_folders(project, scopes):
    write(project, "api/AGENTS.md", "shared/a.md", "web/.claude/settings.json")
    (project.root / "api/CLAUDE.md").symlink_to("AGENTS.md")
    (project.root / "web/AGENTS.md").symlink_to("../api/AGENTS.md")
    (project.root / "web/.claude/rules").symlink_to("../../shared")
    assert scopes() == {
        "api/AGENTS.md": ("api/**", "web/**"),
        "web/.claude/rules/a.md": ("web/**",),
    }


def test_an_import_widens_a_nested_file_and_what_that_imports(project, scopes):
    project.write("api/AGENTS.md", "@../style.md")
    project.write("web/CLAUDE.md", "@../api/AGENTS.md")
    project.write("CLAUDE.md", "@docs/AGENTS.md")
    write(project, "style.md", "docs/AGENTS.md")
    found = scopes()
    assert (found["style.md"], found["docs/AGENTS.md"]) == (("api/**", "web/**"), ())


def test_names_from_the_tools_own_settings(project, scopes):
    settings = (
        '{\n// ours\n"$schema": "https://a/b", "context": {"fileName": ["NOTES.md", "../x"]}}'
    )
    project.write(".gemini/settings.json", settings)
    project.write(".codex/config.toml", "project_doc_fallback_filenames = ['TEAM.md']")
    write(project, "a/NOTES.md", "a/TEAM.md", "b/TEAM.md", "b/AGENTS.md")
    assert scopes() == {"a/NOTES.md": ("a/**",), "a/TEAM.md": ("a/**",), "b/AGENTS.md": ("b/**",)}


def test_invalid_tool_settings_get_a_warning(project):
    project.write(".gemini/settings.json", '/* one\ntwo */\n{"context": {"fileName": NOTES.md}}')
    project.write(".codex/config.toml", "model = 'a'\nproject_doc_fallback_filenames = TEAM.md\n")
    write(project, "AGENTS.md")
    found = scan_sources(project.workspace)
    assert [file.path for file in found.files] == ["AGENTS.md"]
    places = [(warning.path, warning.line) for warning in found.warnings]
    assert places == [(".gemini/settings.json", 3), (".codex/config.toml", 2)]


def test_a_discovered_file_never_takes_the_name_of_another(project):
    project.write("CLAUDE.md", "@api/AGENTS.markdown")
    write(project, "api/AGENTS.markdown", "api/AGENTS.md", "rules/a.md", "web/.claude/rules/a.md")
    assert slugs(project) == {
        "CLAUDE.md": "CLAUDE",
        "rules/a.md": "a",
        "api/AGENTS.markdown": "api/AGENTS",
        "api/AGENTS.md": "api/AGENTS-2",
        "web/.claude/rules/a.md": "web/.claude/rules/a",
    }


def test_an_explicit_list_decides_and_keeps_its_names(project):
    project.write("kei.toml", "[sources]\nrules = ['.github/AGENTS.md', 'web/.claude/rules']")
    write(project, ".github/AGENTS.md", "web/.claude/rules/a.md", "api/AGENTS.md")
    found = {file.slug: file.inherited.paths for file in scan_sources(project.workspace).files}
    assert found == {"AGENTS": (".github/**",), "a": ("web/**",)}


def test_files_are_added_and_excluded_without_ending_discovery(project, scopes):
    settings = "extra_rules = ['docs', 'CONTRIBUTING.md']\nexclude = ['templates/', 'docs/b.md']"
    project.write("kei.toml", f"[sources]\n{settings}")
    write(project, "CONTRIBUTING.md", "docs/a.md", "docs/b.md", "docs/AGENTS.md")
    write(project, "templates/app/AGENTS.md")
    assert scopes() == {"docs/AGENTS.md": ("docs/**",), "docs/a.md": (), "CONTRIBUTING.md": ()}


def test_a_file_added_after_init_is_noticed_and_a_deleted_one_is_retired(project):
    write(project, "AGENTS.md")
    project.commit("Start")
    project.kei("init")
    before = fingerprint_build(project.workspace).inputs
    write(project, "api/AGENTS.md")
    assert fingerprint_build(project.workspace).inputs != before
    assert project.json("build")["rules"] == 2
    project.commit("Add rules")
    project.remove("api")
    built = project.json("build")
    assert (built["rules"], built["warnings"]) == (1, [])
