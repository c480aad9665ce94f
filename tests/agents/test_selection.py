"""Selecting subsections and single rules, and the warning about rules that an agent loses."""

import re

import pytest

from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.store.outputs import load_agent_fragments, load_agents
from kei_pipeline.text.words import estimate_tokens
from tests.agents.support import fragment_names, read_agent, write_manifest
from tests.support import Project

GUIDE = """# Guide

## Code

Keep functions short.

### Python

- Use type hints.
- Never use `eval`.
  - It runs any text.
- Prefer pathlib.
- Exception: scripts may use `os.path`.

#### Tests

Always run the tests:

```sh
### not a heading
make test
```

**Why:** they are fast.

### Git

Never push to main.
Always sign your commits.

Do not:

- rebase a shared branch
- commit a secret

### Words

| Rule | Reason |
|---|---|
| Never write "simply" | It is vague |
| Avoid long titles | They wrap |
"""
GIT = GUIDE[GUIDE.index("### Git") : GUIDE.index("\n\n### Words")]
TESTS = GUIDE[GUIDE.index("#### Tests") : GUIDE.index("\n\n### Git")]


@pytest.fixture
def guide(project):
    project.write("rules/guide.md", GUIDE)
    project.kei("build")
    return project


def find_rule_id(project, words):
    (rule,) = (each for each in project.json("list", "rules") if words in each["statement"])
    return rule["id"]


def build_excerpt(project, *entries, **keys):
    write_manifest(project, rule_blocks=list(entries), **keys)
    project.kei("build")
    (text,) = re.findall(r"<!-- RULE: \S+ -->\n(.*?)\n<!-- /RULE -->", read_agent(project), re.S)
    return text


def list_dropped_rule_warnings(project, *flags):
    messages = (each["message"] for each in project.json("build", *flags)["warnings"])
    return [message for message in messages if "always-loaded" in message]


@pytest.mark.parametrize(
    ("entries", "body"),
    [
        (["guide::code/git"], GIT),
        (["*::*/g?t"], GIT),
        (["guide::code/python/tests"], f"### Python\n\n{TESTS}"),
        (["guide::code/git", "guide::code/python/*"], f"### Python\n\n{TESTS}\n\n{GIT}"),
        (["guide::code/git", "guide::*"], GUIDE.partition("## Code\n\n")[2].rstrip()),
        (["guide::*", "!guide::code/{python,words}"], f"Keep functions short.\n\n{GIT}"),
    ],
)
def test_subsections_give_one_excerpt_in_the_order_of_the_file(guide, entries, body):
    assert build_excerpt(guide, *entries) == f"## Code\n\n{body}"


@pytest.mark.parametrize(
    ("words", "body"),
    [
        ("eval", "### Python\n\n- Never use `eval`.\n  - It runs any text."),
        ("run the tests", f"### Python\n\n{TESTS}"),
        ("sign your", "### Git\n\nAlways sign your commits."),
        ("a secret", "### Git\n\nDo not:\n\n- commit a secret"),
        (
            "long titles",
            "### Words\n\n| Rule | Reason |\n|---|---|\n| Avoid long titles | They wrap |",
        ),
    ],
)
def test_a_rule_comes_with_its_context_and_details(guide, words, body):
    assert build_excerpt(guide, find_rule_id(guide, words)) == f"## Code\n\n{body}"


@pytest.mark.parametrize(
    ("words", "cut"),
    [
        ("eval", "- Never use `eval`.\n  - It runs any text.\n"),
        ("pathlib", "- Prefer pathlib.\n- Exception: scripts may use `os.path`.\n"),
        ("push to main", "Never push to main.\n"),
    ],
)
def test_excluding_a_rule_keeps_its_neighbours(guide, words, cut):
    excerpt = build_excerpt(guide, f"!{find_rule_id(guide, words)}", "guide::*")
    assert f"# Guide\n\n{excerpt}\n" == GUIDE.replace(cut, "")


