"""A database whose file goes while its writer has it open."""

import contextlib
import os

from inview.supervisor.storage import database
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS
from inview.supervisor.storage.rescue import close_and_rescue


def test_a_damaged_file_that_the_owner_moved_away_does_not_come_back(tmp_path):
    file = tmp_path / "mail.db"
    database.open_database(str(file), MAIL_MIGRATIONS).close()
    file.write_bytes(file.read_bytes()[:-4096] + bytes(4096))
    connection = database.open_database(str(file), MAIL_MIGRATIONS)
    os.rename(file, tmp_path / "damaged.db")
    close_and_rescue(connection, str(file))
    with contextlib.closing(database.open_database(str(file), MAIL_MIGRATIONS)):
        database.check(str(file), MAIL_MIGRATIONS)
    assert sorted(path.name for path in tmp_path.glob("*.db*") if "-" not in path.name) == ["damaged.db", "mail.db"]
