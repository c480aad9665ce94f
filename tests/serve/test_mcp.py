"""The MCP server, run in its own process and called through the real client."""

import asyncio
import json
import os
import re

import pytest
from mcp import Client, StdioServerParameters

from tests.support import KEI


class Session:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    async def call_failing(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


def run_session(project, conversation):
    async def run():
        argv = [*KEI[1:], "-C", str(project.root), "mcp"]
        server = StdioServerParameters(command=KEI[0], args=argv, env=dict(os.environ))
        async with Client(server) as client:
            await conversation(Session(client))

    asyncio.run(run())


@pytest.fixture
def example(project):
    project.kei("init", "--example")
    return project


def test_an_agent_looks_up_checks_and_gives_feedback(example):
    async def conversation(kei):
        best = (await kei.call("search", query="API key"))["results"][0]
        assert "Git history" in (await kei.call("show", id=best["id"]))["rationale"]

        for_sql = await kei.call("pack", path="db/001.sql")
        assert "SELECT *" in for_sql["markdown"]
        assert "writing::tone" not in for_sql["fragments"]
        assert "payments::refunds" in (await kei.call("pack", task="send a refund"))["fragments"]

        arguments = {"text": "Simply tap it.", "path": "docs/a.md", "use_model": False}
        (finding,) = (await kei.call("check", **arguments))["findings"]
        assert finding["quote"] == "Simply"
        await kei.call("feedback", finding=finding["id"], verdict="wrong")
        assert (await kei.call("check", **arguments))["findings"] == []

        example.write("rules/new.md", "## Ducks\nNever feed the ducks.")
        assert (await kei.call("search", query="ducks"))["results"][0]["fragment"] == "new::ducks"
        assert "did you mean 'new::ducks'" in await kei.call_failing("show", id="new::duck")
        assert "give an agent alone" in await kei.call_failing("pack")

    run_session(example, conversation)


def test_an_agent_checks_an_email_against_a_brand(example):
    email = {"text": example.read("emails/early-lanes.mjml"), "path": "a.mjml", "use_model": False}

    async def conversation(kei):
        async def find_lines(**arguments):
            return [f["line"] for f in (await kei.call("check", **email, **arguments))["findings"]]

        assert await find_lines() == []
        assert await find_lines(brand="tidepool") == [22, 23, 38]
        assert await find_lines(blueprint="blueprints/early-lanes.json") == [22, 23, 29, 38]
        assert "no brand 'acme'" in await kei.call_failing("check", **email, brand="acme")

    run_session(example, conversation)


def test_an_agent_adds_a_rule_a_guard_and_a_decision(example):
    async def conversation(kei):
        rule = await kei.call("add_rule", statement="Avoid hype.", incident="A refund", priority=8)
        assert "Avoid hype." in example.read(rule["source"])

        guard = {"rule": rule["id"], "bad": ["It is magical."], "good": ["It is fast."]}
        assert "magical" in await kei.call_failing("propose_guard", terms=["epic"], **guard)
        await kei.call("propose_guard", terms=["magical"], **guard)
        checked = await kei.call("check", text="A magical app.", use_model=False)
        assert [finding["ruleId"] for finding in checked["findings"]] == [rule["id"]]

        old = "0002-keep-money-in-whole-cents"
        new = await kei.call("add_decision", title="Keep money as decimals", supersedes=[old])
        assert (await kei.call("show", id=old))["superseded_by"] == new["id"]

    run_session(example, conversation)


def test_an_agent_compiles_guards_and_checks_its_actions(project):
    project.write("AGENTS.md", "- Keep to the team's package manager.\n")
    project.write("yarn.lock", "")
    project.commit("Add a lock file")
    guards = [
        {"kind": "command", "pattern": "^yarn ", "bad": ["yarn add a"], "good": ["pnpm add a"]},
        {
            "kind": "path",
            "paths": ["yarn.lock"],
            "on": ["edit", "commit"],
            "bad": ["yarn.lock"],
            "good": ["pnpm-lock.yaml"],
        },
    ]

    async def conversation(kei):
        (rule,) = re.findall(r"- Rule `(\S+)`", (await kei.call("compile_request"))["request"])
        await kei.call("compile_answer", rules=[{"rule": rule, "guards": guards}])
        assert "Confirm or repair" in (await kei.call("compile_request"))["request"]
        confirmed = await kei.call("compile_answer", rules=[{"rule": rule, "confirm": True}])
        assert confirmed["guarded"] == [rule]
        assert (await kei.call("compile_request"))["request"] is None
        assert "no answer matches the request" in await kei.call_failing(
            "compile_answer", rules=[{"rule": rule}]
        )

        command = await kei.call("check", text="cd web && yarn add a", kind="command")
        assert [finding["quote"] for finding in command["findings"]] == ["yarn add a"]
        edit = await kei.call("check", text="", path="yarn.lock", kind="edit")
        assert [finding["ruleId"] for finding in edit["findings"]] == [rule]
        assert [(r["id"], r["broken"]) for r in (await kei.call("audit"))["rules"]] == [(rule, 1)]

    run_session(project, conversation)


def test_brand_tools_are_there_only_for_a_workspace_with_a_brand(project):
    async def without(kei):
        assert "query_rules" not in await kei.tools()

    async def with_brand(kei):
        tools = await kei.tools()
        assert {"brand", "section_type"} <= tools["rules_for_section"].input_schema[
            "properties"
        ].keys()
        first = (await kei.call("query_rules", hardness=["hard_constraint"]))["rules"][0]
        assert first["hardness"] == "hard_constraint"
        assert (await kei.call("show", id=first["id"]))["id"] == first["id"]
        assert "did you mean 'tidepool'" in await kei.call_failing("query_rules", brand="tidepol")
        assert "secret" not in await kei.call_failing("read_file", path="../../rules/security.md")

    run_session(project, without)
    project.kei("init", "--example")
    run_session(project, with_brand)


def test_an_empty_name_does_not_choose_among_several_brands(project):
    async def ask(kei):
        assert "set `brand` to one of: acme, bolt" in await kei.call_failing(
            "query_rules", brand=""
        )

    for brand in ("acme", "bolt"):
        rule = {"id": f"rule_{brand}_left", "rule_text": "Keep left.", "rule_class": "layout"}
        project.write(f"brands/{brand}/rules/{rule['id']}.json", json.dumps(rule))
    run_session(project, ask)


def test_messages_are_utf8_whatever_the_console_encoding_is(project, monkeypatch):
    async def conversation(kei):
        checked = await kei.call("check", text="Simply go.", path="→é.md", use_model=False)
        assert [finding["path"] for finding in checked["findings"]] == ["→é.md"]

    project.write("rules/a.md", 'Never write "simply".\n')
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    run_session(project, conversation)
