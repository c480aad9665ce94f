"""Open a workspace's store, as it is or after a sync."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from kei_pipeline.notices import Notice
from kei_pipeline.outputs.filesystem import make_state_dir
from kei_pipeline.store import Store, open_store
from kei_pipeline.workspace import Workspace


def open_workspace_store(
    workspace: Workspace, *, scratch: bool = False
) -> AbstractContextManager[Store]:
    """Open the store as it is, creating it if needed. `scratch` opens a temporary copy."""
    path = workspace.store_path
    if not scratch and not path.exists() and path.parent == workspace.state_dir:
        make_state_dir(path.parent)
    return open_store(path, scratch=scratch)


@contextmanager
def open_last_built_rulebook(workspace: Workspace) -> Iterator[Store]:
    """Open the rulebook of the last build, for look-ups. Sync first only if there was none."""
    with open_workspace_store(workspace) as store:
        if not get_rulebook_version(store):
            _sync_rulebook_store(store, workspace)
        yield store


@contextmanager
def open_synced_store(workspace: Workspace) -> Iterator[tuple[Store, tuple[Notice, ...]]]:
    """Sync, then yield the store and the warnings about the sources. Checks use this."""
    with open_workspace_store(workspace) as store:
        yield store, _sync_rulebook_store(store, workspace)


def get_rulebook_version(store: Store) -> str:
    """Return a digest of the stored sources, as the cache key for what is derived from them."""
    return store.get_meta("sources")


def _sync_rulebook_store(store: Store, workspace: Workspace) -> tuple[Notice, ...]:
    from kei_pipeline.rulebook.sync import sync_rulebook  # look-ups seldom need the readers

    return sync_rulebook(store, workspace).warnings
