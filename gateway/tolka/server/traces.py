"""OpenTelemetry spans by the GenAI conventions, made from records once their requests are over. Needs `tolka[otel]`."""

from importlib.metadata import version
from urllib.parse import urlsplit

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tolka.server.records import AttemptRecord, Record

Attributes = dict[str, str | int | float | list[str] | None]

# The conventions' names, where they differ from ours.
_OPERATIONS = {"completion": "text_completion"}
_PROVIDERS = {
    "openai-responses": "openai",
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "bedrock": "aws.bedrock",
}


class Traces:
    """A server span for each request, and under it a client span for each attempt."""

    def __init__(self) -> None:
        ours = Resource.create({"service.name": "tolka", "service.version": version("tolka")})
        self._provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("tolka", version("tolka"))
        self._propagator = TraceContextTextMapPropagator()

    def add(self, records: list[Record]) -> None:
        for record in records:
            parent = self._propagator.extract({"traceparent": record.traceparent}, Context())
            name = f"{record.method} {record.dialect} {record.operation}".rstrip()
            span = self._tracer.start_span(name, parent, SpanKind.SERVER, start_time=_at(record, 0))
            for attempt in record.attempts:
                self._add_attempt(record, attempt, set_span_in_context(span, Context()))
            # By the HTTP conventions, a caller's mistake is no error of the server's.
            error = record.outcome if record.status >= 500 else None
            _end(span, _request_attributes(record), error, _at(record, record.seconds))

    def close(self) -> None:
        self._provider.shutdown()

    def _add_attempt(self, record: Record, attempt: AttemptRecord, parent: Context) -> None:
        operation, model = _OPERATIONS.get(record.operation, record.operation), attempt.target.partition("/")[2]
        address = urlsplit(attempt.host)
        attributes: Attributes = {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": _PROVIDERS.get(attempt.provider_type, attempt.provider_type),
            "gen_ai.request.model": model,
            "gen_ai.request.stream": record.stream or None,
            "gen_ai.usage.input_tokens": attempt.input_tokens or None,
            "gen_ai.usage.output_tokens": attempt.output_tokens or None,
            "gen_ai.usage.cache_read.input_tokens": attempt.cache_read_tokens or None,
            "gen_ai.usage.cache_creation.input_tokens": attempt.cache_write_tokens or None,
            "gen_ai.usage.reasoning.output_tokens": attempt.reasoning_tokens or None,
            "server.address": address.hostname,
            "server.port": address.port or {"http": 80, "https": 443}.get(address.scheme),
            "tolka.target": attempt.target,
        }
        if attempt.sent is not None:
            attributes["tolka.queue_seconds"] = attempt.sent - attempt.started
            if record.stream and attempt.first_token is not None:
                attributes["gen_ai.response.time_to_first_chunk"] = attempt.first_token - attempt.sent
        started = _at(record, attempt.started)
        span = self._tracer.start_span(f"{operation} {model}", parent, SpanKind.CLIENT, start_time=started)
        error = attempt.failure.kind if attempt.failure else None
        _end(span, attributes, error, _at(record, attempt.ended or record.seconds))


def _request_attributes(record: Record) -> Attributes:
    """No `gen_ai.usage`, which a backend would add to that of the attempts."""
    return {
        "http.request.method": record.method,
        "http.response.status_code": record.status,
        "url.path": record.path,
        "tolka.request_id": record.id,
        "tolka.dialect": record.dialect,
        "tolka.model": record.model or None,
        "tolka.route": record.route or None,
        "tolka.key": record.key or None,
        "tolka.outcome": record.outcome,
        "tolka.notes": [f"{note.path}={note.action}" for note in record.notes] or None,
    }


def _at(record: Record, seconds: float) -> int:
    return int(record.time * 1e9) + int(seconds * 1e9)


def _end(span: Span, attributes: Attributes, error: str | None, nanoseconds: int) -> None:
    span.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(nanoseconds)
