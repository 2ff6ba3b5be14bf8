command: [copilot]
engine: copilot
bridge: hooks
checks_in: first_prompt
