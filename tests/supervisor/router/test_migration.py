"""Mail and tasks that the first release stored, at version 1 of the schema."""

import contextlib

from inview.config.paths import Paths
from inview.supervisor.storage import database, queries
from inview.supervisor.storage.migrations import MAIL_MIGRATIONS
from support.router import InMemoryRouter

YOURS = "Task {} is yours. Report with the task_done tool when it is finished.\n\nAudit."
MAIL = [  # key, kind, recipient, holder, state, claimed, delivered_at, text
    ("a", "mail", "kelly", "kelly", "delivered", 1, 5.0, "Delivered."),
    (None, "mail", "kelly", "michael", "forwarded", 1, 5.0, YOURS.format(1)),
    ("run:1", "prompt", "kelly", "kelly", "held", 0, None, "An old prompt."),
    ("b", "mail", "toby", "toby", "held", 1, None, "Stranded."),
    ("c", "mail", "kelly", "kelly", "held", 0, None, YOURS.format(1)),  # Somebody typed this.
]


def test_version_1_is_read_as_it_is_and_opens_whole(tmp_path):
    paths = Paths(str(tmp_path))
    with contextlib.closing(database.open_database(paths.mail_db, MAIL_MIGRATIONS[:1])) as old, old:
        old.executemany(
            "INSERT INTO mail (key, kind, rank, sender, recipient, holder, state, why, hops, parked, claimed,"
            " accepted_at, delivered_at, text)"
            " VALUES (?1, ?2, ?2 = 'mail', 'owner', ?3, ?4, ?5, '', 0, 0, ?6, 1, ?7, ?8)",
            MAIL,
        )
        query = "INSERT INTO tasks (text, creator, assignee, state, created_at) VALUES (?, 'owner', ?, 'open', 1)"
        old.executemany(query, [("Audit.", "kelly"), ("Left behind.", "ryan")])
    before = queries.mail(paths, None, -1), queries.tasks(paths)
    assert [letter["forwarded_to"] for letter in before[0]] == [None, "michael", None, None, None]
    database.open_database(paths.mail_db, MAIL_MIGRATIONS).close()
    assert (queries.mail(paths, None, -1), queries.tasks(paths)) == before

    with contextlib.closing(InMemoryRouter("michael", "kelly", path=paths.mail_db)) as router:
        stranded, task = router.read("michael")
        assert (stranded, task.splitlines()[-1]) == ("Stranded.", "Left behind.")
        assert router.take_back("task", 1).told == ("michael",)
        router.add("kelly", prompt="The config's prompt.")
        assert router.read("kelly") == ["The config's prompt.", YOURS.format(1)]
