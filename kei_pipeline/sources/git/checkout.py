"""Ask git how this checkout differs from a teammate's: what it ignores, and what it lacks."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from kei_pipeline.sources.git import find_repository_root, try_git

NOT_CHECKED_OUT = "is a submodule that is not checked out; run `git submodule update --init`"
NOT_IN_SPARSE_CHECKOUT = "is not in this sparse checkout; add it with `git sparse-checkout add`"
_ANY_FILE = "any-file.md"


def is_within(path: str, folders: Collection[str]) -> bool:
    """Return whether a path is one of these paths, or is below one of them."""
    return path in folders or any(str(each) in folders for each in PurePosixPath(path).parents)


def find_ignored_paths(root: Path, paths: Collection[str]) -> set[str]:
    """Return the paths that git ignores and does not track. They need not exist.

    A link counts if it or its target is ignored. If the root itself is ignored, the repository says
    nothing about this workspace, so no path counts.
    """
    if not paths or (top := find_repository_root(root)) is None:
        return set()
    names = {path: _list_names_in_git(root, path) for path in paths}
    # No name may end in a slash, since `folder/*` and a blank CRLF line would match it.
    own_name = f"../{root.name}"
    asked = {name for each in names.values() for name in each}
    request = "".join(f"./{name}\0" for name in (asked if root == top else {own_name, *asked}))
    listed = try_git(root, "check-ignore", "--no-index", "--stdin", "-z", stdin=request) or ""
    matched = {name.removeprefix("./") for name in listed.split("\0")[:-1]}
    if not matched or own_name in matched:
        return set()
    index = _list_index(root)
    tracked, folders = set(index), {name.rpartition("/")[0] for name in index}
    ignored = {name for name in matched if not is_within(name, tracked)}
    ignored -= {f"{folder}/{_ANY_FILE}" for folder in folders}
    return {path for path, each in names.items() if not ignored.isdisjoint(each)}


def _list_names_in_git(root: Path, path: str) -> list[str]:
    """Return the names under which git may ignore a path.

    Git does not follow links, so these are the path's target and the first link on the path. Git
    cannot tell that a missing path is a folder, so a made-up file inside it is added too.
    """
    file, prefix = os.path.normpath(f"{root}/{path}"), os.path.join(root, "")
    files = [os.path.realpath(file)]
    if files[0] != file:
        files += [str(p) for p in (Path(file), *Path(file).parents) if p.is_symlink()][-1:]
    if not os.path.splitext(file)[1] and not os.path.isfile(file):
        files.append(os.path.join(files[0], _ANY_FILE))
    inside = (each.removeprefix(prefix) for each in files if each.startswith(prefix))
    return [] if os.path.isabs(path) else [each.replace(os.sep, "/") for each in inside if each]


def is_tracked(root: Path, path: str) -> bool:
    """Return whether git's index has a path, anything below it, or a submodule that contains it."""
    return any(is_within(each, [path]) or is_within(path, [each]) for each in _list_index(root))


def is_unmerged(root: Path, path: str) -> bool:
    return bool(try_git(root, "ls-files", "--unmerged", "--", f":(literal){path}"))


def find_paths_not_checked_out(root: Path) -> dict[str, str]:
    """Return the submodules and files that the commit has and this checkout lacks, with why."""
    top = find_repository_root(root)
    if top is None:
        return {}
    may_be_sparse = (top / ".git").is_file() or (top / ".git/info/sparse-checkout").exists()
    if not (may_be_sparse or (top / ".gitmodules").exists()):
        return {}
    absent = {}
    entries = _list_index(root, "-t", "--stage")
    for entry in (each for each in entries if not each.startswith("H 100")):  # an ordinary file
        status, _, path = entry.partition("\t")
        if status[2:].startswith("160000") and not os.path.lexists(root / path / ".git"):
            absent[path] = NOT_CHECKED_OUT
        elif status.startswith("S") and not os.path.lexists(root / path):
            absent[path] = NOT_IN_SPARSE_CHECKOUT
    return absent


def _list_index(root: Path, *options: str) -> list[str]:
    return (try_git(root, "ls-files", "-z", *options) or "").split("\0")[:-1]
