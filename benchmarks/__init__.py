"""Measures what the gateway costs. Run `python -m benchmarks --help`."""
