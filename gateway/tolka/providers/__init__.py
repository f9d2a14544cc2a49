"""Providers: where a model is, how to sign in there, and what it can do. A plugin needs only these names."""

from tolka.config.providers import Endpoint, HttpSettings, ProviderSettings
from tolka.providers.base import Call, Chats, Counts, Embeds, Emit, Loads, Provider, Reranks, Services
from tolka.providers.http import HttpProvider

__all__ = [
    "Call",
    "Chats",
    "Counts",
    "Embeds",
    "Emit",
    "Endpoint",
    "HttpProvider",
    "HttpSettings",
    "Loads",
    "Provider",
    "ProviderSettings",
    "Reranks",
    "Services",
]
