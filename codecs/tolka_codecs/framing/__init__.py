"""Cutting a byte stream into frames. The result is the same wherever the network splits the bytes."""
