command: [claude]
engine: claude
bridge: hooks
checks_in: start
