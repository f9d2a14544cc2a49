"""Tool arguments and their schemas, for the dialects that insist on an object."""

import msgspec
from msgspec import Raw

from tolka_codecs.model import Notes
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.wire import MAX_DEPTH, check_depth, value_of

NO_PARAMETERS = b'{"type":"object","properties":{}}'


class _AnyObject(msgspec.Struct, gc=False):
    """Has no fields, so decoding checks the syntax and builds nothing."""


_check_object = msgspec.json.Decoder(_AnyObject).decode


def arguments_object(arguments: str, notes: Notes) -> Raw | dict[str, str]:
    """Broken arguments are kept as text, since refusing them would end an agent's conversation for good.

    The result may hold line breaks between its tokens: compact it before writing it into a stream frame.
    """
    try:
        _check_object(arguments)
    except PARSE_ERRORS:
        if not arguments.strip():
            return {}
        notes.add("tool_calls[].arguments", "changed", "not a JSON object, so passed as text under `raw_arguments`")
        return {"raw_arguments": arguments}
    if len(arguments) > 2 * MAX_DEPTH:
        check_depth(arguments.encode(), "arguments")
    return Raw(arguments)


def object_schema(schema: bytes | None) -> bytes:
    """Other providers take `{}`, or `properties` alone, with no `type`. Most schemas show theirs without a parse."""
    if not schema:
        return NO_PARAMETERS
    if schema.count(b"{", 0, schema.find(b'"object"') + 1) == 1 or schema.endswith(b'"type":"object"}'):
        return schema
    node = value_of(schema, "tools[].schema")
    return schema if "type" in node else msgspec.json.encode({"type": "object"} | node)
