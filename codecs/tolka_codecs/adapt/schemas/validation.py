"""Judges a model's JSON by the caller's own schema, with every keyword in force."""

from typing import Any

from tolka_codecs.adapt.schemas.cache import SchemaCache
from tolka_codecs.adapt.schemas.document import BadSchema, parse

MAX_BACKTRACKS = 10_000
MAX_PATTERN_BYTES = 2**22


class Validator:
    def __init__(self, text: bytes) -> None:
        import jsonschema_rs as library

        schema = {key: value for key, value in parse(text).items() if key != "$schema"}
        limits = library.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS, size_limit=MAX_PATTERN_BYTES)
        complaints = []
        # Clients drop `$schema` or get it wrong, so the newest draft that accepts the schema is the one meant.
        for draft in library.Draft202012Validator, library.Draft7Validator, library.Draft4Validator:
            try:
                # The mask keeps the model's words out of errors, and so out of logs.
                self._validator = draft(
                    schema, validate_formats=True, offline=True, pattern_options=limits, mask="the value"
                )
                return
            except (ValueError, library.ReferencingError) as error:
                complaints.append(_in_brief(error))
        raise BadSchema(complaints[0])

    def problem(self, value: Any) -> str | None:
        try:
            if not self._validator.is_valid(value):
                self._validator.validate(value)
        except ValueError as error:
            return _in_brief(error)
        return None


def _in_brief(error: Exception) -> str:
    place = "".join(f"/{step}" for step in getattr(error, "instance_path", ()))
    return f"{getattr(error, 'message', str(error))[:200]}{place and ' at '}{place[:100]}"


def _weigh(text: bytes, _: Validator) -> int:
    """The library does not tell a validator's size. Compiled patterns are the bulk of it."""
    return 16 * len(text) + 2**15 * text.count(b'"pattern')


VALIDATORS = SchemaCache(Validator, _weigh)
