"""What the checks of one hook event share."""

from kei_pipeline.app.hooks.events import HookEvent
from kei_pipeline.app.hooks.index import load_index
from kei_pipeline.app.hooks.session import Session
from kei_pipeline.app.hooks.workspace import LazyWorkspace


class HookRun:
    """One run of the hook. With `blocks`, a guard's finding stops the agent."""

    def __init__(
        self, workspace: LazyWorkspace, event: HookEvent, *, blocks: bool, use_model: bool
    ) -> None:
        self.workspace, self.event = workspace, event
        self.blocks, self.use_model = blocks, use_model
        self.index = load_index(workspace, [event.cwd, *(edit.path for edit in event.edits)])
        self.session = Session(workspace, event)
