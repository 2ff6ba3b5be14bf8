"""What every inview process needs of the operating system: its loop and clock, locks, sockets and process tree."""
