"""Find the top folder of a workspace or a repository, and name kei's files in it.

`kei hook` does this on every event, so these functions avoid `pathlib`, which is slow to import.
"""

import os
from collections.abc import Iterator

SETTINGS_FILE = "kei.toml"
GUARDS_FILE = "guards.toml"
BASELINE_FILE = "kei-baseline.json"
REEF_FILE = "reef.json"
BUILD_RECORD_FILE = ".kei-build.toml"
STATE_FOLDER = ".kei"


def walk_up(folder: str) -> Iterator[str]:
    """Yield an absolute path, and then each of its parents."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def find_nearest_with(name: str, start: str) -> str | None:
    """Return the nearest folder, from `start` upwards, that contains an entry with this name."""
    return next((f for f in walk_up(start) if os.path.exists(os.path.join(f, name))), None)


def find_enclosing_root(start: str) -> str | None:
    """Return the nearest folder with a `kei.toml`, or else the root of the git repository."""
    return find_nearest_with(SETTINGS_FILE, start) or find_nearest_with(".git", start)
