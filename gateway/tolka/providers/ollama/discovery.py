"""What `/api/show` says about a model."""

import ast
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tolka_codecs.dialects.ollama.backend import PROFILE
from tolka_codecs.model import Profile

if TYPE_CHECKING:
    from ollama import ShowResponse


def profile_of(shown: "ShowResponse") -> Profile:
    can = set(shown.capabilities or ["completion"])
    facts = shown.modelinfo or {}
    architecture = facts.get("general.architecture")
    return replace(
        PROFILE,
        chat="completion" in can,
        completion="completion" in can,
        insert="insert" in can,
        embeddings="embedding" in can,
        tools="tools" in can,
        thinking="thinking" in can,
        vision="vision" in can,
        own_stop=tuple(ast.literal_eval(value) for name, value in parameters(shown) if name == "stop"),
        context_window=facts.get(f"{architecture}.context_length"),
        embedding_width=facts.get(f"{architecture}.embedding_length") if "embedding" in can else None,
    )


def parameters(shown: "ShowResponse") -> list[tuple[str, str]]:
    """Each line is a name and a value in Go's syntax, whose strings Python reads too."""
    pairs = (line.partition(" ") for line in (shown.parameters or "").split("\n"))
    return [(name, value.strip()) for name, _, value in pairs]
