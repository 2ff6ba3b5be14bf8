command: [codex]
engine: codex
bridge: hooks
checks_in: first_prompt
