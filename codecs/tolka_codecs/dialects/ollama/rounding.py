"""Ollama reads the numbers in a call's arguments as float64."""

import re

from tolka_codecs.model import Notes

# A string, to be passed over, or a number that may be too large to hold exactly, also as Go writes it once rounded.
_LARGE_NUMBER = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|(?<![\d.])(\d{16,}+|[\d.]++e\+\d+)')
_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def has_many_digits(arguments: str) -> bool:
    """Far quicker than a pattern, and enough for a caller's numbers: one with an exponent was a float to begin with."""
    return arguments.encode().translate(_TO_ZEROS).find(b"0" * 16) >= 0


def note_rounding(arguments: str, at: str, notes: Notes) -> None:
    for number in _LARGE_NUMBER.findall(arguments):
        if number and float(number) >= 2**53:
            notes.add(at, "changed", "Ollama rounds numbers from 2^53 on")
