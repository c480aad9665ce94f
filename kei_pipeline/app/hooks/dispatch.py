"""Pass an event to each workspace that it concerns, and combine the replies.

Usually there is one. But an agent may also edit files in a worktree or in another project.
"""

import os
from typing import NamedTuple

from kei_pipeline.app.hooks.events import HookEvent, HookReply
from kei_pipeline.app.hooks.handler import handle_event
from kei_pipeline.app.hooks.root import find_event_root
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import Session
from kei_pipeline.app.hooks.workspace import LazyWorkspace
from kei_pipeline.rulebook.guards.shell import UNKNOWN_PATH_PREFIXES, parse_shell


class HookOptions(NamedTuple):
    root: str | None = None
    allow: tuple[str, ...] = ()
    client: str | None = None
    blocks: bool = False
    use_model: bool = True


def dispatch_event(event: HookEvent, options: HookOptions) -> HookReply:
    parts = {options.root: event} if options.root else _split_by_root(event, options)
    replies = {}
    for root, part in parts.items():
        workspace = LazyWorkspace(root, options.allow)
        run = HookRun(workspace, part, blocks=options.blocks, use_model=options.use_model)
        replies[root] = handle_event(run)
    return _combine_replies(replies)


def _split_by_root(event: HookEvent, options: HookOptions) -> dict[str, HookEvent]:
    """The session's own project keeps a list of the others, for the start and end of a turn."""
    parts: dict[str, HookEvent] = {}
    for edit in event.edits:
        if root := find_event_root(event, os.path.dirname(os.path.realpath(edit.path))):
            earlier = parts[root].edits if root in parts else ()
            parts[root] = event._replace(edits=(*earlier, edit))
    if not event.edits:
        roots = (find_event_root(event, folder) for folder in _list_command_folders(event))
        parts = dict.fromkeys(filter(None, roots), event)

    home = find_event_root(event._replace(cwd=event.project_dir or event.cwd))
    spans_turn = event.kind in ("prompt", "turn_end")
    if home is None or (parts.keys() == {home} and not spans_turn):
        return parts
    session = Session(LazyWorkspace(home, options.allow), event)
    others = [entry["root"] for entry in session.find("other_workspace")]
    for root in parts.keys() - {home, *others}:
        session.add("other_workspace", root=root)
    if spans_turn:
        for root in filter(os.path.isdir, (home, *others)):
            parts.setdefault(root, event._replace(wants_prompt_context=False))
    return parts


def _list_command_folders(event: HookEvent) -> list[str]:
    """Return the event's folder, and those in which its shell line runs a command or writes."""
    folders = [event.cwd]
    for command in parse_shell(event.command) if event.command else ():
        paths = (command.working_folder, *(os.path.dirname(w.path) for w in command.writes))
        known = (path for path in paths if not path.startswith(UNKNOWN_PATH_PREFIXES))
        folders += (os.path.normpath(os.path.join(event.cwd, path)) for path in known)
    return list(dict.fromkeys(folders))


def _combine_replies(replies: dict[str, HookReply]) -> HookReply:
    if len(replies) <= 1:
        return next(iter(replies.values()), HookReply())

    def join(field: str) -> str:
        roots = {getattr(reply, field): root for root, reply in replies.items()}
        return "\n".join(f"In {root}:\n{text}" for text, root in roots.items() if text)

    decisions = [reply.decision for reply in replies.values() if reply.decision]
    decision = "deny" if "deny" in decisions else next(iter(decisions), None)
    return HookReply(decision, join("reason"), join("context"), join("user_message"))
