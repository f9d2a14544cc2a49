"""Rewrites a regular expression in the small dialect that llama.cpp can turn into a grammar.

That dialect needs both anchors, has no `\\d` or `(?:`, and matches the string as JSON spells it, so a `.` would run
past the closing quote. Whatever the result matches, the original matches too.
"""

import re
from functools import lru_cache

# llama.cpp refuses counts from 2,000 on, and that crashes its runner.
MAX_REPEATS = 1000
MAX_PATTERN_LENGTH = 2000

Ranges = list[tuple[int, int]]

_CHARACTER = r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\.|."
_TOKEN = re.compile(
    rf"\[(?:\\.|[^\]\\])*+\]|\(\?:|\(\?P?<\w+>|(?:[*+?]|\{{[0-9]{{1,9}}(?:,[0-9]{{0,9}})?\}})\??|{_CHARACTER}", re.S
)
_MEMBER = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?", re.S)
_COUNTS = {"*": "0,", "+": "1,", "?": "0,1"}
_CLASSES: dict[str, Ranges] = {
    "d": [(48, 57)],
    "w": [(48, 57), (65, 90), (95, 95), (97, 122)],
    "s": [(9, 13), (32, 32)],
}
_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_NEEDS_ESCAPING_IN_JSON: Ranges = [(0, 31), (34, 34), (92, 92), (127, 127), (0xD800, 0xDFFF)]
_LAST = 0x10FFFF


class _Inexpressible(Exception):
    pass


def for_grammar(pattern: str) -> str | None:
    """`None` for lookaround, backreferences and the like, which are left to validation."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return None
    tokens = _TOKEN.findall(pattern)[::-1]
    try:
        written, _ = _alternatives(tokens, 0)
    except _Inexpressible:
        return None
    return None if tokens else f"^{written}$"


def _alternatives(tokens: list[str], depth: int) -> tuple[str, bool]:
    """Takes tokens from the end of the list. Also says whether the result can match nothing."""
    if depth > 20:
        raise _Inexpressible
    options = [_sequence(tokens, depth)]
    while _take(tokens, "|"):
        options.append(_sequence(tokens, depth))
    return "|".join(written for written, _ in options), any(empty for _, empty in options)


def _sequence(tokens: list[str], depth: int) -> tuple[str, bool]:
    from_start = depth > 0 or _take(tokens, "^")
    opens_with_class = bool(tokens) and (tokens[-1][0] in "[." or tokens[-1] in ("\\d", "\\w", "\\S"))
    terms = []
    while tokens and tokens[-1] not in ("|", ")", "$"):
        terms.append(_term(tokens, depth))
    to_end = depth > 0 or _take(tokens, "$")
    # An unanchored `\d{5}` is meant as the whole string, and a model that may put it off tends never to get there.
    before = "" if from_start or (opens_with_class and not to_end) else _atom(".") + "{0,200}"
    after = "" if to_end else _atom(".") + "*"
    return before + "".join(written for written, _ in terms) + after, all(empty for _, empty in terms)


def _term(tokens: list[str], depth: int) -> tuple[str, bool]:
    token = tokens.pop()
    if token[0] == "(":
        inner, empty = _alternatives(tokens, depth + 1)
        if not inner or not _take(tokens, ")"):
            raise _Inexpressible
        written = f"({inner})"
    else:
        written, empty = _atom(token), False
    if not tokens or not _is_quantifier(tokens[-1]):
        return written, empty
    quantifier = tokens.pop()
    low, comma, high = _COUNTS.get(quantifier[0], quantifier.strip("{}?")).partition(",")
    # Repeating what may be empty is left recursion, which llama.cpp refuses.
    if int(low) > MAX_REPEATS or (empty and high != "1") or int(high or low) < int(low):
        raise _Inexpressible
    if int(high or (1 if comma else low)) == 0:
        return "", True
    high = high and str(min(int(high), MAX_REPEATS))
    suffix = quantifier[0] if quantifier[0] in _COUNTS else f"{{{low}{comma}{high}}}"
    return written + suffix, empty or int(low) == 0


def _is_quantifier(token: str) -> bool:
    return token[0] in _COUNTS or (token[0] == "{" and len(token) > 1)


@lru_cache(maxsize=256)
def _atom(token: str) -> str:
    if token.isascii() and token.isalnum():
        return token
    if token in ("^", "[") or _is_quantifier(token):
        raise _Inexpressible
    if token == ".":
        ranges = _all_but([(0x2028, 0x2029)])
    elif token.startswith("[^"):
        ranges = _all_but(_members(token[2:-1]))
    else:
        ranges = _members(token[1:-1]) if token[0] == "[" else _ranges(token)
    ranges = _all_but(_all_but(ranges) + _NEEDS_ESCAPING_IN_JSON)
    if not ranges:
        raise _Inexpressible
    return f"[{''.join(_spell(low) + (f'-{_spell(high)}' if high > low else '') for low, high in ranges)}]"


def _members(members: str) -> Ranges:
    ranges = []
    for first, last in _MEMBER.findall(members):
        low, high = _ranges(first), _ranges(last or first)
        if last and len(low) == len(high) == 1 and low[0][0] == low[0][1] <= high[0][0] == high[0][1]:
            ranges.append((low[0][0], high[0][0]))
        else:
            ranges += low + high + (_ranges("-") if last else [])
    return ranges


def _ranges(character: str) -> Ranges:
    letter = character[1:2]
    if letter.lower() in _CLASSES:
        return _CLASSES[letter] if letter.islower() else _all_but(_CLASSES[letter.lower()])
    if len(character) > 2:
        code = int(character[2:], 16)
    elif letter.isalnum() and letter not in _CONTROLS:
        raise _Inexpressible
    else:
        code = _CONTROLS.get(letter, ord(character[-1]))
    return [(code, code)]


def _all_but(ranges: Ranges) -> Ranges:
    others, start = [], 0
    for low, high in [*sorted(ranges), (_LAST + 1, _LAST + 1)]:
        if low > start:
            others.append((start, low - 1))
        start = max(start, high + 1)
    return others


def _spell(code: int) -> str:
    if code < 128:
        return chr(code) if chr(code).isalnum() else f"\\x{code:02X}"
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"


def _take(tokens: list[str], token: str) -> bool:
    found = bool(tokens) and tokens[-1] == token
    if found:
        tokens.pop()
    return found
