"""Tolka, a gateway for language models: any client, any model, nothing lost in silence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tolka.config import ConfigError
    from tolka.library import ChatChunk, ChatReply, Gateway
    from tolka.server.app import create_app
    from tolka_codecs.model import GatewayError

__all__ = ["ChatChunk", "ChatReply", "ConfigError", "Gateway", "GatewayError", "create_app"]
_HOMES = {"create_app": "tolka.server.app", "ConfigError": "tolka.config", "GatewayError": "tolka_codecs.model"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the library does not pay for the server, nor the command line for either."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(_HOMES.get(name, "tolka.library")), name)
