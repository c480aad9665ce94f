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
LOCK_FILE = "kei.lock"
SHARED_FOLDER = "kei-extends"
STATE_FOLDER = ".kei"


def get_shared_rulebook_name(path: str) -> str:
    """Return the shared rulebook that a path from the root was copied from, or ""."""
    folder, _, rest = path.partition("/")
    return rest.partition("/")[0] if folder == SHARED_FOLDER else ""


def strip_shared_folder(path: str) -> str:
    """Return the path that a copied file has in its shared rulebook, or any other path as it is."""
    return path.removeprefix(f"{SHARED_FOLDER}/{get_shared_rulebook_name(path)}/")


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
