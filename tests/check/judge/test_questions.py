"""What the judge asks about a rule, and where."""

import pytest

PAGE = "It failed. You broke the upload.\n\nTry again.\n"
QUESTION = """\
[[question]]
rule = "team::tone"
text = "Does the text say that the reader made a mistake?"
"""


@pytest.fixture
def team(project):
    project.write("rules/team.md", "## Tone\n\nDo not blame the reader for an error.\n")
    project.write("docs/page.md", PAGE)
    return project


def asked_texts(ollama):
    return [text for _, text in ollama.questions]


def test_a_statement_keeps_the_subject_that_only_its_heading_names(project, ollama):
    project.write("rules/a.md", '## Term: enable\n\nWhen possible, use "you can" instead.\n')
    project.kei("check", "-", stdin="It enables you to print.\n")
    assert ollama.questions == [
        ('Term: enable. When possible, use "you can" instead.', "It enables you to print.")
    ]


def test_a_question_is_asked_only_where_its_trigger_matches(team, ollama):
    team.write("guards.toml", QUESTION + 'terms = ["you", "your"]\n')
    report = team.json("check", "docs/page.md")
    ((rule, text),) = ollama.questions
    assert rule.endswith("\nCheck: Does the text say that the reader made a mistake?")
    assert [finding["quote"] for finding in report["findings"]] == [text]
    assert report["findings"][0]["why"].endswith("that the reader made a mistake?")
    assert (text, report["coverage"], report["warnings"]) == ("You broke the upload.", 1, [])


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ("", 3),
        ('paths = ["docs/**"]', 3),
        ('paths = ["help/**"]', 0),
        ('kind = "code"', 0),
        ("pattern = '^(?:it|try) '", 2),
        ('terms = ["you"]\nunless = "upload"', 0),
        ("skip = true", 0),
        ('skip = true\nwritten_for = "00000000"', 3),
    ],
)
def test_each_key_narrows_the_question_unless_it_is_stale(team, ollama, keys, count):
    team.write("guards.toml", QUESTION + keys)
    report = team.json("check", "docs/page.md")
    assert (len(ollama.questions), report["coverage"], report["unchecked"]) == (count, 1, [])


def test_a_finding_on_code_quotes_the_line_that_triggered_it(team, ollama):
    team.write("guards.toml", QUESTION + 'kind = "code"\ncalls = ["warn"]\n')
    team.write("a.py", 'def a():\n    x = 1\n    warn("You broke it")\n\n\ndef b(): ...\n')
    (finding,) = team.json("check", "a.py")["findings"]
    assert (finding["line"], finding["quote"]) == (3, 'warn("You broke it")')
    assert asked_texts(ollama) == ['def a():\n    x = 1\n    warn("You broke it")']


def test_triggered_questions_come_before_the_others(team, ollama):
    team.write("rules/top.md", "NEVER mention a failed upload.\n")
    team.write("guards.toml", QUESTION + 'terms = ["again"]\n')
    team.kei("check", "docs/page.md")
    assert asked_texts(ollama) == [
        "Try again.",
        "It failed.",
        "You broke the upload.",
        "Try again.",
    ]


def test_rules_that_share_a_question_cost_one_call(team, ollama):
    team.write("rules/more.md", "## Tact\n\nNever accuse a customer.\n")
    shared = QUESTION.replace('"team::tone"', '["team::tone", "more::tact"]')
    team.write("guards.toml", shared + 'terms = ["you"]\n')
    findings = team.json("check", "docs/page.md")["findings"]
    assert sorted(finding["fragment"] for finding in findings) == ["more::tact", "team::tone"]
    assert len(ollama.questions) == 1


def test_equal_questions_with_different_triggers_keep_their_own_rules(team, ollama):
    team.write("rules/more.md", "## Tact\n\nNever accuse a customer.\n")
    other = QUESTION.replace("team::tone", "more::tact") + 'terms = ["again"]\n'
    team.write("guards.toml", other + QUESTION + 'terms = ["you"]\n')
    findings = team.json("check", "docs/page.md")["findings"]
    assert [finding["fragment"] for finding in findings] == ["team::tone"]


def test_a_trigger_that_reaches_the_limit_of_matches_selects_everything(team, ollama):
    team.write("guards.toml", QUESTION + 'pattern = "."\n')
    report = team.json("check", "-", stdin="All is well today.\n\n" * 600 + "You broke it.\n")
    assert len(report["findings"]) == 1


@pytest.mark.parametrize(("keys", "count"), [("", 3), ('compiled = "0"', 0)])
def test_a_compiled_guard_covers_its_rule_in_every_kind_of_text(team, ollama, keys, count):
    team.write("guards.toml", f'[[guard]]\nrule = "team::tone"\ncalls = ["blame"]\n{keys}\n')
    assert team.json("check", "docs/page.md")["coverage"] == 1
    assert len(ollama.questions) == count


def test_show_context_says_when_nothing_is_asked(team):
    team.write("guards.toml", QUESTION + "skip = true\n")
    show = ("check", "docs/page.md", "--no-model", "--show-context")
    assert team.json(*show)["context"] == []
    assert "the model gets nothing" in team.kei(*show).stdout


def test_a_stale_question_is_reported(team):
    team.write("guards.toml", QUESTION + 'written_for = "00000000"\n')
    assert "question for 'team::tone' is stale" in team.json("build")["warnings"][0]["message"]


def test_a_section_without_a_rule_can_have_a_question(team, ollama):
    team.write(
        "rules/team.md", "## Tone\n\nOur pages are free of blame.\n\n| A | B |\n|-|-|\n| c | d |\n"
    )
    team.write("guards.toml", QUESTION + 'terms = ["you"]\n')
    (finding,) = team.json("check", "docs/page.md")["findings"]
    assert finding["fragment"] == "team::tone"


def test_nothing_is_asked_about_a_rule_for_commands(team, ollama):
    team.write("rules/steps.md", "Always run `git fetch` before you rebase.\n")
    team.write("rules/more.md", "## Tact\n\nNever accuse a customer.\n")
    team.write("guards.toml", QUESTION + 'terms = ["blunder"]\n')
    report = team.json("check", "docs/page.md", "--show-context")
    assert {rule for rule, _ in ollama.questions} == {"Tact. Never accuse a customer."}
    assert report["context"][0]["leftOut"] == [
        {"reason": "no text can break it", "rules": 1},
        {"reason": "its trigger does not match", "rules": 1},
    ]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("term = ['you']", "unknown key 'term'"),
        ("kind = 'command'", "the judge reads only text"),
        ("pattern = '(?!a)'", "not valid RE2"),
        ("terms = ['you']\nbad = ['Oops.']", "misses its bad example"),
        ("unless = 'x'", "need a test to narrow"),
        ("skip = 'yes'", "'skip' must be"),
    ],
)
def test_an_invalid_question_is_reported_and_its_rule_is_asked_as_written(
    team, ollama, keys, problem
):
    team.write("guards.toml", f"# Ours\n{QUESTION}{keys}\n")
    (warning,) = team.json("check", "docs/page.md")["warnings"]
    assert (warning["path"], warning["line"]) == ("guards.toml", 2)
    assert problem in warning["message"]
    assert len(ollama.questions) == 3
