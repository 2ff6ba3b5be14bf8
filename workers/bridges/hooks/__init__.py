"""The bridge for engines that run a command on their events."""
