import pytest

from kei_pipeline.rulebook.guards.loading import load_guards
from kei_pipeline.rulebook.open_store import open_synced_store


@pytest.fixture
def load_guards_from(project):
    """Write the rules and, optionally, `guards.toml`. Return the active guards."""

    def load(rules=None, toml=None, name="team"):
        if rules is not None:
            project.write(f"rules/{name}.md", rules)
        if toml is not None:
            project.write("guards.toml", toml)
        with open_synced_store(project.workspace) as (store, _):
            return load_guards(store, project.workspace)

    return load
