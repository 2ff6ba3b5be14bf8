"""What the command line and the dashboard share: typed status, actions on a team, and their wording."""
