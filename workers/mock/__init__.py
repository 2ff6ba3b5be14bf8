"""A scripted stand-in for the model APIs, so that real engines run with no account and no paid call."""
