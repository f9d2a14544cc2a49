"""The one error type, and the closed list of things that can go wrong."""

from typing import Literal

ErrorKind = Literal[
    "invalid_request",
    "unsupported",
    "unauthenticated",
    "forbidden",
    "not_found",
    "too_large",
    "context_length",
    "content_filter",
    "rate_limited",
    "overloaded",
    "timeout",
    "unreachable",
    "bad_upstream",
    "bad_model_output",
    "internal",
]

_STATUS_AND_CODE: dict[ErrorKind, tuple[int, str]] = {
    "invalid_request": (400, "invalid_request"),
    "unsupported": (400, "unsupported_parameter"),
    "unauthenticated": (401, "invalid_api_key"),
    "forbidden": (403, "forbidden"),
    "not_found": (404, "model_not_found"),
    "too_large": (413, "request_too_large"),
    "context_length": (400, "context_length_exceeded"),
    "content_filter": (400, "content_filter"),
    "rate_limited": (429, "rate_limit_exceeded"),
    "overloaded": (503, "overloaded"),
    "timeout": (504, "upstream_timeout"),
    "unreachable": (502, "upstream_unreachable"),
    "bad_upstream": (502, "bad_upstream"),
    "bad_model_output": (502, "bad_model_output"),
    "internal": (500, "internal_error"),
}


class GatewayError(RuntimeError):
    """Backends classify it, the engine decides by `kind` whether to try again, and frontends render it."""

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        param: str | None = None,
        code: str | None = None,
        status: int | None = None,
        retry_after: float | None = None,
        upstream_status: int | None = None,
    ) -> None:
        super().__init__(kind, message)
        usual_status, usual_code = _STATUS_AND_CODE[kind]
        self.kind: ErrorKind = kind
        self.message = message
        self.param = param
        self.code = code or usual_code
        self.status = status or usual_status
        self.retry_after = retry_after
        self.upstream_status = upstream_status

    def __str__(self) -> str:
        return self.message


def invalid(param: str, problem: str) -> GatewayError:
    return GatewayError("invalid_request", f"Invalid `{param}`: {problem}", param=param, code="invalid_value")


def context_overflow(tokens: int, limit: int, *, estimated: bool = False, advice: str = "") -> GatewayError:
    """Agents compact their history only if they recognise the error, and this wording is the one that all do."""
    message = (
        f"prompt is too long: {max(tokens, limit + 1)} tokens > {limit} maximum. "
        "Your input exceeds the context window of this model."
    )
    if estimated:
        message += " The token count is an estimate."
    return GatewayError("context_length", f"{message} {advice}".rstrip())


def upstream_error(status: int, words: str) -> GatewayError:
    """What a provider's HTTP status means for our caller, where its words say nothing more exact."""
    if status in (401, 402, 403, 407):
        # The caller's own key is fine, so a 401 would send them looking in the wrong place.
        message = f"The provider refused the gateway's credentials (HTTP {status}): {words}"
        return GatewayError("bad_upstream", message, code="upstream_auth_failed", upstream_status=status)
    if 300 <= status < 400:
        message = f"The provider answered with a redirect (HTTP {status}), which is not followed. Check its base_url."
        return GatewayError("bad_upstream", message, upstream_status=status)
    kinds: dict[int, ErrorKind] = {
        404: "not_found",
        408: "timeout",
        413: "too_large",
        429: "rate_limited",
        503: "overloaded",
        504: "timeout",
        529: "overloaded",
    }
    kind = kinds.get(status) or ("invalid_request" if status in (400, 409, 415, 422) else "bad_upstream")
    return GatewayError(kind, words or f"The provider answered HTTP {status}.", upstream_status=status)
