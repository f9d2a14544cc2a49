"""Runs Ollama on loopback."""

from collections.abc import Mapping
from pathlib import Path

from .programs import program
from .service import Port, Service


class OllamaServer(Service):
    health_path = "/api/version"

    def __init__(self, folder: Path, env: Mapping[str, str], port_number: int = 0) -> None:
        command = [program("ollama"), "serve"]
        port = Port(port_number)
        super().__init__(command, {**env, "OLLAMA_HOST": port.url}, folder, port)
