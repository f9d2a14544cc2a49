"""Ollama's `options` and `keep_alive`."""

import re
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from tolka_codecs.context import Context
from tolka_codecs.model import Carried, Extra
from tolka_codecs.wire import Carry, Int64, Wire

# Ollama takes 40.0 for 40, and some clients send that.
Whole = Int64 | Annotated[float, Meta(ge=-(2**53), le=2**53)] | None
_Number = Annotated[int | float | None, Carry()]

_DURATION = re.compile(r"[-+]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)")


class Options(Wire):
    temperature: float | None = None
    top_p: float | None = None
    top_k: Whole = None
    min_p: float | None = None
    seed: Whole = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repeat_penalty: float | None = None
    num_predict: Whole = None
    num_ctx: Whole = None
    stop: list[str] | None = None
    typical_p: Annotated[float | None, Carry(inert=(1,))] = None
    repeat_last_n: _Number = None
    num_keep: _Number = None
    num_batch: _Number = None
    num_gpu: _Number = None
    main_gpu: _Number = None
    num_thread: _Number = None
    draft_num_predict: _Number = None
    use_mmap: Annotated[bool | None, Carry()] = None


# A change of one of these options reloads the model, and `keep_alive` decides when it leaves: both affect everyone.
_LOAD_TIME = ("num_batch", "num_gpu", "main_gpu", "num_thread", "draft_num_predict", "use_mmap")
_PRIVILEGED = {("keep_alive",), *(("options", name) for name in _LOAD_TIME)}
KEEP_ALIVE_FORMS = "expected a number of seconds, or a time with its unit such as `10m`. -1 is for ever."


def is_duration(value: Any) -> bool:
    if type(value) is str:
        return len(value) < 64 and _DURATION.fullmatch(value) is not None
    return type(value) in (int, float)


def is_zero(duration: float | str | None) -> bool:
    return not re.search("[1-9]", duration) if isinstance(duration, str) else duration == 0


def without_privileges(extra: Extra, ctx: Context) -> Extra:
    """For a caller who is no admin, the route's values hold, or else Ollama's."""
    if extra.dialect != ctx.dialect:
        return extra
    kept: list[Carried] = []
    for carried in extra.fields:
        if carried.path not in _PRIVILEGED:
            kept.append(carried)
        elif carried.value != ctx.options.get(carried.path[-1]):
            ctx.notes.add(".".join(carried.path), "dropped", "only an admin key may change how a model is loaded")
    return replace(extra, fields=tuple(kept))
