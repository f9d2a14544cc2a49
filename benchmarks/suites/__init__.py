"""One module a suite. Each has `run(options)`, and `prepare(options)` if it must first fetch something."""
