"""Real upstream servers, each with a port and a folder of its own.

All have `url`, `port`, `pid`, `log`, `log_path`, and `stop()`, `kill()`, `start()` and `restart()` on the same port.
"""

import shutil
import socket

import httpx

from scripts.provision.ollama_server import OllamaServer
from scripts.provision.programs import program
from scripts.provision.service import Port, Service
from tests.rig.environment import clean_env
from tests.rig.models import OFFLINE, family_folder, gguf_file
from tests.rig.puppet import create_puppet
from tests.rig.waiting import eventually


class Ollama(OllamaServer):
    """`models` names families of `tests.rig.models`; `env` holds settings such as OLLAMA_NUM_PARALLEL."""

    def __init__(self, folder, models=("puppet",), env=None):
        self.models_folder = folder / "models"
        (self.models_folder / "blobs").mkdir(parents=True)
        self.add(*models)
        super().__init__(folder, clean_env(folder, {"OLLAMA_MODELS": self.models_folder, **OFFLINE, **(env or {})}))

    def add(self, *families):
        """Links built models in, also while the server runs: `ollama.add("smolvlm")`."""
        for built in map(family_folder, families):
            for blob in built.glob("blobs/*"):
                link = self.models_folder / "blobs" / blob.name
                if not link.exists():
                    link.symlink_to(blob)
            shutil.copytree(built / "manifests", self.models_folder / "manifests", dirs_exist_ok=True)

    def puppet(self, name, scripts=None, **settings):
        """Creates a puppet and returns its name. See `tests.rig.puppet.create_puppet`."""
        create_puppet(self.url, name, scripts, **settings)
        return name

    def call(self, path, body=None):
        """Ollama's own JSON answer, past the gateway: a GET, or with a body a POST."""
        method = "GET" if body is None else "POST"
        return httpx.request(method, self.url + path, json=body, timeout=120, trust_env=False).raise_for_status().json()

    def loaded(self):
        """The window of each loaded model, by name."""
        return {m["name"].removesuffix(":latest"): m["context_length"] for m in self.call("/api/ps")["models"]}

    def unload(self, *names):
        """Unloads these models, or all, and waits until they are gone."""
        names = names or tuple(self.loaded())
        for name in names:
            self.call("/api/generate", {"model": name, "keep_alive": 0})
        eventually(lambda: not self.loaded().keys() & names)

    @property
    def loads(self):
        """How many times it has loaded a model."""
        return self.log.count('msg="loaded runners"')


class LlamaServer(Service):
    """`model` is "smol", "puppet", "minilm" (pass `--embeddings`), "reranker" (`--reranking`) or a GGUF's path."""

    def __init__(self, folder, model="smol", *args):
        file, alias = (gguf_file(model), model) if isinstance(model, str) else (model, model.stem)
        command = [program("llama-server"), "--model", file, "--alias", alias, "--threads", 1, "--host", "127.0.0.1"]
        port = Port()
        super().__init__([*command, "--port", port.number, *args], clean_env(folder), folder, port)


class Valkey(Service):
    """Its `url` is redis://... A restart empties it, unless it is given `"--appendonly", "yes"`."""

    def __init__(self, folder, *args):
        command = [program("valkey-server"), "--bind", "127.0.0.1", "--save", ""]
        port = Port()
        super().__init__([*command, "--port", port.number, *args], clean_env(folder), folder, port)
        self.url = f"redis://127.0.0.1:{self.port}"

    def is_ready(self):
        with socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(64).startswith((b"+PONG", b"-NOAUTH"))
