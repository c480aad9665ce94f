"""A workspace: its root, its settings, and the paths that kei may read and write.

A cloned repository must not be able to read private files or send text to a server. So the values
in its `kei.toml` are checked against their restrictions, and every path is checked before use.
Flags, environment variables and the user's own settings are trusted.
"""

import os
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from kei_pipeline.errors import KeiError
from kei_pipeline.limits import MAX_FILE_BYTES
from kei_pipeline.notices import ErrorNotice, Notice
from kei_pipeline.roots import SETTINGS_FILE, STATE_FOLDER, find_enclosing_root
from kei_pipeline.settings import (
    DEFAULT_RULE_PATHS,
    SETTING_FIELDS,
    Settings,
    get_setting_restriction,
    parse_settings,
)
from kei_pipeline.text.encoding import check_file_size_limit, decode_file_text
from kei_pipeline.text.tables import find_toml_key_line

ALLOW_PATH_HINT = "to allow it, use --allow, KEI_ALLOW, or `allow` in ~/.config/kei/config.toml"

_ENVIRONMENT_VARIABLES = {
    "KEI_MODEL": "check.model",
    "KEI_EMBED_MODEL": "check.embed_model",
    "KEI_STRONG_MODEL": "models.strong",
    "KEI_FIXER": "models.fixer",
    "KEI_SWEEP_BROKER": "sweep.broker",
    "KEI_SWEEP_DATABASE": "sweep.database",
}


@dataclass(frozen=True)
class Workspace:
    """A project folder and its settings. Use `open_workspace` to get one."""

    root: Path
    """An absolute path, with symbolic links resolved."""
    settings: Settings = field(default_factory=Settings)
    explicit_keys: frozenset[str] = frozenset()
    """The dotted keys that the user has set. The other settings have their defaults."""
    allowed: tuple[Path, ...] = ()
    """Files and folders outside the root that the user has allowed kei to use."""
    warnings: tuple[Notice, ...] = ()
    """One warning per value of `kei.toml` that was ignored."""

    @property
    def store_path(self) -> Path:
        return self.locate(self.settings.store)

    @property
    def state_dir(self) -> Path:
        """The folder for what kei can generate again: the mirror, reports and Dagster's home."""
        return self.locate(STATE_FOLDER)

    @property
    def discovers_rules(self) -> bool:
        """Whether kei searches for rule files, because no setting or flag lists them."""
        return (
            "sources.rules" not in self.explicit_keys and self.settings.rules == DEFAULT_RULE_PATHS
        )

    def with_settings(self, **changes: Any) -> "Workspace":
        """Return a copy with settings overridden by flags. A value of None changes nothing."""
        overrides = {name: value for name, value in changes.items() if value is not None}
        return replace(self, settings=replace(self.settings, **overrides))

    def with_allowed_paths(self, *paths: Path) -> "Workspace":
        """Return a copy that may also use these paths. They must come from the user."""
        return replace(self, allowed=(*self.allowed, *map(real_path, paths)))

    def absolute(self, path: str | Path) -> Path:
        """Make a path absolute, starting from the root or from `~`. Links are not followed."""
        normalized = Path(os.path.normpath(self.root / os.path.expanduser(path)))
        return _match_folder_case(normalized, self.root)

    def relative(self, path: Path) -> str:
        """Return a path as kei stores and prints it: with `/`, and absolute if outside the root."""
        text, root = _match_folder_case(path, self.root).as_posix(), self.root.as_posix()
        return "." if text == root else text.removeprefix(root.rstrip("/") + "/")

    @staticmethod
    def is_outside_root(stored_path: str) -> bool:
        """Return whether a result of `relative` is outside the root, as `/a` and `C:/a` are."""
        has_drive = stored_path[1:2] == ":" and PureWindowsPath(stored_path).is_absolute()
        return has_drive or stored_path.startswith("/")

    def contains(self, path: Path) -> bool:
        """Return whether an absolute path is inside the root. Links are not followed."""
        return _is_inside_folder(path, self.root)

    def permits(self, path: Path) -> bool:
        """Return whether a path, with links followed, is inside the root or an allowed path."""
        target = real_path(path)
        return any(_is_inside_folder(target, folder) for folder in (self.root, *self.allowed))

    def locate(self, path: str | Path) -> Path:
        """Make a path absolute, and raise `KeiError` if the workspace does not permit it."""
        absolute = self.absolute(path)
        if not self.permits(absolute):
            message = f"leads outside the workspace; {ALLOW_PATH_HINT}"
            raise KeiError(message, self.relative(absolute))
        return absolute


