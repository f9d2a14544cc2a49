import subprocess
import sys

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.observe.setting import PROMPT, chat, config
from tests.rig.environment import clean_env
from tests.rig.upstream import Reply

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def attributes(node):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in node.attributes}


def test_a_collector_gets_a_span_for_the_request_and_for_each_attempt(serve, fake_ollama, upstream):
    upstream.on("/v1/traces", Reply(b"", content_type="application/x-protobuf"))
    settings = config(fake_ollama)
    settings["models"]["spare"] = ["busy/echo", "local/fake"]
    app = serve(settings, env={"OTEL_EXPORTER_OTLP_ENDPOINT": upstream.url, "OTEL_SERVICE_NAME": "edge"})
    reply = chat(app, "spare", stream=True, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    chat(app, "echo", headers={"traceparent": f"00-{TRACE}-{PARENT}-00"})
    app.stop()

    [export] = upstream.received("/v1/traces")
    [exported] = ExportTraceServiceRequest.FromString(export.body).resource_spans
    failed, answered, request = exported.scope_spans[0].spans
    assert attributes(exported.resource)["service.name"] == "edge"
    assert (request.kind, request.trace_id.hex(), request.parent_span_id.hex()) == (
        Span.SPAN_KIND_SERVER,
        TRACE,
        PARENT,
    )
    assert attributes(request)["tolka.request_id"] == reply.headers["x-request-id"]
    assert (failed.status.code, attributes(failed)["error.type"]) == (Status.STATUS_CODE_ERROR, "overloaded")
    assert (answered.name, answered.kind, answered.parent_span_id) == (
        "chat fake",
        Span.SPAN_KIND_CLIENT,
        request.span_id,
    )
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "ollama",
        "gen_ai.request.model": "fake",
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 3,
        "server.port": fake_ollama.port,
    }
    assert {name: attributes(answered)[name] for name in expected} == expected
    assert request.start_time_unix_nano < answered.start_time_unix_nano < answered.end_time_unix_nano
    assert answered.end_time_unix_nano <= request.end_time_unix_nano
    assert PROMPT.encode() not in export.body and b"provider-secret-key" not in export.body


def test_what_is_not_in_use_is_not_imported(tmp_path):
    script = f"import sys, tolka; tolka.create_app({config()!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], env=clean_env(tmp_path), text=True).split()
    assert "tolka.server.watching" in modules
    assert not {"opentelemetry.sdk", "prometheus_client", "sse_starlette"} & set(modules)
