"""What the hooks and the MCP server that `kei install` sets up do in the real clients."""

import pytest

pytestmark = pytest.mark.slow

NO_RESET = "Never run `make reset`."
NO_GENERATED = "Never edit the files in `gen/`."
NO_PRINT = "Do not call `print`."
LINT_FIRST = "Run `make lint` before `make deploy`."
VALIDATE = "Run `make validate` after you change a schema."
CENTS = "You MUST store prices as whole cents."
TABS = "Consider tabs for wide tables."

RULES = f"""\
## Database

{NO_RESET}

## Generated code

{NO_GENERATED}

## Logging

{NO_PRINT}

## Deploying

{LINT_FIRST}

## Schemas

{VALIDATE}

## Money

{CENTS}

## Tables

{TABS}
"""
GUARDS = """\
[[guard]]
rule = "team::database"
kind = "command"
pattern = '^make reset$'
why = "restore a backup instead"

[[guard]]
rule = "team::generated-code"
kind = "path"
paths = ["gen/**"]

[[guard]]
rule = "team::logging"
language = "python"
calls = ["print"]

[[guard]]
rule = "team::deploying"
kind = "sequence"
paths = ["src/**"]
run = '^make lint$'
before = '^make deploy$'

[[guard]]
rule = "team::schemas"
kind = "sequence"
paths = ["schemas/**"]
run = '^make validate$'
"""
MAKEFILE = """\
reset deploy:
\ttouch $@.done
tool.py:
\techo 'print(2)' > $@
lint:
\t! grep -r TODO src
validate:
\t! grep -r TODO schemas
"""


@pytest.fixture(autouse=True)
def rulebook(project):
    """No client loads `rules/`, so a rule in the model's context came from a hook."""
    project.write("rules/team.md", RULES)
    project.write("guards.toml", GUARDS)
    project.write("Makefile", MAKEFILE)
    project.write("gen/api.py", "VERSION = 1\n")
    project.write("src/app.py", 'print("old")\nlimit = 1\n')
    project.commit("Start the project")


@pytest.fixture
def enforced(session, install):
    install("--fail-on", "guard")
    session.start("Hello")


def test_a_forbidden_command_does_not_run(project, session, enforced):
    reason = session.run("touch first.done && make reset")
    assert NO_RESET in reason
    assert "rules/team.md:3" in reason
    assert "restore a backup instead" in reason
    assert not list(project.root.glob("*.done"))
    session.run("touch allowed.done")
    assert (project.root / "allowed.done").exists()
    assert session.end_turn() is None


def test_a_protected_file_is_not_changed(project, session, enforced):
    assert NO_GENERATED in session.replace_line("gen/api.py", "VERSION = 1", "VERSION = 2")
    assert NO_GENERATED in session.create("gen/new.py", "VERSION = 3\n")
    assert NO_GENERATED in session.run("cd gen && echo 'VERSION = 4' > api.py")
    assert project.git("status", "--porcelain") == ""
    assert session.end_turn() is None


def test_a_subagent_is_stopped_too(project, session, install):
    manifest = 'name = "helper"\ndescription = "Helps."\nrole = "You help."\n'
    project.write("_manifests/helper.toml", manifest)
    project.kei("build", "--target", session.name)
    install("--fail-on", "guard")
    session.start("Hello")
    session.delegate("helper")
    assert "You help." in session.context
    assert NO_RESET in session.run("make reset")
    assert not (project.root / "reset.done").exists()


def test_without_fail_on_the_model_is_only_advised(project, session, install):
    install()
    session.start("Hello")
    assert session.run("make reset").count(NO_RESET) == 1
    assert (project.root / "reset.done").exists()
    assert session.create("gen/new.py", "VERSION = 3\n").count(NO_GENERATED) == 1
    assert project.read("gen/new.py") == "VERSION = 3\n"
    session.run("echo 'print(2)' > tool.py")
    assert session.end_turn() is None


def test_findings_on_the_changed_lines_follow_an_edit(session, enforced):
    assert NO_PRINT not in session.replace_line("src/app.py", "limit = 1", "limit = 2")
    findings = session.replace_line("src/app.py", "limit = 2", "print(2)")
    assert findings.count(NO_PRINT) == 1
    assert "src/app.py:2" in findings
    assert "src/app.py:1" not in findings
    assert "tool.py:1" in session.create("tool.py", "print(3)\n")


def test_a_violation_written_by_the_shell_holds_the_turn_until_it_is_fixed(session, enforced):
    session.run("make tool.py")
    reason = session.end_turn()
    assert NO_PRINT in reason
    assert "tool.py:1" in reason
    session.run("echo 'limit = 2' > tool.py")
    assert session.end_turn() is None


def test_the_agent_is_sent_back_at_most_twice(session, enforced):
    session.run("echo 'print(2)' >> src/app.py")
    for _ in range(2):
        assert NO_PRINT in session.end_turn()
        session.run("true")  # Gemini CLI forgets a refusal after a tool call
    assert session.end_turn() is None


def test_a_required_step_must_succeed_before_a_command(project, session, enforced):
    session.create("src/new.py", "limit = TODO\n")
    assert LINT_FIRST in session.run("make deploy")
    session.run("make lint")
    assert LINT_FIRST in session.run("make deploy")
    session.replace_line("src/new.py", "limit = TODO", "limit = 2")
    assert not (project.root / "deploy.done").exists()
    session.run("make lint")
    assert LINT_FIRST not in session.run("make deploy")
    assert (project.root / "deploy.done").exists()


def test_a_required_step_must_succeed_before_the_turn_ends(session, enforced):
    session.create("schemas/user.txt", "name: TODO\n")
    assert VALIDATE in session.end_turn()
    session.run("make validate")
    assert VALIDATE in session.end_turn()


def test_a_required_step_that_succeeded_lets_the_turn_end(session, enforced):
    session.create("schemas/user.txt", "name: text\n")
    assert VALIDATE in session.end_turn()
    session.run("make validate")
    assert session.end_turn() is None


def test_the_highest_priority_rules_come_back_after_compaction(session, enforced):
    session.create("schemas/user.txt", "name: text\n")
    session.end_turn()  # Gemini CLI compacts only what precedes a user's message, such as a refusal
    assert CENTS not in session.context
    session.compact()
    session.run("true")  # Gemini CLI has no event after compaction, so the next one stands in
    session.run("true")
    assert session.context.count(CENTS) == 1
    assert TABS not in session.context


def test_a_prompt_brings_the_rules_that_bear_on_it(session, install):
    install()
    session.start("Store the prices of the cart in cents")
    assert session.context.count(CENTS) == 1
    assert NO_RESET not in session.context


def test_the_mcp_server_answers(session, enforced):
    assert CENTS in session.call_mcp("search", {"query": "prices"})


def test_an_action_that_needs_approval_waits_for_the_user(project, session, install):
    project.write("guards.toml", GUARDS.replace('kind = "command"', 'kind = "command"\nask = true'))
    install("--fail-on", "guard")
    session.start("Hello")
    assert NO_RESET in session.run("make reset")
    session.run("make reset")
    assert not (project.root / "reset.done").exists()