def open_workspace(root: str | Path | None = None, allow: Iterable[str | Path] = ()) -> Workspace:
    """Find a workspace and read its settings.

    Environment variables override `kei.toml`, which overrides the user's own settings.
    """
    user_file = user_settings_path()
    user_values = parse_settings(_read_settings_file(user_file, str(user_file)), str(user_file))
    for key in user_values:
        if get_setting_restriction(key) == "project_only":
            raise KeiError(f"[[{key}]] belongs in a project's {SETTINGS_FILE}", str(user_file))
    workspace = Workspace(find_workspace_root(root))
    workspace = workspace.with_allowed_paths(*_collect_allowed_paths(workspace, user_values, allow))
    project_values, warnings = _load_project_settings(workspace, user_values)

    values = user_values | project_values | _read_env_settings()
    settings = Settings(**{SETTING_FIELDS[key].name: value for key, value in values.items()})
    return replace(
        workspace, settings=settings, explicit_keys=frozenset(values), warnings=tuple(warnings)
    )


def find_workspace_root(path: str | Path | None = None) -> Path:
    """Return the root of the workspace.

    It is the first of: `path`, `KEI_ROOT`, the nearest folder with a `kei.toml`, the root of the
    git repository, and the current folder.
    """
    if requested := path or os.environ.get("KEI_ROOT"):
        root = real_path(Path(requested).expanduser())
        if not root.is_dir():
            raise KeiError("no such folder", str(requested))
        # Git reports paths as they are spelled on disk, and only macOS's realpath does not.
        return match_disk_case(root) if sys.platform == "darwin" else root
    current = real_path(Path.cwd())
    return Path(find_enclosing_root(str(current)) or current)


def user_settings_path() -> Path:
    config_home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config_home, "kei", "config.toml")


def user_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kei")


def real_path(path: str | Path) -> Path:
    """Resolve symbolic links. Unlike `Path.resolve`, this does not fail on a loop of links."""
    return Path(os.path.realpath(path))


def match_disk_case(path: Path) -> Path:
    """Return an absolute path with each name in the case that it has on disk."""
    result = Path(path.anchor)
    for name in path.parts[1:]:
        entries = []
        with suppress(OSError):  # a parent folder need not be readable
            entries = os.listdir(result)
        same_name = (entry for entry in entries if _fold_case(entry) == _fold_case(name))
        result /= name if name in entries else next(same_name, name)
    return result


def _is_inside_folder(path: Path, folder: Path) -> bool:
    return _match_folder_case(path, folder).is_relative_to(folder)


def _match_folder_case(path: Path, folder: Path) -> Path:
    """If a path starts with a folder in a different case, spell that part as the folder does.

    macOS and Windows usually ignore case, so `/users/me` can be `/Users/me`. On other file systems
    they are two folders, so the file system is asked.
    """
    depth = len(folder.parts)
    prefix = path.parts[:depth]
    if prefix == folder.parts or [*map(_fold_case, prefix)] != [*map(_fold_case, folder.parts)]:
        return path
    with suppress(OSError):
        if os.path.samefile(os.path.join(*prefix), folder):
            return folder.joinpath(*path.parts[depth:])
    return path


