"""Typed parsing of JSON that keeps the fields it does not know.

A body is parsed strictly first, which costs nothing extra when every field is declared. Only if that fails is it
walked, to set unknown keys and unknown kinds of block aside, and parsed again. So declare, with `Carry`, the fields
that common clients send and the canonical model lacks.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, Raw, Struct, inspect

from tolka_codecs.model import Carried, Extra, GatewayError, invalid

MAX_DEPTH = 128
ABSENT = Raw(b"null")
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep."
_REST = "$rest"
_UNKNOWN = "$unknown"
_decode_top = msgspec.json.Decoder(dict[str, Raw]).decode
_MAY_NEST = (inspect.UnionType, inspect.ListType, inspect.StructType)

T = TypeVar("T")
Positive = Annotated[int, Meta(ge=1, le=2**53)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


@dataclass(frozen=True, eq=False)
class Carry:
    """Marks a field as carried along untranslated: `store: Annotated[Any, Carry(inert=(False,))] = None`.

    Another dialect's target leaves it out with a note, or with none if its value is among `inert` (`...` is any
    value), or refuses the request if it is `required`.
    """

    inert: tuple[object, ...] = ()
    required: bool = False

    def carry(self, path: tuple[str, ...], value: Any) -> Carried:
        if isinstance(value, dict | list):
            check_nesting(value, path[0])
        if value is None or value in self.inert or ... in self.inert:
            return Carried(path, value, "inert")
        return Carried(path, value, "contract" if self.required else "hint")


_HINT = Carry()
Hint = Annotated[Any, _HINT]
Inert = Annotated[Any, Carry(inert=(...,))]


def later(shape: object) -> Meta:
    """Marks a `Raw` field with the type that it is parsed as later, for the API's documentation."""
    return Meta(extra={"shape": shape})


class Wire(Struct, forbid_unknown_fields=True, kw_only=True, gc=False):
    """An object on the wire. `rest` has its undeclared keys."""

    rest: dict[str, Any] | None = msgspec.field(default=None, name=_REST)

    def leftovers(self, *at: str) -> list[Carried]:
        """The carried and the undeclared fields, with `at` before their paths."""
        found = [
            carry.carry((*at, key), value)
            for name, key, carry in carried_fields(type(self))
            if (value := getattr(self, name)) is not None
        ]
        if self.rest:
            # Go servers match keys whatever their case, so `Model` would override what was checked as `model`.
            declared = {key.casefold(): key for key in self.__struct_encode_fields__}
            for key, value in self.rest.items():
                if meant := declared.get(key.casefold()):
                    raise invalid(".".join((*at, key)), f"the field is spelled `{meant}`.")
                found.append(_HINT.carry((*at, key), value))
        return found


class Unknown(Wire, tag=_UNKNOWN):
    """Put this in a union tagged by `type` to catch the other types. `rest` is then the whole object."""

    @property
    def raw(self) -> dict[str, Any]:
        if self.rest is None or not isinstance(self.rest.get("type"), str):
            raise invalid("type", f"`{_UNKNOWN}` is not a type.")
        check_nesting(self.rest, "body")
        return self.rest


@cache
def carried_fields(wire: type[Wire]) -> tuple[tuple[str, str, Carry], ...]:
    """The attribute, key and marker of each carried field."""
    hints = get_type_hints(wire, include_extras=True)
    return tuple(
        (name, key, marker)
        for name, key in zip(wire.__struct_fields__, wire.__struct_encode_fields__, strict=True)
        for marker in getattr(hints[name], "__metadata__", ())
        if isinstance(marker, Carry)
    )


def extra_of(dialect: str, fields: Iterable[Carried] = (), spelling: Iterable[str] = ()) -> Extra | None:
    fields, spelling = tuple(fields), frozenset(spelling)
    return Extra(dialect, fields, spelling) if fields or spelling else None


class Parser(Generic[T]):
    def __init__(self, shape: type[T]) -> None:
        self._shape = shape
        self._decode = msgspec.json.Decoder(shape).decode
        self._structs: _Layout | None = None

    def parse(self, data: bytes | Raw) -> T:
        """Raises msgspec's errors, which a `Decoder` reports as the provider's fault."""
        try:
            return self._decode(data)
        except msgspec.ValidationError as error:
            at_the_top = str(error).startswith("Object contains unknown field") and " - at `$" not in str(error)
        layout = self._structs = self._structs or _Layout(inspect.type_info(self._shape), {})
        if at_the_top and layout.tag_field is None:
            # The usual case, a vendor's own setting, needs no walk through a long conversation.
            with suppress(msgspec.ValidationError):
                return self._with_keys_aside(_decode_top(data), layout)
        return self._with_keys_aside(msgspec.json.decode(data), layout)

    def _with_keys_aside(self, value: Any, layout: "_Layout") -> T:
        layout.set_aside(value)
        return self._decode(msgspec.json.encode(value))

    def request(self, body: bytes | Raw, at: str = "") -> T:
        """Parse what a caller sent, or the piece of it `at` a path. A fault is a 400 that names the field."""
        try:
            return self.parse(body)
        except msgspec.ValidationError as error:
            raise _naming_the_field(str(error), at) from None
        except RecursionError:
            raise _too_deep("body") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise GatewayError("invalid_request", f"The body is not valid JSON: {error}", code="invalid_json") from None


