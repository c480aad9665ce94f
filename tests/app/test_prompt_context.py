"""The rules and decisions that a prompt gets."""

import pytest

from kei_pipeline.app.prompt_context import find_prompt_context

RULE = "Round every invoice total to cents."
PROMPT = "Fix the invoice total"
CLIENTS = ("claude", "codex", "cursor", "copilot", "gemini")
SCOPED = f"---\npaths: [billing/**]\n---\n{RULE}\n"


def find_rules(project, prompt=PROMPT, client="claude"):
    return [rule.statement for rule in find_prompt_context(project.workspace, prompt, client)[0]]


def find_decisions(project, prompt):
    return [each.title for each in find_prompt_context(project.workspace, prompt, "claude")[1]]


@pytest.mark.parametrize(
    "files",
    [
        {"CLAUDE.md": RULE},
        {"CLAUDE.local.md": RULE},
        {"AGENTS.md": RULE},
        {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "@docs/money.md", "docs/money.md": RULE},
        {".claude/rules/team/money.md": RULE},
        {".claude/rules/all.md": "@../../docs/money.md", "docs/money.md": RULE},
        {"CLAUDE.md": RULE, ".cursorrules": RULE},
    ],
)
def test_a_rule_that_the_client_always_loads_is_left_out(project, files):
    for name, text in files.items():
        project.write(name, text)
    assert find_rules(project) == []


@pytest.mark.parametrize("name", ["AGENTS.md", ".cursorrules", "rules/money.md"])
def test_a_rule_that_the_client_does_not_load_is_added(project, name):
    project.write("CLAUDE.md", "Be brief.\n")
    project.write(name, RULE)
    assert find_rules(project) == [RULE]


@pytest.mark.parametrize(
    ("files", "loaders"),
    [
        ({"AGENTS.md": RULE}, "claude codex cursor copilot"),
        ({"AGENTS.md": RULE, "CLAUDE.md": "<!-- Empty. -->"}, "claude codex cursor copilot"),
        ({"AGENTS.md": RULE, "AGENTS.override.md": "Be brief."}, "claude cursor copilot"),
        ({"AGENTS.md": f"{'Be brief. ' * 3300}\n\n{RULE}"}, "claude cursor copilot"),
        ({"CLAUDE.md": RULE}, "claude cursor copilot"),
        ({".claude/rules/a.md": RULE}, "claude copilot"),
        ({".cursor/rules/a.mdc": f"---\nalwaysApply: true\n---\n{RULE}"}, "cursor"),
        ({".cursor/rules/a.mdc": RULE}, ""),
        ({".github/instructions/a.instructions.md": f"---\napplyTo: '*'\n---\n{RULE}"}, "copilot"),
        ({"GEMINI.md": "See @docs/a.md now", "docs/a.md": RULE}, "gemini"),
        ({"GEMINI.md": "See @docs/a.md.", "docs/a.md": RULE}, ""),
        (
            {".codex/config.toml": "project_doc_fallback_filenames = ['A.md']", "A.md": RULE},
            "codex",
        ),
    ],
)
def test_each_client_gets_only_what_it_does_not_load(project, files, loaders):
    for name, text in files.items():
        project.write(name, text)
    prompt = "Round the invoice total"
    assert [each for each in CLIENTS if not find_rules(project, prompt, each)] == loaders.split()


@pytest.mark.parametrize("client", CLIENTS)
def test_an_exported_rule_is_left_out_although_its_text_differs(project, client):
    rule = "Round every invoice total as @sam [says](../docs/a.md)."
    project.write("rules/money.md", f"Always:\n\n* Be brief.\n* {rule}\n")
    assert find_rules(project, client=client)
    project.kei("build", "--target", client)
    assert find_rules(project, client=client) == []


@pytest.mark.parametrize(
    ("source", "targets", "loaders"),
    [
        (".claude/rules/a.md", [], "claude copilot"),
        ("billing/AGENTS.md", [], "cursor copilot"),
        ("billing/GEMINI.md", [], "gemini"),
        ("rules/a.md", ["cursor"], "cursor"),
    ],
)
def test_a_rule_that_loads_with_a_file_in_the_prompt_is_left_out(project, source, targets, loaders):
    project.write(source, RULE if source.startswith("billing") else SCOPED)
    project.write("billing/sum.py", "")
    project.write("CLAUDE.md", "Be brief.")
    project.kei("build", *(f"--target={target}" for target in targets))
    prompt = "Fix the total in billing/sum.py"
    assert [each for each in CLIENTS if not find_rules(project, prompt, each)] == loaders.split()


def test_a_linked_file_counts_as_loaded(project):
    (project.root / "CLAUDE.md").symlink_to(project.write("rules/money.md", RULE))
    assert find_rules(project) == []


