"""The paths that clients of the Responses API call."""

from typing import NoReturn

from tolka_codecs.dialects.openai_chat.errors import encode_error
from tolka_codecs.dialects.openai_responses import shapes
from tolka_codecs.dialects.openai_responses.create import CountInput, Create
from tolka_codecs.dialects.openai_responses.stored import Delete, InputItems, Retrieve
from tolka_codecs.model import GatewayError
from tolka_codecs.protocols import Frontend, HttpRequest, Route


def _refuse_websocket(http: HttpRequest) -> NoReturn:
    """On this status Codex falls back to HTTP at once. On any other it tries again for seconds."""
    message = "Responses are not served over a WebSocket. POST to this path, with `stream: true` for events."
    raise GatewayError("unsupported", message, code="websocket_not_supported", status=426)


FRONTEND = Frontend(
    [
        Route("POST", "/v1/responses", Create, "Create a response", shapes.Body),
        Route("GET", "/v1/responses", _refuse_websocket, "Tell a WebSocket client to use HTTP"),
        Route("POST", "/v1/responses/input_tokens", CountInput, "Count the tokens of a request", shapes.Body),
        Route("GET", "/v1/responses/{response_id}", Retrieve, "Get a stored response"),
        Route("DELETE", "/v1/responses/{response_id}", Delete, "Delete a stored response"),
        Route("GET", "/v1/responses/{response_id}/input_items", InputItems, "List the input of a stored response"),
    ],
    encode_error,
)
