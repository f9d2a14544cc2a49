"""How each gateway, and the fake upstream, is started."""

import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks.harness.process import GATEWAY_CORE, OTHER_CORES, Server, scratch
from benchmarks.harness.programs import program
from benchmarks.traffic.conversations import Json
from benchmarks.upstream.chat import MODEL
from benchmarks.upstream.discovery import EMBEDDER
from scripts.provision.service import Port
from tests.rig.servers import Valkey

KEY = "sk-benchmark-0123456789abcdef0123456789"
TOLKA = [str(Path(sys.executable).with_name("tolka"))]
CHAT_BACKENDS = ["ollama", "openai", "openai-responses", "anthropic", "gemini", "bedrock"]

_LITELLM_OFFLINE = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]


def upstream(also_on: Sequence[Port] = ()) -> Server:
    port = Port()
    command = [sys.executable, "-m", "benchmarks.upstream", *(each.number for each in [*also_on, port])]
    return Server(command, port, "/api/version", OTHER_CORES)


def provider(kind: str, url: str) -> Json:
    if kind == "ollama":
        return {"type": kind, "base_url": url}
    settings = {"type": kind, "base_url": f"{url}/v1" if kind.startswith("openai") else url, "api_key": "dummy"}
    return settings | ({"region": "us-east-1"} if kind == "bedrock" else {})


def routes(url: str, *kinds: str) -> Json:
    """A configuration with a provider of each kind, reached by the model names `KIND` and `KIND-embed`."""
    models = {kind: f"{kind}/{MODEL}" for kind in kinds} | {f"{kind}-embed": f"{kind}/{EMBEDDER}" for kind in kinds}
    return {"providers": {kind: provider(kind, url) for kind in kinds}, "models": models}


def configured(config: Json) -> Path:
    """A new folder with this as its config.yaml."""
    folder = scratch()
    (folder / "config.yaml").write_bytes(msgspec.json.format(msgspec.json.encode(config)))
    return folder


def tolka(config: Json, *options: str, cores: Sequence[int] = GATEWAY_CORE, command: Sequence[str] = TOLKA) -> Server:
    port = Port()
    arguments = ["serve", "--config", "config.yaml", "--port", port.number, *options]
    return Server([*command, *arguments], port, cores=cores, folder=configured(config))


def valkey() -> Valkey:
    return Valkey(scratch())


def smg(url: str) -> Server:
    """With the `openai` backend, which parses what it relays; the default one only copies bytes."""
    port = Port()
    arguments = (
        f"launch --backend openai --host 127.0.0.1 --port {port.number} --worker-urls {url} --policy round_robin"
        " --log-level error --history-backend none --disable-retries --disable-circuit-breaker --disable-health-check"
        " --disable-tokenizer-autoload --disable-load-monitoring"
        f" --prometheus-host 127.0.0.1 --prometheus-port {Port().number}"
    )
    return Server([program("smg"), *arguments.split()], port, "/readiness", environment={"TOKIO_WORKER_THREADS": "1"})


def litellm(deployments: Sequence[tuple[str, str, str]]) -> Server:
    """Each deployment is a public name, LiteLLM's name for the model, and a base URL."""
    models = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": url, "api_key": "dummy"}}
        for name, model, url in deployments
    ]
    settings = {"drop_params": True}  # or it refuses a request for base64 embeddings from Ollama
    folder = configured({"model_list": models, "litellm_settings": settings, "general_settings": {"master_key": KEY}})
    environment = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    environment |= {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_OFFLINE}
    port = Port()
    command = [
        program("litellm"),
        *f"--config config.yaml --host 127.0.0.1 --port {port.number} --telemetry False".split(),
    ]
    return Server(command, port, "/health/liveliness", environment=environment, folder=folder)


def litellm_before(url: str) -> Server:
    """With the model names of `routes(url, "ollama", "openai")`."""
    return litellm(
        [
            ("ollama", f"ollama_chat/{MODEL}", url),
            ("ollama-embed", f"ollama/{EMBEDDER}", url),
            ("openai", f"openai/{MODEL}", f"{url}/v1"),
            ("openai-embed", f"openai/{EMBEDDER}", f"{url}/v1"),
        ]
    )
