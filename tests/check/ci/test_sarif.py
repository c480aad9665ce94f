"""Reports as SARIF."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

from kei_pipeline.check.ci.line_hashes import compute_line_hashes
from kei_pipeline.check.ci.sarif import format_sarif
from tests.check.ci.conftest import NAME

SCHEMA = os.environ.get("KEI_SARIF_SCHEMA")


def sarif(workspace, *arguments):
    result = workspace.kei("check", "--no-model", "--format", "sarif", *arguments)
    return json.loads(result.stdout)


def position(result):
    location = result["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def test_sarif_has_what_code_scanning_needs(output):
    (run,) = json.loads(output("sarif"))["runs"]
    first, second = (result["locations"][0]["physicalLocation"] for result in run["results"])
    assert first["artifactLocation"]["uri"] == "docs/a%2C%20b%3A%20100%25.md"
    corners = ("startLine", "startColumn", "endLine", "endColumn")
    assert [first["region"][key] for key in corners] == [1, 7, 1, 18]
    assert [second["region"][key] for key in corners] == [3, 6, 4, 3]
    (rule,) = run["tool"]["driver"]["rules"]
    assert rule["shortDescription"]["text"] == 'Never write "in order to".'
    assert {result["ruleId"] for result in run["results"]} == {rule["id"]}
    assert (
        "not checked" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
    )


def test_fingerprints_survive_an_edit_above(project, output):
    def fingerprints():
        results = json.loads(output("sarif"))["runs"][0]["results"]
        return [result["partialFingerprints"] for result in results]

    before = fingerprints()
    project.write(NAME, "# Title\n\n" + project.read(NAME))
    assert fingerprints() == before
    assert before[0] != before[1]


@pytest.mark.skipif(not SCHEMA, reason="needs OASIS's schema: set KEI_SARIF_SCHEMA to its file")
def test_sarif_is_valid(project, output, incomplete):
    schema = json.loads(Path(SCHEMA).read_text(encoding="utf-8-sig"))
    jsonschema.validate(json.loads(output("sarif")), schema)
    project.write(NAME, "Clean.\n")
    jsonschema.validate(json.loads(output("sarif")), schema)
    jsonschema.validate(format_sarif(project.workspace, incomplete), schema)


def test_line_hashes_follow_the_algorithm_of_the_upload_action():
    def window_hash(units):
        value = 0
        for unit in [*units, 0xFFFF, *[0] * 100][:100]:
            value = (value * 37 + unit) % 2**64
        return f"{value:x}"

    assert list(compute_line_hashes("")) == ["c129715d7a2bc9a3:1"]
    assert list(compute_line_hashes(" a\r\n\t🙂 b\r")) == [
        f"{window_hash(units)}:1"
        for units in ([97, 10, 0xD83D, 0xDE42, 98, 10], [0xD83D, 0xDE42, 98, 10], [])
    ]
    first, second, _ = compute_line_hashes(("x" * 150 + "\n") * 2)
    assert [first, second] == [f"{window_hash([120] * 100)}:{count}" for count in (1, 2)]


def test_the_line_hash_is_of_the_file_as_github_reads_it(nested):
    text = "\ufeffWe leverage it.\r\n\r\nThey leverage it.\r\n"
    nested.write("a.md", text)
    first, _, third, _ = compute_line_hashes(text)
    findings = nested.json("check", "--no-model", "a.md")["findings"]
    assert [r["partialFingerprints"] for r in sarif(nested, "a.md")["runs"][0]["results"]] == [
        {"kei/v1": findings[0]["id"], "primaryLocationLineHash": first},
        {"kei/v1": findings[1]["id"], "primaryLocationLineHash": third},
    ]


def test_a_range_is_located_at_its_end_from_the_top_of_the_repository(project, nested):
    nested.write("a.md", "We leverage it.\n")
    first = project.commit("Add leverage")
    nested.write("a.md", "# Title\n\nWe leverage it.\n")
    project.commit("Add a title")
    nested.write("a.md", "Rewritten.\n")
    (run,) = sarif(nested, "--commit", "HEAD~2..")["runs"]
    file, message = sorted(run["results"], key=position)
    assert position(message) == (f"commit%3A{first[:12]}", 1)
    assert position(file) == ("apps/web/a.md", 3)
    hashes = list(compute_line_hashes("# Title\n\nWe leverage it.\n"))
    assert file["partialFingerprints"]["primaryLocationLineHash"] == hashes[2]
    assert file["message"]["text"].endswith("(apps/web/rules/voice.md:1)")
    assert run["tool"]["driver"]["rules"][0]["help"]["text"].endswith("apps/web/rules/voice.md:1")


def test_a_check_that_could_not_run_is_not_successful(nested, incomplete):
    (invocation,) = format_sarif(nested.workspace, incomplete)["runs"][0]["invocations"]
    located, general = invocation["toolExecutionNotifications"]
    assert (invocation["executionSuccessful"], located["level"]) == (False, "error")
    assert position(located) == ("apps/web/guards.toml", 2)
    assert general == {"level": "error", "message": {"text": "no rules"}}
    assert sarif(nested, "--commit", "HEAD")["runs"][0]["invocations"][0]["executionSuccessful"]
