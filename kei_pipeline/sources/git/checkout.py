"""Ask git how this checkout differs from a teammate's: what it ignores, and what it lacks."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from kei_pipeline.sources.git import find_repository_root, try_git

NOT_CHECKED_OUT = "is a submodule that is not checked out; run `git submodule update --init`"
NOT_IN_SPARSE_CHECKOUT = "is not in this sparse checkout; add it with `git sparse-checkout add`"


def is_within(path: str, folders: Collection[str]) -> bool:
    """Return whether a path is one of these paths, or is below one of them."""
    return path in folders or any(str(each) in folders for each in PurePosixPath(path).parents)


def find_ignored_paths(root: Path, paths: Collection[str]) -> set[str]:
    """Return the paths that git ignores and does not track. They need not exist.

    A link counts if it or its target is ignored. If the root itself is ignored, the repository says
    nothing about this workspace, so no path counts.
    """
    if not paths or find_repository_root(root) is None:
        return set()
    names = {path: _list_names_in_git(root, path) for path in paths}
    request = "".join(f"./{name}\0" for name in {"", *(n for each in names.values() for n in each)})
    listed = try_git(root, "check-ignore", "--no-index", "--stdin", "-z", stdin=request) or ""
    matched = {name.removeprefix("./") for name in listed.split("\0")[:-1]}
    if not matched or ("" in matched and not (root / ".git").exists()):
        return set()
    tracked = set(_list_index(root))
    ignored = {name for name in matched if not is_within(name, tracked)}
    return {path for path, each in names.items() if not ignored.isdisjoint(each)}


def _list_names_in_git(root: Path, path: str) -> list[str]:
    """Git does not follow links. So it knows the first link on a path, and the path's target."""
    file = os.path.normpath(f"{root}/{path}")
    files = [os.path.realpath(file)]
    if files[0] != file:
        files += [str(p) for p in (Path(file), *Path(file).parents) if p.is_symlink()][-1:]
    inside = [Path(each).relative_to(root) for each in files if Path(each).is_relative_to(root)]
    return [] if os.path.isabs(path) else [each.as_posix() for each in inside if each.name]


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
    for entry in _list_index(root, "-t", "--stage"):
        status, _, path = entry.partition("\t")
        if status[2:].startswith("160000") and not os.path.lexists(root / path / ".git"):
            absent[path] = NOT_CHECKED_OUT
        elif status.startswith("S") and not os.path.lexists(root / path):
            absent[path] = NOT_IN_SPARSE_CHECKOUT
    return absent


def _list_index(root: Path, *options: str) -> list[str]:
    return (try_git(root, "ls-files", "-z", *options) or "").split("\0")[:-1]
