"""Tools, between the wire and the canonical model, where each is a function with a name of its own.

A tool in a namespace becomes `NAMESPACE__NAME`, and a custom tool a function of one string. Their extras remember what
they were, so that calls return in the caller's shape and a provider of this dialect gets the tools as they came.
"""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tolka_codecs.context import Context, merge
from tolka_codecs.dialects.arguments import NO_PARAMETERS
from tolka_codecs.dialects.openai_responses import shapes
from tolka_codecs.dialects.openai_responses.parts import DIALECT, Node, own_fields
from tolka_codecs.model import Carried, Extra, Foreign, Tool, ToolChoice, spelled
from tolka_codecs.protocols import PARSE_ERRORS
from tolka_codecs.wire import ABSENT, Parser, Unknown, extra_of, object_text, present

_ONE_STRING = b'{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}'
_parse_tool = Parser[shapes.AnyTool](shapes.AnyTool).request  # type: ignore[arg-type]


class Origin(NamedTuple):
    """A tool as this dialect names it."""

    name: str
    namespace: str | None = None
    custom: bool = False


class Toolbox:
    """The tools of one request."""

    __slots__ = ("_flat_names", "_taken", "hosted", "origins", "tools")

    def __init__(self) -> None:
        self.tools: list[Tool] = []
        self.hosted: list[Foreign] = []
        # By canonical name, for the tools that were reshaped.
        self.origins: dict[str, Origin] = {}
        self._flat_names: dict[tuple[str | None, str], str] = {}
        self._taken: set[str] = set()

    @classmethod
    def holding(cls, tools: list[Tool]) -> "Toolbox":
        """Reads back what `add` left in the extras."""
        box = cls()
        for tool in tools:
            if spelled(tool.extra, DIALECT, "reshaped"):
                own = own_fields(tool.extra)
                namespace = own["namespace"] and own["namespace"]["name"]
                box.origins[tool.name] = Origin(own["name"], namespace, own["type"] == "custom")
                box._flat_names[namespace, own["name"]] = tool.name
        return box

    def copy(self) -> "Toolbox":
        box = Toolbox()
        for name in self.__slots__:
            setattr(box, name, getattr(self, name).copy())
        return box

    def add(self, raws: list[Raw], at: str, spelling: tuple[str, ...] = ()) -> list[Raw | Node]:
        """Returns the tools as a response repeats them, where a function has every field."""
        wires = [_parse_tool(raw, f"{at}[{index}]") for index, raw in enumerate(raws)]
        repeated: list[Raw | Node] = list(raws)
        self._taken.update(wire.name for wire in wires if isinstance(wire, shapes.FunctionTool | shapes.CustomTool))
        for index, wire in enumerate(wires):
            if type(wire) is shapes.FunctionTool:
                self.tools.append(_decode_function(wire, at, spelling))
                if wire.strict is None or wire.description is None or wire.parameters is ABSENT:
                    repeated[index] = merge(_function_node(self.tools[-1]), self.tools[-1].extra, DIALECT)
            elif type(wire) is shapes.CustomTool:
                self._reshape(wire, None, at, spelling)
            elif type(wire) is shapes.Namespace:
                self._flatten(wire, at, spelling)
            elif isinstance(wire, Unknown):
                self.hosted.append(Foreign(DIALECT, wire.raw, extra=extra_of(DIALECT, (), spelling)))
        return repeated

    def flat_name(self, namespace: str | None, name: str) -> str:
        return self._flat_names.get((namespace, name)) or (f"{namespace.rstrip('_')}__{name}" if namespace else name)

    def _flatten(self, group: shapes.Namespace, at: str, spelling: tuple[str, ...]) -> None:
        head = present({"type": "namespace", "name": group.name, "description": group.description})
        for position, wire in enumerate(group.tools):
            if (group.name, wire.name) not in self._flat_names:
                name = self.flat_name(group.name, wire.name)
                while name in self._taken:
                    name += f"_{len(self.tools)}"
                self._taken.add(name)
                self._flat_names[group.name, wire.name] = name
            # The first tool carries what belongs to the whole namespace.
            tool = self._reshape(wire, head.copy(), at, spelling, None if position else group.leftovers("namespace"))
            if group.description and not position:
                about = f"About the tools of `{group.name}`: {group.description}"
                self.tools[-1] = replace(tool, description=f"{tool.description or ''}\n\n{about}".lstrip())

    def _reshape(
        self,
        wire: shapes.FunctionTool | shapes.CustomTool,
        head: Node | None,
        at: str,
        spelling: tuple[str, ...],
        more: list[Carried] | None = None,
    ) -> Tool:
        if isinstance(wire, shapes.CustomTool):
            kind, tool = "custom", Tool(wire.name, _describe_custom(wire), _ONE_STRING, deferred=wire.defer_loading)
        else:
            kind, tool = "function", _decode_function(wire, at, ())
        namespace = head["name"] if head else None
        was = {"type": kind, "name": wire.name, "description": wire.description, "namespace": head}
        fields = [Carried((key,), value, "inert") for key, value in was.items()] + wire.leftovers() + (more or [])
        extra = extra_of(DIALECT, fields, ("reshaped", *spelling))
        tool = replace(tool, name=self.flat_name(namespace, wire.name), extra=extra)
        self.origins[tool.name] = Origin(wire.name, namespace, kind == "custom")
        self.tools.append(tool)
        return tool


