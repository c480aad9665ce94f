"""Compare the desired outputs with the files on disk, and update the files.

kei replaces or removes a file only if it generated that file and nobody has edited it since.
"""

import codecs
import os
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from kei_pipeline.errors import KeiError
from kei_pipeline.hashing import digest
from kei_pipeline.outputs import markers
from kei_pipeline.outputs.filesystem import remove_file, write_file
from kei_pipeline.outputs.snapshot import OutputSnapshot, read_output_file
from kei_pipeline.outputs.stat_cache import StatCache, is_stat_key_cacheable, make_stat_cache_key
from kei_pipeline.text.conflicts import CONFLICT_MESSAGE, find_conflict_line
from kei_pipeline.text.encoding import decode_file_text, detect_encoding
from kei_pipeline.workspace import Workspace

_NOT_OVERWRITTEN = "so kei did not overwrite it"
_CONFLICTED = "a merge conflict is in generated text, which `kei build` writes again"


class OutputFile(NamedTuple):
    """A file that kei generates in full."""

    path: str
    input_digest: str
    """A digest of everything that the text depends on. If it is unchanged, `render` is skipped."""
    render: Callable[[], str]


class DesiredOutputs(NamedTuple):
    files: Collection[OutputFile]
    regions: Mapping[str, str | None]
    """The body of the generated region of each shared file, or None to remove the region."""
    failed_origins: Collection[str]
    """Manifests that failed to build. Their last good outputs are kept."""
    adopted_digests: Collection[str]
    """Digests of hand-written files that a manifest replaces, and that kei may overwrite."""
    is_owned: Callable[[str, str], bool]
    """Takes the path and origin of a generated file, and says if this workspace generated it."""


class OutputFileStatus(NamedTuple):
    """How a file on disk compares with what a build would write."""

    state: Literal["current", "stale", "orphaned", "edited", "unverifiable"]
    """An unverifiable file has the right lines but a wrong checksum, so a build rewrites it."""
    content: bytes | None = None
    """The desired content. It is None for a file that is to be removed or left alone."""
    problem: str = ""
    """A warning for the user, about an edited file or a merge conflict."""
    line: int | None = None
    origin: str | None = None
    """What the generated text on disk was made from. None if there is none, "" if unknown."""


class OutputReconciler:
    """Finds and applies the changes of one build.

    `hashes` has the input digest and content digest of each output, by path. Both it and
    `snapshot` are updated in place, so they describe the disk after the build.
    """

    def __init__(
        self, workspace: Workspace, snapshot: OutputSnapshot, hashes: dict[str, tuple[str, str]]
    ) -> None:
        self.hashes = hashes
        self._workspace = workspace
        self._on_disk = snapshot.digests
        self._stat_keys = snapshot.stat_keys
        self._permitted_folders: set[Path] = set()

    def find_changes(self, desired: DesiredOutputs) -> Iterator[tuple[str, OutputFileStatus]]:
        """Yield each file that is not current. Files are rendered one at a time to save memory."""
        paths = {output.path for output in desired.files}
        paths.update(path for path, body in desired.regions.items() if body is not None)
        for path in self.hashes.keys() - paths:
            del self.hashes[path]
        leftovers = sorted(self._on_disk.keys() - paths - desired.regions.keys())
        statuses = self._compare_all(desired, leftovers)
        return ((path, status) for path, status in statuses if status.state != "current")

    def apply(self, path: str, status: OutputFileStatus) -> None:
        """Write a stale file, or remove an orphaned one."""
        file = self._workspace.absolute(path)
        if status.content is None:
            remove_file(file)
            del self._on_disk[path]
            return
        write_file(file, status.content)
        self._stat_keys[path] = make_stat_cache_key(file.stat())
        known = self.hashes.get(path)
        self._on_disk[path] = known[1] if known else digest(status.content)

    def remove_empty_folders(self, removed: Collection[str], roots: Collection[str]) -> None:
        """Remove the subfolders of `roots` that the removal of these files left empty."""
        prefixes = tuple(f"{root}/" for root in roots)
        for path in removed:
            with suppress(OSError):
                while (path := path.rpartition("/")[0]).startswith(prefixes):
                    self._workspace.absolute(path).rmdir()

    def build_stat_cache(self, paths: Iterable[str]) -> StatCache:
        """Return cache entries for those of the outputs that are on disk as kei wrote them."""
        digests = {path: self.hashes[path][1] for path in paths if path in self.hashes}
        return {
            self._stat_keys[path]: expected
            for path, expected in digests.items()
            if expected == self._on_disk.get(path)
            and is_stat_key_cacheable(self._stat_keys.get(path, ""))
        }

    def _compare_all(
        self, desired: DesiredOutputs, leftovers: list[str]
    ) -> Iterator[tuple[str, OutputFileStatus]]:
        adopted = desired.adopted_digests
        # Leftovers go first: on a case-insensitive file system, one may be an output's old name.
        for path in leftovers:
            yield path, _check_leftover_file(self._workspace, path, desired)
        for path, input_digest, render in desired.files:
            if self.hashes.get(path) == (input_digest, self._on_disk.get(path)):
                continue
            status = compare_output_with_disk(self._locate(path), render(), adopted)
            if status.content is not None:
                self.hashes[path] = (input_digest, digest(status.content))
            yield path, status
        for path, body in desired.regions.items():
            if body is not None or path in self._on_disk:
                status = _compare_generated_region(self._workspace.locate(path), body)
                if body is not None and status.content is not None:
                    self.hashes[path] = (digest(body), digest(status.content))
                yield path, status

    def _locate(self, path: str) -> Path:
        """Check that the folder is in the workspace. A symlink as the file is not followed."""
        file = self._workspace.root / path
        if file.parent not in self._permitted_folders:
            self._permitted_folders.add(self._workspace.locate(file.parent))
        return file


