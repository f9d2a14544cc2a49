"""Reads JSON as Google's servers do: a key may be in snake_case, and one item may stand for a list of one."""

import re
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, inspect

from tolka_codecs.model import invalid
from tolka_codecs.wire import Parser

T = TypeVar("T")


def camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), key) if "_" in key else key


class LenientParser(Parser[T]):
    """Only a body that fails the strict parse is respelled, so the shapes declare the spellings that the SDKs use."""

    def parse(self, data: bytes | Raw) -> T:
        try:
            return self._decode(data)
        except msgspec.ValidationError:
            return super().parse(msgspec.json.encode(_respelled(msgspec.json.decode(data), self._layout)))

    @cached_property
    def _layout(self) -> inspect.Type:
        return inspect.type_info(self._shape)


def _respelled(value: Any, layout: inspect.Type) -> Any:
    for option in layout.types if isinstance(layout, inspect.UnionType) else (layout,):
        if isinstance(option, inspect.ListType) and value is not None:
            return [_respelled(item, option.item_type) for item in (value if type(value) is list else [value])]
        if isinstance(option, inspect.StructType) and type(value) is dict:
            return _respelled_object(value, {field.encode_name: field.type for field in option.fields})
    return value


def _respelled_object(value: dict[str, Any], declared: dict[str, inspect.Type]) -> dict[str, Any]:
    node = {}
    for key, item in value.items():
        if (name := camel(key)) not in declared:
            node[key] = item
        elif name in node:
            raise invalid(name, "it is given twice, in two spellings.")
        else:
            node[name] = _respelled(item, declared[name])
    return node
