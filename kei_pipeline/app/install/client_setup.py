"""Install kei's hooks and MCP server in a coding client's project files, and remove them again.

Every file is parsed before any is written, so that an error in one changes nothing.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from kei_pipeline.app.install import InstallResult
from kei_pipeline.app.install.backups import Backup
from kei_pipeline.app.install.client_files import (
    add_kei_entries,
    has_kei_entries,
    parse_client_json,
    remove_kei_entries,
)
from kei_pipeline.app.install.clients import CLIENTS, SHARED_MCP_CONFIG, Client
from kei_pipeline.app.install.hook_command import HookCommand
from kei_pipeline.app.install.hook_entries import HookEntry, choose_hook_command, find_hook_entries
from kei_pipeline.errors import KeiError
from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import (
    remove_empty_parents,
    remove_file,
    write_file,
    write_user_file,
)
from kei_pipeline.roots import find_enclosing_root
from kei_pipeline.sources.git import find_repository_root, try_git
from kei_pipeline.sources.read_file import read_text_or_empty
from kei_pipeline.workspace import Workspace, real_path


class InstalledClient(NamedTuple):
    client: str
    title: str
    path: str
    mode: Literal["deny", "advise"]


def install_client(workspace: Workspace, name: str, *, deny: bool = False) -> InstallResult:
    """Add kei's entries, or update them. With `deny`, the hooks stop what a guard finds."""
    client = _resolve_client(workspace, name)
    _require_own_hooks_file(workspace, client)
    before = {file: _read(workspace, file) for file in client.files}
    hooks = _find_hooks(workspace, client)
    command = choose_hook_command(hooks).configure(client, deny=deny)
    after = {file: add_kei_entries(client, file, text, command) for file, text in before.items()}
    changed = tuple(file for file in client.files if after[file] != before[file])
    if changed and not any(_was_written_by_install(hook.command, client) for hook in hooks):
        for file in _list_unshared_files(workspace, client):
            backup = Backup(workspace, client, file)
            if backup.load_if_unedited(before[file]) is None:
                backup.save()
    for file in changed:
        write_user_file(workspace.locate(file), after[file])
    ignored = (
        Notice(file, None, "git ignores this file, so each clone needs its own `kei install`")
        for file in changed
        if try_git(workspace.root, "check-ignore", file)
    )
    warnings = (*_check_setup(workspace, client, command), *ignored)
    return InstallResult(changed, warnings, client.trust_steps)


def uninstall_client(workspace: Workspace, name: str) -> InstallResult:
    """Restore each file from its backup. If it has been edited since, remove only kei's entries."""
    client = _resolve_client(workspace, name)
    _require_own_hooks_file(workspace, client)
    before = {file: _read(workspace, file) for file in _list_unshared_files(workspace, client)}
    after = {file: remove_kei_entries(client, file, text) for file, text in before.items()}
    changed, warnings = [], []
    for file in before:
        path, backup = workspace.locate(file), Backup(workspace, client, file)
        if after[file] != before[file]:
            original = backup.load_if_unedited(before[file])
            if _restore_file(path, original, after[file]):
                changed.append(file)
            if not backup.folder_existed:
                remove_empty_parents(path, workspace.root)
        backup.discard()
        if has_kei_entries(client, file, _read(workspace, file)):
            message = "still has an entry for kei that was written by hand; remove it yourself"
            warnings.append(Notice(file, None, message))
    return InstallResult(tuple(changed), tuple(warnings))


def list_installed_clients(workspace: Workspace) -> list[InstalledClient]:
    """List the clients whose project files run `kei hook`. An invalid file runs nothing."""
    installed = []
    for client in CLIENTS.values():
        with suppress(KeiError):
            if hooks := _find_hooks(workspace, client):
                mode: Literal["deny", "advise"] = "deny" if _denies(hooks) else "advise"
                installed.append(
                    InstalledClient(client.name, client.title, client.hooks_file, mode)
                )
    return installed


