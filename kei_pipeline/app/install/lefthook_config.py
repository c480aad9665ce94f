"""The commands in lefthook's configuration that run kei's scripts.

The commands only name a script, because lefthook does not escape a command for Windows.
"""

import json
import os
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kei_pipeline.app.install.yaml_edit import add_key, remove_key
from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import write_user_file
from kei_pipeline.sources.read_file import read_text

# In the order in which lefthook looks for them.
_FILE_NAMES = [
    f"{prefix}{stem}.{extension}"
    for stem in ("lefthook", "lefthook-local")
    for extension in ("yml", "yaml", "json", "jsonc", "toml")
    for prefix in ("", ".", ".config/")
]
_JSON_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/|\t', re.DOTALL)


def find_lefthook_config(top: Path) -> Path | None:
    names = [override] if (override := os.getenv("LEFTHOOK_CONFIG")) else _FILE_NAMES
    return next((top / name for name in names if (top / name).is_file()), None)


def lefthook_script_path(hook: str) -> str:
    return f".lefthook/{hook}/kei.sh"


@dataclass
class LefthookConfig:
    """A configuration file. Edits are kept in memory until `save`."""

    path: Path
    name: str
    """What messages call the file."""
    text: str
    is_edited: bool = False

    @classmethod
    def load(cls, path: Path, name: str) -> "LefthookConfig":
        return cls(path, name, read_text(path, name).replace("\r\n", "\n"))

    def save(self) -> bool:
        return self.is_edited and write_user_file(self.path, self.text)

    def defines(self, hook: str) -> bool:
        return hook in self._parse(self.text)

    def runs_kei(self, hook: str) -> bool:
        """Return whether the hook names kei's script, in whichever form the team prefers."""
        return lefthook_script_path(hook) in json.dumps(self._parse(self.text).get(hook))

    def add_command(self, hook: str) -> None:
        if self.runs_kei(hook):
            return
        run = f"sh {lefthook_script_path(hook)}" + (' "{1}"' if hook == "commit-msg" else "")
        expected = self._parse(self.text)
        commands = self._find_commands(expected, hook)
        if "kei" in commands:
            message = f"{hook} already has a command named kei; remove or rename it, and try again"
            raise KeiError(message, self.name)
        commands["kei"] = {"run": run}
        if self.path.suffix == ".toml":
            edited = f"{self.text}\n[{hook}.commands.kei]\nrun = '{run}'\n"
        else:
            keys = (hook, "commands", "kei")
            edited = add_key(self.text, self._as_yaml(self.text), keys, {"run": run})
        self._accept(edited, expected, f"add a command to {hook} that runs `{run}`")

    def remove_command(self, hook: str) -> None:
        if not self.runs_kei(hook):
            return
        expected = self._parse(self.text)
        advice = f"remove the command that runs {lefthook_script_path(hook)}"
        if self._find_commands(expected, hook).pop("kei", None) is None:
            raise self._make_edit_error(advice)
        if self.path.suffix == ".toml":
            table = rf"\n?^\[{hook}\.commands\.kei\]\n(?:[ \t]*\w.*\n?)*"
            edited = re.sub(table, "", self.text, flags=re.MULTILINE)
        else:
            edited = remove_key(self.text, self._as_yaml(self.text), (hook, "commands", "kei"))
        self._accept(edited, expected, advice)

    def _find_commands(self, settings: dict[str, Any], hook: str) -> dict[str, Any]:
        """Return a hook's commands. If it has none, add an empty mapping to `settings`."""
        for key in (hook, "commands"):
            settings[key] = settings.get(key) or {}
            settings = settings[key]
            if not isinstance(settings, dict):
                raise KeiError(f"{hook} and its commands must be mappings", self.name)
        return settings

    def _accept(self, edited: str, expected: dict[str, Any], advice: str) -> None:
        """Keep an edit only if it changed nothing else."""
        with suppress(KeiError):
            if _drop_empty(self._parse(edited)) == _drop_empty(expected):
                self.text, self.is_edited = edited, True
                return
        raise self._make_edit_error(advice)

    def _make_edit_error(self, advice: str) -> KeiError:
        message = f"cannot be edited without changing its other settings; {advice}, and try again"
        return KeiError(message, self.name)

    def _as_yaml(self, text: str) -> str:
        """Replace JSON's comments and tabs with spaces."""
        if self.path.suffix not in (".json", ".jsonc"):
            return text
        return _JSON_STRING_OR_COMMENT.sub(lambda m: m[1] or re.sub(".", " ", m[0]), text)

    def _parse(self, text: str) -> dict[str, Any]:
        try:
            is_toml = self.path.suffix == ".toml"
            parsed = tomllib.loads(text) if is_toml else yaml.safe_load(self._as_yaml(text))
            # This copies the values that YAML's aliases share.
            settings = json.loads(json.dumps(parsed or {}, default=str))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise KeiError(f"cannot be parsed: {error.problem}", self.name, line) from None
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            raise KeiError(f"cannot be parsed: {error}", self.name) from None
        if not isinstance(settings, dict):
            raise KeiError("must be a mapping of hooks and settings", self.name)
        return settings


def _drop_empty(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    pairs = ((key, _drop_empty(item)) for key, item in value.items())
    return {key: item for key, item in pairs if item not in (None, {})}
