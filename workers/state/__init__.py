"""One run's life cycle and state, and what is saved for the next run."""
