"""A store written by any earlier release opens without loss of data."""

import lzma
import shutil
import sqlite3
from contextlib import closing

import pytest

from kei_pipeline import __version__
from kei_pipeline.store import migrate
from tests.releases.stores import FOLDER, write_sources

IRREPLACEABLE = ("blocks", "bodies", "aliases", "reports", "findings", "feedback")


@pytest.fixture(params=sorted(FOLDER.glob("store-*.sqlite.xz")), ids=lambda file: file.name)
def old(request, project):
    project.write(".kei/substrate.sqlite", lzma.decompress(request.param.read_bytes()))
    return write_sources(project)


def rows(store, columns=None):
    """Each irreplaceable table's rows, in the given columns or else in all."""
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        listed = "SELECT name FROM pragma_table_info(?)"
        columns = columns or {t: [c for (c,) in db.execute(listed, [t])] for t in IRREPLACEABLE}
        held = {t: set(db.execute(f"SELECT {', '.join(c)} FROM {t}")) for t, c in columns.items()}
    return held, columns


def test_this_release_has_a_fixture():
    assert (FOLDER / f"store-{__version__}.sqlite.xz").exists()


def test_every_row_is_kept_and_still_means_the_same(old):
    before, columns = rows(old.workspace.store_path)
    assert all(before.values())
    assert old.json("build")["fragments"]["unchanged"] == 1
    after, _ = rows(old.workspace.store_path, columns)
    assert all(before[table] <= after[table] for table in IRREPLACEABLE)

    assert '"just"' in old.json("show", "voice::words")["history"][0]["body"]
    assert old.json("show", "voice::gone")["superseded_by"] == "retired"
    ((former_id, _),) = before["aliases"]
    assert '"simply"' in old.json("show", former_id)["statement"]
    checked = old.json("check", "docs/page.md", "--no-model")
    assert ([f["line"] for f in checked["findings"]], checked["silenced"]["feedback"]) == ([1], 1)
    tracked = old.json("sql", "SELECT finding FROM finding_history WHERE is_open")
    assert [row["finding"] for row in tracked] == [f["id"] for f in checked["findings"]]


def test_a_migration_backs_up_first_and_is_all_or_nothing(old, tmp_path, monkeypatch):
    later = shutil.copytree(migrate._MIGRATIONS_DIR, tmp_path / "migrations")
    monkeypatch.setattr(migrate, "_MIGRATIONS_DIR", later)
    before = rows(old.workspace.store_path)
    (later / "9999_later.sql").write_text(
        "DELETE FROM feedback;\nSELECT no_such_column;\n", encoding="utf-8"
    )
    old.kei("list", "rules", exit_code=2)
    assert rows(old.workspace.store_path) == before

    (later / "9999_later.sql").write_text("DELETE FROM feedback;\n", encoding="utf-8")
    old.kei("list", "rules")
    assert rows(old.workspace.store_path)[0]["feedback"] == set()
    assert [rows(backup) for backup in old.root.glob(".kei/*.bak")] == [before]
