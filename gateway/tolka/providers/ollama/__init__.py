"""A real Ollama, on its native API."""

from tolka.providers.ollama.provider import OllamaProvider

__all__ = ["OllamaProvider"]
