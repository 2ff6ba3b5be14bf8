"""The programs that engines run to report to their worker."""