def test_an_exported_rule_is_left_out_unless_it_is_scoped(project):
    project.write("kei.toml", '[export]\ntargets = ["claude"]\n')
    project.write("rules/money.md", RULE)
    project.kei("build")
    assert find_rules(project) == []
    project.write("rules/money.md", SCOPED)
    project.kei("build")
    assert find_rules(project, "Fix the total in billing/sum.py") == [RULE]


@pytest.mark.parametrize(
    ("prompt", "is_added"),
    [
        ("Fix the total in billing/sum.py", True),
        ("Fix the total in {root}/billing/sum.py.", True),
        ("Fix the invoice total in billing", True),
        ("Round the invoice total", True),
        ("Fix the invoice total", False),
        ("Round the invoice total in web/cart.js", False),
        ("Speed up billing/sum.py", False),
    ],
)
def test_a_scoped_rule_needs_a_sign_that_the_task_is_in_its_scope(project, prompt, is_added):
    project.write(".claude/rules/billing.md", SCOPED)
    assert find_rules(project, prompt.format(root=project.root)) == [RULE] * is_added


@pytest.mark.parametrize(
    "prompt",
    [
        "Thanks, that looks great!",
        "Show the total of the memory usage",
        "<task-notification>\n<summary>Fixed the invoice total</summary>\n</task-notification>",
        "<ide_selection>invoice total</ide_selection> Go on",
        "/invoice-total",
        "See https://example.com/invoice/total",
    ],
)
def test_small_talk_notifications_and_chance_words_get_nothing(project, prompt):
    project.write("rules/money.md", f"{RULE}\n\nAlways make the page look great.\n")
    assert find_rules(project, prompt) == []


def test_only_a_commit_that_declares_a_decision_is_added(project):
    project.commit(
        "Replace the csv reader with a streaming one\n\nThe old one failed on big files."
    )
    project.commit("decision: keep the csv reader strict")
    assert find_decisions(project, "Speed up the csv reader") == ["keep the csv reader strict"]


def test_a_decision_must_share_a_word_of_its_title(project):
    record = "# Use Postgres\n\n## Decision\n\nWe will store billing invoices in Postgres.\n"
    project.write("docs/adr/0001-postgres.md", record)
    assert find_decisions(project, "Move the invoices out of Postgres") == ["Use Postgres"]
    assert find_decisions(project, "Print the billing invoices") == []


def test_one_word_of_a_long_title_is_not_enough(project):
    title = "Classify hiring records as strictly confidential"
    project.write("docs/adr/0001-a.md", f"# {title}\n\n## Decision\n\nReport each violation.\n")
    assert find_decisions(project, "Fix the strict mode violation") == []
    assert find_decisions(project, "Export the hiring records") == [title]


@pytest.mark.parametrize(
    ("prompt", "is_added"),
    [("The parser swallows errors", False), ("The parser error has no line", True)],
)
def test_a_word_that_is_common_in_any_program_counts_as_half(project, prompt, is_added):
    rule = "Give the line of each parser error."
    project.write("rules/a.md", rule)
    assert find_rules(project, prompt) == [rule] * is_added


def test_the_name_of_a_file_and_one_word_select_only_a_hard_rule(project):
    hard = "Never drop a column."
    project.write("rules/migrations.md", f"- {hard}\n- Prefer a short name for a column.\n")
    assert find_rules(project, "Write a migration for the column") == [hard]


def test_a_long_rule_must_share_more_words(project):
    fields = ", ".join(f"field{number}" for number in range(20))
    rule = f"Print the invoice total with {fields}."
    project.write("rules/a.md", rule)
    assert find_rules(project, "Fix the invoice total") == []
    assert find_rules(project, "Print the invoice total") == [rule]


@pytest.mark.parametrize("prompt", ["Wait a second", "Give me a minute", "Back in an hour"])
def test_a_request_to_wait_gets_nothing(project, prompt):
    project.write("rules/a.md", "Always poll every 30 seconds or minutes, for an hour.")
    assert find_rules(project, prompt) == []


def test_a_rule_that_is_stated_twice_is_added_once(project):
    project.write("rules/a.md", RULE)
    project.write("rules/b.md", "Round every invoice total to whole cents.")
    assert len(find_rules(project)) == 1


def test_at_most_three_rules_are_added(project):
    verbs = ["Round", "Print", "Store", "Verify"]
    units = ["cents", "euros", "pounds", "dollars"]
    rules = [
        f"- {verb} the invoice total in {unit}." for verb, unit in zip(verbs, units, strict=True)
    ]
    project.write("rules/a.md", "\n".join(rules))
    assert len(find_rules(project)) == 3
