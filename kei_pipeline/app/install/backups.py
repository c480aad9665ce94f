"""Keep a client's files as they were before `kei install`, so that `--undo` can restore them."""

import json
from contextlib import suppress
from pathlib import Path

from kei_pipeline.app.install.client_files import add_kei_entries, remove_kei_entries
from kei_pipeline.app.install.clients import Client
from kei_pipeline.app.install.hook_command import HookCommand
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import (
    make_state_dir,
    remove_empty_parents,
    remove_file,
    remove_unused_state_dir,
    write_file,
)
from kei_pipeline.sources.read_file import read_bytes
from kei_pipeline.text.encoding import decode_file_text
from kei_pipeline.workspace import Workspace

# Release 0.1.0 kept these backups by base name, and reformatted the files that it changed.
_LEGACY_FILES = (".claude/settings.json", ".mcp.json")


class Backup:
    """The earlier state of one file: its bytes, or else whether its folder existed."""

    def __init__(self, workspace: Workspace, client: Client, file: str) -> None:
        self._workspace, self._client, self._file = workspace, client, file
        self._copy = workspace.locate(workspace.state_dir / "install-backups" / file)
        self._folder_marker = self._copy.with_name(f"{self._copy.name}.folder-existed")
        legacy_copy = workspace.locate(workspace.state_dir / "before-install" / Path(file).name)
        self._legacy_copies = [legacy_copy] if file in _LEGACY_FILES else []

    @property
    def folder_existed(self) -> bool:
        return self._folder_marker.exists()

    def save(self) -> None:
        self.discard()
        path = self._workspace.locate(self._file)
        if path.exists():
            make_state_dir(self._workspace.state_dir)
            write_file(self._copy, read_bytes(path, self._file))
        elif path.parent.is_dir() and path.parent != self._workspace.root:
            make_state_dir(self._workspace.state_dir)
            write_file(self._folder_marker, "")

    def load_if_unedited(self, current_text: str) -> bytes | None:
        """Return the saved bytes, unless something other than kei's entries has changed since."""
        current = remove_kei_entries(self._client, self._file, current_text)
        with suppress(KeiError):  # a damaged backup is the same as none
            if self._copy.is_file():
                original = read_bytes(self._copy, self._file)
                return original if self._install_and_remove(original) == current else None
            for copy in filter(Path.is_file, self._legacy_copies):
                original = read_bytes(copy, self._file)
                expected = self._install_and_remove(original)
                if original and json.loads(expected or "{}") == json.loads(current.strip() or "{}"):
                    return original
        return None

    def discard(self) -> None:
        for path in filter(Path.exists, (self._copy, self._folder_marker, *self._legacy_copies)):
            remove_file(path)
            remove_empty_parents(path, self._workspace.state_dir)
            remove_unused_state_dir(self._workspace.state_dir)

    def _install_and_remove(self, original: bytes) -> str:
        text = decode_file_text(original, self._file)
        installed = add_kei_entries(self._client, self._file, text, HookCommand())
        return remove_kei_entries(self._client, self._file, installed)
