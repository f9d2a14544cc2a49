"""Tool arguments for the dialects that want an object where the canonical model has JSON text."""

import msgspec
from msgspec import Raw

from tolka_codecs.model import Notes
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.wire import MAX_DEPTH, check_depth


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
