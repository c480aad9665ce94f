"""Fetch one folder of another repository. This is the only code that uses a remote."""

import os
from pathlib import Path

from kei_pipeline.errors import KeiError
from kei_pipeline.outputs.filesystem import write_file
from kei_pipeline.sources.git import run_git, try_git

# Others, such as `ext::`, name a program to run.
_PROTOCOLS = ("https", "http", "ssh", "git", "file")
_PROTOCOL_SETTINGS = ("protocol.allow=never", *(f"protocol.{p}.allow=always" for p in _PROTOCOLS))
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_NO_CONVERSIONS = "* -filter -ident -text -working-tree-encoding\n"


def fetch_folder(root: Path, address: str, revision: str, folder: str, clone: Path) -> str:
    """Clone a repository, check out one folder at a revision, and return its commit.

    A relative address starts at `root`. No hook, filter or submodule is run or fetched.
    """
    if name := next(filter(os.environ.__contains__, _REPOSITORY_VARIABLES), None):
        raise KeiError(f"{name} is set, so git would change the wrong repository; unset it")
    options = ("--quiet", "--no-checkout", "--no-recurse-submodules", "--template=", "-o", "origin")
    try:
        location = os.path.expanduser(address)
        run_git(root, "clone", *options, "--", location, str(clone), settings=_PROTOCOL_SETTINGS)
    except KeiError as error:
        raise KeiError(f"cannot fetch {address}: {error.message}") from None
    commit = _resolve_revision(clone, revision)
    if not commit:
        raise KeiError(f"{address} has no branch, tag or commit '{revision}'")
    if try_git(clone, "cat-file", "-t", f"{commit}:{'' if folder == '.' else folder}") != "tree\n":
        raise KeiError(f"{address} has no folder '{folder}' at {revision}")
    write_file(clone / ".git/info/attributes", _NO_CONVERSIONS)
    write_file(clone / ".git/HEAD", f"{commit}\n")
    run_git(clone, "read-tree", commit)
    paths = os.fsdecode(
        run_git(clone, "ls-files", "-z", "--", f":(literal){folder}", ".gitmodules")
    )
    run_git(clone, "checkout-index", "-z", "--stdin", stdin=paths)
    return commit


def _resolve_revision(clone: Path, revision: str) -> str:
    names = (f"refs/tags/{revision}", f"origin/{revision.removeprefix('refs/heads/')}", revision)
    options = ("--verify", "--quiet", "--end-of-options")
    commits = (try_git(clone, "rev-parse", *options, f"{name}^{{commit}}") for name in names)
    return next(filter(None, commits), "").strip()
