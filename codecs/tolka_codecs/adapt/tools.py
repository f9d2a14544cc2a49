"""Decides, from what the target can do, how the promises about tools are kept."""

from msgspec.structs import replace

from tolka_codecs.adapt import envelope, prompted, stops
from tolka_codecs.adapt.calls import CheckedCalls, Rules, validator_of
from tolka_codecs.adapt.schemas.document import BadSchema
from tolka_codecs.adapt.schemas.restating import RESTATED
from tolka_codecs.adapt.second_try import with_last_word
from tolka_codecs.adapt.step import Plan
from tolka_codecs.adapt.text_calls import TextCalls
from tolka_codecs.context import Context
from tolka_codecs.model import Tool

# So many schemas are compiled before the request is sent, to refuse a bad one early. The rest wait to be called.
CHECKED_IN_ADVANCE = 16


def narrow(plan: Plan, ctx: Context) -> None:
    """Withholds the tools that may not be called, from a target that would call them anyway."""
    request, profile = plan.request, ctx.profile
    choice = request.tool_choice
    if choice is None or (choice.mode == "auto" and choice.names is None):
        return
    if profile.tools and profile.tool_choice and (choice.mode != "none" or profile.idle_tools):
        return
    names = () if choice.mode == "none" else choice.names
    allowed = set(names or ())
    tools = [tool for tool in request.tools or () if names is None or tool.name in allowed]
    if choice.mode == "required" and not tools:
        raise ctx.unsupported("tool_choice", "it cannot be made to use a hosted tool.")
    if request.hosted_tools and choice.mode != "none":
        ctx.notes.add("tools[]", "dropped", "a hosted tool cannot be part of an emulated `tool_choice`")
    if request.tools or request.hosted_tools:
        ctx.notes.add("tool_choice", "emulated", "only the tools allowed are sent, and the reply is checked")
    plan.change(tools=tools or None, hosted_tools=None, tool_choice=choice if choice.mode == "required" else None)


def fit(plan: Plan, ctx: Context) -> None:
    request, profile = plan.request, ctx.profile
    if request.tools:
        _offer(plan, ctx, request.tools)
    elif plan.original.tools:
        plan.for_each_choice(lambda: CheckedCalls(plan.original, ctx, Rules({}, closed=True)))
    # Such a target has no `tool_choice: none`, and reads earlier calls only beside tools that it may call again.
    if not profile.tools or not (profile.idle_tools or request.tools):
        prompted.render_history(plan, ctx)
    if request.tool_choice and not (profile.tools and profile.tool_choice):
        plan.change(tool_choice=None)
    if request.parallel_tools is not None and not (profile.tools and profile.parallel_tools):
        plan.change(parallel_tools=None)
    if plan.request.tools and not profile.whole_schemas:
        _restate(plan, ctx, plan.request.tools)


def _offer(plan: Plan, ctx: Context, tools: list[Tool]) -> None:
    profile = ctx.profile
    rules = _rules(plan, ctx, tools)
    in_prompt = not profile.tools
    rules.enveloped = in_prompt or (rules.forced and profile.structured == "grammar")
    if rules.enveloped:
        # The provider would look for them in the envelope's JSON, and not in the answer.
        stops.emulate(plan, ctx)
    if (
        rules.validated
        or rules.must_call
        or rules.closed
        or rules.only_first
        or rules.enveloped
        or profile.needs_mending
    ):
        plan.for_each_choice(lambda: CheckedCalls(plan.original, ctx, rules))
    if (profile.needs_mending or in_prompt) and not ctx.strict:
        plan.for_each_choice(lambda: TextCalls(ctx, rules.tools))
    output = plan.request.output
    if rules.enveloped:
        envelope.require(plan, ctx, tools, may_answer=not rules.forced)
    elif rules.forced:
        names = " or ".join(f"`{name}`" for name in rules.tools)
        plan.request = with_last_word(plan.request, f"You must reply by calling {names}.")
    if in_prompt:
        prompted.describe(plan, ctx, tools, output, may_answer=not rules.forced)


def _rules(plan: Plan, ctx: Context, tools: list[Tool]) -> Rules:
    request, profile = plan.request, ctx.profile
    rules = Rules({tool.name: tool for tool in tools})
    asked = plan.original.tool_choice
    # Some servers accept `required` and ignore it. A hosted tool's use leaves no call to see.
    rules.must_call = asked is not None and asked.mode == "required" and not request.hosted_tools
    if not (profile.tools and profile.tool_choice):
        rules.forced = request.tool_choice is not None and request.tool_choice.mode == "required"
        rules.closed = rules.forced or (asked is not None and asked.names is not None)
    if request.parallel_tools is False and not (profile.tools and profile.parallel_tools):
        rules.only_first = True
        ctx.notes.add("parallel_tool_calls", "emulated", "only the first call is kept")
    strict = [] if profile.tools and profile.strict_tools else [tool for tool in tools if tool.strict]
    if strict:
        ctx.notes.add("tools[].strict", "emulated", "arguments are validated, and asked for again if they do not fit")
        plan.change(tools=[replace(tool, strict=None) for tool in tools])
    validated = tools if rules.forced else strict
    rules.validated = {tool.name for tool in validated}
    for tool in validated[:CHECKED_IN_ADVANCE]:
        validator_of(tool)
    return rules


def _restate(plan: Plan, ctx: Context, tools: list[Tool]) -> None:
    fitted, changed = [], False
    for tool in tools:
        try:
            restated = RESTATED[tool.schema] if tool.schema else None
        except BadSchema as problem:
            raise problem.at(tool.name) from None
        if restated is not None:
            schema, remark = restated
            description = f"{tool.description or ''}\n\n{remark}".lstrip() if remark else tool.description
            tool, changed = (
                Tool(tool.name, description, schema, tool.strict, tool.deferred, tool.cache, tool.extra),
                True,
            )
        fitted.append(tool)
    if changed:
        ctx.notes.add("tools[].parameters", "emulated", "references are inlined, and constraints put into descriptions")
        plan.change(tools=fitted)
