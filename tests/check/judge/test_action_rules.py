import pytest

from kei_pipeline.check.judge.action_rules import is_about_actions
from kei_pipeline.records import Rule, Selector


def make_rule(statement, fragment="agents::work", **fields):
    return Rule(f"{fragment}#1", "", statement, fragment, "AGENTS.md", 1, **fields)


@pytest.mark.parametrize(
    "statement",
    [
        "Run `make test` before you push.",
        "Run `acme sync --all` after a merge.",
        "Run `FAST=1 cargo test` and `./scripts/lint.sh`.",
        "Testing: If you change the parser, you must run the full test suite.",
        "Don’t run the dev server. It never exits.",
        "Never run: `npm publish`; `npm version`",
        "Install the dependencies with `uv sync`.",
        "Use `pnpm` instead of `npm`.",
        "Never use `git stash` - it hides the work of others.",
        "Never pass `--force` to `git push`.",
        "Do not commit or push unless the user asks.",
        "Never push directly to `main`.",
        "Open pull requests as drafts.",
        "Ask before adding a dependency.",
        "Wait for approval before you deploy.",
        "Read `docs/billing.md` before you start.",
        "Never edit `gen/` by hand; regenerate it with `make gen`.",
    ],
)
def test_a_rule_that_only_says_what_to_do_is_about_actions(statement):
    assert is_about_actions(make_rule(statement))


@pytest.mark.parametrize(
    "statement",
    [
        "",
        "Use the word run.",
        "Ask a question in a heading.",
        "Use `run` instead of `execute`.",
        "Do not run queries in a loop.",
        "Never run `eval()` on input.",
        "Run containers as a user other than root.",
        "Run tests in parallel.",
        "Use `pytest` fixtures.",
        "Use `curl --fail` for downloads.",
        "Never commit API keys.",
        "Never commit without a ticket number.",
        "Events: Publish and subscribe through the bus.",
        "Push and pop in pairs.",
        "Ask for confirmation before deleting an account.",
        "Open a pull request with a summary of the change.",
    ],
)
def test_a_verb_of_action_in_another_sense_is_not_enough(statement):
    assert not is_about_actions(make_rule(statement))


@pytest.mark.parametrize(
    "statement",
    [
        "Run `make lint` and keep modules small.",
        "Run `make lint`. Constants are uppercase.",
        "Constants are uppercase; run `make lint`.",
        "Run `make lint`. It must find no global state.",
        "No global state: run `make lint`.",
        "Checklist (run before every commit): Ids are unique.",
        "Run `make fmt` to keep lines short.",
        "Use `npm ci` in CI workflows.",
        "Use `pnpm add` in examples.",
        "Always use `git commit -s`.",
    ],
)
def test_a_rule_that_is_also_about_a_text_is_not(statement):
    assert not is_about_actions(make_rule(statement))


def test_a_command_in_a_rule_for_scripts_is_their_content():
    statement = "Use `npm ci`."
    assert is_about_actions(make_rule(statement, selector=Selector(paths=("web/**",))))
    assert not is_about_actions(make_rule(statement, selector=Selector(paths=("**/*.sh",))))
    assert not is_about_actions(make_rule(statement, fragment="agents::dockerfiles"))


def test_a_very_long_rule_is_left_to_the_judge():
    assert not is_about_actions(make_rule("Run `make test`" + " again" * 1000))
