"""The part of fitting media to a target that awaits: fetching, checking and converting."""

from tolka.engine.media.prepare import configure, prepare

__all__ = ["configure", "prepare"]
