"""The ways in which an engine reports to its worker. `interface.py` has what they share."""