def diagnose_client_setup(workspace: Workspace) -> Iterator[Notice]:
    """Report invalid hooks files, and installations that are incomplete or cannot work."""
    for name in CLIENTS:
        try:
            yield from _diagnose_client(workspace, _resolve_client(workspace, name))
        except KeiError as error:
            yield Notice.from_error(error)


def _diagnose_client(workspace: Workspace, client: Client) -> Iterator[Notice]:
    if not (hooks := _find_hooks(workspace, client)):
        return
    command = choose_hook_command(hooks).configure(client, deny=_denies(hooks))
    for file in client.files:
        text = _read(workspace, file)
        if add_kei_entries(client, file, text, command) != text:
            fix = f"kei install {client.name}{' --fail-on guard' if command.denies else ''}"
            yield Notice(file, None, f"kei's entries are missing or outdated; run `{fix}`")
    yield from _check_setup(workspace, client, command)


def _check_setup(workspace: Workspace, client: Client, command: HookCommand) -> Iterator[Notice]:
    """Report what would keep the client from running kei, or kei from finding the workspace."""
    if command.launcher == "kei" and not shutil.which("kei"):
        yield Notice(None, None, f"`kei` is not on PATH, so {client.title} will not find it")
    if find_enclosing_root(str(workspace.root)) != str(workspace.root):
        message = "without a kei.toml, kei may not find this workspace; run `kei init`"
        yield Notice(None, None, message)
    top = find_repository_root(workspace.root)
    if client.reads_only_repository_root and top not in (None, workspace.root):
        message = (
            f"{client.title} reads hooks only at the top of the repository; install them there"
        )
        yield Notice(client.hooks_file, None, message)


def _resolve_client(workspace: Workspace, name: str) -> Client:
    """If the client's MCP file is a link to `.mcp.json`, use the entry that suits all readers."""
    client = CLIENTS[name]
    target, shared = (real_path(workspace.root / c.file) for c in (client.mcp, SHARED_MCP_CONFIG))
    return client._replace(mcp=SHARED_MCP_CONFIG) if target == shared else client


def _require_own_hooks_file(workspace: Workspace, client: Client) -> None:
    """Raise `KeiError` unless the client can have a hooks file of its own in this workspace."""
    if workspace.root == real_path(Path.home() / f".{client.name}"):
        message = f"is not a project; run this in the folder where you start {client.title}"
        raise KeiError(message, f"~/.{client.name}")
    path = workspace.locate(client.hooks_file)
    if path.parent.is_file():
        raise KeiError(
            "is a file, but must be a folder; remove it", workspace.relative(path.parent)
        )
    for other in CLIENTS.values():
        if other.name != client.name and real_path(path) == workspace.root / other.hooks_file:
            message = f"links to {other.hooks_file}, but each client needs its own command; copy it"
            raise KeiError(message, client.hooks_file)


def _read(workspace: Workspace, file: str) -> str:
    return read_text_or_empty(workspace.locate(file), file)


def _find_hooks(workspace: Workspace, client: Client) -> list[HookEntry]:
    file = client.hooks_file
    return find_hook_entries(parse_client_json(client, file, _read(workspace, file)), client)


def _denies(hooks: list[HookEntry]) -> bool:
    return any(hook.command.denies for hook in hooks)


def _was_written_by_install(command: HookCommand, client: Client) -> bool:
    """Return whether a file with this command is past the state that a backup should hold."""
    is_current = command == command.configure(client, deny=command.denies)
    return command.runs_only_kei and (is_current or command.launcher == "kei")


def _list_unshared_files(workspace: Workspace, client: Client) -> list[str]:
    """List the client's files, except those that another installed client also uses."""
    others = {installed.client for installed in list_installed_clients(workspace)} - {client.name}
    shared = {file for name in others for file in _resolve_client(workspace, name).files}
    return [file for file in client.files if file not in shared]


def _restore_file(path: Path, original: bytes | None, remainder: str) -> bool:
    """Write the original bytes, or else what remains without kei. Return whether it changed."""
    if original is not None:
        return write_file(real_path(path), original)
    if remainder:
        return write_user_file(path, remainder)
    if path.is_symlink():
        return write_user_file(path, "{}\n" if path.suffix == ".json" else "")
    remove_file(path)
    return True