def compare_output_with_disk(
    path: Path, desired: str, adopted_digests: Container[str] = ()
) -> OutputFileStatus:
    """Compare a file with its desired text, and decide whether kei may overwrite it."""
    stale = OutputFileStatus("stale", desired.encode())
    if not os.path.lexists(path):
        return stale
    content, text = _read_bytes_and_text(path)
    if text == desired:
        return OutputFileStatus("current", content)
    marker = markers.read_generated_marker(path.name, text)
    if marker and marker.is_unedited:
        is_current = markers.is_same_output(text, desired)
        status = OutputFileStatus("current", content) if is_current else stale
        return status._replace(origin=marker.origin)
    if markers.resolve_generated_conflicts(text) != text:
        return stale._replace(problem=_CONFLICTED, line=find_conflict_line(text), origin="")
    if marker and markers.has_same_lines(text, desired):
        return stale._replace(state="unverifiable")
    if marker is None and (markers.is_keiseikit_output(text) or digest(content) in adopted_digests):
        return stale
    if line := find_conflict_line(text):
        return OutputFileStatus("edited", problem=CONFLICT_MESSAGE, line=line)
    if marker is None:
        fix = "rename or delete it to get the generated file"
        return OutputFileStatus("edited", problem=f"was written by hand, {_NOT_OVERWRITTEN}; {fix}")
    fix = f"move the edit to {marker.origin}, then delete this file"
    return OutputFileStatus("edited", problem=f"was edited by hand, {_NOT_OVERWRITTEN}; {fix}")


def _check_leftover_file(
    workspace: Workspace, path: str, desired: DesiredOutputs
) -> OutputFileStatus:
    """Decide whether kei may remove a file that is not among the desired outputs."""
    file = workspace.absolute(path)
    content, text = _read_bytes_and_text(file)
    resolved = markers.resolve_generated_conflicts(text)
    marker = markers.read_generated_marker(file.name, resolved)
    if marker is None:
        is_adopted = text and digest(content) in desired.adopted_digests
        return OutputFileStatus("orphaned" if is_adopted else "current")
    if marker.origin in map(markers.escape_for_html_comment, desired.failed_origins):
        return OutputFileStatus("current")
    if marker.is_unedited or resolved != text:
        is_owned = desired.is_owned(path, marker.origin)
        return OutputFileStatus("orphaned" if is_owned else "current", origin=marker.origin)
    if not (
        desired.is_owned(path, marker.origin) or os.path.exists(workspace.root / marker.origin)
    ):
        return OutputFileStatus("current")  # a copy from another workspace
    problem = (
        "is no longer generated, but was edited by hand or renamed;"
        " delete it, or delete its GENERATED line to keep it as your own file"
    )
    return OutputFileStatus("edited", problem=problem)


def _compare_generated_region(path: Path, body: str | None) -> OutputFileStatus:
    """Compare the generated region of a shared file with its desired body."""
    content = read_output_file(path) if os.path.lexists(path) else b""
    text = None if content is None else _decode_utf8(content)
    if content is None or text is None:
        problem = f"is not readable UTF-8 text, {_NOT_OVERWRITTEN}; save it as UTF-8"
        return (
            OutputFileStatus("current")
            if body is None
            else OutputFileStatus("edited", problem=problem)
        )
    on_disk = text.replace("\r\n", "\n")
    old = markers.resolve_generated_conflicts(on_disk)
    region = markers.get_generated_region(old)
    wanted = "" if body is None else markers.format_generated_region(body)
    status = OutputFileStatus("stale", origin="" if region else None)
    if old != on_disk:
        status = status._replace(problem=_CONFLICTED, line=find_conflict_line(on_disk))
    elif not markers.is_generated_region_edited(old):
        if markers.is_same_output(region, wanted):
            return OutputFileStatus("current", content)
    elif region and markers.has_same_lines(region, wanted):
        status = OutputFileStatus("unverifiable")
    elif line := find_conflict_line(old):
        return OutputFileStatus("edited", problem=CONFLICT_MESSAGE, line=line)
    else:
        problem = (
            f"was edited by hand inside kei's region, {_NOT_OVERWRITTEN}; move the edit out of"
            " the region, then delete everything from the kei:begin line to the kei:end line"
        )
        return OutputFileStatus("edited", problem=problem)
    new = markers.replace_generated_region(old, wanted)
    if not new:
        return status._replace(state="orphaned")
    bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    line_end = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    return status._replace(content=bom + new.replace("\n", line_end).encode())


def _decode_utf8(content: bytes) -> str | None:
    try:
        return content.decode("utf-8-sig") if detect_encoding(content) == "utf-8" else None
    except UnicodeDecodeError:
        return None


def _read_bytes_and_text(path: Path) -> tuple[bytes, str]:
    """A symlink or a binary file reads as empty text, so it is never taken for an output."""
    content = b"" if path.is_symlink() else read_output_file(path) or b""
    try:
        return content, decode_file_text(content, path.name)
    except KeiError:
        return content, ""
