"""The ways in which an engine reports to its worker."""
