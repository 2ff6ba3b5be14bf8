"""The SQLite files: opening them, their migrations, read-only queries, and the store of cards."""
