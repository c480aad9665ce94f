"""Exports that refer to a rule, or narrow a glob, work in the real clients."""

import pytest

from tests.clients.test_exports import ALWAYS, MIGRATIONS, MONEY, SCOPED, export, reviewer

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("session", ["claude", "gemini"], indirect=True)
def test_an_imported_agents_md_arrives_once(project, session):
    project.write("AGENTS.md", MONEY)
    project.write("CLAUDE.md", "Use tabs.\n")
    project.commit("Add rules")
    project.kei("build", "--target", session.name)
    session.start("Hello")
    assert session.context.count(ALWAYS) == 1


@pytest.mark.parametrize("session", ["claude"], indirect=True)
class TestClaudeCode:
    @pytest.mark.parametrize("folder", ["", "db/"])
    def test_a_glob_for_one_folder_skips_its_subfolders(self, project, session, folder):
        inside, outside = f"{folder}a.sql", f"{folder}old/a.sql"
        rule = MIGRATIONS.replace("db/**", f"{folder}*")
        export(project, {"rules/db.md": rule, inside: "SELECT 1;\n", outside: "SELECT 2;\n"})
        session.start("Hello")
        assert SCOPED not in session.read(outside)
        assert SCOPED in session.read(inside)

    def test_an_agent_gets_a_scoped_rule_once(self, project, session):
        export(project, {"rules/db.md": MIGRATIONS, "db/a.sql": "SELECT 1;\n"} | reviewer("db::*"))
        session.start("Hello")
        session.delegate("reviewer")
        session.read("db/a.sql")
        assert "You review changes." in session.context
        assert session.context.count(SCOPED) == 1
