"""`kei compile`. The model is a folder of requests, and each test writes the answers."""

import json
import re
import tomllib

import pytest

from kei_pipeline.check.compile import next_compile_request, propose_guard, submit_compile_answers
from kei_pipeline.errors import KeiError
from kei_pipeline.rulebook.open_store import open_synced_store

RULES = """\
## Tone

Do not blame the reader for an error.

Bad: It is your fault.

## Dates

Do not promise a delivery date.

## Words

Never write "simply".
"""
BLAME = {"kind": "prose", "pattern": r"\byour fault", "bad": ["Your fault."], "good": ["Ours."]}
JUDGEMENT = {"judgement": "A promise takes many forms."}


@pytest.fixture
def model(project):
    project.write("rules/team.md", RULES)
    return FolderModel(project)


class FolderModel:
    """Runs `kei compile` with the `folder:` provider, and answers its requests."""

    def __init__(self, project):
        self.project = project

    def compile(self, *flags):
        return self.project.json("compile", "--model", "folder:requests", *flags)

    def open_requests(self):
        requests = sorted((self.project.root / "requests").glob("*.request.md"))
        answers = (r.with_name(r.name.replace("request.md", "answer.json")) for r in requests)
        return {
            a: r.read_text("utf-8")
            for r, a in zip(requests, answers, strict=True)
            if not a.exists()
        }

    def answer(self, **by_section):
        by_section = {"words": {"derived": "keep"}} | by_section
        for path, request in self.open_requests().items():
            asked = re.findall(r"- (?:Rule|Line) `(team::(\w+)#\w+)`", request)
            rules = [
                {"rule": rule, **by_section[name]} for rule, name in asked if name in by_section
            ]
            if rules:
                path.write_text(json.dumps({"rules": rules}), encoding="utf-8")
        return self

    def entries(self):
        return tomllib.loads(self.project.read("guards.toml"))


def test_it_waits_for_answers_and_saves_the_valid_ones(model, project):
    first = model.compile()
    (request,) = model.open_requests().values()
    assert (len(first["left"]), len(first["pending"])) == (3, 1)
    assert '> 13 Never write "simply".' in request
    assert "Derived guard" in request

    tone = {"guards": [BLAME | {"unless": None}], "statement": "Be kind.", "priority": 7}
    second = model.answer(tone=tone, dates=JUDGEMENT).compile()
    assert (len(second["guarded"]), len(second["judgement"]), second["left"]) == (2, 1, [])
    guard, _ = model.entries()["guard"]
    assert (guard["pattern"], guard["statement"], guard["priority"]) == (
        BLAME["pattern"],
        "Be kind.",
        7,
    )
    report = project.json("check", "--no-model", "-", stdin="That is your fault.")
    assert [finding["quote"] for finding in report["findings"]] == ["your fault"]
    assert model.compile()["pending"] == []


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"pattern": "(?!a)"}, "not valid RE2"),
        ({"good": ["Not your fault."]}, "fires on its good example"),
        ({"pattern": "^your fault"}, "misses the rule's bad example"),
        (
            {"pattern": "your"},
            "docs/a.md:1: 'your' (matches the rule's pattern)\n      > Bring your cap.",
        ),
        ({"bad": []}, "needs a `kind`, a `bad` example"),
    ],
)
def test_a_failure_goes_back_for_repair(model, project, change, problem):
    project.write("docs/a.md", "Bring your cap.\n\nFind your lane.\n\nMind your step.\n")
    model.compile()
    model.answer(tone={"guards": [BLAME | change]}, dates=JUDGEMENT).compile()
    (repair,) = model.open_requests().values()
    assert problem in repair
    assert "Rule `team::dates" not in repair
    assert len(model.entries()["guard"]) == 1
    assert len(model.answer(tone={"guards": [BLAME]}).compile()["guarded"]) == 1


PROMISE = {"text": "Does it name a day?", "kind": "prose", "terms": ["by"], "bad": ["By May."]}


