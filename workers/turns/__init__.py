"""What an agent is working on, and how its turns ended."""
