"""List the public interface that other programs can depend on, one entry per line.

python -m tests.releases.interface    adds new entries to interface.txt
"""

import asyncio
import inspect
import json
import os
import tempfile
from pathlib import Path

import click

import kei_pipeline
from kei_pipeline.cli.main import main
from kei_pipeline.settings import SETTING_FIELDS
from kei_pipeline.sources.brands.schema import HEALTH_CARE_TERMS
from tests.support import Project

PINNED = Path(__file__).with_name("interface.txt")
NAVIGATE = ("navigate", "--blueprint", "blueprints/summer-splash.json", "--no-model", "--out")
JSON_COMMANDS = {
    "init": ("init", "--example"),
    "build": ("build",),
    "check": ("check", "--no-model", "--intent", "Fix a typo on a help page"),
    **{f"list {x}": ("list", x) for x in ("fragments", "rules", "decisions", "agents")},
    "search": ("search", "secrets"),
    "show": ("show", "writing::plain-words"),
    "pack": ("pack", "--agent", "docs-writer"),
    "install": ("install", "codex"),
    "doctor": ("doctor",),
    "audit": ("audit",),
    "add rule": ("add", "rule", "Never feed the ducks."),
    "add decision": ("add", "decision", "Open at six"),
    "navigate": (*NAVIGATE, "one"),
    "navigate again": (*NAVIGATE, "two"),
    "compare": ("compare", "one", "two"),
    "report": ("report",),
}
NAMED_BY_DATA = {
    "navigate.rules",
    "navigate.traces",
    "compare.sections",
    "compare.sections.*",
    "compare.email_wide",
}
"""Objects whose keys are the user's ids."""


def list_commands(command=main, name="kei"):
    yield f"command {name}"
    for parameter in command.params:
        words = parameter.opts + parameter.secondary_opts
        for word in words if isinstance(parameter, click.Option) else ():
            yield f"flag {name} {word}"
        for choice in getattr(parameter.type, "choices", ()):
            yield f"choice {name} {words[0]} {choice}"
        if "--audience" in words:  # each brand adds its own, so click does not list the values
            yield from (f"choice {name} --audience {v}" for v in HEALTH_CARE_TERMS["audiences"])
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from list_commands(command.get_command(context, inner), f"{name} {inner}")


def list_keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from list_keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(("default", "variants[]")):
        for key, inner in value.items():
            named = f"{path}.{'*' if path in NAMED_BY_DATA else key}"
            yield f"json {named}"
            yield from list_keys(inner, named)


def list_json_keys(project):
    for name, words in JSON_COMMANDS.items():
        yield from list_keys(project.json(*words), name.removesuffix(" again"))
    yield from list_keys(json.loads(project.read("one/result.json")), "navigate")


def list_mcp_tools(project):
    from kei_pipeline.serve.mcp import create_mcp_server

    for tool in asyncio.run(create_mcp_server(project.workspace).list_tools()):
        required = sorted(tool.input_schema.get("required", ()))
        yield f"mcp {tool.name} requires ({', '.join(required)})"
        yield from (f"mcp {tool.name} takes {name}" for name in tool.input_schema["properties"])


def list_assets(project):
    from kei_pipeline.definitions import build_dagster_definitions

    graph = build_dagster_definitions(project.root).resolve_asset_graph()
    yield from (f"asset {key.to_user_string()}" for key in graph.get_all_asset_keys())


def list_python_api():
    yield from (f"python {name}" for name in kei_pipeline.__all__)
    methods = inspect.getmembers(kei_pipeline.Rulebook, inspect.isfunction)
    for function in [kei_pipeline.open_workspace, *(f for name, f in methods if name[0] != "_")]:
        for name, parameter in inspect.signature(function).parameters.items():
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"python {function.__qualname__}({name}{default}), {parameter.kind.description}"


def list_interface(project):
    settings = (f"setting {key}" for key in SETTING_FIELDS)
    on_example = (*list_json_keys(project), *list_mcp_tools(project), *list_assets(project))
    return {*list_commands(), *settings, *list_python_api(), *on_example}


def read_pinned_interface():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        facts = read_pinned_interface() | list_interface(
            Project(Path(scratch, "example").resolve())
        )
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(facts)), encoding="utf-8")
