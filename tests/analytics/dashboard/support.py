from kei_pipeline.check.checker import CheckOptions
from kei_pipeline.check.commit_reports import check_new_commits
from kei_pipeline.rulebook.open_store import open_synced_store

PAGE = ".kei/dashboard.html"


def check_commits(project):
    """Save a report for each new commit, as `kei run` does."""
    with open_synced_store(project.workspace) as (store, _):
        check_new_commits(store, project.workspace, CheckOptions(model=False))
