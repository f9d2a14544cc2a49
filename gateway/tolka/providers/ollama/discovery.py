"""What Ollama says about a model."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tolka.providers.ollama.window import NO_LIMIT
from tolka_codecs.dialects.ollama.backend import PROFILE
from tolka_codecs.dialects.ollama.parts import DIALECT
from tolka_codecs.model import Carried, Extra, Profile

if TYPE_CHECKING:
    from ollama import ShowResponse

# The first that can be told not to cut a prompt.
MIN_VERSION = (0, 12, 6)
# Before this version, these architectures run on Ollama's Go runner, which ignores every penalty.
_ONE_RUNNER_VERSION = (0, 30)
_GO_RUNNER = re.compile(
    r"deepseek(2|ocr)|gemma(3n?|4)|glm(4moelite|ocr)|gpt-?oss|laguna|lfm2(moe)?|llama4|mistral3|mllama"
    r"|nemotron_h(_moe|_omni)?|olmo3|qwen25vl|qwen3(5|vl)?(moe)?|qwen3next"
)
_NO_PENALTIES = PROFILE.sampling - {"frequency_penalty", "presence_penalty", "repeat_penalty"}


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    # Names that share weights share one place in memory, and so one window.
    weights: str
    profile: Profile
    trained: int
    # The Modelfile's own values, or 0.
    num_ctx: int
    num_predict: int
    # The server's version, if it is too old to use.
    outdated: str | None
    description: Extra


def too_old(version: str) -> bool:
    return _before(version, MIN_VERSION)


def _before(version: str, other: tuple[int, ...]) -> bool:
    """A build from source calls itself 0.0.0, and is taken to be new."""
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    return any(numbers) and numbers < other


def model_of(name: str, shown: "ShowResponse", version: str) -> Model:
    can = set(shown.capabilities or ["completion"])
    facts = shown.modelinfo or {}
    architecture = str(facts.get("general.architecture"))
    # A second file is a vision projector, which the Go runner cannot load.
    files = re.findall(r"^FROM .*(sha256[-:][0-9a-f]{64})", shown.modelfile or "", re.MULTILINE)
    on_go = _before(version, _ONE_RUNNER_VERSION) and _GO_RUNNER.fullmatch(architecture) and len(files) == 1
    settings = _parameters(shown)
    profile = replace(
        PROFILE,
        chat="completion" in can,
        completion="completion" in can,
        insert="insert" in can,
        embeddings="embedding" in can,
        tools="tools" in can,
        thinking="thinking" in can,
        vision="vision" in can,
        audio="audio" in can,
        sampling=_NO_PENALTIES if on_go else PROFILE.sampling,
        own_stop=tuple(ast.literal_eval(value) for key, value in settings if key == "stop"),
        embedding_width=facts.get(f"{architecture}.embedding_length") if "embedding" in can else None,
    )
    numbers = {key: int(float(value)) for key, value in settings if key in ("num_ctx", "num_predict")}
    # The Modelfile names the files of the host, which are no business of a caller's.
    description = shown.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"modelfile"})
    return Model(
        name,
        files[0] if files else name,
        profile,
        facts.get(f"{architecture}.context_length") or NO_LIMIT,
        numbers.get("num_ctx", 0),
        numbers.get("num_predict", 0),
        version if too_old(version) else None,
        as_extra(description),
    )


def as_extra(fields: Mapping[str, Any]) -> Extra:
    return Extra(DIALECT, tuple(Carried((key,), value, "inert") for key, value in fields.items()))


def _parameters(shown: "ShowResponse") -> list[tuple[str, str]]:
    """Each line is a name and a value in Go's syntax, whose strings Python reads too."""
    pairs = (line.partition(" ") for line in (shown.parameters or "").split("\n"))
    return [(name, value.strip()) for name, _, value in pairs]
