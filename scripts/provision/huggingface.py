"""Turns a model on Hugging Face into a model in a running Ollama, which converts the weights itself."""

from pathlib import Path
from typing import Any

import httpx
from huggingface_hub import hf_hub_download, list_repo_files
from ollama import Client

from .cache import CACHE, Unavailable, cached

CHATML_STOPS = ["<|im_end|>", "<|im_start|>"]


def chatml(head: str = "", thinking: str = "", calls: str = "", opener: str = "") -> str:
    """A Go template for SmolLM2's ChatML. A final assistant message is left open, which is how prefill works."""
    return (
        head + "{{ range $i, $m := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
        '<|im_start|>{{ if eq .Role "tool" }}user\nTool result: {{ else }}{{ .Role }}\n{{ end }}'
        + (thinking + "{{ .Content }}" + calls)
        + '{{ if eq .Role "tool" }}\nThe call is finished. Now tell me the answer in one plain English sentence.'
        '{{ end }}{{ if not (and $last (eq .Role "assistant")) }}<|im_end|>\n'
        "{{ if $last }}<|im_start|>assistant\n" + opener + "{{ end }}{{ end }}{{ end }}"
    )


def download(repo: str) -> Path:
    files = CACHE / "weights" / repo  # outside the marked folder, so that a second try keeps what the first one got

    def fetch(marked: Path) -> None:
        try:
            # One by one, since snapshot_download's threads would finish the weights before they let Ctrl-C through.
            for name in list_repo_files(repo):
                if name == "model.safetensors" or name.endswith((".json", ".txt")):
                    hf_hub_download(repo, name, local_dir=files)
        except Exception as error:  # the hub's client raises OSErrors, ValueErrors and its HTTP library's own
            raise Unavailable(f"{repo} could not be downloaded from Hugging Face: {error}") from error
        marked.mkdir()

    cached(f"weights/{repo}.downloaded", fetch)
    return files


def create(url: str, name: str, files: dict[str, Path] | None = None, **fields: Any) -> None:
    """Uploads `files` and creates the model. `fields` are those of /api/create, some of which the client lacks."""
    if files:
        with Client(url, trust_env=False) as client:
            fields["files"] = {relative: client.create_blob(path) for relative, path in files.items()}
    body = {"model": name, "stream": False, **fields}
    reply = httpx.post(f"{url}/api/create", json=body, timeout=None, trust_env=False)
    if not reply.is_success:
        raise RuntimeError(f"Ollama could not create {name}: {reply.text}")


def create_from_hub(url: str, name: str, repo: str, **fields: Any) -> None:
    folder = download(repo)
    # Names stay relative, so that 1_Pooling/config.json lands where the converter looks.
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    wanted = {n: path for n, path in files.items() if n.endswith((".json", ".safetensors")) and n[0] != "."}
    create(url, name, wanted, **fields)


def smollm2_repo(size: str) -> str:
    return f"HuggingFaceTB/SmolLM2-{size}-Instruct"


def create_smollm2(url: str, name: str, size: str, **parameters: Any) -> None:
    parameters = {"stop": CHATML_STOPS, **parameters}
    create_from_hub(url, name, smollm2_repo(size), template=chatml(), parameters=parameters, quantize="q8_0")
