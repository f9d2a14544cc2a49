"""Refuses requests that contradict themselves, whatever the target."""

from collections import Counter

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Foreign, GatewayError, Media, Message, ToolCall, ToolResult, invalid


def fit(plan: Plan, ctx: Context) -> None:
    request = plan.request
    if request.tools or request.tool_choice:
        _check_tools(request)
    plan.plain = _survey(request.messages)


def _check_tools(request: ChatRequest) -> None:
    tools, choice = request.tools or (), request.tool_choice
    declared = {tool.name for tool in tools}
    if len(declared) < len(tools):
        [(name, _)] = Counter(tool.name for tool in tools).most_common(1)
        raise invalid("tools", f"more than one tool is named `{name[:100]}`.")
    if choice is None:
        return
    if choice.mode == "required" and (choice.names == () or not (tools or request.hosted_tools)):
        raise invalid("tool_choice", "a call is required, but there is no tool to call.")
    declared.update(str(hosted.raw.get("name")) for hosted in request.hosted_tools or ())
    for name in choice.names or ():
        if name not in declared:
            raise invalid("tool_choice", f"`{name[:100]}` is not among the request's tools.")


def _survey(messages: list[Message]) -> bool:
    """Pairs calls with results. Also says if there is no media or cache mark, to spare later steps their own pass."""
    # For each call, its message until it has been answered.
    calls: dict[str, Message | None] = {}
    plain = True
    for message in messages:
        for part in message.parts:
            if type(part) is ToolCall:
                calls[part.id] = message
            elif type(part) is ToolResult:
                if part.call_id not in calls:
                    what = f"a result for `{part.call_id[:100]}`, but no earlier call has that id"
                    raise _unpaired(messages, message, what)
                calls[part.call_id] = None
                for inner in part.parts:
                    if type(inner) is Media or inner.cache is not None:
                        plain = False
            elif type(part) is Foreign:
                # It may be a call of a kind that only its own dialect knows.
                calls[str(part.raw.get("call_id") or part.raw.get("id"))] = None
            if type(part) is Media or part.cache is not None:
                plain = False
    for call_id, unanswered in calls.items():
        if unanswered is not None:
            raise _unpaired(messages, unanswered, f"the tool call `{call_id[:100]}`, but no result follows it")
    return plain


def _unpaired(messages: list[Message], message: Message, what: str) -> GatewayError:
    index = next(index for index, each in enumerate(messages) if each is message)
    text = f"Invalid conversation: messages[{index}] (counting any system prompt) holds {what}."
    return GatewayError("invalid_request", text, param="messages", code="unpaired_tool_call")
