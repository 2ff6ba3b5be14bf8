"""The watchdog: sole writer of the visibility table and of cards."""
