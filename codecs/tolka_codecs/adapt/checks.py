"""Refuses requests that contradict themselves, whatever the target."""

from collections import Counter

from tolka_codecs.adapt.step import Plan
from tolka_codecs.context import Context
from tolka_codecs.model import ChatRequest, Foreign, GatewayError, Message, ToolCall, ToolResult, invalid


def fit(plan: Plan, ctx: Context) -> None:
    request = plan.request
    if request.tools or request.tool_choice:
        _check_tools(request)
    _check_pairs(request.messages)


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


def _check_pairs(messages: list[Message]) -> None:
    # For each call, its message until it has been answered.
    calls: dict[str, Message | None] = {}
    for message in messages:
        for part in message.parts:
            if type(part) is ToolCall:
                calls[part.id] = message
            elif type(part) is ToolResult:
                if part.call_id not in calls:
                    raise _unpaired(
                        messages, message, f"a result for `{part.call_id[:100]}`, but no earlier call has that id"
                    )
                calls[part.call_id] = None
            elif type(part) is Foreign:
                # It may be a call of a kind that only its own dialect knows.
                calls[str(part.raw.get("call_id") or part.raw.get("id"))] = None
    for call_id, unanswered in calls.items():
        if unanswered is not None:
            raise _unpaired(messages, unanswered, f"the tool call `{call_id[:100]}`, but no result follows it")


def _unpaired(messages: list[Message], message: Message, what: str) -> GatewayError:
    index = next(index for index, each in enumerate(messages) if each is message)
    text = f"Invalid conversation: messages[{index}] (counting any system prompt) holds {what}."
    return GatewayError("invalid_request", text, param="messages", code="unpaired_tool_call")
