"""What every inview process shares: the messages, the link that carries them, the loop and the locks."""

LEASE = 4.0  # seconds for which the table, and anything decided from it, may be believed
