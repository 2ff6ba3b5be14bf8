command: [claude]
engine: claude
bridge: hooks
checks_in: start
env:
  # The agent view (the left arrow) moves the conversation to a shared daemon, where inview cannot pause or stop it.
  CLAUDE_CODE_DISABLE_AGENT_VIEW: "1"
