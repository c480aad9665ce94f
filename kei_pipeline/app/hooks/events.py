"""A hook event and the reply to it, in a form that is the same for every client."""

from collections.abc import Callable
from typing import Literal, NamedTuple

EventKind = Literal["prompt", "before_tool", "after_tool", "turn_end", "compaction"]


class FileEdit(NamedTuple):
    """A change to one file. A client gives only some of these fields."""

    path: str
    """An absolute path."""
    deleted: bool = False
    content: str | None = None
    """The whole new text."""
    original: str | None = None
    """The whole former text."""
    replacements: tuple[tuple[str, str], ...] | None = None
    """Pairs of an old and a new passage."""
    lines: frozenset[int] | None = None
    """The numbers of the added lines."""


class HookEvent(NamedTuple):
    kind: EventKind
    client: str
    session: str
    cwd: str
    project_dir: str = ""
    agent_id: str = ""
    """Identifies one run of a subagent. It is empty for the main agent."""
    agent_name: str = ""
    prompt: str = ""
    wants_prompt_context: bool = True
    """False in a workspace that the agent has used, but is not in."""
    command: str = ""
    edits: tuple[FileEdit, ...] = ()
    has_failed: Callable[[], bool] = lambda: False
    """Returns whether the tool reported failure. It may read the client's transcript."""
    compactions: int = 0
    """How often the conversation has been compacted, if the client has no event for that."""
    accepts_context: bool = True
    """Whether the client passes context in the reply on to its model."""
    can_ask: bool = False
    """Whether the client can ask its user to approve the action."""


class HookReply(NamedTuple):
    """kei never approves an action: without a decision, the client's own permissions apply."""

    decision: Literal["deny", "ask", "send_back"] | None = None
    reason: str = ""
    context: str = ""
    """Text for the agent."""
    user_message: str = ""
