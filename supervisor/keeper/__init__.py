"""The supervisor process: starts, restarts, adopts and stops all the others."""