def test_a_list_stays_with_a_lead_in_that_ends_in_code(project):
    text = "Always name tests like this: `test_<name>`\n\n- `test_add`\n- `test_remove`"
    project.write("rules/a.md", f"{text}\n\nNever skip a test.\n")
    project.kei("build")
    assert build_excerpt(project, find_rule_id(project, "name tests")) == text


def test_a_file_without_second_level_headings_has_subsections(project):
    project.write("rules/a.md", "# Title\n\n### One\n\nBe brief.\n\n### One\n\nBe kind.\n")
    project.write("rules/b.md", "# One\n\nBe brief.\n\n# Two\n\nBe kind.\n")
    assert build_excerpt(project, "a::_root/one-2") == "# Title\n\n### One\n\nBe kind."
    assert build_excerpt(project, "b::_root/two") == "# Two\n\nBe kind."


def test_a_category_cannot_exclude_a_part_that_the_manifest_names(guide):
    guide.write("kei.toml", '[agents.rule_blocks]\n"*" = ["guide::*", "!guide::code"]')
    assert build_excerpt(guide, "guide::code/git") == f"## Code\n\n{GIT}"


def test_a_named_part_is_kept_over_the_budget(guide):
    assert build_excerpt(guide, "guide::code/git", token_budget=5) == f"## Code\n\n{GIT}"


def test_an_excerpt_has_only_its_own_imports(project):
    project.write("rules/a.md", "## All\n\n### One\n\n@../docs/x.md\n\n### Two\n\nBe kind.\n")
    project.write("docs/x.md", "Be brief.\n")
    write_manifest(project, "one", rule_blocks=["a::all/one"])
    write_manifest(project, "two", rule_blocks=["a::all/two"])
    project.kei("build")
    assert "Be brief." in read_agent(project, "one")
    assert fragment_names(project, "two") == ["a::all"]


def test_a_former_id_selects_the_reworded_rule(guide):
    former = find_rule_id(guide, "type hints")
    write_manifest(guide, rule_blocks=[former])
    guide.write("rules/guide.md", GUIDE.replace("Use type hints.", "Use type hints everywhere."))
    (warning,) = guide.json("build")["warnings"]
    assert f"now has the id '{find_rule_id(guide, 'type hints')}'" in warning["message"]
    assert warning["line"] == 4
    assert "### Python\n\n- Use type hints everywhere.\n<!--" in read_agent(guide)


def test_an_edit_rebuilds_only_the_agents_that_get_the_edited_part(guide):
    write_manifest(guide, "git", rule_blocks=["guide::code/git"])
    write_manifest(guide, "python", rule_blocks=["guide::code/python"])
    write_manifest(guide, "rule", rule_blocks=[find_rule_id(guide, "eval")])
    guide.kei("build")
    guide.write("rules/guide.md", GUIDE.replace("- Use type", "- Use black.\n- Use type"))
    assert guide.json("build")["outputs"]["written"] == [".claude/agents/python.md"]


def test_the_pack_and_the_store_have_the_size_of_the_excerpt(guide):
    tokens = estimate_tokens(build_excerpt(guide, "guide::code/git"))
    reason = "in part: selected by 'guide::code/git' in the manifest"
    pack = guide.json("pack", "--agent", "reviewer")
    assert [(each["name"], each["reason"]) for each in pack["fragments"]] == [
        ("guide::code", reason)
    ]
    assert pack["tokens"] == tokens
    with open_workspace_store(guide.workspace) as store:
        assert load_agent_fragments(store, "reviewer") == [
            ("reviewer", "guide::code", 1, reason, tokens)
        ]
        assert load_agents(store)[0].rule_tokens == tokens


