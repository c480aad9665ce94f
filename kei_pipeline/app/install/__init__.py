"""Add kei to the configuration of coding clients and git, and remove it again."""

from typing import NamedTuple

from kei_pipeline.notices import Notice


class InstallResult(NamedTuple):
    changed: tuple[str, ...]
    """The files that were written or removed. It is empty if there was nothing to do."""
    warnings: tuple[Notice, ...] = ()
    trust_steps: tuple[str, ...] = ()
    """What each user must do before the client runs kei."""
