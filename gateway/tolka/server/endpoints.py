"""Finds the frontend's route for a request."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from starlette.routing import compile_path

from tolka_codecs.protocols import Codec, Frontend, Route


@dataclass(frozen=True)
class Endpoint:
    dialect: str
    frontend: Frontend
    route: Route

    def accepts(self, headers: Mapping[str, str]) -> bool:
        return self.route.when_header is None or self.route.when_header in headers


# With the values of the path's placeholders.
Found = tuple[Endpoint, dict[str, str]]


class Endpoints:
    def __init__(self, codecs: Iterable[Codec]) -> None:
        self.all = [
            Endpoint(codec.name, codec.frontend, route)
            for codec in codecs
            if codec.frontend
            for route in codec.frontend.routes
        ]
        self._fixed: dict[tuple[str, str], list[Endpoint]] = {}
        self._patterns: list[tuple[re.Pattern[str], Endpoint]] = []
        # The more particular route comes first: one that names a header, then the one with more fixed text.
        for endpoint in sorted(self.all, key=_generality):
            route = endpoint.route
            if "{" in route.path:
                self._patterns.append((compile_path(route.path)[0], endpoint))
            else:
                self._fixed.setdefault((route.method, route.path), []).append(endpoint)

    def find(self, method: str, path: str, headers: Mapping[str, str]) -> Found | None:
        for endpoint in self._fixed.get((method, path), ()):
            if endpoint.accepts(headers):
                return endpoint, {}
        for pattern, endpoint in self._patterns:
            if endpoint.route.method == method and endpoint.accepts(headers) and (match := pattern.match(path)):
                return endpoint, match.groupdict()
        return None


def _generality(endpoint: Endpoint) -> tuple[bool, int]:
    return endpoint.route.when_header is None, -len(re.sub(r"\{.*?\}", "", endpoint.route.path))
