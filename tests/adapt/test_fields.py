"""No field of OpenAI's requests is dropped in silence, and the support tables say what becomes of each."""

import pytest
from openai.types import CompletionCreateParams, EmbeddingCreateParams, chat
from pydantic import TypeAdapter

from tests.adapt import support
from tests.adapt.walking import fates
from tolka_codecs.dialects.openai_chat import shapes

REQUESTS = {
    "/v1/chat/completions": (chat.CompletionCreateParams, shapes.ChatBody),
    "/v1/completions": (CompletionCreateParams, shapes.CompletionBody),
    "/v1/embeddings": (EmbeddingCreateParams, shapes.EmbeddingBody),
}
# These shape the gateway's own reply, or only label something, so no provider need see them.
NOT_FOR_PROVIDERS = {
    "stream_options",
    "stream_options.include_usage",
    "stream_options.include_obfuscation",
    "encoding_format",
    "response_format.json_schema:json_schema.name",
    "response_format.json_schema:json_schema.strict",
}


@pytest.mark.parametrize("path", REQUESTS)
def test_every_field_is_translated_noted_or_refused(path):
    schema = TypeAdapter(REQUESTS[path][0]).json_schema()
    for definition in schema.get("$defs", {}).values():
        # The SDK has a type for each value, so no two requests of one type would differ in it.
        if "stream" in definition.get("properties", ()):
            definition["properties"]["stream"] = {"type": "boolean"}
    for target in support.targets(support.ENDPOINTS[path][0]):
        found = fates(schema, schema, "openai", path, target)
        assert "translated" in found["input" if "input" in found else "max_tokens"]
        assert {field for field, each in found.items() if each == {"ignored"}} - NOT_FOR_PROVIDERS == set(), target


def test_the_support_tables_have_every_field():
    listed = {
        field for _, least, rows in support.ENDPOINTS.values() for more in rows.values() for field in least | more
    }
    assert {field for _, wire in REQUESTS.values() for field in wire.__struct_encode_fields__} - listed == {"$rest"}


def test_the_support_tables_are_current():
    assert support.PAGE.read_text(encoding="utf-8") == support.page(), "Run: python -m tests.adapt.support"
