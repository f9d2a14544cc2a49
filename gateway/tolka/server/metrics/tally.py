"""Counts one worker's requests, under labels that no caller can multiply."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache

from tolka.server.metrics.families import BUCKETS, SUM, Key
from tolka.server.records import AttemptRecord, Record
from tolka_codecs.model import ChatRequest, EmbeddingRequest, RerankRequest, Sampling
from tolka_codecs.registry import codecs

# Through a pattern, the caller chooses the target's name. So many get a label of their own, once they have answered.
MAX_CHOSEN_TARGETS = 50
_FIRST_FIELD = re.compile(r"\w*")


class Tally:
    def __init__(self) -> None:
        self.counts: defaultdict[Key, float] = defaultdict(float)
        self._chosen: set[str] = set()

    def add(self, records: list[Record]) -> None:
        counts = self.counts
        for record in records:
            route, target = record.route, record.target
            if "*" in route and target not in self._chosen:
                target = self._label(record, target)
            counts["requests", route, target, record.dialect, record.outcome] += 1
            counts["request_duration_seconds", route, target, bisect_left(BUCKETS, record.seconds)] += 1
            counts["request_duration_seconds", route, target, SUM] += record.seconds
            if (seconds := record.first_token_seconds) is not None:
                counts["time_to_first_token_seconds", route, target, bisect_left(BUCKETS, seconds)] += 1
                counts["time_to_first_token_seconds", route, target, SUM] += seconds
            for attempt in record.attempts:
                own = target if attempt.target == record.target else self._label(record, attempt.target)
                self._add_attempt(record, attempt, own)
            for note in record.notes:
                counts["notes", route, _field(note.path), note.action] += 1

    def _add_attempt(self, record: Record, attempt: AttemptRecord, target: str) -> None:
        counts, route = self.counts, record.route
        if attempt.sent is not None:
            provider, waited = target.partition("/")[0], attempt.sent - attempt.started
            counts["queue_seconds", provider, bisect_left(BUCKETS, waited)] += 1
            counts["queue_seconds", provider, SUM] += waited
        # A counter must never fall, whatever a provider reports.
        if attempt.input_tokens > 0:
            counts["tokens", route, target, "input"] += attempt.input_tokens
        if attempt.output_tokens > 0:
            counts["tokens", route, target, "output"] += attempt.output_tokens
        if attempt.cache_read_tokens > 0:
            counts["tokens", route, target, "cache_read"] += attempt.cache_read_tokens
        if attempt.cache_write_tokens > 0:
            counts["tokens", route, target, "cache_write"] += attempt.cache_write_tokens
        if attempt.reasoning_tokens > 0:
            counts["tokens", route, target, "reasoning"] += attempt.reasoning_tokens
        if attempt.loading:
            counts["model_loads", target] += 1
        if attempt.failure and attempt.ended is not None:
            after = next((each for each in record.attempts if each.started >= attempt.ended), attempt)
            if after is not attempt:
                name = "retries" if after.target == attempt.target else "fallbacks"
                counts[name, route, target, attempt.failure.kind] += 1

    def _label(self, record: Record, target: str) -> str:
        if "*" not in record.route or not target or target in self._chosen:
            return target
        if record.outcome == "ok" and target == record.target and len(self._chosen) < MAX_CHOSEN_TARGETS:
            self._chosen.add(target)
            return target
        return f"{target.partition('/')[0]}/*"


def _field(path: str) -> str:
    first = _FIRST_FIELD.match(path)
    return first[0] if first and first[0] in _known_fields() else "other"


@cache
def _known_fields() -> frozenset[str]:
    bodies = [route.body for codec in codecs().values() if codec.frontend for route in codec.frontend.routes]
    shapes = [*bodies, ChatRequest, Sampling, EmbeddingRequest, RerankRequest]
    declared = {key for shape in shapes for key in getattr(shape, "__struct_encode_fields__", ())}
    return frozenset(declared | {"reply", "usage", "input_tokens", "models"})
