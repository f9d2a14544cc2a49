"""The settings of `type: ollama`."""

import os
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field

from tolka.config.providers import Endpoint, HttpSettings
from tolka.config.section import Count, OneOrMore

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