def _fold_case(name: str) -> str:
    """Return a file name as macOS compares it: regardless of case and of how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


def _read_settings_file(file: Path, display_path: str) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return decode_file_text(
            check_file_size_limit(stream.read(MAX_FILE_BYTES + 1), display_path), display_path
        )


def _read_env_settings() -> dict[str, Any]:
    values: dict[str, Any] = {
        key: value for name, key in _ENVIRONMENT_VARIABLES.items() if (value := os.getenv(name))
    }
    if hosts := os.getenv("KEI_OLLAMA_HOSTS") or os.getenv("OLLAMA_HOST"):
        values["models.hosts"] = tuple(host.strip() for host in hosts.split(",") if host.strip())
    return values


def _collect_allowed_paths(
    workspace: Workspace, user_values: dict[str, Any], from_flags: Iterable[str | Path]
) -> list[Path]:
    """Return the paths that the user has allowed, or has named in their own settings."""
    from_environment = os.getenv("KEI_ALLOW", "").split(os.pathsep)
    explicit = [*from_flags, *from_environment, *user_values.get("allow", ())]
    paths = [Path(path).expanduser() for path in explicit if path]
    for key, value in user_values.items():
        if get_setting_restriction(key) == "inside_workspace":
            # A relative path does not count: the repository decides where its links lead.
            expanded = map(os.path.expanduser, _as_tuple(value))
            paths += [workspace.absolute(path) for path in expanded if os.path.isabs(path)]
    return paths


def _load_project_settings(
    workspace: Workspace, user_values: dict[str, Any]
) -> tuple[dict[str, Any], list[Notice]]:
    """Return the values of `kei.toml` that it may set, and a warning for each other value."""
    text = _read_settings_file(workspace.locate(SETTINGS_FILE), SETTINGS_FILE)
    accepted, warnings = {}, []
    for key, value in parse_settings(text, SETTINGS_FILE).items():
        is_unrestricted = get_setting_restriction(key) in ("none", "project_only")
        if is_unrestricted or value == user_values.get(key):
            accepted[key] = value
            continue
        reasons = {
            item: _explain_rejected_setting(workspace, key, item) for item in _as_tuple(value)
        }
        line = find_toml_key_line(text, key.rpartition(".")[2])
        drops_rules = key in ("sources.rules", "sources.extra_rules", "check.emails")
        notice = ErrorNotice if drops_rules else Notice
        warnings += [
            notice(SETTINGS_FILE, line, f"{key}: '{item}' is ignored: {reason}")
            for item, reason in reasons.items()
            if reason
        ]
        if not any(reasons.values()):
            accepted[key] = value
        elif isinstance(value, tuple) and get_setting_restriction(key) == "inside_workspace":
            accepted[key] = tuple(item for item in value if not reasons[item])
    return accepted, warnings


def _explain_rejected_setting(workspace: Workspace, key: str, value: str) -> str | None:
    """Return why `kei.toml` may not set a restricted key to this value, or None if it may."""
    is_model = get_setting_restriction(key) == "local_model"
    if "\0" in value:
        return "it contains a NUL character"
    if get_setting_restriction(key) == "inside_workspace" or (
        is_model and value.startswith("folder:")
    ):
        path = workspace.absolute(value.removeprefix("folder:") if is_model else value)
        if workspace.permits(path):
            return None
        return f"it is outside the workspace; {ALLOW_PATH_HINT}"
    if is_model and _is_local_model(value):
        return None
    return "only a flag, an environment variable or ~/.config/kei/config.toml can set this"


def _is_local_model(name: str) -> bool:
    name = name.strip().lower()
    hosted = ("anthropic:", "openai:", "gemini:", "google:")
    is_external = name.startswith((*hosted, "client:", "command:"))
    return not is_external and not name.endswith((":cloud", "-cloud"))


def _as_tuple(value: str | tuple[str, ...] | dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    if isinstance(value, dict):
        return tuple(item for items in value.values() for item in items)
    return (value,) if isinstance(value, str) else value