def test_a_rule_for_the_judge_gets_a_question_with_a_trigger(model, project):
    model.compile()
    tone = {"guards": [BLAME | {"partial": True}], "skip": True}
    result = model.answer(tone=tone, dates=JUDGEMENT | {"questions": [PROMISE]}).compile()
    assert result["questions"] == result["judgement"]
    skipped, asked = model.entries()["question"]
    assert (skipped["skip"], asked["text"], asked["terms"]) == (True, PROMISE["text"], ["by"])
    assert (model.compile()["pending"], project.json("build")["warnings"]) == ([], [])


def test_a_trigger_that_misses_its_example_goes_back_for_repair(model):
    model.compile("team::dates")
    question = PROMISE | {"bad": ["On Monday."]}
    model.answer(dates=JUDGEMENT | {"questions": [question]}).compile("team::dates")
    (repair,) = model.open_requests().values()
    assert "question 1: it misses its bad example 'On Monday.'" in repair


def test_a_guard_is_kept_without_its_bad_question_which_is_asked_for_again(model):
    model.compile("team::tone")
    tone = {"guards": [BLAME | {"partial": True}], "questions": [PROMISE | {"bad": ["No."]}]}
    assert len(model.answer(tone=tone).compile("team::tone")["guarded"]) == 1
    model.compile("team::tone")
    assert model.answer(tone={}).compile("team::tone")["left"] != []
    (repair,) = model.open_requests().values()
    assert "neither `questions` nor `skip`" in repair


def test_an_earlier_judgement_is_kept_and_gets_its_question_which_follows_the_rule(model, project):
    judgement = '[[judgement]]\nrule = "team::dates"\nwhy = "Ours."\n'
    project.write("guards.toml", judgement)
    for rules, text in ((RULES, "First?"), (RULES.replace("y date.", "y date. Ask."), "Second?")):
        project.write("rules/team.md", rules)
        model.compile("team::dates")
        (request,) = model.open_requests().values()
        assert "Its guards are decided" in request
        answer = {"guards": [BLAME], "questions": [PROMISE | {"text": text}]}
        assert model.answer(dates=answer).compile("team::dates")["guarded"] == []
        assert project.read("guards.toml").startswith(judgement)
        assert [question["text"] for question in model.entries()["question"]] == [text]


def test_it_gives_up_after_three_rounds_unless_retry_is_given(model):
    model.compile("team::tone")
    for _ in range(3):
        result = model.answer(tone={"guards": "none"}).compile("team::tone")
    assert list(result["refused"].values()) == ["`guards` must be a list of objects"]
    assert not model.open_requests()
    for answer in model.project.root.glob("requests/*.answer.json"):
        answer.unlink()
    assert model.compile("team::tone", "--retry")["pending"]


def test_one_answer_leaves_the_other_requests_as_they_were(model):
    waiting = model.compile("--batch", "1")["pending"]
    assert model.answer(tone={"guards": [BLAME]}).compile("--batch", "1")["pending"] == waiting[1:2]


@pytest.mark.parametrize("edited", [False, True])
def test_a_stale_guard_is_replaced_unless_a_person_edited_it(model, project, edited):
    model.compile()
    model.answer(tone={"guards": [BLAME]}, dates=JUDGEMENT).compile()
    before = project.read("guards.toml").replace('"Ours."', '"Mine."' if edited else '"Ours."')
    project.write("guards.toml", before.replace("[[judgement]]", "# Mine\n[[judgement]]"))
    project.write("rules/team.md", RULES.replace("an error", "any error"))
    model.compile()
    model.answer(tone={"guards": [BLAME | {"good": ["New."]}]}).compile()
    examples = [guard["good"] for guard in model.entries()["guard"] if "good" in guard]
    assert examples == [["Mine."]] * edited + [["New."]]
    assert "# Mine\n[[judgement]]" in project.read("guards.toml")


def test_personal_notes_are_not_sent(model, project):
    project.write("memory/feedback_a.md", "Never mention my holiday plans.\n")
    model.compile()
    assert not any("holiday" in request for request in model.open_requests().values())


def test_a_model_that_fails_is_an_error_and_costs_no_round(model, project):
    result = project.kei("compile", "--model", "command:false", exit_code=2)
    assert "`false` failed with exit code 1" in result.stderr
    model.compile()
    assert not any("Repair this" in request for request in model.open_requests().values())


