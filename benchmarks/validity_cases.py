"""Requests for small values, with schemas in the shapes that pydantic, zod and people write."""

from typing import Any

Json = dict[str, Any]

TEXT: Json = {"type": "string"}
WHOLE: Json = {"type": "integer"}
FLAG: Json = {"type": "boolean"}


def record(**properties: Any) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def defining(schema: Json, **definitions: Json) -> Json:
    return schema | {"$defs": definitions}


def ref(name: str) -> Json:
    return {"$ref": f"#/$defs/{name}"}


def many(items: Json, **limits: Any) -> Json:
    return {"type": "array", "items": items, **limits}


_CITY = record(city=TEXT, country=TEXT)
_SHAPES = [record(kind={"const": "circle"}, radius=WHOLE), record(kind={"const": "square"}, side=WHOLE)]
_LINK = record(name=TEXT, manager={"anyOf": [ref("Person"), {"type": "null"}]})

# By name: the prompt, and the schema of what it asks for.
CASES: dict[str, tuple[str, Json]] = {
    "flat": ("Ada is 36 years old.", record(name=TEXT, age=WHOLE)),
    "boolean": ("Is Paris in France?", record(correct=FLAG)),
    "enum": ("How does this sound: I love it!", record(mood={"enum": ["positive", "neutral", "negative"]})),
    "mixed enum": ("Set the fan to level 2.", record(level={"enum": [1, 2, 3, "auto", None]})),
    "const": ("Greet Bo.", record(version={"const": 2}, name=TEXT)),
    "optional": ("Find shoes.", record(query=TEXT, page=WHOLE) | {"required": ["query"]}),
    "nullable": ("Bo has no nickname.", record(name=TEXT, nickname={"type": ["string", "null"]})),
    "nested": ("Ada lives in Oslo, Norway.", record(name=TEXT, home=_CITY)),
    "reference": ("Fly from Oslo to Rome.", defining(record(start=ref("City"), end=ref("City")), City=_CITY)),
    "definitions": ("Go to Lima.", record(to={"$ref": "#/definitions/City"}) | {"definitions": {"City": _CITY}}),
    "inner definitions": ("Go to Rome.", record(to=defining({"$ref": "#/properties/to/$defs/City"}, City=_CITY))),
    "recursive": ("Bo reports to Ada, who has no manager.", defining(record(staff=ref("Person")), Person=_LINK)),
    "oneOf": ("Draw a circle of radius 3.", record(shape={"oneOf": _SHAPES})),
    "anyOf": ("Open ticket 42.", record(ticket={"anyOf": [WHOLE, TEXT]})),
    "allOf": ("Rate it 4 out of 5.", record(stars={"allOf": [WHOLE | {"minimum": 1}, {"maximum": 5}]})),
    "integer range": ("Wake me at 7.", record(hour=WHOLE | {"minimum": 0, "maximum": 23})),
    "exclusive range": ("Order 3 pens.", record(count=WHOLE | {"exclusiveMinimum": 0, "maximum": 2**53 - 1})),
    "number range": ("I am 90% sure.", record(confidence={"type": "number", "minimum": 0, "maximum": 1})),
    "multiple": ("Set a timer for 15 minutes.", record(minutes=WHOLE | {"multipleOf": 5})),
    "short text": ("Name a colour.", record(colour=TEXT | {"minLength": 3, "maxLength": 12})),
    "long text": ("Note: buy milk.", record(note=TEXT | {"maxLength": 10_000})),
    "pattern": ("The currency is euros.", record(currency=TEXT | {"pattern": "^[A-Z]{3}$"})),
    "digit pattern": ("The zip code is 90210.", record(zip=TEXT | {"pattern": r"^\d{5}$"})),
    "unanchored pattern": ("The year was 1969.", record(year=TEXT | {"pattern": "[0-9]{4}"})),
    "grouped pattern": ("Release version 1.2.3.", record(version=TEXT | {"pattern": r"^\d+(?:\.\d+){2}$"})),
    "date": ("The launch was on 16 July 1969.", record(day=TEXT | {"format": "date"})),
    "email": ("Write to ada@example.com.", record(to=TEXT | {"format": "email"})),
    "uri": ("Open https://example.com/docs.", record(url=TEXT | {"format": "uri"})),
    "list": ("Name three fruits.", record(fruits=many(TEXT, minItems=1, maxItems=3))),
    "unique list": ("Paint it red and blue.", record(colours=many({"enum": ["red", "blue"]}, uniqueItems=True))),
    "list of objects": ("Visit Oslo, Norway.", record(stops=many(_CITY, maxItems=2))),
    "tuple": ("Move to 3, 4.", record(to={"type": "array", "prefixItems": [WHOLE, WHOLE], "minItems": 2})),
    "map": ("Ada has 3 points.", record(points={"type": "object", "additionalProperties": WHOLE})),
    "any value": ("Store the number 7.", record(value={"description": "Any JSON value"})),
}
