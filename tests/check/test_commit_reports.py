from kei_pipeline.check.checker import CheckOptions
from kei_pipeline.check.commit_reports import check_new_commits
from kei_pipeline.rulebook.open_store import open_synced_store, open_workspace_store


def test_each_new_commit_gets_one_report(reef):
    def run():
        with open_synced_store(reef.workspace) as (store, _):
            return check_new_commits(store, reef.workspace, CheckOptions(model=False), limit=2)

    reef.write("auth/session.py", "breakpoint()\n")
    sha = reef.commit("Round each refund")
    first = run()
    report = first.added[0]
    assert (first.total, report.sha, report.paths) == (2, sha, ("auth/session.py",))
    assert (report.verdict, report.intent, report.landed) == ("off_lane", "billing", "auth")
    assert [rule.partition("#")[0] for rule in report.broken] == ["team::debugging"]
    assert (run().added, run().version) == ((), first.version)
    reef.commit("Do nothing")
    assert [report.subject for report in run().added] == ["Do nothing"]
    with open_workspace_store(reef.workspace) as store:
        assert store.fetch_value("SELECT y * 100 + x FROM lanes WHERE domain = 'auth'") == 204
        assert store.fetch_value("SELECT count(*) FROM reports WHERE path = 'auth/session.py'") == 0
        assert store.fetch_value("SELECT path FROM findings") == "auth/session.py"
