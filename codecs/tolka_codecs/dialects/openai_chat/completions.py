"""Answers `/v1/completions`."""

from collections import Counter
from itertools import accumulate
from typing import Any

from tolka_codecs.context import ReplyContext, merge
from tolka_codecs.dialects.openai_chat import shapes
from tolka_codecs.dialects.openai_chat.chunks import ChunkEncoder, envelope
from tolka_codecs.dialects.openai_chat.parts import DIALECT, FINISH_REASONS, encode_usage
from tolka_codecs.dialects.openai_chat.requests import decode_completion
from tolka_codecs.model import Delta, End, Event, Logprob, Part, PartStart, Refusal, Reply, Stop, Stopped, Text
from tolka_codecs.protocols import ChatExchange, HttpRequest, HttpResponse, json_response
from tolka_codecs.wire import Parser

_parse = Parser(shapes.CompletionBody).request


class TextCompletion(ChatExchange):
    def __init__(self, http: HttpRequest) -> None:
        body = _parse(http.body)
        self.request = decode_completion(body)
        self._with_usage = bool(body.stream_options and body.stream_options.include_usage)

    def reply(self, answer: Reply, ctx: ReplyContext) -> HttpResponse:
        node = envelope(ctx, "cmpl", "text_completion")
        node["choices"] = choices = []
        for index, choice in enumerate(answer.choices):
            text = "".join(getattr(part, "text", "") for part in choice.parts if _is_text(part, ctx))
            choices.append(merge(_choice(index, text, choice.logprobs, 0, choice.stop), choice.extra, DIALECT))
        node["usage"] = encode_usage(answer.usage)
        return json_response(merge(node, answer.extra, DIALECT))

    def stream(self, ctx: ReplyContext) -> "TextStream":
        return TextStream(ctx, self._with_usage)


class TextStream(ChunkEncoder):
    def __init__(self, ctx: ReplyContext, with_usage: bool) -> None:
        super().__init__(ctx, envelope(ctx, "cmpl", "text_completion"), with_usage)
        self._in_text: dict[int, bool] = {}
        self._offsets: Counter[int] = Counter()

    def encode(self, events: list[Event]) -> bytes:
        out = []
        for event in events:
            if type(event) is Delta and self._in_text[event.choice]:
                out.append(self.chunk(_choice(event.choice, event.text, event.logprobs, self._offsets[event.choice])))
                self._offsets[event.choice] += len(event.text)
            elif type(event) is PartStart:
                self._in_text[event.choice] = _is_text(event.part, self.ctx)
            elif type(event) is Stopped:
                self.stops.append(event)
            elif type(event) is End:
                out.append(self.end(event))
        return b"".join(out)

    def ping(self) -> bytes:
        return self.chunk(_choice(0, ""))

    def last_choice(self, stopped: Stopped) -> dict[str, Any]:
        return _choice(stopped.choice, "", stop=stopped.stop)


def _is_text(part: Part, ctx: ReplyContext) -> bool:
    if isinstance(part, Text | Refusal):
        return True
    ctx.leave_out(part)
    return False


def _choice(
    index: int, text: str, logprobs: list[Logprob] | None = None, offset: int = 0, stop: Stop | None = None
) -> dict[str, Any]:
    table = None
    if logprobs is not None:
        table = {
            "tokens": [entry.token for entry in logprobs],
            "token_logprobs": [entry.logprob for entry in logprobs],
            "top_logprobs": [{top.token: top.logprob for top in entry.top_logprobs or ()} for entry in logprobs],
            "text_offset": [*accumulate((len(entry.token) for entry in logprobs), initial=offset)][:-1],
        }
    return {"index": index, "text": text, "logprobs": table, "finish_reason": stop and FINISH_REASONS[stop.reason]}