def _decode_function(wire: shapes.FunctionTool, at: str, spelling: tuple[str, ...]) -> Tool:
    schema = object_text(wire.parameters, f"{at}[].parameters")
    extra = extra_of(DIALECT, wire.leftovers(), spelling)
    return Tool(wire.name, wire.description, schema, wire.strict, wire.defer_loading, extra=extra)


def _describe_custom(wire: shapes.CustomTool) -> str:
    words = f"{wire.description or ''}\n\nGive the tool's whole free-form input as the string `input`.".lstrip()
    if isinstance(wire.format, dict) and (grammar := wire.format.get("definition")):
        words += f" It must follow this {wire.format.get('syntax')} grammar:\n{grammar}"
    return words


def custom_arguments(text: str) -> str:
    return msgspec.json.encode({"input": text}).decode()


def custom_input(arguments: str) -> str:
    """A model that misnames the one parameter still means it. Anything else is taken as it stands."""
    try:
        fields = msgspec.json.decode(arguments, type=dict[str, Any])
    except PARSE_ERRORS:
        return arguments
    text = fields.get("input") if len(fields) > 1 else next(iter(fields.values()), "")
    return text if isinstance(text, str) else arguments


def keeps_shapes(ctx: Context) -> bool:
    """Whether the target is sent namespaces, custom tools and `additional_tools` as they came."""
    return ctx.profile.extras and "functions_only" not in ctx.profile.traits


def _function_node(tool: Tool) -> Node:
    node = {"type": "function", "name": tool.name, "description": tool.description}
    node |= {"parameters": tool.schema and Raw(tool.schema), "strict": tool.strict}  # type: ignore[dict-item]
    return node if tool.deferred is None else node | {"defer_loading": tool.deferred}


def encode_tools(tools: list[Tool], hosted: list[Foreign], native: bool, ctx: Context) -> list[Node]:
    """`native` says that the caller speaks this dialect, and so means its defaults."""
    nodes: list[Node] = []
    restore = keeps_shapes(ctx)
    for tool in tools:
        node, reshaped = present(_function_node(tool)), spelled(tool.extra, DIALECT, "reshaped")
        if reshaped and restore:
            assert tool.extra is not None
            _restore(node, tool.extra, nodes)
            continue
        if reshaped or not native:
            # Here a function is strict unless it says otherwise.
            node = {"parameters": Raw(NO_PARAMETERS), "strict": False} | node
        if reshaped:
            ctx.leave_out(tool.extra, "tools[]")
        nodes.append(node if reshaped else ctx.finish(node, tool.extra, "tools[]"))
    for foreign in hosted:
        if "functions_only" in ctx.profile.traits and foreign.dialect == DIALECT:
            ctx.notes.add(f"tools[].{foreign.raw['type']}", "dropped", "the provider runs no tools of its own")
        elif ctx.admit(foreign, "tools[]"):
            nodes.append(foreign.raw)
    return nodes


def _restore(node: Node, extra: Extra, nodes: list[Node]) -> None:
    own = own_fields(extra)
    head = own.pop("namespace")
    if own["type"] == "custom":
        node.pop("parameters", None)
    if head is not None:
        if not nodes or (nodes[-1]["type"], nodes[-1]["name"]) != ("namespace", head["name"]):
            nodes.append(head | {"tools": []})
        nodes = nodes[-1]["tools"]
    nodes.append(present(node | own))


def decode_choice(choice: Node, box: Toolbox) -> ToolChoice | None:
    """`None` for a choice that only a provider of this dialect can obey, such as a hosted tool."""
    mode, named = "required", [choice]
    if choice.get("type") == "allowed_tools":
        mode, named = choice.get("mode", "auto"), choice.get("tools", [])
    if mode not in ("auto", "none", "required") or not isinstance(named, list):
        return None
    names = []
    for entry in named:
        match entry:
            case {"type": "function" | "custom", "name": str(name)} if isinstance(entry.get("namespace") or "", str):
                names.append(box.flat_name(entry.get("namespace"), name))
            case _:
                return None
    return ToolChoice(mode, tuple(names)) if names else ToolChoice("none")  # type: ignore[arg-type]


def encode_choice(choice: ToolChoice, origins: dict[str, Origin]) -> str | Node:
    if choice.names is None or choice.mode == "none":
        return choice.mode
    named = [
        present({"type": "custom" if custom else "function", "name": name, "namespace": namespace})
        for name, namespace, custom in (origins.get(flat) or Origin(flat) for flat in choice.names)
    ]
    if choice.mode == "required" and len(named) == 1:
        return named[0]
    return {"type": "allowed_tools", "mode": choice.mode, "tools": named}
