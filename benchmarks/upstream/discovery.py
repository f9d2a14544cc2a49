"""What the fake upstream says of itself and of its two models."""

from collections.abc import Callable

from benchmarks.traffic.conversations import Json
from benchmarks.upstream.chat import MODEL

EMBEDDER = "bench-embed"

_CAPABILITIES = {MODEL: ["completion", "tools", "vision"], EMBEDDER: ["embedding"]}
_WINDOW = 131072
_DETAILS = {"format": "gguf", "family": "llama", "parameter_size": "8B", "quantization_level": "Q4_K_M"}
_MODIFIED = "2026-01-01T00:00:00Z"


def _digest(name: str) -> str:
    return name.encode().hex().ljust(64, "0")


def _listing(**fields: object) -> Json:
    shared = {"size": 2**32, "details": _DETAILS, **fields}
    return {
        "models": [
            {"name": f"{n}:latest", "model": f"{n}:latest", "digest": _digest(n), **shared} for n in _CAPABILITIES
        ]
    }


def _show(request: Json) -> Json:
    name = EMBEDDER if EMBEDDER in str(request) else MODEL
    return {
        "modelfile": f"FROM /models/blobs/sha256-{_digest(name)}\n",
        "template": "{{ if .Tools }}<tools>{{ .Tools }}</tools>{{ end }}{{ range .Messages }}{{ .Content }}{{ end }}",
        "parameters": 'stop "<|im_end|>"',
        "details": _DETAILS,
        "model_info": {"general.architecture": "llama", "llama.context_length": _WINDOW},
        "capabilities": _CAPABILITIES[name],
        "modified_at": _MODIFIED,
    }


def _models(_: Json) -> Json:
    """One answer that serves as OpenAI's, Anthropic's and Gemini's."""
    data = [{"id": name, "object": "model", "created": 1767225600, "owned_by": "bench"} for name in _CAPABILITIES]
    return {
        "object": "list",
        "data": data,
        "has_more": False,
        "models": [{"name": f"models/{n}"} for n in _CAPABILITIES],
    }


# By the last word of the path.
ANSWERS: dict[str, Callable[[Json], Json]] = {
    "version": lambda _: {"version": "0.24.0"},
    "tags": lambda _: _listing(modified_at=_MODIFIED),
    "ps": lambda _: _listing(expires_at="2100-01-01T00:00:00Z", size_vram=2**32, context_length=_WINDOW),
    "show": _show,
    "models": _models,
}
