"""Gets programs and models, for `scripts/serve` and for the tests. The gateway itself installs nothing."""
