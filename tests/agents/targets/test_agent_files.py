"""An agent in each tool's format."""

import tomllib

import pytest

from tests.agents.support import parse_front_matter, read_agent, write_manifest


def test_each_tool_gets_the_agent_and_unsupported_settings_are_reported(project):
    keys = {"model": "opus", "frontmatter": {"color": "red"}, "description": 'Reads: "all"'}
    write_manifest(project, tools=["Read", "Grep", "Glob"], role='Say """\\ twice.', **keys)
    warnings = project.kei("build", "--target", "codex,cursor,copilot,gemini").stderr
    named = {"name": "reviewer", "description": 'Reads: "all"'}
    assert tomllib.loads(project.read(".codex/agents/reviewer.toml")) == named | {
        "sandbox_mode": "read-only",
        "developer_instructions": '# ROLE\n\nSay """\\ twice.\n',
    }
    expected = {
        ".claude/agents/reviewer.md": {
            "tools": "Read, Grep, Glob",
            "model": "opus",
            "color": "red",
        },
        ".cursor/agents/reviewer.md": {"readonly": True},
        ".github/agents/reviewer.agent.md": {"tools": ["read", "search"]},
        ".gemini/agents/reviewer.md": {"tools": ["read_file", "grep_search", "glob"]},
    }
    for file, fields in expected.items():
        assert parse_front_matter(project.read(file)) == named | fields
    assert (
        "Copilot does not support these agent settings: model (1 agent); color (1 agent)"
        in warnings
    )


def test_a_narrowed_tool_is_not_widened(project):
    write_manifest(project, tools="Bash(git add:*, git diff:*), mcp__docs__find")
    assert "some tools" in project.kei("build", "--target", "copilot").stderr
    assert parse_front_matter(project.read(".github/agents/reviewer.agent.md"))["tools"] == [
        "docs/find"
    ]


def test_copilots_limit_counts_characters(project):
    write_manifest(project, "fits", role="語" * 29_000)
    write_manifest(project, "over", role="a" * 30_001)
    (warning,) = project.json("build", "--target", "copilot")["warnings"]
    assert warning["message"].startswith("agent 'over' has 30,009 characters")


def test_a_gemini_agent_has_no_template_variable(project):
    write_manifest(project, role="Quote `${HOME}` and ${a:-b}.")
    project.kei("build", "--target=gemini")
    assert project.read(".gemini/agents/reviewer.md").endswith(
        "Quote `$\\{HOME}` and ${a:-b}.\n\nIn the text above, read `$\\{` without its backslash.\n"
    )
    assert "`${HOME}`" in project.read(".claude/agents/reviewer.md")


SCOPED = "---\npaths: ['src/**']\n---\n## Length\n\nBe brief.\n"


@pytest.mark.parametrize(
    ("source", "targets"),
    [(".claude/rules/a.md", ["cursor"]), ("rules/a.md", ["claude", "cursor"])],
)
def test_an_agent_only_names_a_scoped_rule_that_claude_code_loads(project, source, targets):
    project.write(source, SCOPED)
    project.write("kei.toml", f"[export]\ntargets = {targets}")
    write_manifest(project, rule_blocks=["a::*"])
    assert "second time" not in project.kei("build").stderr
    assert f"## Length\n\nSee `{source}`.\n" in read_agent(project)
    assert "Be brief." not in read_agent(project)
    assert "Be brief." in project.read(".cursor/agents/reviewer.md")


@pytest.mark.parametrize(
    ("source", "text", "keys", "is_repeated"),
    [
        (".claude/rules/a.md", SCOPED, {"rule_blocks": ["a::length"]}, True),
        (".claude/rules/a.md", SCOPED, {"tools": ["Bash"]}, False),
        (".claude/rules/a.md", SCOPED.replace("paths", "globs"), {}, False),
        (".claude/rules/a.md", SCOPED.replace("src/**", "**"), {}, False),
        ("rules/a.md", SCOPED, {}, True),
    ],
)
def test_an_agent_keeps_a_scoped_rule_that_it_might_miss(project, source, text, keys, is_repeated):
    project.write(source, text)
    write_manifest(project, **{"rule_blocks": ["a::*"]} | keys)
    warnings = project.kei("build", "--target=claude").stderr
    assert "Be brief." in read_agent(project)
    assert (f"matching file: {source}\n" in warnings) == is_repeated


INHERITING_AGENTS = (".codex/agents/reviewer.toml", ".gemini/agents/reviewer.md")
ALWAYS = "## Length\n\nBe brief.\n"


@pytest.mark.parametrize(
    ("files", "entry", "kept"),
    [
        ({"rules/a.md": ALWAYS}, "a::length", [False, False]),
        ({"rules/a.md": SCOPED}, "a::*", [False, False]),
        ({"AGENTS.md": ALWAYS}, "AGENTS::*", [False, False]),
        ({"rules/a.md": ALWAYS, "AGENTS.md": "Use tabs.\n"}, "a::*", [False, False]),
        ({"rules/a.md": SCOPED}, "a::length", [True, True]),
        ({"rules/a.md": SCOPED, "AGENTS.md": "Use tabs.\n"}, "a::*", [False, False]),
        ({"web/AGENTS.md": ALWAYS}, "web/*", [True, True]),
        ({"rules/a.md": ALWAYS, "AGENTS.override.md": "Use tabs.\n"}, "a::*", [True, False]),
        ({"rules/a.md": ALWAYS + "\nA word." * 5000}, "a::*", [True, False]),
        ({"AGENTS.md": "A word.\n" * 5000 + ALWAYS}, "AGENTS::*", [True, False]),
    ],
)
def test_an_agent_only_names_a_rule_that_is_in_its_context_file(project, files, entry, kept):
    for name, text in files.items():
        project.write(name, text)
    write_manifest(project, rule_blocks=[entry])
    project.kei("build", "--target=codex,gemini")
    assert ["Be brief." in project.read(path) for path in INHERITING_AGENTS] == kept
    assert "Be brief." in read_agent(project)


def test_an_agent_keeps_its_rules_while_the_region_is_edited(project):
    project.write("rules/a.md", ALWAYS)
    write_manifest(project, rule_blocks=["a::*"])
    project.kei("build", "--target=codex")
    project.write("AGENTS.md", project.read("AGENTS.md").replace("Be brief.", "Ramble."))
    project.kei("build", "--target=codex")
    assert "Be brief." in project.read(".codex/agents/reviewer.toml")
