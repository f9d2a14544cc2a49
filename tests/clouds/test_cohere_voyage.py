"""Cohere and Voyage, against stand-ins in their documented shapes."""

import base64
import struct

import openai
import pytest

from tests.rig.upstream import Reply

NUMBERS = [*map(str, range(97))]
RANKED = [{"index": 1, "relevance_score": 0.9}, {"index": 0, "relevance_score": 0.1}]


@pytest.fixture(scope="module")
def cloud(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, cloud):
    hosts = {"cohere": f"{cloud.url}/v2", "voyage": f"{cloud.url}/v1"}
    providers = {kind: {"type": kind, "base_url": url, "api_key": "dummy"} for kind, url in hosts.items()}
    return serve_module({"providers": providers, "models": {f"{kind}/*": f"{kind}/*" for kind in hosts}})


def rank(app, model, documents=("a", "b"), **fields):
    return app.http.post("/v2/rerank", json={"model": model, "query": "q", "documents": documents, **fields})


def cohere_vectors(request):
    texts = request.json["texts"]
    meta = {"billed_units": {"input_tokens": len(texts)}}
    return {"embeddings": {"float": [[float(text)] for text in texts]}, "meta": meta}


def test_cohere_gets_batches_of_96_and_is_told_not_to_cut(app, cloud):
    cloud.on("/v2/embed", cohere_vectors)
    reply = app.openai.embeddings.create(model="cohere/embed-v4.0", input=NUMBERS)
    assert [(item.index, item.embedding) for item in reply.data] == [(n, [n]) for n in range(97)]
    sent = [request.json for request in cloud.received("/v2/embed")[-2:]]
    assert ([len(body["texts"]) for body in sent], reply.usage.prompt_tokens) == ([96, 1], 97)
    assert (sent[0]["truncate"], sent[0]["input_type"]) == ("NONE", "search_document")


def test_an_openai_client_can_name_the_input_type(app, cloud):
    cloud.on("/v2/embed", cohere_vectors)
    body = {"model": "cohere/embed-v4.0", "input": "1", "input_type": "query", "truncate": True}
    assert "x-tolka-notes" not in app.http.post("/v1/embeddings", json=body).headers
    assert (cloud.last.json["input_type"], cloud.last.json["truncate"]) == ("search_query", "NONE")
    assert app.http.post("/v1/embeddings", json=body | {"input_type": ["other"]}).status_code == 400


@pytest.mark.parametrize(
    ("model", "path", "field", "value", "vectors"),
    [
        ("cohere/embed-v4.0", "/v2/embed", "truncate", "END", {"embeddings": [[1]]}),
        ("voyage/voyage-4", "/v1/embeddings", "truncation", True, {"data": [{"embedding": [1]}]}),
    ],
)
def test_a_text_that_is_cut_as_asked_leaves_a_note(app, cloud, model, path, field, value, vectors):
    cloud.on(path, lambda request: vectors if request.json[field] == value else Reply({"message": "Too long."}, 400))
    reply = app.http.post(
        "/v1/embeddings", json={"model": model, "input": "1", "input_type": "query", "truncate": True}
    )
    assert (reply.status_code, reply.headers["x-tolka-notes"]) == (200, "input=changed")


def test_cohere_cuts_a_document_only_where_the_caller_says(app, cloud):
    cloud.on("/v2/rerank", {"results": RANKED})
    rank(app, "cohere/rerank-v3.5", ["a", "é" * 9000])
    assert cloud.last.json["max_tokens_per_doc"] == 18000
    rank(app, "cohere/rerank-v3.5", ["a", "é" * 9000], max_tokens_per_doc=50)
    assert cloud.last.json["max_tokens_per_doc"] == 50


def test_unknown_fields_pass_between_cohere_and_its_clients(app, cloud):
    results = [RANKED[0] | {"spans": [1]}, RANKED[1]]
    cloud.on("/v2/rerank", {"id": "x", "results": results, "meta": {"billed_units": {"search_units": 1}}, "new": 2})
    reply = rank(app, "cohere/rerank-v3.5", novel=True).json()
    assert cloud.last.json == {"model": "rerank-v3.5", "query": "q", "documents": ["a", "b"], "novel": True}
    assert (reply["results"], reply["meta"]["billed_units"], reply["new"]) == (results, {"search_units": 1}, 2)


def test_coheres_list_has_every_page(app, cloud):
    pages = {None: {"models": [{"name": "a"}], "next_page_token": "2/="}, "2/=": {"models": [{"name": "b"}]}}
    cloud.on("/v1/models", lambda request: pages[request.query.get("page_token")])
    assert {model.id for model in app.openai.models.list()} == {"cohere/a", "cohere/b"}


def test_cohere_chats_with_only_the_fields_that_it_allows(app, cloud):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"}
    cloud.on("/compatibility/v1/chat/completions", {"choices": [choice]})
    result = {"role": "tool", "tool_call_id": "c1", "content": "1"}
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [call | {"index": 0}]},
        result | {"name": "f"},
    ]
    body = {
        "model": "cohere/command-a",
        "messages": messages,
        "tools": [{"type": "function", "function": {"name": "f"}}],
    }
    assert app.http.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["tool_calls"] == [call]
    _, turn, sent_result = cloud.last.json["messages"]
    assert (turn["tool_calls"], sent_result) == ([call], result)


def test_a_batch_with_too_many_tokens_for_voyage_goes_in_halves(app, cloud):
    def embed(request):
        texts = request.json["input"]
        if len(texts) > 30:
            return Reply({"detail": "The max allowed tokens per submitted batch is 120000."}, 400)
        packed = [base64.b64encode(struct.pack("<f", float(text))).decode() for text in texts]
        data = [{"embedding": vector, "index": index} for index, vector in enumerate(packed)]
        return {"data": data, "usage": {"total_tokens": len(texts)}}

    cloud.on("/v1/embeddings", embed)
    reply = app.openai.embeddings.create(model="voyage/voyage-4", input=NUMBERS, dimensions=1)
    assert ([item.embedding for item in reply.data], reply.usage.prompt_tokens) == ([[n] for n in range(97)], 97)
    assert (cloud.last.json["truncation"], cloud.last.json["output_dimension"]) == (False, 1)


def test_voyage_refuses_a_long_text_and_it_is_named(app, cloud):
    detail = "The example at index 0 in your batch has too many tokens and does not fit into the model's context window"
    cloud.on("/v1/embeddings", Reply({"detail": detail}, 400))
    with pytest.raises(openai.BadRequestError, match=r"input\[0\]"):
        app.openai.embeddings.create(model="voyage/voyage-4", input="long")


def test_voyage_ranks_up_to_its_limit(app, cloud):
    cloud.on("/v1/rerank", {"data": RANKED, "usage": {"total_tokens": 8}})
    reply = rank(app, "voyage/rerank-2.5", top_n=2).json()
    assert (reply["results"], reply["meta"]["tokens"]) == (RANKED, {"input_tokens": 8})
    assert (cloud.last.json["top_k"], cloud.last.json["truncation"]) == (2, False)
    assert "at most 1000" in rank(app, "voyage/rerank-2.5", ["a"] * 1001).json()["message"]
