"""The SQLite files: opening them, their migrations, and read-only queries."""
