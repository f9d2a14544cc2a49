"""Large and unusual inputs, each at a scale of 1 or 10."""

import base64
import io
import random
from collections.abc import Callable
from dataclasses import replace

from PIL import Image

from benchmarks.traffic.conversations import Conversation, Json, Tool, agent, prose, short
from benchmarks.traffic.cue import MARK, Cue

_SEED = 99


def _deep_schemas(scale: int) -> Conversation:
    """Chains of eight references, with the keywords that some providers need rewritten."""

    def tool(number: int) -> Tool:
        rng = random.Random(number)
        levels: Json = {"level8": {"type": "string", "description": prose(rng, 8)}}
        for depth in range(8):
            properties = {
                "child": {"$ref": f"#/$defs/level{depth + 1}"},
                "kind": {"oneOf": [{"const": f"kind{n}"} for n in range(4)], "description": prose(rng, 8)},
                "id": {"type": "string", "pattern": r"^\d{4}-[a-z]+$", "maxLength": 64},
                "sizes": {"type": "array", "minItems": 1, "items": {"type": "number", "minimum": 0}},
            }
            levels[f"level{depth}"] = {"type": "object", "properties": properties, "required": ["child", "kind"]}
        return Tool(f"tool_{number}", f"{prose(rng, 20)} {MARK}", levels.pop("level0") | {"$defs": levels})

    return replace(short(_SEED), tools=[tool(number) for number in range(10 * scale)])


def _image(scale: int) -> Conversation:
    """Noise, which does not compress."""
    size, png = (1000, 333 * scale), io.BytesIO()
    Image.frombytes("RGB", size, random.Random(_SEED).randbytes(3 * size[0] * size[1])).save(png, "PNG")
    return replace(short(_SEED), png=base64.b64encode(png.getvalue()).decode())


def _chinese(scale: int) -> Conversation:
    rng, talk = random.Random(_SEED), agent(_SEED, steps=100 * scale)
    characters = [chr(code) for code in range(0x4E00, 0x5A00)]
    steps = [replace(step, result="".join(rng.choices(characters, k=3200)) + MARK) for step in talk.steps]
    return replace(talk, steps=steps)


# What is sent at a scale, and the cue for its reply. Only replies with a tool call are streamed.
CHATS: dict[str, Callable[[int], tuple[Conversation, Cue]]] = {
    "conversation, 1 and 10 MB": lambda scale: (agent(_SEED, steps=360 * scale), Cue()),
    "Chinese, 1 and 10 MB": lambda scale: (_chinese(scale), Cue()),
    "20 and 200 tools": lambda scale: (agent(_SEED, steps=0, tool_count=20 * scale), Cue()),
    "10 and 100 deep schemas": lambda scale: (_deep_schemas(scale), Cue()),
    "image, 1 and 10 MB": lambda scale: (_image(scale), Cue()),
    "streamed argument, 0.1 and 1 MB": lambda scale: (agent(_SEED, steps=0), Cue("tool", tokens=18_500 * scale)),
}


def texts(scale: int) -> list[str]:
    rng = random.Random(_SEED)
    return [prose(rng, 100) for _ in range(round(204.8 * scale))]
