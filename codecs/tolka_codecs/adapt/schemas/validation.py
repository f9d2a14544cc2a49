"""Judges a model's JSON by the caller's own schema, with every keyword in force."""

import re
from functools import cached_property
from typing import Any

import msgspec

from tolka_codecs.adapt.schemas.document import BadSchema, Node, parse
from tolka_codecs.adapt.schemas.inlining import inline
from tolka_codecs.schema_cache import SchemaCache

MAX_BACKTRACKS = 10_000
# A schema's compiled patterns share this, since a short one such as `\p{L}{50}` can take megabytes.
MAX_PATTERN_BYTES = 2**24

_PATTERN = re.compile(rb'"pattern"\s*:\s*"|"patternProperties"')
_REFERENCE = re.compile(rb'"\$(?:ref|dynamicRef|recursiveRef)"')


class Validator:
    def __init__(self, text: bytes) -> None:
        self._text = text
        self._patterns = len(_PATTERN.findall(text))
        self._is_valid = self._compile(parse(text)).is_valid
        # The library does not tell a validator's size, so this is an estimate.
        self.size = 32 * len(text) + 2**15 * self._patterns

    def problem(self, value: Any) -> str | None:
        try:
            if self._is_valid(value):
                return None
            if self._explainer is not None:
                self._explainer.validate(value)
        except ValueError as error:
            return _in_brief(error)
        return "the value is not valid"

    @cached_property
    def _explainer(self) -> Any:
        """Finding the fault can take exponential time where there are references, though finding the verdict cannot."""
        try:
            schema = inline(self._text)
            # The mask keeps the model's words out of errors, and so out of logs.
            return None if _REFERENCE.search(msgspec.json.encode(schema)) else self._compile(schema, mask="the value")
        except BadSchema:
            return None

    def _compile(self, schema: Node, mask: str | None = None) -> Any:
        import jsonschema_rs as library

        schema.pop("$schema", None)
        share = MAX_PATTERN_BYTES // max(4, self._patterns)
        limits = library.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS, size_limit=share)
        complaints = []
        # Clients drop `$schema` or get it wrong, so the newest draft that accepts the schema is the one meant.
        for draft in library.Draft202012Validator, library.Draft7Validator, library.Draft4Validator:
            try:
                return draft(schema, validate_formats=True, offline=True, pattern_options=limits, mask=mask)
            except (ValueError, library.ReferencingError) as error:
                complaints.append(_in_brief(error))
        raise BadSchema(complaints[0])


def _in_brief(error: Exception) -> str:
    place = "".join(f"/{step}" for step in getattr(error, "instance_path", ()))
    return f"{getattr(error, 'message', str(error))[:200]}{place and ' at '}{place[:100]}"


VALIDATORS = SchemaCache(Validator, lambda text, validator: len(text) + validator.size)
