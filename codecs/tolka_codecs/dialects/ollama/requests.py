"""Reads the requests of Ollama clients."""

from tolka_codecs.dialects import media
from tolka_codecs.dialects.ollama import shapes
from tolka_codecs.dialects.ollama.options import KEEP_ALIVE_FORMS, Options, is_duration, is_zero
from tolka_codecs.dialects.ollama.parts import DIALECT, decode_messages, decode_tool
from tolka_codecs.dialects.tool_lists import read_once
from tolka_codecs.model import (
    Carried,
    ChatRequest,
    Completion,
    EmbeddingRequest,
    LoadRequest,
    Message,
    Output,
    Part,
    Sampling,
    Text,
    Thinking,
    Tool,
    invalid,
)
from tolka_codecs.wire import ABSENT, Parser, extra_of, object_text

_parse_tools = Parser[shapes.Tools](shapes.Tools).request  # type: ignore[arg-type]


def decode_chat(body: shapes.ChatBody) -> ChatRequest:
    request = _generation(body, decode_messages(body.messages or []))
    if body.tools is not ABSENT:
        request.tools = _read_tools(body.tools)
    return request


@read_once
def _read_tools(text: bytes) -> list[Tool] | None:
    return [*map(decode_tool, _parse_tools(text, "tools") or ())] or None


def decode_generate(body: shapes.GenerateBody) -> ChatRequest:
    if body.raw and (body.system or body.template or body.context):
        raise invalid("raw", "a raw prompt takes no `system`, `template` or `context`.")
    if not body.prompt:
        raise invalid("prompt", "images need a prompt.")
    parts: list[Part] = [media.from_base64(image, "images[]") for image in body.images or ()]
    system = [Message("system", [Text(body.system)])] if body.system else []
    request = _generation(body, [*system, Message("user", [*parts, Text(body.prompt)])])
    request.completion = Completion(body.suffix or None, templated=not body.raw)
    return request


def decode_embed(body: shapes.ModelBody, texts: list[str]) -> EmbeddingRequest:
    return EmbeddingRequest(body.model, texts, extra=extra_of(DIALECT, _leftovers(body)), window=_window(body))


def decode_load(body: shapes.ModelBody) -> LoadRequest:
    fields = [carried for carried in _leftovers(body) if carried.path[0] in ("options", "keep_alive")]
    return LoadRequest(body.model, is_zero(body.keep_alive), _window(body), extra_of(DIALECT, fields))


def _generation(body: shapes.Generation, messages: list[Message]) -> ChatRequest:
    if body._debug_render_only:
        raise invalid("_debug_render_only", "ask Ollama itself for this, since its answer is no reply.")
    fields = _leftovers(body)
    request = ChatRequest(body.model, messages, stream=body.stream is not False, keeps_ids=False)
    if body.options is not None:
        _add_options(request, body.options, fields)
        request.window = _window(body)
    if (wanted := bytes(body.format)) not in (b"null", b'""'):
        request.output = Output(None if wanted == b'"json"' else object_text(body.format, "format"))
    if body.think is not None:
        request.thinking = Thinking.of(body.think)
    if body.logprobs:
        request.logprobs = body.top_logprobs or 0
    request.extra = extra_of(DIALECT, fields)
    return request


def _add_options(request: ChatRequest, options: Options, fields: list[Carried]) -> None:
    def count(name: str, least: int) -> int | None:
        """Below `least` a number is Ollama's way to say "none", which overrides a Modelfile but means nothing else."""
        if (value := getattr(options, name)) is None or value >= least:
            return None if value is None else int(value)
        fields.append(Carried(("options", name), value, "inert"))
        return None

    request.sampling = Sampling(
        options.temperature,
        options.top_p,
        count("top_k", 1),
        options.min_p,
        count("seed", 0),
        options.frequency_penalty,
        options.presence_penalty,
        options.repeat_penalty,
    )
    request.max_output_tokens = count("num_predict", 1)
    request.stop = [*filter(None, options.stop or ())] or None


def _window(body: shapes.ModelBody) -> int | None:
    size = body.options and body.options.num_ctx
    return int(size) if isinstance(size, int | float) and size >= 1 else None


def _leftovers(body: shapes.ModelBody) -> list[Carried]:
    if body.keep_alive is not None and not is_duration(body.keep_alive):
        raise invalid("keep_alive", KEEP_ALIVE_FORMS)
    return body.leftovers() + body.options.leftovers("options") if body.options else body.leftovers()
