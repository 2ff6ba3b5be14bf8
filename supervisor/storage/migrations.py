"""The schema of each database, as the scripts that build it.

A file's `user_version` is the number of scripts that it has had. To change a schema, add a script and edit none.
"""

_EVENTS = "CREATE TABLE events (id INTEGER PRIMARY KEY, at REAL NOT NULL, agent TEXT, kind TEXT NOT NULL, text TEXT);"

MAIL_MIGRATIONS = [
    _EVENTS
    + """
    CREATE TABLE mail (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, kind TEXT NOT NULL, rank INTEGER NOT NULL,
        sender TEXT NOT NULL, recipient TEXT NOT NULL, holder TEXT NOT NULL,
        state TEXT NOT NULL, why TEXT NOT NULL, hops INTEGER NOT NULL, parked INTEGER NOT NULL,
        claimed INTEGER NOT NULL DEFAULT 0, accepted_at REAL NOT NULL, delivered_at REAL, text TEXT NOT NULL);
    CREATE INDEX mailbox ON mail (holder, parked, rank, id) WHERE delivered_at IS NULL;
    CREATE INDEX forwardable ON mail (holder, accepted_at)
        WHERE delivered_at IS NULL AND kind = 'mail' AND NOT claimed AND NOT parked AND holder = recipient;
    CREATE TABLE absences (agent TEXT PRIMARY KEY, since REAL NOT NULL, forwarded TEXT NOT NULL DEFAULT '');
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY, key TEXT UNIQUE, text TEXT NOT NULL, creator TEXT NOT NULL, assignee TEXT,
        state TEXT NOT NULL, result TEXT, created_at REAL NOT NULL, done_at REAL);
    """,
    # Mail can be cancelled and knows its task. The router knows who is in the team, and who is owed a prompt.
    """
    DROP INDEX mailbox;
    DROP INDEX forwardable;
    CREATE INDEX mailbox ON mail (holder, parked, rank, id) WHERE delivered_at IS NULL AND state != 'cancelled';
    CREATE INDEX forwardable ON mail (holder, id)
        WHERE delivered_at IS NULL AND state != 'cancelled' AND kind = 'mail' AND NOT parked;

    ALTER TABLE mail ADD COLUMN task INTEGER;
    UPDATE mail SET task = (
        SELECT id FROM tasks WHERE id = CAST(substr(mail.text, 6, 20) AS INTEGER) AND assignee = mail.recipient)
        WHERE key IS NULL AND kind = 'mail' AND text GLOB 'Task [0-9]* is yours. Report with the task_done tool *';
    CREATE INDEX assignments ON mail (task) WHERE task IS NOT NULL;

    CREATE TABLE members (
        name TEXT PRIMARY KEY, joined TEXT,
        last_mail INTEGER NOT NULL DEFAULT 0, last_task INTEGER NOT NULL DEFAULT 0);
    INSERT INTO members (name, joined)
        SELECT holder, '' FROM mail WHERE delivered_at IS NULL
        UNION SELECT assignee, '' FROM tasks WHERE state = 'open' AND assignee IS NOT NULL
        UNION SELECT agent, '' FROM absences;

    CREATE TABLE openings (agent TEXT PRIMARY KEY, key TEXT, mail INTEGER);
    INSERT INTO openings SELECT holder, key, max(id) FROM mail WHERE kind = 'prompt' GROUP BY holder;
    """,
    # The owner has an inbox.
    "CREATE INDEX inbox ON mail (id) WHERE holder = 'owner';",
    # Mail can have a turn to itself.
    "ALTER TABLE mail ADD COLUMN alone INTEGER NOT NULL DEFAULT 0;",
]

SIGHT_MIGRATIONS = [
    _EVENTS
    + """CREATE TABLE cards (
        id INTEGER PRIMARY KEY, agent TEXT, kind TEXT NOT NULL, text TEXT NOT NULL,
        opened_at REAL NOT NULL, closed_at REAL, subject TEXT NOT NULL, source TEXT NOT NULL, reason TEXT,
        dismissed INTEGER NOT NULL, restarted INTEGER NOT NULL, reopened_at REAL);""",
    "ALTER TABLE cards ADD COLUMN cause TEXT;",
]
