"""The owner's side of an agent's terminal."""
