"""Builds the `output` of a response, and tells each step as the event that a stream has for it."""

from typing import Any

from tolka_codecs import seals
from tolka_codecs.context import ReplyContext
from tolka_codecs.dialects.openai_responses.conversation import TEXT_OWNER
from tolka_codecs.dialects.openai_responses.parts import DIALECT, VENDOR, Node, encode_logprobs, mint_id, own_fields
from tolka_codecs.dialects.openai_responses.tools import Origin, custom_input
from tolka_codecs.model import Foreign, Logprob, Part, Reasoning, Refusal, Seal, Stop, Text, ToolCall, spelled

# The reason that a response gives for being incomplete.
INCOMPLETE = {"length": "max_output_tokens", "filtered": "content_filter"}


class Output:
    """An item stays open after its part has ended, until it is known whether more text follows or the reply was cut.

    Neighbouring texts share a message, because clients take the last message for the whole answer.
    """

    def __init__(self, ctx: ReplyContext, origins: dict[str, Origin]) -> None:
        self.ctx = ctx
        self.items: list[Node] = []
        self.stop = Stop("end")
        # The open item and its block, the fields that name them in an event, and the name of the events of its text.
        self.item: Node | None = None
        self.block: Node = {}
        self.place: Node = {}
        self.topic = ""
        self._origins = origins
        # A seal for which the open item has no slot, with its owner.
        self._late_seal: tuple[Seal, str] | None = None
        self._sealed_early = False
        # Where each of a provider's own items was announced, by its id.
        self._announced: dict[str, int] = {}

    def say(self, kind: str, fields: Node) -> None:
        """An event. Its fields change later, so it must be encoded at once."""

    def begin(self, part: Part) -> None:
        own = own_fields(part.extra) if part.extra else {}
        if isinstance(part, Text | Refusal):
            self._begin_text(part, own)
        elif isinstance(part, Reasoning):
            if part.seal is not None and part.seal.issuer == VENDOR:
                # Its seal goes out bare, and is bound to this id.
                own.setdefault("id", part.seal.item_id)
            self._add("rs", {"type": "reasoning", "summary": []}, own)
            self.topic, self.block = "reasoning_summary_text", {}
            self.place["summary_index"] = 0
        elif isinstance(part, ToolCall):
            self._begin_call(part, own)
        elif isinstance(part, Foreign) and part.dialect == DIALECT:
            self._add_foreign(part)
        else:
            self.ctx.leave_out(part)

    def begin_summary(self) -> None:
        """Reasoning that is only a seal has no summary, so this waits for its first text."""
        assert self.item is not None
        self.block = {"type": "summary_text", "text": ""}
        self.item["summary"].append(self.block)
        self.say("reasoning_summary_part.added", self.place | {"part": self.block})

    def end(self, part: Part, logprobs: list[Logprob] | None = None) -> None:
        """Takes the part that `begin` took, now with its text."""
        if isinstance(part, Text | Refusal):
            self._end_text(part, logprobs)
        elif isinstance(part, Reasoning):
            self._end_reasoning(part)
        elif isinstance(part, ToolCall):
            self._end_call(part)

    def finish(self, stop: Stop) -> None:
        self.stop = stop
        self.close("incomplete" if stop.reason in INCOMPLETE else "completed")

    def close(self, status: str = "completed") -> None:
        item, self.item = self.item, None
        if item is None:
            return
        if "status" in item:
            item["status"] = status
        self.say("output_item.done", {"output_index": self.place["output_index"], "item": item})
        if self._late_seal is not None:
            late, self._late_seal = self._late_seal, None
            self._add_seal(*late)

    def announce(self, item: Node) -> int:
        """Keeps a place for an item that only the provider understands, and that will arrive whole."""
        self.close()
        if (index := self._announced.get(key := str(item.get("id")))) is None:
            index = self._announced[key] = len(self.items)
            self.items.append(item)
            self.say("output_item.added", {"output_index": index, "item": item})
        return index

    def index_of(self, item_id: object) -> int:
        return self._announced.get(str(item_id), max(len(self.items) - 1, 0))

    def _add(self, prefix: str, item: Node, own: Node) -> None:
        self.close()
        index = len(self.items)
        own.pop("content", None)
        self.item = item = own | item | {"id": own.get("id") or mint_id(prefix, self.ctx.id, index)}
        self.items.append(item)
        self.place = {"item_id": item["id"], "output_index": index}
        self.say("output_item.added", {"output_index": index, "item": item})

    def _add_foreign(self, part: Foreign) -> None:
        if not spelled(part.extra, DIALECT, "item"):
            return self._add_block(part.raw, own_fields(part.extra))
        index = self.announce(part.raw)
        del self._announced[str(part.raw.get("id"))]
        self.items[index] = part.raw
        return self.say("output_item.done", {"output_index": index, "item": part.raw})

    def _add_seal(self, seal: Seal, owner: str) -> None:
        self._add("rs", {"type": "reasoning", "summary": [], "encrypted_content": seals.wrap(seal, VENDOR, owner)}, {})
        self.close()

    def _add_block(self, block: Node, own: Node) -> None:
        if self.item is None or self.item["type"] != "message" or "id" in own:
            self._add("msg", {"type": "message", "role": "assistant", "status": "in_progress", "content": []}, own)
        assert self.item is not None
        self.block = block
        self.place["content_index"] = len(self.item["content"])
        self.item["content"].append(block)
        self.say("content_part.added", self.place | {"part": block})

    def _begin_text(self, part: Text | Refusal, own: Node) -> None:
        block: Node = {"type": "refusal", "refusal": ""}
        if type(part) is Text:
            block = {"type": "output_text", "text": "", "annotations": [], "logprobs": []}
        self.topic = block["type"]
        self._add_block(block | own.get("content", {}), own)

    def _end_text(self, part: Text | Refusal, logprobs: list[Logprob] | None) -> None:
        done: Node = {"refusal": part.text}
        if type(part) is Text:
            done = {"text": part.text, "logprobs": encode_logprobs(logprobs) if logprobs else []}
        self.block |= done
        self.say(f"{self.topic}.done", self.place | done)
        self.say("content_part.done", self.place | {"part": self.block})
        if part.seal is not None:
            self._late_seal = part.seal, TEXT_OWNER

    def _end_reasoning(self, part: Reasoning) -> None:
        assert self.item is not None
        if part.text:
            if not self.block:
                self.begin_summary()
            self.block["text"] = part.text
            self.say("reasoning_summary_text.done", self.place | {"text": part.text})
            self.say("reasoning_summary_part.done", self.place | {"part": self.block})
        self.item["encrypted_content"] = seals.wrap(part.seal, VENDOR)

    def _begin_call(self, call: ToolCall, own: Node) -> None:
        if call.seal is not None:
            self._add_seal(call.seal, call.id)
        self._sealed_early = call.seal is not None
        name, namespace, custom = self._origins.get(call.name) or Origin(call.name)
        item: dict[str, Any] = {"call_id": call.id, "name": name, "status": "in_progress"}
        if namespace:
            item["namespace"] = namespace
        if custom:
            self._add("ctc", {"type": "custom_tool_call", **item, "input": ""}, own)
        else:
            self._add("fc", {"type": "function_call", **item, "arguments": ""}, own)
        self.topic = "custom_tool_call_input" if custom else "function_call_arguments"

    def _end_call(self, call: ToolCall) -> None:
        assert self.item is not None
        if "input" in self.item:
            self.item["input"] = custom_input(call.arguments)
            self.say("custom_tool_call_input.done", self.place | {"input": self.item["input"]})
        else:
            self.item["arguments"] = call.arguments
            done = {"name": self.item["name"], "arguments": call.arguments}
            self.say("function_call_arguments.done", self.place | done)
        if call.seal is not None and not self._sealed_early:
            self._late_seal = call.seal, call.id
