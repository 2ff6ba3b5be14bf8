"""`inview doctor`: proves what works on this machine, with real engines and no paid call. See docs/doctor.md.

`diagnosis.py` runs it all. A trial (`trial.py`, `checks.py`) runs a harmless copy of an agent (`trial_agent.py`,
`isolation.py`) against the mock model. `settings.py` and `replica.py` look at the agent's real settings, and `shell.py`
at its real shell. The supervisor runs `__main__.py` when an engine's version changes.
"""
