"""The MCP server, which offers kei's operations as tools over standard input and output.

Each public method of `ReadOnlyMcpTools` and `WritingMcpTools` is a tool, and its docstring is the
description that the calling model reads. A workspace with a brand also gets the brand tools.
"""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from kei_pipeline import __version__
from kei_pipeline.app import add
from kei_pipeline.app.api import Rulebook
from kei_pipeline.app.lookup import describe_rulebook_item
from kei_pipeline.check.compile import next_compile_request, propose_guard, submit_compile_answers
from kei_pipeline.check.suppression import record_feedback
from kei_pipeline.errors import KeiError, format_error
from kei_pipeline.navigate.brand.knowledge import list_brands, load_brand
from kei_pipeline.navigate.tools import ModelTool, build_brand_tools, list_public_methods
from kei_pipeline.records import Category, TargetKind, TextKind
from kei_pipeline.rulebook.open_store import open_synced_store
from kei_pipeline.workspace import Workspace, open_workspace

_INSTRUCTIONS = (
    "This project's rules and decisions. Call `pack` with a path or a task before you write, "
    "`check` on what you wrote, and `search` to learn whether a rule or a decision exists."
)
_MAX_PACK_CHARACTERS = 60_000  # Claude Code drops a tool's output above 25,000 tokens
_MAX_LISTED_FRAGMENTS = 500
_MAX_AUDITED_RULES = 30

_BRAND_PARAMETER = inspect.Parameter(
    "brand",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[str | None, Field(description="Required if there are several brands.")],
)

Priority = Annotated[int | None, Field(description="1 to 10; higher is more important.")]


