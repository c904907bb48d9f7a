import shutil
import sqlite3
from contextlib import closing

import pytest

from bot.core.errors import UserError
from bot.store.migrate import MIGRATIONS, migrate


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def database(tmp_path):
    migrate(path := tmp_path / "farhand.db")
    query(path, "INSERT INTO people (name) VALUES ('kept')")
    return path


@pytest.fixture
def later(tmp_path):
    return shutil.copytree(MIGRATIONS, tmp_path / "later")


def test_a_migration_follows_a_copy(database, later):
    (later / "999.sql").write_text("UPDATE people SET name = 'changed';")
    migrate(database, later)
    (copy,) = database.parent.glob("farhand-format-*.db")
    assert query(copy, "SELECT name FROM people") == [("kept",)]
    assert query(database, "SELECT name FROM people") == [("changed",)]


def test_a_migration_that_fails_changes_nothing(database, later):
    (later / "999.sql").write_text("DELETE FROM people; NONSENSE;")
    with pytest.raises(UserError, match="left as it is"):
        migrate(database, later)
    assert query(database, "SELECT name FROM people") == [("kept",)]


def test_a_newer_database_is_refused_untouched(database):
    query(database, "PRAGMA user_version = 999")
    before = database.read_bytes()
    with pytest.raises(UserError, match="newer Farhand"):
        migrate(database)
    assert database.read_bytes() == before
