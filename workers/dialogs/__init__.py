"""What an agent asks its owner: which dialogs are open, the card for the oldest, and answers through a held hook."""
