"""Tells the owner about cards, on the desktop and at Apprise URLs."""
