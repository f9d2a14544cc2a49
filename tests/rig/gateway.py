"""A real `tolka serve` in a child process, with a clean environment, a scratch home and the official clients.

    app = serve({"providers": {"local": {"type": "ollama", "base_url": ollama.url}}, "models": {"*": "local/*"}})
    app.openai.chat.completions.create(model="puppet", messages=[...])     # also .anthropic .ollama .gemini .http
    app.clients("another-key").openai                                      # the same five, with another key

It has `url`, `port`, `pid`, `process`, `log`, `config_path`, `folder`, `stop()`, `kill()` and `start()`.
The clients never retry. A traceback in the log fails the test, unless the test sets `app.allow_traceback = True`.
"""

import contextlib
import subprocess
import sys
import textwrap
from functools import cached_property
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from scripts.provision.service import Port, Service
from tests.rig.environment import clean_env

TOLKA = Path(sys.executable).with_name("tolka")
TIMEOUT = 120


def write_config(path, config):
    """`config` is YAML text, which may be indented, or a dict. The file is replaced in one step."""
    draft = path.with_suffix(".draft")
    if isinstance(config, str):
        draft.write_text(textwrap.dedent(config), encoding="utf-8")
    else:
        YAML().dump(config, draft)
    return draft.replace(path)


def run_tolka(folder, *args, env=None, stdin=""):
    return subprocess.run(
        [TOLKA, *map(str, args)],
        env=clean_env(folder, {"COLUMNS": 200, **(env or {})}),
        cwd=folder,
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
    )


class Clients:
    """Each SDK is imported on first use, as together they take seconds."""

    def __init__(self, url, api_key, closing):
        self.url = url
        self.api_key = api_key
        self._closing = closing

    @cached_property
    def http(self):
        headers = {"authorization": f"Bearer {self.api_key}"}
        return self._closing.enter_context(httpx.Client(base_url=self.url, headers=headers, timeout=TIMEOUT))

    @cached_property
    def openai(self):
        from openai import OpenAI

        client = OpenAI(base_url=f"{self.url}/v1", api_key=self.api_key, max_retries=0, timeout=TIMEOUT)
        return self._closing.enter_context(client)

    @cached_property
    def anthropic(self):
        from anthropic import Anthropic

        client = Anthropic(base_url=self.url, api_key=self.api_key, max_retries=0, timeout=TIMEOUT)
        return self._closing.enter_context(client)

    @cached_property
    def ollama(self):
        from ollama import Client

        client = Client(self.url, headers={"authorization": f"Bearer {self.api_key}"}, timeout=TIMEOUT)
        return self._closing.enter_context(client)

    @cached_property
    def gemini(self):
        from google.genai import Client

        options = {"base_url": self.url, "timeout": TIMEOUT * 1000, "retry_options": {"attempts": 1}}
        return self._closing.enter_context(Client(api_key=self.api_key, vertexai=False, http_options=options))


class Served(Service, Clients):
    """With no `config` it serves the built-in default. OLLAMA_BASE_URL is a dead port unless `env` sets it.

    `port` is a `Port` from the fixture `free_port`, for a configuration that must know the gateway's own address.
    """

    allow_traceback = False

    def __init__(self, folder, config=None, *, env=None, args=(), api_key="test-key", port=None, tls=False, exe=TOLKA):
        closing = contextlib.ExitStack()
        nowhere = closing.enter_context(contextlib.closing(Port()))
        port = port or Port()
        self.config_path = folder / "config.yaml"
        command = [exe, "serve", "--port", port.number, *args]
        if config is not None:
            command += ["--config", self.configure(config)]
        env = clean_env(folder, {"OLLAMA_BASE_URL": nowhere.url, **(env or {})})
        Service.__init__(self, command, env, folder, port)
        Clients.__init__(self, self.url.replace("http", "https") if tls else self.url, api_key, closing)

    def configure(self, config):
        return write_config(self.config_path, config)

    def clients(self, api_key):
        return Clients(self.url, api_key, self._closing)

    def run(self, *args, **options):
        """Another `tolka` command with this gateway's folder, environment and configuration."""
        named = {"TOLKA_CONFIG": self.config_path} if self.config_path.exists() else {}
        return run_tolka(self.folder, *args, env=self.env | named, **options)

    def close(self):
        self._closing.close()
        super().close()

    def __exit__(self, *_):
        self.close()
        print(self.log)  # pytest shows it when the test failed
        assert self.allow_traceback or "Traceback (most recent call last)" not in self.log, self.log
