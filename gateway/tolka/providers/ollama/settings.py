"""The settings of `type: ollama`."""

import os
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from pydantic import Field

from tolka.config.providers import Endpoint, HttpSettings
from tolka.config.section import Count, Mistake, OneOrMore, unknown
from tolka_codecs.dialects.ollama.options import KEEP_ALIVE_FORMS, Options, is_duration

DEFAULT_PORT = 11434


class OllamaEndpoint(Endpoint):
    @classmethod
    def expand(cls, value: Any) -> Any:
        """Takes an address as people type it: with no scheme, or ending in `/`, `/api` or `/v1`."""
        value = super().expand(value)
        if not isinstance(value, dict) or not isinstance(url := value.get("url"), str):
            return value
        url = url.strip()
        if "://" not in url:
            parts = urlsplit(f"http://{url}")
            url = parts._replace(netloc=parts.netloc if parts.port else f"{parts.netloc}:{DEFAULT_PORT}").geturl()
        return {**value, "url": re.sub(r"(?<!/)(/api|/v1)?/*$", "", url, count=1)}


class OllamaSettings(HttpSettings):
    base_url: Annotated[OneOrMore[OllamaEndpoint], Field(min_length=1)] = Field(  # type: ignore[assignment]
        default_factory=lambda: os.environ.get("OLLAMA_BASE_URL") or f"http://127.0.0.1:{DEFAULT_PORT}",
        validate_default=True,
    )
    max_context: Count = 32768

    def check_options(self, options: dict[str, Any]) -> None:
        """Ollama itself would only log an unknown name, and answer a wrong type with a 500.

        A `${VARIABLE}` is always text, so numbers and switches that came as text are converted in place.
        """
        known = ["keep_alive", *(name for name in Options.__struct_fields__ if name != "rest")]
        for name, value in options.items():
            if name not in known:
                raise Mistake(unknown("option", name, known), name)
            options[name] = _keep_alive(value) if name == "keep_alive" else _option(name, value)


def _keep_alive(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+", value):
        return int(value)
    if not is_duration(value):
        raise Mistake(KEEP_ALIVE_FORMS, "keep_alive")
    return value


def _option(name: str, value: Any) -> Any:
    try:
        converted = getattr(msgspec.convert({name: value}, Options, strict=not isinstance(value, str)), name)
    except msgspec.ValidationError:
        converted = None
    if converted is None or (name == "num_ctx" and converted < 1):
        kinds = {"stop": "a [list] of texts", "use_mmap": "true or false", "num_ctx": "a number above 0"}
        raise Mistake(f"expected {kinds.get(name, 'a number')}.", name)
    return converted
