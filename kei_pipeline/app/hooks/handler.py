"""Answer one hook event. The checks that an event needs are imported on use."""

import os
from collections.abc import Callable

from kei_pipeline.app.hooks.events import EventKind, HookReply
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import ACTION_SUBJECT
from kei_pipeline.app.hooks.workspace import MODEL_FINDINGS_FOLDER, LazyWorkspace


def handle_event(run: HookRun) -> HookReply:
    event = run.event
    if event.kind in ("before_tool", "after_tool") and run.session.turn is None:
        run.session.add("turn")  # the prompt went to another workspace, as with a new worktree
    if event.kind == "compaction" or event.compactions > len(run.session.find("compaction")):
        _note_rules_after_compaction(run)
    reply = _HANDLERS[event.kind](run)
    return _add_warnings(run, _deliver_or_hold_context(run, reply))


def _handle_prompt(run: HookRun) -> HookReply:
    from kei_pipeline.app.hooks.prompts import handle_prompt

    return handle_prompt(run)


def _handle_before_tool(run: HookRun) -> HookReply:
    event = run.event
    earlier = run.session.list_open_findings(ACTION_SUBJECT)
    if not (event.edits or earlier or run.index.needs_guards(event.command, "checked")):
        return HookReply()
    from kei_pipeline.app.hooks.actions import check_action

    return check_action(run)


def _handle_after_tool(run: HookRun) -> HookReply:
    if run.event.edits and not run.event.has_failed():
        from kei_pipeline.app.hooks.edits import check_edits

        return check_edits(run)
    if run.event.command and run.index.needs_guards(run.event.command, "required"):
        from kei_pipeline.app.hooks.actions import record_command

        record_command(run)
    return HookReply()


def _handle_turn_end(run: HookRun) -> HookReply:
    from kei_pipeline.app.hooks.turns import check_turn

    return check_turn(run)


_HANDLERS: dict[EventKind, Callable[[HookRun], HookReply]] = {
    "prompt": _handle_prompt,
    "before_tool": _handle_before_tool,
    "after_tool": _handle_after_tool,
    "turn_end": _handle_turn_end,
    "compaction": lambda run: HookReply(),
}


def _note_rules_after_compaction(run: HookRun) -> None:
    from kei_pipeline.app.hooks.prompts import format_top_rules

    for _ in range(max(run.event.compactions - len(run.session.find("compaction")), 1)):
        run.session.add("compaction")
    run.session.add("note", text=format_top_rules(run))


def _deliver_or_hold_context(run: HookRun, reply: HookReply) -> HookReply:
    """Hold context back if the client would drop it. Otherwise add all that has been waiting."""
    session, event = run.session, run.event
    if not event.accepts_context:
        if reply.context:
            session.add("note", text=reply.context)
        return reply._replace(context="")
    if event.kind == "before_tool":
        return reply
    waiting = [note["text"] for note in session.find("note", since="notes_delivered", own=True)]
    if waiting:
        session.add("notes_delivered")
    if _has_model_findings(run.workspace):
        from kei_pipeline.app.hooks.model_queue import pop_model_findings

        waiting.append(pop_model_findings(run.workspace, event))
    if not any(waiting):
        return reply
    from kei_pipeline.app.hooks.messages import join_within_limit

    return reply._replace(context=join_within_limit([reply.context, *waiting]))


def _has_model_findings(workspace: LazyWorkspace) -> bool:
    folder = workspace.locate_state(MODEL_FINDINGS_FOLDER)
    return os.path.isdir(folder) and bool(os.listdir(folder))


def _add_warnings(run: HookRun, reply: HookReply) -> HookReply:
    """Tell the user of guards that cannot be used, once per conversation."""
    warnings = run.index.warnings
    if not warnings or any(entry["texts"] == warnings for entry in run.session.find("warning")):
        return reply
    run.session.add("warning", texts=warnings)
    others = f" (and {len(warnings) - 1} more; `kei build` lists them)" if warnings[1:] else ""
    message = f"{reply.user_message}\nkei: {warnings[0]}{others}"
    return reply._replace(user_message=message.lstrip())
