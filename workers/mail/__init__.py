"""Gets mail from the router into the engine, and carries out the agent's own mail and task tools."""
