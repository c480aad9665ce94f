"""Recognize and rewrite a shell line that runs `kei hook`, keeping what the user added to it."""

import re
from typing import NamedTuple

from kei_pipeline.app.install.clients import Client

_COMMAND = re.compile(
    r"""
    (?P<launcher> .*? (?<![\w.-]) kei (?:_pipeline|-decompose)? (?:\.exe)? ["']?
                  (?: \s+ -\S+ (?: \s+ (?>(?: "[^"]*" | '[^']*' | [^\s"'-] )+) )? )* )
    \s+ hook
    (?P<flags> (?>(?: \s+ --[\w-]+ (?: (?:=|\s+) [a-z]+ )? )*) )
    (?P<ending> \s* (?: (?: [;&|<>)}"'\#] | \d> ) .* )? )
    """,
    re.VERBOSE | re.DOTALL,
)
_MANAGED_FLAGS = re.compile(r"\s+--(?:fail-on|client)[=\s]+\w+")
_REDIRECTION = re.compile(r"[\d&]?>+&?\s*[^\s;&|]+")
_SEPARATOR = re.compile(r"[;&|\n]+")
_SETUP_OR_EXIT = re.compile(
    r"""[\s"'(){}!]*(?:(?:cd|command|which|type|test|\[+|source|\.|export|true|:|exit)(?!\w).*)?"""
)
_IGNORES_FAILURE = re.compile(r"""(?:\|\||;)\s*(?:true|:|exit 0)[\s"';)}]*$""")
_PORTABLE_LAUNCHER = re.compile(r"[\w-]+(?: [\w.@=-]+)*")


class HookCommand(NamedTuple):
    """`uv run kei hook --no-model; exit 0` has a launcher, one flag and an ending."""

    launcher: str = "kei"
    flags: str = ""
    ending: str = ""

    @classmethod
    def parse(cls, line: object) -> "HookCommand | None":
        match = _COMMAND.fullmatch(line) if isinstance(line, str) else None
        return cls(*match.groups()) if match else None

    def __str__(self) -> str:
        return f"{self.launcher} hook{self.flags}{self.ending}"

    @property
    def denies(self) -> bool:
        return "--fail-on" in self.flags

    @property
    def runs_only_kei(self) -> bool:
        """Whether the line does nothing else, as `cd app && kei hook` and not `lint; kei hook`."""
        *before, _ = _SEPARATOR.split(_REDIRECTION.sub("", self.launcher))
        after = _SEPARATOR.split(_REDIRECTION.sub("", self.ending))
        return all(map(_SETUP_OR_EXIT.fullmatch, before + after))

    @property
    def portable_launcher(self) -> list[str]:
        """The launcher's words, or plain `kei` if they need a shell or name a path."""
        return self.launcher.split() if _PORTABLE_LAUNCHER.fullmatch(self.launcher) else ["kei"]

    def configure(self, client: Client, *, deny: bool) -> "HookCommand":
        """Return the command with the flags and ending that `kei install` is responsible for."""
        flags, ending = _MANAGED_FLAGS.sub("", self.flags), self.ending
        if deny:
            flags = " --fail-on guard" + flags
        if client.needs_client_flag:
            flags += f" --client {client.name}"
        if sorted(flags.split()) == sorted(self.flags.split()):
            flags = self.flags  # in the user's order
        if client.forces_exit_zero and self.runs_only_kei and not _IGNORES_FAILURE.search(ending):
            ending = ending.rstrip("; \n") + "; exit 0"  # valid in POSIX shells and PowerShell
        return HookCommand(self.launcher, flags, ending)
