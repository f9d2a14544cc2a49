"""Prometheus metrics: counted in a plain dict, and given their format only when they are scraped."""
