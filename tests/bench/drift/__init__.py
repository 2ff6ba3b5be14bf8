"""Simulates the next update of each engine, by replaying recorded runs with one thing changed at a time.

docs/measurements.md has the method.
"""
