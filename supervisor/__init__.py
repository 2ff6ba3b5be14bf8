"""The services that watch a team, and the command line."""
