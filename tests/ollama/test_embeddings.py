import base64

import openai
import pytest

WORDS = [b"hello", b" world", b"\xc3", b"\xa9"]
LONG = "word " * 600


@pytest.fixture(scope="module")
def app(ollama, serve_module, config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    lines = [b"%b %d\n" % (base64.b64encode(word), rank) for rank, word in enumerate(WORDS)]
    (folder / "small.tiktoken").write_bytes(b"".join(lines))
    env = {"TOLKA_CL100K_FILE": folder / "small.tiktoken", "TIKTOKEN_CACHE_DIR": folder}
    routes = {"pairs": {"targets": "local/minilm", "profile": {"embedding_batch": 2}}}
    return serve_module(config(ollama, routes), env=env)


def embed(app, texts, model="minilm", **fields):
    reply = app.openai.embeddings.with_raw_response.create(model=model, input=texts, extra_body=fields)
    return [item.embedding for item in reply.parse().data], reply.headers.get("x-tolka-notes")


@pytest.mark.parametrize(("model", "index"), [("minilm", 0), ("minilm", 3), ("minilm", 4), ("pairs", 3)])
def test_the_text_that_is_too_long_is_named(app, model, index):
    texts = ["short"] * 5
    texts[index] = LONG
    with pytest.raises(openai.BadRequestError, match="512 tokens") as refusal:
        embed(app, texts, model)
    assert (refusal.value.code, refusal.value.param) == ("context_length_exceeded", f"input[{index}]")


def test_truncation_is_reported_only_when_it_happens(app):
    assert embed(app, ["short"], truncate=True)[1] is None
    vectors, notes = embed(app, ["short", LONG], truncate=True)
    assert (len(vectors), notes) == (2, "input=changed")


def test_the_window_grows_for_a_text_that_the_model_can_hold(start_ollama, serve, config):
    host = start_ollama(("minilm",), env={"OLLAMA_CONTEXT_LENGTH": 128})
    _, notes = embed(serve(config(host)), ["word " * 200])
    assert (notes, host.loaded()) == (None, {"minilm": 256})


def test_token_ids_are_embedded_as_their_text(app):
    assert embed(app, [[0, 1], [2, 3]]) == (embed(app, ["hello world", "é"])[0], "input=emulated")
    assert embed(app, [0, 1])[0] == embed(app, "hello world")[0]


@pytest.mark.parametrize("stranger", [4, 2**40])
def test_an_unknown_token_id_is_refused(app, stranger):
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length"):
        embed(app, [[0, stranger]])


def test_without_the_vocabulary_the_error_names_the_clients_setting(fake_ollama, serve, config, free_port, tmp_path):
    env = {"HTTPS_PROXY": free_port().url, "TIKTOKEN_CACHE_DIR": tmp_path}
    with pytest.raises(openai.BadRequestError, match=r"cannot get.*check_embedding_ctx_length=False"):
        embed(serve(config(fake_ollama), env=env), [[15339]], "fake-embed")
    assert not fake_ollama.received("/api/embed")
