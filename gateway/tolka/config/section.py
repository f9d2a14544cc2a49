"""What every part of the configuration has in common."""

from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tolka_codecs.model import Profile

T = TypeVar("T")


class Mistake(ValueError):
    """A validator's complaint about the key at `path` below the section that it checks."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def unknown(what: str, name: object, known: list[str]) -> str:
    close = get_close_matches(str(name), known, n=1)
    remedy = f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known) or '(none is defined)'}."
    return f"unknown {what} `{name}`. {remedy}"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turn the section's shorthand, if it has one, into its mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, value: Any) -> Any:
        value = cls.expand(value)
        if not isinstance(value, dict):
            return value
        for key, item in value.items():
            if key not in cls.model_fields:
                raise Mistake(unknown("key", key, list(cls.model_fields)), key)
            # pydantic would read `true` as the number 1.
            if isinstance(item, bool) and "bool" not in str(cls.model_fields[key].annotation):
                raise Mistake("this is not a switch, so it cannot be true or false.", key)
        # A key with nothing after it, as when all its entries are commented out, is a key left out.
        return {key: item for key, item in value.items() if item is not None}


def _profile_fields(given: dict[str, Any]) -> dict[str, Any]:
    for key in given:
        if key not in Profile.__struct_fields__:
            raise Mistake(unknown("key", key, list(Profile.__struct_fields__)), key)
    profile = msgspec.convert(given, Profile, strict=False)
    return {key: getattr(profile, key) for key in given}


OneOrMore = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
ProfileOverrides = Annotated[dict[str, Any], AfterValidator(_profile_fields)]
Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(gt=0)]