def create_mcp_server(workspace: Workspace) -> MCPServer:
    server = MCPServer("kei", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    read_only = [
        *list_public_methods(ReadOnlyMcpTools(workspace)),
        *_create_brand_mcp_tools(workspace),
    ]
    for tool in (*read_only, *list_public_methods(WritingMcpTools(workspace))):
        hints = ToolAnnotations(
            read_only_hint=tool in read_only, destructive_hint=False, open_world_hint=False
        )
        server.add_tool(
            _with_json_result(tool),
            description=inspect.getdoc(tool),
            annotations=hints,
            structured_output=False,
        )
    return server


class _WorkspaceMcpTools:
    def __init__(self, workspace: Workspace) -> None:
        self._root, self._allowed = workspace.root, workspace.allowed
        self._rulebook = Rulebook(workspace.root, allow=workspace.allowed)

    @property
    def _workspace(self) -> Workspace:
        """The workspace with its current settings, which may change while the server runs."""
        return open_workspace(self._root, self._allowed)


class ReadOnlyMcpTools(_WorkspaceMcpTools):
    """The tools that change none of the user's files."""

    def search(self, query: str, limit: Annotated[int, Field(ge=1, le=100)] = 10) -> Any:
        """Search this project's rules and decisions by keyword. The best match is first."""
        return {"results": self._rulebook.search(query, limit=limit)}

    def show(self, id: str) -> Any:
        """Show a rule, fragment, decision, agent or brand entity, with its history and findings."""
        workspace = self._workspace
        with open_synced_store(workspace) as (store, _):
            return describe_rulebook_item(store, workspace, id)

    def pack(
        self, path: str | None = None, task: str | None = None, agent: str | None = None
    ) -> Any:
        """Get the rules to follow for a file path, for a task description, or for both.

        Call it before writing. With `agent` alone, it returns the rules of that agent.
        """
        pack = self._rulebook.pack(agent=agent, path=path, task=task)
        reasons = {entry["name"]: entry["reason"] for entry in pack["fragments"]}
        result = {"fragments": reasons, "left_out": len(pack["left_out"]), "tokens": pack["tokens"]}
        if len(pack["markdown"]) <= _MAX_PACK_CHARACTERS:
            return result | {"markdown": pack["markdown"]}
        names = list(reasons)[:_MAX_LISTED_FRAGMENTS]
        note = "Too long to send. Give a task as well, or call `show` on the fragments you need."
        return result | {"fragments": names, "count": len(reasons), "note": note}

    def check(
        self,
        text: str,
        path: str | None = None,
        kind: TargetKind | None = None,
        use_model: bool = True,
        edited: tuple[str, ...] = (),
        brand: str | None = None,
        blueprint: str | None = None,
    ) -> Any:
        """Report the rules that a text breaks, with quotes. `path` is the file that it is for.

        With kind "command", `text` is a shell command that you plan to run, and `edited` lists the
        files that you have edited. With kind "edit", it checks whether you may write `path`, and
        `text` may be empty. Findings by "guard" are exact; those by "model" are advice. Rules under
        "unchecked" were not checked. If `use_model` is false, the answer is immediate. For an HTML
        or MJML email, give its `brand`, and the path of its `blueprint` if it has one.
        """
        if kind == "command":
            return self._rulebook.check_command(text, edited=edited)
        return self._rulebook.check_text(
            text, path=path, kind=kind, use_model=use_model, brand=brand, blueprint=blueprint
        )

    def audit(self) -> Any:
        """Count the rules that are enforced, and list those that recent commits broke most."""
        audit = self._rulebook.audit()
        broken = sorted((r for r in audit["rules"] if r["broken"]), key=lambda r: -r["broken"])
        return {**audit, "rules": broken[:_MAX_AUDITED_RULES]}

    def compile_request(self) -> Any:
        """Get the next batch of rules to write guards for, with instructions.

        Answer it with `compile_answer`, and repeat until "request" is null.
        """
        workspace = self._workspace
        with open_synced_store(workspace) as (store, _):
            return next_compile_request(store, workspace)


class WritingMcpTools(_WorkspaceMcpTools):
    """The tools that add rules, decisions, guards and feedback."""

    def add_rule(
        self,
        statement: str,
        why: str = "",
        incident: str = "",
        priority: Priority = None,
        category: Category | None = None,
    ) -> Any:
        """Append a rule to the project's rule files, and rebuild. State one clear instruction."""
        rule = add.NewRule(
            statement, why=why, incident=incident, priority=priority, category=category or ""
        )
        return add.add_rule(self._workspace, rule).as_json()

    def add_decision(
        self,
        title: str,
        choice: str = "",
        why: str = "",
        rejected: tuple[str, ...] = (),
        supersedes: tuple[str, ...] = (),
        priority: Priority = None,
    ) -> Any:
        """Record a choice, the rejected options, and the ids of the decisions that it replaces."""
        decision = add.NewDecision(
            title, choice, why, rejected, priority=priority, supersedes=supersedes
        )
        return add.add_decision(self._workspace, decision).as_json()

    def propose_guard(
        self,
        rule: str,
        bad: list[str],
        good: list[str],
        kind: TextKind | Literal["command", "path", "sequence"] = "prose",
        terms: list[str] | None = None,
        pattern: Annotated[str | None, Field(description="RE2; a match breaks the rule.")] = None,
        unless: Annotated[str | None, Field(description="RE2; exempts the sentence.")] = None,
        language: str | None = None,
        match_case: bool | None = None,
        other_keys: Annotated[
            dict[str, Any] | None,
            Field(description="Any other key of a guard, such as paths, on, imports or calls."),
        ] = None,
        confirm: Annotated[
            bool, Field(description="Confirm that its findings on past commits are right.")
        ] = False,
    ) -> Any:
        """Add an exact test for a rule (by id) to guards.toml, for people to review.

        It must flag each `bad` example and pass each `good` one. If it flags past commits, you are
        shown the findings, and must confirm or repair the guard.
        """
        keys = {"rule": rule, "kind": kind, "bad": bad, "good": good, "language": language}
        keys |= {"terms": terms, "pattern": pattern, "unless": unless}
        merged = {**(other_keys or {}), **keys, "match_case": match_case}
        guard = {key: value for key, value in merged.items() if value is not None}
        workspace = self._workspace
        with open_synced_store(workspace) as (store, _):
            return {"guard": propose_guard(store, workspace, guard, confirm=confirm)}

    def compile_answer(self, rules: list[dict[str, Any]]) -> Any:
        """Answer a `compile_request`: `rules` is the list that it asks for. Writes guards.toml.

        Items under "returned" come back in the next request, with an error or findings to review.
        """
        workspace = self._workspace
        with open_synced_store(workspace) as (store, _):
            return submit_compile_answers(store, workspace, rules)

    def feedback(self, finding: str, verdict: Literal["right", "wrong"]) -> Any:
        """Mark a finding (by id) as right or wrong. A wrong finding is not reported again."""
        return asdict(record_feedback(self._workspace, finding, verdict))


def _create_brand_mcp_tools(workspace: Workspace) -> list[Callable[..., Any]]:
    """Return the brand tools, or none if there is no brand: each one costs the caller tokens."""
    with open_synced_store(workspace) as (store, _):
        names = list_brands(store)
        tools = build_brand_tools(workspace, load_brand(store, names[0])) if names else {}
    return [_with_brand_parameter(workspace, tool) for tool in tools.values()]


def _with_brand_parameter(workspace: Workspace, tool: ModelTool) -> Callable[..., Any]:
    """Turn a tool of one brand into a function that takes the brand as an argument."""

    def call(brand: str | None = None, **arguments: Any) -> Any:
        with open_synced_store(workspace) as (store, _):
            names = list_brands(store)
            if not brand and len(names) != 1:
                raise KeiError(f"set `brand` to one of: {', '.join(names) or '(no brands exist)'}")
            knowledge = load_brand(store, brand or names[0])
        return build_brand_tools(workspace, knowledge)[tool.name].call(arguments)

    parameters = inspect.signature(tool.function, eval_str=True).parameters.values()
    call.__dict__["__signature__"] = inspect.Signature([*parameters, _BRAND_PARAMETER])
    call.__name__, call.__doc__ = tool.name, f"Brand knowledge base: {tool.description}"
    return call


def _with_json_result(tool: Callable[..., Any]) -> Callable[..., str]:
    """Wrap a tool to return JSON text, and to report invalid input as an error for the model."""

    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            result = tool(**arguments)
        except (KeiError, OSError) as error:
            raise ToolError(format_error(error)) from None
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    return call
