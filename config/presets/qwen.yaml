command: [qwen]
engine: qwen
bridge: hooks
checks_in: start
env:
  # Otherwise the input box opens before the MCP servers are up, and the first turn may have no team tools.
  QWEN_CODE_LEGACY_MCP_BLOCKING: "1"
