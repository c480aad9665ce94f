"""Put the tools on a server that speaks over standard input and output."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from kei_pipeline import __version__
from kei_pipeline.errors import KeiError, worded
from kei_pipeline.navigate.tools.tool import public_methods
from kei_pipeline.serve.mcp.brand_tools import tools_for_brands
from kei_pipeline.serve.mcp.rulebook_tools import ReadingTools, WritingTools
from kei_pipeline.workspace import Workspace

_INSTRUCTIONS = (
    "This project's rules and decisions. Call `pack` with a path or a task before you write, "
    "`check` on what you wrote, and `search` to learn whether a rule or a decision exists."
)


def server_for(workspace: Workspace) -> MCPServer:
    server = MCPServer("kei", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    reading = [*public_methods(ReadingTools(workspace)), *tools_for_brands(workspace)]
    for tool in (*reading, *public_methods(WritingTools(workspace))):
        hints = ToolAnnotations(
            read_only_hint=tool in reading, destructive_hint=False, open_world_hint=False
        )
        described = inspect.getdoc(tool)
        server.add_tool(
            _answering(tool), description=described, annotations=hints, structured_output=False
        )
    return server


def _answering(tool: Callable[..., Any]) -> Callable[..., str]:
    """Results go back as one compact JSON text, and bad input as an error that the model reads."""

    @wraps(tool)
    def answer(**arguments: Any) -> str:
        try:
            result = tool(**arguments)
        except (KeiError, OSError) as error:
            raise ToolError(worded(error)) from None
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)

    return answer
