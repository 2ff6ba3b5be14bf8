"""The wire between inview's processes: the messages, the link that carries them, and request-and-reply."""

LEASE = 4.0  # seconds for which the table, and anything decided from it, may be believed
