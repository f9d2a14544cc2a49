"""Conversations and replies to try the laws on."""

import json

from hypothesis import strategies as st

from tolka_codecs.model import (
    ChatRequest,
    Media,
    Message,
    Reasoning,
    Sampling,
    Stop,
    Text,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
)
from tolka_codecs.stream.sequencer import Sequencer

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
TOOLS = [Tool(name, "A tool.", b'{"type":"object","properties":{"a":{"type":"string"}}}') for name in ("read", "write")]

words = st.text('ab "\\\n\r\u0085\u2028é中🙂{}:', max_size=8).map(lambda text: f"w{text}.")
arguments = words.map(lambda text: json.dumps({"a": text}, ensure_ascii=False, separators=(",", ":")))
tool_names = st.sampled_from([tool.name for tool in TOOLS])


@st.composite
def rounds(draw, first=0):
    """Whole rounds, each an assistant's turn and what answers it."""
    messages = []
    for number in range(first, first + draw(st.integers(0, 3))):
        calls = [
            ToolCall(f"call_{number}_{index}", draw(tool_names), draw(arguments))
            for index in range(draw(st.integers(0, 2)))
        ]
        said = [Text(draw(words))] if not calls or draw(st.booleans()) else []
        results = [ToolResult(call.id, call.name, [Text(draw(words))]) for call in calls]
        messages += Message("assistant", [*said, *calls]), Message("user", results or [Text(draw(words))])
    return messages


@st.composite
def requests(draw):
    system = [Message("system", [Text(draw(words))])] * draw(st.booleans())
    opening = Message("user", [Text(draw(words)), *[Media("image/png", PNG)] * draw(st.booleans())])
    return ChatRequest(
        "model",
        [*system, opening, *draw(rounds())],
        tools=TOOLS,
        sampling=Sampling(temperature=draw(st.sampled_from([None, 0.0, 0.5]))),
        max_output_tokens=draw(st.none() | st.integers(100, 999)),
        stream=draw(st.booleans()),
    )


@st.composite
def replies(draw):
    """The events of one reply."""
    out = Sequencer("sample")
    for kind in (Reasoning, Text):
        for piece in draw(st.lists(words, min_size=kind is Text, max_size=3)):
            (out.text if kind is Text else out.reasoning)(piece)
    calls = draw(st.lists(st.tuples(tool_names, arguments), max_size=2))
    for index, (name, text) in enumerate(calls):
        out.call(index, ToolCall(f"call_{index}", name, text[:3]))
        out.arguments(index, text[3:])
    out.count(Usage(draw(st.integers(1, 999)), draw(st.integers(1, 999))))
    out.stop(Stop("end" if calls else draw(st.sampled_from(["end", "length"]))))
    out.end()
    return out.take()
