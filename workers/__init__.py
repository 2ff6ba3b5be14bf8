"""One worker process per agent: its terminal, its hooks and its witnesses."""
