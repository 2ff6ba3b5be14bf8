command: [opencode]
engine: opencode
bridge: plugin
checks_in: start
