"""The rerank frontend, on a real llama.cpp server, the mock and a server that misbehaves."""

import pytest

QUERY = "What is the capital of France?"
DOCUMENTS = ["Bananas are yellow.", "Paris is the capital of France.", "Berlin is the capital of Germany."]


def rank(app, model, version="v2", **fields):
    return app.http.post(f"/{version}/rerank", json={"model": model, "query": QUERY, "documents": DOCUMENTS, **fields})


def order(reply):
    return [result["index"] for result in reply.json()["results"]]


@pytest.fixture(scope="module")
def server(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(serve_module, server):
    providers = {"mock": {"type": "mock"}, "fake": {"type": "openai", "base_url": f"{server.url}/v1"}}
    return serve_module({"providers": providers, "models": {"mock": "mock/m", "fake": "fake/m"}})


def test_a_real_reranker_ranks_and_refuses_what_it_cannot_read_whole(serve, llama_server):
    provider = {"type": "openai", "base_url": f"{llama_server('reranker', '--reranking').url}/v1"}
    app = serve({"providers": {"llama": provider}, "models": {"*": "llama/*"}})
    reply = rank(app, "reranker")
    assert (order(reply), reply.json()["meta"]["tokens"]["input_tokens"] > 30) == ([1, 2, 0], True)
    assert order(rank(app, "reranker", "v1", top_n=1)) == [1]
    refused = rank(app, "reranker", documents=["Paris", "word " * 2000])
    assert (refused.status_code, refused.json()["code"]) == (400, "context_length_exceeded")


def test_objects_are_ranked_by_their_fields_and_come_back_whole(app):
    documents = [{"title": "Fruit", "text": DOCUMENTS[1], "id": 7}, {"title": "The capital", "text": "Bananas"}]
    assert order(rank(app, "mock", "v1", documents=documents, rank_fields=["title"])) == [1, 0]
    results = rank(app, "mock", "v1", documents=[*documents, "France"], return_documents=True).json()["results"]
    assert [result["document"] for result in results] == [documents[0], {"text": "France"}, documents[1]]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"documents": []}, "from 1 to 10000"),
        ({"documents": ["a"] * 10_001}, "from 1 to 10000"),
        ({"documents": ["a", {"title": "b"}]}, "documents[1]"),
        ({"documents": [1]}, "documents[0]"),
        ({"top_n": 0}, "top_n"),
        ({"query": ""}, "query"),
    ],
)
def test_bad_input_is_named(app, fields, words):
    reply = rank(app, "mock", **fields)
    assert (reply.status_code, words in reply.json()["message"]) == (400, True)


def scored(*indexes):
    return {"results": [{"index": index, "relevance_score": score} for score, index in enumerate(indexes)]}


def test_results_are_sorted_and_cut_for_a_server_that_does_neither(app, server):
    server.on("/v1/rerank", scored(0, 1, 2))
    reply = rank(app, "fake", top_n=2, max_tokens_per_doc=9)
    assert (order(reply), "max_tokens_per_doc=dropped" in reply.headers["x-tolka-notes"]) == ([2, 1], True)


@pytest.mark.parametrize("indexes", [(0, 1, 3), (0, 1, -1), (0, 1, 1, 2), (0, 1), ()])
def test_wrong_indexes_are_the_providers_fault(app, server, indexes):
    server.on("/v1/rerank", scored(*indexes))
    reply = rank(app, "fake")
    assert (reply.status_code, "The ranking from fake/m" in reply.json()["message"]) == (502, True)
