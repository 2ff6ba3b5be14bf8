"""What several engines do alike."""
