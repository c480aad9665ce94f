"""The files and regions that one build is to write, and the warnings about them."""

import posixpath
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from kei_pipeline.agents.targets.tools import TARGET_TOOLS, TargetTool, resolve_output_path
from kei_pipeline.hashing import digest
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.markers import INDEX_ORIGIN, add_generated_marker
from kei_pipeline.outputs.reconcile import OutputFile
from kei_pipeline.workspace import Workspace

_MAX_PATHS_LISTED = 3


class OutputPlan:
    def __init__(self, workspace: Workspace, code_digest: str, locations: Collection[str]) -> None:
        self.workspace = workspace
        self.code_digest = code_digest
        """Part of each output's input digest, so that upgrading kei renders everything again."""
        self.locations = locations
        """The paths that this build manages. Outputs of earlier builds elsewhere are left alone."""
        self.files: dict[str, OutputFile] = {}
        context_files = {
            resolve_output_path(workspace, tool.context_file)
            for tool in TARGET_TOOLS.values()
            if tool.context_file
        }
        self.regions: dict[str, str | None] = dict.fromkeys(sorted(context_files & set(locations)))
        """The generated region of each managed context file. None means that it has no region."""
        self._notices: list[Notice] = []
        self._paths_by_limitation: dict[str, list[str]] = defaultdict(list)

    @property
    def warnings(self) -> list[Notice]:
        limitations = (
            Notice(None, None, f"{limitation}: {_abbreviate_path_list(paths)}")
            for limitation, paths in self._paths_by_limitation.items()
        )
        return [*self._notices, *limitations]

    def add_file(self, output: OutputFile) -> None:
        """Add an output. If symlinks give two outputs the same path, the first one wins."""
        self.files.setdefault(output.path, output)

    def add_index_file(self, path: str, text: str) -> None:
        render = partial(add_generated_marker, posixpath.basename(path), INDEX_ORIGIN, "", text)
        self.add_file(OutputFile(path, digest(self.code_digest, text), render))

    def warn(self, message: str, path: str | None = None) -> None:
        self._notices.append(Notice(path, None, message))

    def add_limitation(self, tool: TargetTool, limitation: str, path: str) -> None:
        """Record that a tool's limitation affects a file. Each limitation gives one warning.

        `limitation` continues a sentence that starts with the name of the tool.
        """
        self._paths_by_limitation[f"{tool.title} {limitation}"].append(path)


def _abbreviate_path_list(paths: list[str]) -> str:
    more = len(paths) - _MAX_PATHS_LISTED
    return ", ".join(paths[:_MAX_PATHS_LISTED]) + (f" and {more} more" if more > 0 else "")
