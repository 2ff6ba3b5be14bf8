command: [gemini]
engine: gemini
bridge: hooks
checks_in: start
