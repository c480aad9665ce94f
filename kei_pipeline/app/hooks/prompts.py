"""Add rules to an agent's context, for a prompt and after compaction."""

from kei_pipeline.app.hooks import messages
from kei_pipeline.app.hooks.events import HookReply
from kei_pipeline.app.hooks.indexing import rescan_sources
from kei_pipeline.app.hooks.run import HookRun
from kei_pipeline.app.hooks.turns import start_turn
from kei_pipeline.app.prompt_context import find_prompt_context, is_notification
from kei_pipeline.records import Rule, SelectorFacts
from kei_pipeline.rulebook.open_store import open_last_built_rulebook
from kei_pipeline.rulebook.selectors import evaluate_selector
from kei_pipeline.store.rulebook import load_high_priority_rules

_MAX_RESTORED_RULES = 15
_MIN_RESTORED_PRIORITY = 7  # "do not" and anything stronger


def handle_prompt(run: HookRun) -> HookReply:
    event, session = run.event, run.session
    # Some clients submit kei's own reason for sending the agent back as a new prompt.
    if is_notification(event.prompt) or messages.SEND_BACK_TITLE in event.prompt:
        return HookReply()
    if not event.agent_id:
        start_turn(run)
    rescan_sources(run.workspace, run.index)
    if not event.wants_prompt_context:
        return HookReply()
    rules, decisions = find_prompt_context(run.workspace.opened, event.prompt, event.client)

    earlier = session.find("context", since="compaction", own=True) if event.session else []
    given = {item_id for entry in earlier for item_id in entry["ids"]}
    rules = [rule for rule in rules if rule.id not in given]
    decisions = [decision for decision in decisions if decision.id not in given]
    if rules or decisions:
        session.add("context", ids=[rule.id for rule in rules] + [each.id for each in decisions])
    return HookReply(context=messages.format_prompt_context(rules, decisions))


def format_top_rules(run: HookRun) -> str:
    """List the rules of the highest priority that apply everywhere, or to the edited files."""
    edited = run.session.list_edits()
    with open_last_built_rulebook(run.workspace.opened) as store:
        rules = load_high_priority_rules(store, _MIN_RESTORED_PRIORITY)
    applies = {
        selector: any(
            evaluate_selector(selector, SelectorFacts(path))[0] == "yes" for path in (None, *edited)
        )
        for selector in {rule.selector for rule in rules}
    }
    by_statement: dict[str, Rule] = {}
    for rule in rules:
        if applies[rule.selector]:
            by_statement.setdefault(rule.statement, rule)
    top = list(by_statement.values())[:_MAX_RESTORED_RULES]
    run.session.add("context", ids=[rule.id for rule in top])
    return messages.format_list(messages.COMPACTION_TITLE, list(map(messages.format_rule, top)))
