"""The owner's limits: folders, caps and the breaker."""
