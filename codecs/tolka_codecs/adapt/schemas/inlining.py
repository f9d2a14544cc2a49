"""Writes a schema without references."""

from collections import Counter
from typing import Any

import msgspec

from tolka_codecs.adapt.schemas.document import MAX_NESTING, BadSchema, Document, Node

_ONE = {"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"}
_LISTED = {"anyOf", "oneOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "dependentSchemas"}
_MAX_DEPTH_OF_COPIES = 12


def inline(text: bytes) -> Node:
    """Each definition is written out once for certain. Further copies are bounded, and beyond that only named."""
    return _Inliner(text).whole()


class _Inliner:
    def __init__(self, text: bytes) -> None:
        self._document = Document(text)
        self._bytes_for_copies = 8192 + 2 * len(text)
        # For each reference: its first copy, the size of its target, and how often it encloses the present node.
        self._first: dict[str, Node] = {}
        self._sizes: dict[str, int] = {}
        self._enclosing: Counter[str] = Counter()
        self._named: set[str] = set()

    def whole(self) -> Node:
        root = self._node(self._document.root, 0)
        for reference in self._named:
            _describe(self._first[reference], f"This form is called {_name(reference)}.")
        return root

    def _node(self, schema: Any, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise BadSchema(f"it is nested more than {MAX_NESTING} levels deep once its references are resolved")
        followed: list[str] = []
        node = self._document.flat(schema, followed)
        if followed and not self._may_copy(followed, depth):
            self._named.add(followed[0])
            stub = {"type": node["type"]} if "type" in node else {}
            return _describe(stub, f"Has the form called {_name(followed[0])}.")
        for reference in followed:
            self._first.setdefault(reference, node)
        self._enclosing.update(followed)
        for key, value in node.items():
            if key in _NAMED:
                node[key] = {name: self._node(child, depth + 1) for name, child in value.items()}
            elif key in _LISTED:
                node[key] = [self._node(child, depth + 1) for child in value]
            elif key in _ONE and type(value) is not bool:
                node[key] = self._node(value, depth + 1)
        self._enclosing.subtract(followed)
        return node

    def _may_copy(self, references: list[str], depth: int) -> bool:
        for reference in references:
            if reference not in self._sizes:
                self._sizes[reference] = len(msgspec.json.encode(self._document.resolve(reference)))
        self._bytes_for_copies -= sum(self._sizes[each] for each in references if each in self._first)
        if references[0] not in self._first:
            # A new name for an old definition, or a definition within another, is a copy in disguise.
            self._document.spend(sum(self._sizes[each] for each in references) // 32)
            return True
        return self._bytes_for_copies >= 0 and depth < _MAX_DEPTH_OF_COPIES and self._enclosing[references[0]] < 2


def _name(reference: str) -> str:
    return reference.rpartition("/")[2].lstrip("#") or "Root"


def _describe(node: Node, sentence: str) -> Node:
    node["description"] = f"{node.get('description', '')} {sentence}".lstrip()
    return node
