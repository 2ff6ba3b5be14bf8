"""Everything between deciding to run an engine and having its command line."""