class _Layout:
    """Where a type has structs, worked out once so that the walk visits nothing else."""

    def __init__(self, info: inspect.Type, known: dict[int, "_Layout"]) -> None:
        known[id(info)] = self
        options = info.types if isinstance(info, inspect.UnionType) else (info,)

        def below(inner: inspect.Type) -> _Layout:
            return known.get(id(inner)) or _Layout(inner, known)

        self.items = next((below(each.item_type) for each in options if isinstance(each, inspect.ListType)), None)
        structs = [each for each in options if isinstance(each, inspect.StructType)]
        self.tag_field = structs[0].tag_field if structs else None
        # For each tag: the declared keys, and the layouts of those that may hold structs.
        self.structs: dict[object, tuple[set[str | None], list[tuple[str, _Layout]]]] = {}
        for struct in structs:
            fields = {field.encode_name: field.type for field in struct.fields if field.encode_name != _REST}
            nested = [(key, below(inner)) for key, inner in fields.items() if isinstance(inner, _MAY_NEST)]
            self.structs[struct.tag] = {*fields, struct.tag_field}, nested

    def set_aside(self, value: Any) -> None:
        if type(value) is list and self.items is not None:
            for item in value:
                self.items.set_aside(item)
        elif type(value) is dict and self.structs:
            tag = value.get(self.tag_field, next(iter(self.structs)) if len(self.structs) == 1 else None)
            if type(tag) not in (dict, list) and tag in self.structs:
                declared, nested = self.structs[tag]
                for key, layout in nested:
                    if type(value.get(key)) in (dict, list):
                        layout.set_aside(value[key])
                if not value.keys() <= declared:
                    value[_REST] = {key: value.pop(key) for key in [*value] if key not in declared}
            elif _UNKNOWN in self.structs and isinstance(value.get("type"), str):
                whole = value.copy()
                value.clear()
                value.update({"type": _UNKNOWN, _REST: whole})


def _naming_the_field(complaint: str, at: str) -> GatewayError:
    problem, _, place = complaint.rpartition(" - at `$") if " - at `$" in complaint else (complaint, "", "")
    path = (at + place.rstrip("`")).lstrip(".")
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        path = f"{path}.{missing[1]}".lstrip(".")
        return GatewayError("invalid_request", f"`{path}` is required.", param=path, code="missing_required_parameter")
    return invalid(path or "body", f"{problem[:200]}.")


def value_of(text: bytes | Raw, param: str) -> Any:
    """Parse what a caller sent in a `Raw` field. Only its syntax is known to be good: it may hold `1e999`."""
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise _too_deep(param) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise invalid(param, f"{str(error)[:200]}.") from None


def check_depth(text: bytes, param: str) -> None:
    """Refuse free-form JSON nested past the limit. Counting brackets settles nearly every case without a parse."""
    if _has_many_brackets(text) and _walks_past_the_limit(value_of(text, param)):
        raise _too_deep(param)


def check_nesting(value: object, param: str) -> None:
    """The same, for JSON that has been parsed."""
    if _nests_too_deep(value):
        raise _too_deep(param)


def shallow(value: T) -> T:
    """For a provider's free-form JSON, which must not be so deep that it can be read but not written again."""
    if _nests_too_deep(value):
        raise RecursionError(_TOO_DEEP)
    return value


def _nests_too_deep(value: object) -> bool:
    try:
        return _has_many_brackets(msgspec.json.encode(value)) and _walks_past_the_limit(value)
    except RecursionError:
        return True


def _has_many_brackets(text: bytes) -> bool:
    return text.count(b"{") + text.count(b"[") > MAX_DEPTH


def _walks_past_the_limit(value: Any) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        children = (node.values() if type(node) is dict else node for node in level)
        level = [child for group in children for child in group if type(child) in (dict, list)]
        if not level:
            return False
    return True


def _too_deep(param: str) -> GatewayError:
    return invalid(param, _TOO_DEEP)


def object_text(raw: Raw, param: str) -> bytes | None:
    """The text of a free-form object, such as a schema, that a caller sent in a `Raw` field."""
    text = bytes(raw)
    if text == b"null":
        return None
    if not text.startswith(b"{"):
        raise invalid(param, "expected a JSON object.")
    if not text.isascii():
        try:
            text.decode()
        except UnicodeError as error:
            raise invalid(param, f"{error}.") from None
    check_depth(text, param)
    return text


def present(fields: Mapping[str, Any]) -> dict[str, Any]:
    """An unset value stays off the wire, so that the provider's own default holds."""
    return {key: value for key, value in fields.items() if value is not None}
