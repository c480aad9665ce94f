import pytest

from tests.serve.hook.agent import GUARDS, RULES, Agent


@pytest.fixture
def guarded(project):
    """A repository with a guard of every kind, and one old violation."""
    project.write("rules/team.md", RULES)
    project.write("guards.toml", GUARDS)
    project.write("gen/api.py", "VERSION = 1\n")
    project.write("app.py", "breakpoint()  # old\nlimit = 1\n")
    project.commit("Start")
    return project


@pytest.fixture
def agent(guarded):
    agent = Agent(guarded)
    agent.prompt()
    return agent
