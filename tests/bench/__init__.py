"""Benchmarks and the chaos harness. Run them with scripts/bench."""
