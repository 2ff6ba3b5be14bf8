"""The router: sole writer of mail and tasks."""
