"""The metrics, with their labels and meanings."""

from typing import Literal, NamedTuple

# From the gateway's own overhead to a large model on a CPU.
BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)

# A metric's name and its labels' values. A histogram's key ends with the index of a bucket, or with SUM.
Key = tuple[str | int, ...]
SUM = -1


class Family(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    help: str


_ROUTED = ("route", "target")
_HOST = ("provider", "host")
FAMILIES = {
    "requests": Family("counter", (*_ROUTED, "dialect", "outcome"), "Finished requests."),
    "tokens": Family("counter", (*_ROUTED, "type"), "Tokens. Input includes the cached ones, output the reasoning."),
    "request_duration_seconds": Family("histogram", _ROUTED, "From a request's arrival to its end."),
    "time_to_first_token_seconds": Family("histogram", _ROUTED, "From a streamed request's arrival to its content."),
    "queue_seconds": Family("histogram", ("provider",), "From the choice of a host until the request left for it."),
    "fallbacks": Family("counter", (*_ROUTED, "reason"), "Failures of a target after which another was tried."),
    "retries": Family("counter", (*_ROUTED, "reason"), "Failures of a target after which it was tried again."),
    "notes": Family(
        "counter", ("route", "field", "action"), "Fields that translation dropped, changed or made up for."
    ),
    "model_loads": Family("counter", ("target",), "Requests that had to wait for their model to be loaded."),
    "requests_in_flight": Family("gauge", (), "Requests that have not ended."),
    "host_up": Family("gauge", _HOST, "1 if no worker has found the host down or failing."),
    "host_active_requests": Family("gauge", _HOST, "Requests that the host is working on."),
    "host_queued_requests": Family("gauge", _HOST, "Requests that wait for one of the host's slots."),
    "host_loaded_models": Family("gauge", _HOST, "Models in the host's memory, as of its last probe."),
    "workers": Family("gauge", (), "Workers that answered this scrape."),
}
