"""A provider that needs nothing: for tests, demonstrations and rehearsing failures."""

from tolka.providers.mock.provider import MockProvider

__all__ = ["MockProvider"]