def test_show_lists_and_prints_subsections(guide):
    names = [each["name"] for each in guide.json("show", "guide::code")["subsections"]]
    assert names == [f"guide::code/{each}" for each in ("python", "python/tests", "git", "words")]
    assert "Subsections:\n  guide::code/python  Python\n" in guide.kei("show", "guide::code").stdout
    assert guide.json("show", "guide::code/git")["body"] == f"## Code\n\n{GIT}"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("guide::code/pyton", "no subsection; did you mean 'guide::code/python'?"),
        ("guide::code/tests", "no subsection; did you mean 'guide::code/python/tests'?"),
        ("guide::git", "no fragment; did you mean 'guide::code/git'?"),
        ("guide::cod/git", "no subsection; did you mean 'guide::code'?"),
        ("guide::code/zzz", "no subsection; run `kei show guide::code`"),
        ("guide::code#zzzzzz", "no rule; run `kei show guide::code`"),
    ],
)
def test_an_unknown_part_is_an_error_with_a_suggestion(guide, entry, message):
    write_manifest(guide, rule_blocks=[entry])
    error = f"_manifests/reviewer.toml:4: rule_block '{entry}' matches {message}"
    assert error in guide.kei("build", exit_code=2).stderr


@pytest.mark.parametrize("path", ["CLAUDE.md", "AGENTS.md", ".claude/rules/safety.md"])
def test_dropped_always_loaded_rules_are_named(project, path):
    project.write(
        path, "## Safety\n\n- NEVER drop a table.\n- NEVER print a key.\n- Prefer tabs.\n"
    )
    project.kei("build")
    table, key = find_rule_id(project, "table"), find_rule_id(project, "key")
    write_manifest(project, rule_blocks=[table])
    write_manifest(project, "keeps", rule_blocks=[table], omit_claude_md=False)
    write_manifest(project, "both", rule_blocks=[table, key])
    (message,) = list_dropped_rule_warnings(project)
    assert message.startswith(
        "agent 'reviewer' does not get 1 always-loaded rule of priority 9 or more:"
        f' {key} "NEVER print a key.";'
    )


def test_rules_that_are_not_always_loaded_or_have_a_selected_copy_are_not_named(project):
    project.write("CLAUDE.md", "NEVER drop a table.\n")
    project.write("AGENTS.md", "NEVER print a key.\n")
    project.write(".claude/rules/py.md", "---\npaths: ['*.py']\n---\nNEVER use eval.\n")
    project.write("rules/db.md", "NEVER drop a table.\n")
    write_manifest(project, rule_blocks=["db::*"])
    assert list_dropped_rule_warnings(project) == []


def test_the_rules_folder_of_a_user_workspace_is_always_loaded(project):
    user = Project(project.root / ".claude")
    user.write("kei.toml", "")
    user.write("rules/db.md", "## Tables\n\nNEVER drop a table.\n\n## Style\n\nPrefer views.\n")
    write_manifest(user, rule_blocks=["db::style"])
    (message,) = list_dropped_rule_warnings(user)
    assert '"NEVER drop a table."' in message


def test_a_claude_md_of_only_comments_leaves_agents_md_always_loaded(project):
    project.write("CLAUDE.md", "<!-- Nothing yet. -->\n")
    project.write("AGENTS.md", "## Tables\n\nNEVER drop a table.\n\n## Style\n\nPrefer views.\n")
    write_manifest(project, rule_blocks=["AGENTS::style"])
    assert len(list_dropped_rule_warnings(project)) == 1


def test_rules_that_are_exported_to_claude_are_always_loaded(project):
    project.write("rules/db.md", "## Tables\n\nNEVER drop a table.\n\n## Style\n\nPrefer views.\n")
    write_manifest(project, rule_blocks=["db::style"])
    assert list_dropped_rule_warnings(project) == []
    project.write("kei.toml", '[export]\ntargets = ["claude"]')
    (message,) = list_dropped_rule_warnings(project)
    assert '"NEVER drop a table."' in message
    assert message in project.kei("pack", "--agent", "reviewer").stderr


def test_a_rule_is_shown_with_only_the_agents_that_get_it(guide):
    write_manifest(guide, "git", rule_blocks=["guide::code/git"])
    write_manifest(guide, "python", rule_blocks=["guide::code/python"])
    guide.kei("build")
    assert guide.json("show", find_rule_id(guide, "eval"))["agents"] == ["python"]
    assert guide.json("show", "guide::code")["agents"] == ["git", "python"]
    write_manifest(guide, "git", rule_blocks=["misspelled"])
    guide.kei("build", exit_code=2)
    assert guide.json("show", find_rule_id(guide, "eval"))["agents"] == ["python"]