def test_a_model_that_is_unavailable_is_asked_once(model, project):
    project.write("model", "#!/no/such/interpreter\n").chmod(0o755)
    result = project.json("compile", "--model", "command:./model", "--batch", 1, exit_code=2)
    assert (len(result["failures"]), len(result["left"])) == (1, 3)


def test_a_broken_guards_file_is_not_written_to(model, project):
    project.write("guards.toml", "[[guard\n")
    assert (
        "guards.toml:1" in project.kei("compile", "--model", "folder:requests", exit_code=2).stderr
    )


def test_a_proposed_guard_is_tested_and_appended_once(model, project):
    project.write("guards.toml", "# Ours\r\n")
    keys = {"rule": "team::tone", **BLAME, "why": 'say "we"\n\x1b\x7f'}
    with open_synced_store(project.workspace) as (store, _):
        with pytest.raises(KeiError, match="misses its bad example"):
            propose_guard(store, project.workspace, keys | {"bad": ["Fine."]})
        for _ in range(2):
            propose_guard(store, project.workspace, keys)
    assert [guard["why"] for guard in model.entries()["guard"]] == [keys["why"]]
    assert (project.root / "guards.toml").read_bytes().startswith(b"# Ours\r\n\r\n[[guard]]\r\n")


def test_a_confirmed_guard_is_kept_though_old_work_breaks_it(model, project):
    for number in range(4):
        project.write(f"docs/{number}.md", "That is your fault.\n")
        project.commit(f"Add page {number}")
    project.write("docs/bot.md", "It is your fault, says the bot.\n")
    project.git("add", "-A")
    project.git("commit", "-m", "Update", "--author", "helper[bot] <helper@example.org>")
    model.compile()
    model.answer(tone={"guards": [BLAME]}, dates=JUDGEMENT).compile()
    (review,) = model.open_requests().values()
    assert "Confirm or repair: it fires in 4 recent commits and 5 sampled files" in review
    assert model.answer(tone={"confirm": True}).compile()["left"] == []
    assert model.entries()["guard"][-1]["pattern"] == BLAME["pattern"]


def test_a_repair_is_reviewed_only_for_findings_that_are_new(model, project):
    project.write("docs/a.md", "Bring your cap.\n\nIt is your fault.\n")
    model.compile()
    model.answer(
        tone={"guards": [BLAME | {"pattern": "your(?: fault)?"}]}, dates=JUDGEMENT
    ).compile()
    assert len(model.answer(tone={"guards": [BLAME]}).compile()["guarded"]) == 1


def test_no_repair_is_kept_with_findings_that_the_model_has_not_seen(model, project):
    words = ["caps", "towels", "goggles", "fins", "floats"]
    project.write("docs/a.md", "\n\n".join(f"Bring {word}." for word in words))
    model.compile("team::tone")
    for word in words:
        guard = BLAME | {"pattern": f"your fault|{word}"}
        result = model.answer(tone={"guards": [guard]}).compile("team::tone")
        assert result["guarded"] == []
    (reason,) = result["refused"].values()
    assert "the model confirmed none" in reason


def test_a_muted_guard_is_reviewed_too(model, project):
    project.write("guards.toml", '[[mute]]\nrule = "team::words"\n')
    model.compile("team::words")
    assert len(model.answer().compile("team::words")["guarded"]) == 1
    assert project.json("check", "--no-model", "-", stdin="Simply go.")["findings"]


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ({"derived": "keep"}, ["simply"]),
        ({"derived": "drop", "judgement": "It has good uses."}, []),
        ({"derived": "drop", "guards": [BLAME | {"partial": True}]}, ["your fault"]),
    ],
)
def test_a_derived_guard_is_kept_or_dropped(model, project, answer, found):
    model.compile("team::words")
    assert model.answer(words=answer).compile("team::words")["left"] == []
    report = project.json("check", "--no-model", "-", stdin="It is simply your fault.")
    assert [finding["quote"] for finding in report["findings"]] == found


