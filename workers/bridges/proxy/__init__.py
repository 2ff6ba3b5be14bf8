"""The bridge for engines with no hooks. It runs the program in `workers/proxy/`, and makes turns of its reports."""
