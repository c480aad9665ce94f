"""Warnings for the user.

`Notice` is not in `records`, because it is a dataclass, and most hook events must not import those.
"""

from dataclasses import dataclass

from kei_pipeline.errors import KeiError, prefix_with_file_and_line


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning for the user, with its location in their files."""

    path: str | None
    line: int | None
    message: str

    @classmethod
    def from_error(cls, error: KeiError) -> "Notice":
        return cls(error.path, error.line, error.message)

    def __str__(self) -> str:
        return prefix_with_file_and_line(self.message, self.path, self.line)


@dataclass(frozen=True, slots=True)
class ErrorNotice(Notice):
    """A warning that some rules or guards are not in force. It fails `--fail-on guard`."""
