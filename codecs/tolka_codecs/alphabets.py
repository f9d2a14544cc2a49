"""Clients write base64 in either alphabet: Google's SDK turns whatever it was given into the URL-safe one."""

import base64


def standard(text: str) -> str:
    return text.replace("-", "+").replace("_", "/")


def from_either(text: str) -> bytes:
    """Line breaks are passed over, and padding may be missing. Raises `ValueError`."""
    return base64.b64decode(standard(text) + "==")
