import jsonschema_rs
import pytest

from tests.observe.setting import body, config
from tolka import create_app
from tolka_codecs.registry import codecs


@pytest.fixture(scope="module")
def document():
    return create_app(config()).openapi()


def test_every_inference_route_is_described(document):
    for codec in codecs().values():
        for route in codec.frontend.routes if codec.frontend else ():
            operation = document["paths"][route.path.replace(":path}", "}")][route.method.lower()]
            assert ("requestBody" in operation) == (route.body is not None)
    assert {"/health", "/ready", "/metrics"} <= document["paths"].keys()


def test_a_schema_accepts_what_the_gateway_accepts(document):
    content = document["paths"]["/v1/chat/completions"]["post"]["requestBody"]["content"]
    validator = jsonschema_rs.validator_for(
        content["application/json"]["schema"] | {"components": document["components"]}
    )
    assert validator.is_valid(body("echo", [{"type": "text", "text": "Hi"}, {"type": "new"}], temperature=1, mystery=1))
    assert not validator.is_valid(body("echo", temperature=3))
    assert not validator.is_valid({"model": "echo"})
    assert "$rest" not in str(document) and "$unknown" not in str(document)
