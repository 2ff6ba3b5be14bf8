"""Gathers what the watchdog needs for a verdict: evidence, activity and causes, sent in a heartbeat."""
