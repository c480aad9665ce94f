"""Decide what to do about the guards' findings, and record them with what the agent did next."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kei_pipeline.app.hooks import messages
from kei_pipeline.app.hooks.events import HookReply
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.session import ACTION_SUBJECT, Entry
from kei_pipeline.check.edited_texts import EditedText
from kei_pipeline.check.guard_runner import mark_new_files, run_guards
from kei_pipeline.check.suppression import FindingSuppressor
from kei_pipeline.check.targets import CheckTarget
from kei_pipeline.records import Finding
from kei_pipeline.rulebook.open_store import open_workspace_store
from kei_pipeline.sources.git import format_timestamp
from kei_pipeline.store.agent_findings import AgentFinding, Response, save_agent_findings

_LOCK_WAIT_SECONDS = 0.3  # enough for another hook to finish, but not for a build


class TextFindings(NamedTuple):
    reported: list[Finding]
    """The findings on the changed lines."""
    present_ids: set[str]
    """The ids of the findings on all lines."""

    def still_breaks(self, earlier: Entry) -> bool:
        """Return whether an earlier finding remains, or its rule is broken anew in its file."""
        again = any(
            (finding.rule.id, finding.path) == (earlier["rule"], earlier["path"])
            for finding in self.reported
        )
        return again or earlier["id"] in self.present_ids


def report_action(run: HookRun, found: Sequence[Finding]) -> HookReply:
    """Deny an action, ask about it or advise against it. An action without findings may comply."""
    findings = _drop_dismissed_actions(run, found)
    broken = {finding.rule.id for finding in findings}
    earlier = run.session.list_open_findings(ACTION_SUBJECT)
    record_outcomes(run, earlier, lambda entry: entry["rule"] in broken)
    approved = _list_approved_rules(run)
    findings = [f for f in findings if not (f.ask and f.rule.id in approved)]
    reply, response = _decide_on_action(run, findings)
    # Whether an action that the user was asked about goes ahead says nothing about the agent.
    record_findings(run, findings, response, lambda f: "" if f.ask else ACTION_SUBJECT)
    return reply


def report_edits(run: HookRun, paths: Collection[str], texts: Iterable[EditedText]) -> HookReply:
    found = check_texts(run, [(make_edit_target(text), text.cell) for text in texts])
    record_outcomes(run, run.session.list_open_findings(*paths), found.still_breaks)
    record_findings(run, found.reported, "advised", lambda finding: finding.path)
    quote = run.event.accepts_context
    context = messages.format_findings(messages.EDIT_TITLE, found.reported, quote=quote)
    return HookReply(context=context)


def make_edit_target(text: EditedText) -> CheckTarget:
    return CheckTarget(text.path, text.text, text.kind, text.language, text.lines)


def check_texts(run: HookRun, targets: Sequence[tuple[CheckTarget, int | None]]) -> TextFindings:
    """Run the guards on targets, each with its cell's number if it is part of a notebook."""
    workspace, guards = run.workspace.opened, run.index.guards
    marked = mark_new_files(workspace, guards, (target for target, _ in targets))
    found = TextFindings([], set())
    with open_workspace_store(workspace) as store:
        suppressor = FindingSuppressor(store, workspace)
        for target, (_, cell) in zip(marked, targets, strict=True):
            present, _ = suppressor.apply(replace(target, lines=None), run_guards(guards, target))
            found.present_ids.update(finding.id for finding in present)
            section = f"cell {cell}" if cell else ""
            found.reported.extend(
                finding._replace(section=section)
                for finding in present
                if target.checks_finding(finding)
            )
    return found


def record_outcomes(
    run: HookRun, earlier: Iterable[Entry], is_broken: Callable[[Entry], bool]
) -> None:
    for entry in earlier:
        run.session.add("outcome", finding=entry["time"], complied=not is_broken(entry))


def record_findings(
    run: HookRun,
    findings: Iterable[Finding],
    response: Response,
    get_subject: Callable[[Finding], str],
) -> None:
    """Log findings, and save the log's findings and outcomes in the store."""
    event = run.event
    action_stage = "before_command" if event.command else "before_edit"
    stage = {"before_tool": action_stage, "after_tool": "after_edit"}.get(event.kind, "turn_end")
    for finding in findings:
        run.session.add(
            "finding",
            subject=get_subject(finding),
            agent_name=event.agent_name,
            stage=stage,
            response=response,
            rule=finding.rule.id,
            statement=finding.rule.statement,
            path="" if event.command else finding.path,
            id=finding.id if finding.fingerprint and stage != action_stage else "",
        )
    _save_logged_findings(run)


def _save_logged_findings(run: HookRun) -> None:
    """If the store stays busy, a later event saves what this one cannot."""
    session = run.session
    count = len(session.find("finding")) + len(session.find("outcome"))
    if count in (0, *(entry["count"] for entry in session.find("findings_saved"))):
        return
    complied = {outcome["finding"]: outcome["complied"] for outcome in session.find("outcome")}
    rows = [
        AgentFinding(
            id=f"{session.name}-{entry['time']}",
            found_at=format_timestamp(entry["time"] / 1e9),
            session=session.name,
            client=run.event.client,
            agent=entry["agent_name"],
            stage=entry["stage"],
            response=entry["response"],
            rule=entry["rule"],
            statement=entry["statement"],
            path=entry["path"],
            finding=entry["id"],
            complied=complied.get(entry["time"]),
        )
        for entry in session.find("finding")
    ]
    with open_workspace_store(run.workspace.opened) as store:
        if store.can_write_now(_LOCK_WAIT_SECONDS):
            save_agent_findings(store, rows)
            session.add("findings_saved", count=count)


def _drop_dismissed_actions(run: HookRun, findings: Sequence[Finding]) -> list[Finding]:
    """A baseline can accept a finding on a path. A command is never in one."""
    if run.event.command or not findings:
        return list(findings)
    workspace, kept = run.workspace.opened, []
    with open_workspace_store(workspace) as store:
        suppressor = FindingSuppressor(store, workspace)
        for finding in findings:
            kept += suppressor.apply(CheckTarget(finding.path, finding.path, "edit"), [finding])[0]
    return kept


def _list_approved_rules(run: HookRun) -> set[str]:
    """Return the rules that the agent was told to ask about, in the turn before this one.

    This is how an action is approved in a client that cannot ask. kei does not read the user's
    answer: it trusts an agent that tries again after it.
    """
    starts = [turn["time"] for turn in run.session.find("turn")[-2:]]
    requests = run.session.find("approval_requested")
    return {rule for r in requests if starts[0] < r["time"] < starts[-1] for rule in r["rules"]}


def _decide_on_action(run: HookRun, findings: Sequence[Finding]) -> tuple[HookReply, Response]:
    event = run.event
    if not findings:
        return HookReply(), "advised"
    if not run.blocks:
        quote = event.accepts_context or not event.command
        advice = messages.format_action_findings(messages.ADVICE_TITLE, findings, quote=quote)
        user_message = "" if event.accepts_context else advice
        return HookReply(context=advice, user_message=user_message), "advised"
    if not all(finding.ask for finding in findings):
        reason = messages.format_action_findings(messages.DENIAL_TITLE, findings)
        return HookReply("deny", reason), "denied"
    if event.can_ask:
        reason = messages.format_action_findings(messages.APPROVAL_TITLE, findings)
        return HookReply("ask", reason), "asked"
    run.session.add("approval_requested", rules=[finding.rule.id for finding in findings])
    reason = messages.format_action_findings(messages.ASK_THE_USER_TITLE, findings)
    return HookReply("deny", reason), "asked"
