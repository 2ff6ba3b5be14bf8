"""What an agent did, from its engine's transcripts and the team's history. It only reads, and needs no service.

`builder.py` puts a `Recap` together. Each engine's formats stay in the `recap.py` of its own package.
"""
