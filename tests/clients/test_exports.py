"""What the real clients load from the files that `kei build` writes."""

import pytest

pytestmark = pytest.mark.slow

ALWAYS = "Store prices as whole cents."
NESTED = "Label every button with a verb."
SCOPED = "Give every migration a rollback."
ON_REQUEST = "Sign every release tag."

MONEY = f"## Money\n\n{ALWAYS}\n"
BUTTONS = f"## Buttons\n\n{NESTED}\n"
MIGRATIONS = f'---\npaths: ["db/**"]\n---\n## Migrations\n\n{SCOPED}\n'
RELEASING = f"---\ndescription: How to publish a version\n---\n{ON_REQUEST}\n"
LAYOUTS = {
    "rules folder": {"rules/money.md": MONEY, "web/AGENTS.md": BUTTONS, "rules/db.md": MIGRATIONS},
    "AGENTS.md": {"AGENTS.md": MONEY, "web/AGENTS.md": BUTTONS, "rules/db.md": MIGRATIONS},
    "CLAUDE.md": {"CLAUDE.md": MONEY, "web/CLAUDE.md": BUTTONS, ".claude/rules/db.md": MIGRATIONS},
    "imports": {
        "AGENTS.md": MONEY,
        "CLAUDE.md": "@AGENTS.md\n",
        "web/AGENTS.md": BUTTONS,
        "web/CLAUDE.md": "@AGENTS.md\n",
        ".claude/rules/db.md": MIGRATIONS,
    },
}


def export(project, files):
    project.write("kei.toml", '[export]\ntargets = ["claude", "codex", "gemini"]\n')
    for name, text in files.items():
        project.write(name, text)
    project.commit("Add rules")
    project.kei("build")


def reviewer(*rule_blocks):
    manifest = 'name = "reviewer"\ndescription = "Reviews."\nrole = "You review changes."\n'
    return {"_manifests/reviewer.toml": f"{manifest}rule_blocks = {list(rule_blocks)}\n"}


def count_in_context(session, *rules):
    return [session.context.count(rule) for rule in rules]


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_each_rule_arrives_once(project, session, install, files):
    export(project, files | {"web/page.html": "<p>Hello</p>\n", "db/001.sql": "SELECT 1;\n"})
    install()
    session.start("Store the prices of the cart in cents")
    assert count_in_context(session, ALWAYS) == [1]
    indexed = [name for name in files if f"- `{name}`" in session.context]
    for name in ("web/page.html", "db/001.sql", *indexed):
        session.read(name)
    assert count_in_context(session, ALWAYS, NESTED, SCOPED) == [1, 1, 1]


@pytest.mark.parametrize("session", ["claude", "gemini"], indirect=True)
def test_an_imported_agents_md_arrives_once(project, session):
    project.write("AGENTS.md", MONEY)
    project.write("CLAUDE.md", "Use tabs.\n")
    project.commit("Add rules")
    project.kei("build", "--target", session.name)
    session.start("Hello")
    assert count_in_context(session, ALWAYS) == [1]


def test_an_on_request_rule_arrives_once_when_it_is_requested(project, session, install):
    export(project, {".cursor/rules/releasing.mdc": RELEASING})
    install()
    session.start("Hello")
    assert count_in_context(session, "How to publish a version", ON_REQUEST) == [1, 0]
    if session.name == "codex":  # it lists skills without descriptions, so kei gives it an index
        assert "- `.cursor/rules/releasing.mdc`" in session.context
        session.read(".cursor/rules/releasing.mdc")
    else:
        session.use_skill("releasing")
    assert count_in_context(session, ON_REQUEST) == [1]


def test_an_agent_gets_a_selected_rule_once(project, session):
    export(project, {".cursor/rules/releasing.mdc": RELEASING} | reviewer("releasing::*"))
    session.start("Hello")
    session.delegate("reviewer")
    assert count_in_context(session, "You review changes.", ON_REQUEST) == [1, 1]


def test_an_agent_gets_an_always_loaded_rule_once(project, session):
    export(project, {"rules/money.md": MONEY} | reviewer("money::*"))
    session.start("Hello")
    session.delegate("reviewer")
    assert count_in_context(session, "You review changes.", ALWAYS) == [1, 1]


def test_an_agent_gets_a_path_scoped_rule_once(project, session):
    export(project, {"rules/db.md": MIGRATIONS, "db/001.sql": "SELECT 1;\n"} | reviewer("db::*"))
    session.start("Hello")
    session.delegate("reviewer")
    session.read("db/001.sql")
    assert count_in_context(session, "You review changes.", SCOPED) == [1, 1]


def test_text_that_a_client_could_expand_arrives(project, session):
    text = "## Python\n\nMark fixtures with @pytest.fixture and name logs ${service}.log.\n"
    export(project, {"rules/python.md": text} | reviewer("python::*"))
    session.start("Hello")
    assert "@pytest.fixture" in session.context
    assert "Import failed" not in session.context
    session.delegate("reviewer")
    assert "You review changes." in session.context
    assert "{service}.log" in session.context


@pytest.mark.parametrize("session", ["claude"], indirect=True)
class TestClaudeCode:
    def test_an_agent_gets_only_the_rules_that_it_selects(self, project, session):
        files = {"CLAUDE.md": MONEY, "rules/buttons.md": BUTTONS, "rules/tags.md": ON_REQUEST}
        export(project, files | reviewer("tags::*"))
        session.start("Hello")
        assert count_in_context(session, ALWAYS, NESTED, ON_REQUEST) == [1, 1, 1]
        session.delegate("reviewer")
        assert count_in_context(session, ALWAYS, NESTED, ON_REQUEST) == [0, 0, 1]

    @pytest.mark.parametrize(
        ("glob", "outside", "inside"),
        [
            ("*.sql", "db/a.sql", "a.sql"),
            ("db/**", "src/db/a.sql", "db/old/a.sql"),
            ("*", "old/a.sql", "a.sql"),
            ("db/*", "db/old/a.sql", "db/a.sql"),
            ("./db/*.{sql,txt}", "db/a.csv", "db/a.txt"),
        ],
    )
    def test_an_exported_glob_keeps_its_meaning(self, project, session, glob, outside, inside):
        rule = MIGRATIONS.replace("db/**", glob)
        export(project, {"rules/db.md": rule, outside: "SELECT 1;\n", inside: "SELECT 2;\n"})
        session.start("Hello")
        session.read(outside)
        assert SCOPED not in session.context
        assert SCOPED in session.read(inside)
