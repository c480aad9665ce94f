"""How much of `AGENTS.md` Codex reads, and the warnings about the rest."""

from collections.abc import Iterator, Sequence

from kei_pipeline.agents.targets.rule_files import ContextFileRegion, ExportedSource, size_with_crlf
from kei_pipeline.agents.targets.tools import CODEX, CODEX_MAX_BYTES
from kei_pipeline.sources.tool_files import CodingToolFileReader, find_nested_agents_files
from kei_pipeline.workspace import Workspace

_LIMIT = f"Codex reads only {CODEX_MAX_BYTES:,} bytes"


class CodexLimit:
    def __init__(self, workspace: Workspace, files: CodingToolFileReader) -> None:
        self._files = files
        self._hand_written_bytes = _measure_longest_chain(workspace, files)

    @property
    def available_bytes(self) -> int:
        """The space that is left for kei's region."""
        return CODEX_MAX_BYTES - self._hand_written_bytes

    def explain_unread_text(self, region: ContextFileRegion) -> Iterator[str]:
        """Yield each reason why Codex would not read all of an `AGENTS.md` with this region."""
        if size_with_crlf(region.body or "") > self.available_bytes:
            yield (
                f"{_LIMIT} and ignores the rest; shorten the hand-written text of your AGENTS.md"
                f" files, which takes up to {self._hand_written_bytes:,} bytes"
            )
        if self._files.text("AGENTS.override.md") is not None:
            yield "Codex does not read this file while AGENTS.override.md exists"


def explain_indexed_rules(
    candidates: Sequence[ExportedSource], region: ContextFileRegion
) -> Iterator[str]:
    """Yield a warning if some of the rules that belong in a region did not fit."""
    total = sum(len(export.fragment_names) for export in candidates)
    if linked := total - len(region.inlined_names):
        size = sum(len(each.markdown.encode()) for e in candidates for each in e.fragments)
        yield (
            f"{_LIMIT}, but the rules take {size:,}. The highest-priority rules are included in"
            f" full; the rest ({linked} of {total} fragments) are linked from an index"
        )


def _measure_longest_chain(workspace: Workspace, files: CodingToolFileReader) -> int:
    """Return the most hand-written bytes in any chain of `AGENTS.md` files from the root."""
    # Files are told apart by real path: nothing is lost if Codex cuts off a linked file's repeat.
    entries = {
        path.removesuffix(CODEX.context_file): (files.resolve(path), size_with_crlf(f"{text}\n\n"))
        for path in (CODEX.context_file, *find_nested_agents_files(workspace))
        if (text := files.read_handwritten(path))
    }
    chains = (dict(entries[up] for up in entries if folder.startswith(up)) for folder in entries)
    return max((sum(chain.values()) for chain in chains), default=0)
