"""Lets the pages of `allowed_origins` call the gateway from a browser."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from tolka.config.server import ServerSettings


def with_cors(app: ASGIApp, settings: ServerSettings) -> ASGIApp:
    """It answers a preflight itself, since that carries no key. Made for each request, so it follows reloads."""
    if not settings.allowed_origins:
        return app
    everything = ("*",)
    return CORSMiddleware(
        app, settings.allowed_origins, everything, everything, allow_private_network=True, expose_headers=everything
    )
