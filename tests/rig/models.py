"""The test models, by family. Each family is built once into the cache, as an Ollama model folder.

puppet    puppet (llama.cpp runner), puppet-go (Go runner), puppet-long (131,072 tokens; the others have 32,768),
          all with tools and thinking; `-plain` of each, with neither; puppet-insert, which takes a suffix
smol      SmolLM2-135M: smol, smol-tools (tagged calls), smol-jsontools (bare JSON calls), smol-think
minilm    minilm: embeddings, 384 wide
smolvlm   smolvlm: images
smol1.7   smol1.7, smol1.7-tools: unforced tool calls; 1.8 GB and minutes to build, so for trials by hand

`gguf_file(name)` gives the weights of a family's first model, or of "reranker", for llama-server.
"""

import hashlib
import json
import tempfile
from pathlib import Path

from scripts.provision import huggingface
from scripts.provision.cache import cached
from scripts.provision.huggingface import create, create_from_hub, create_smollm2, download
from scripts.provision.ollama_server import OllamaServer
from tests.rig import conversion, puppet, templates
from tests.rig.environment import clean_env

ONE_THREAD = {"num_thread": 1}  # more threads spin against each other on a busy machine
OFFLINE = {"OLLAMA_NO_CLOUD": 1}


def build_puppets(url):
    for name, arch, context in (
        ("puppet", "llama", 32768),
        ("puppet-go", "qwen3", 32768),
        ("puppet-long", "qwen3", 131072),
    ):
        puppet.create_puppet(url, name, arch=arch, context=context)
        puppet.create_puppet(url, f"{name}-plain", arch=arch, context=context, template=templates.puppet_template())
    puppet.create_puppet(url, "puppet-insert", template=templates.puppet_template(suffix=True))


def build_smollm2(url, name, size, **variants):
    create_smollm2(url, name, size, **ONE_THREAD)
    for variant, template in {"tools": templates.TAGGED_TOOLS, **variants}.items():
        create(url, f"{name}-{variant}", template=template, **{"from": name})


def build_smolvlm(url):
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch, name) for name in ("model.gguf", "projector.gguf")}
        conversion.write_smolvlm(download("HuggingFaceTB/SmolVLM-256M-Instruct"), *files.values())
        create(url, "smolvlm", files, template=templates.VISION, parameters=ONE_THREAD)


FAMILIES = {
    "puppet": build_puppets,
    "smol": lambda url: build_smollm2(url, "smol", "135M", jsontools=templates.JSON_TOOLS, think=templates.THINK),
    "minilm": lambda url: create_from_hub(
        url, "minilm", "sentence-transformers/all-MiniLM-L6-v2", parameters=ONE_THREAD
    ),
    "smolvlm": build_smolvlm,
    "smol1.7": lambda url: build_smollm2(url, "smol1.7", "1.7B"),
}


def _cached_by_recipe(name, build):
    """A change to the code that builds models leads to a new folder."""
    sources = (__file__, conversion.__file__, huggingface.__file__, puppet.__file__, templates.__file__)
    recipe = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources)).hexdigest()[:8]
    return cached(f"models/{name}-{recipe}", build)


def _blobs(folder, model="*"):
    """(media type, file) for each part of the matching models in an Ollama model folder."""
    for file in folder.glob(f"manifests/*/*/{model}/*"):
        manifest = json.loads(file.read_bytes())
        for layer in (manifest["config"], *manifest["layers"]):
            yield layer["mediaType"], folder / "blobs" / layer["digest"].replace(":", "-")


def family_folder(family):
    def build(folder):
        with (
            tempfile.TemporaryDirectory() as home,
            OllamaServer(Path(home), clean_env(home, {"OLLAMA_MODELS": folder, **OFFLINE})) as server,
        ):
            FAMILIES[family](server.url)
        for upload in {*folder.glob("blobs/*")} - {file for _, file in _blobs(folder)}:
            upload.unlink()

    return _cached_by_recipe(family, build)


def gguf_file(name):
    def build_reranker(folder):
        folder.mkdir()
        conversion.write_reranker(download("cross-encoder/ms-marco-MiniLM-L6-v2"), folder / "reranker.gguf")

    if name == "reranker":
        return _cached_by_recipe(name, build_reranker) / "reranker.gguf"
    return next(file for kind, file in _blobs(family_folder(name), name) if kind.endswith(".model"))
