"""A workspace whose settings are read only if an event needs them."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from kei_pipeline.roots import STATE_FOLDER

if TYPE_CHECKING:
    from kei_pipeline.workspace import Workspace

MODEL_FINDINGS_FOLDER = "found"


class LazyWorkspace:
    """Handles plain paths inside the root itself, and leaves all other cases to `Workspace`."""

    def __init__(self, root: str, allow: tuple[str, ...] = ()) -> None:
        self.root = os.path.realpath(os.path.expanduser(root))
        self.allow = allow

    @cached_property
    def opened(self) -> "Workspace":
        from kei_pipeline.workspace import open_workspace

        return open_workspace(self.root, self.allow)

    def relative(self, path: str) -> str | None:
        """Return an absolute path as findings show it, or None if it is outside the workspace.

        A link inside the root is not followed.
        """
        prefix = os.path.join(self.root, "")
        for form in (os.path.normpath(path), os.path.realpath(path)):
            if form.startswith(prefix):
                name = form.removeprefix(prefix).replace(os.sep, "/")
                return name.encode(errors="replace").decode()
        file = self.opened.absolute(os.path.realpath(path))
        return self.opened.relative(file) if self.opened.permits(file) else None

    def make_state_folder(self) -> None:
        """Create `.kei`, so that git ignores it, unless the hook has used it before."""
        if not os.path.isdir(self.locate_state()):
            from kei_pipeline.outputs.filesystem import make_state_dir

            make_state_dir(self.opened.state_dir)

    def locate_state(self, *names: str) -> str:
        """Return a path in `.kei/hook`. Raise `KeiError` if a link leads out of the workspace."""
        path = os.path.join(self.root, STATE_FOLDER, "hook", *names)
        return path if os.path.realpath(path) == path else str(self.opened.locate(path))
