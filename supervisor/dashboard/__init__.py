"""`inview top`, the dashboard."""