STACK = "## Stack\n\n| Job | Library |\n|---|---|\n| HTTP | httpx |\n\nThe app has two parts.\n"
HTTP = {"kind": "code", "imports": ["requests"], "bad": ["import requests"], "good": ["import os"]}


def test_a_line_that_only_describes_can_be_guarded_and_is_asked_about_once(project):
    project.write("rules/team.md", STACK)
    project.write("src/app/main.py", "import httpx\n")
    model = FolderModel(project)
    model.compile()
    ((path, request),) = model.open_requests().items()
    assert "- src/app/ main.py" in request
    assert "Languages, commonest first: python" in request
    line = re.search(r"- Line `(\S+)`: HTTP \| httpx", request)[1]
    path.write_text(json.dumps({"rules": [{"rule": line, "guards": [HTTP]}]}), encoding="utf-8")
    assert model.compile()["guarded"] == [line]

    project.remove(".kei")
    assert model.compile()["pending"] == []
    project.write("a.py", "import requests\n")
    assert "rules/team.md:5" in project.kei("check", "--no-model", "a.py").stdout
    assert [(r["line"], r["status"]) for r in project.json("audit")["rules"]] == [(5, "enforced")]

    project.write("rules/team.md", STACK.replace("httpx", "httpx 1.0"))
    model.compile()
    assert model.answer(stack={"guards": [HTTP]}).compile()["warnings"] == []


def test_rules_that_share_a_guard_share_an_entry(model, project):
    model.compile()
    model.answer(tone={"guards": [BLAME]}, dates={"guards": [BLAME]}).compile()
    shared = model.entries()["guard"][0]
    assert (len(shared["rule"]), len(shared["written_for"])) == (2, 2)
    project.write("rules/team.md", RULES.replace("delivery date.", "delivery date. Ask Sales."))
    (warning,) = project.json("build")["warnings"]
    assert "team::dates" in warning["message"]
    model.compile()
    assert model.answer(dates=JUDGEMENT).compile()["warnings"] == []
    assert [shared["rule"][0]] in [guard["rule"] for guard in model.entries()["guard"]]


def test_an_agent_can_answer_one_rule_at_a_time(model, project):
    with open_synced_store(project.workspace) as (store, _):
        request = next_compile_request(store, project.workspace)["request"]
        for rule in re.findall(r"- Rule `(\S+)`", request):
            result = submit_compile_answers(store, project.workspace, [{"rule": rule, **JUDGEMENT}])
            assert (result["judgement"], result["returned"]) == ([rule], [])


def test_an_agent_compiles_step_by_step(model, project):
    project.write("docs/a.md", "It is your fault.\n")
    with open_synced_store(project.workspace) as (store, _):
        request = next_compile_request(store, project.workspace)["request"]
        tone, *others = re.findall(r"- Rule `(\S+)`", request)
        answers = [{"rule": tone, "guards": [BLAME]}, {"rule": others, **JUDGEMENT}]
        assert submit_compile_answers(store, project.workspace, answers)["returned"] == [tone]
        assert "docs/a.md:1" in next_compile_request(store, project.workspace)["request"]
        confirmed = submit_compile_answers(
            store, project.workspace, [{"rule": tone, "confirm": True}]
        )
        assert confirmed["guarded"] == [tone]
        assert next_compile_request(store, project.workspace)["request"] is None


def test_a_proposed_guard_that_fires_on_accepted_work_needs_confirming(model, project):
    project.write("docs/a.md", "Your fault.\n\nAll your fault.\n\nStill your fault.\n")
    keys = {"rule": "team::tone", **BLAME}
    with open_synced_store(project.workspace) as (store, _):
        with pytest.raises(KeiError, match=r"docs/a\.md:3"):
            propose_guard(store, project.workspace, keys)
        assert propose_guard(store, project.workspace, keys, confirm=True) in project.read(
            "guards.toml"
        )


def test_without_a_model_it_names_the_command(model, project):
    assert "kei compile --model client:" in project.kei("compile", exit_code=2).stderr


def test_names_can_use_braces(model):
    sections = [rule.partition("#")[0] for rule in model.compile("team::{tone,dates}")["left"]]
    assert sections == ["team::tone", "team::dates"]
