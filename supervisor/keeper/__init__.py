"""The supervisor process: starts, restarts, adopts and stops all the others.

The phases of a run, and the ways in which it can end, are in `workers/state/life_cycle.py`.
"""
