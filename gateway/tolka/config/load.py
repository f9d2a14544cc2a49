"""Reads the configuration, and reports each mistake with its file, line and remedy."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from tolka.config.schema import Config
from tolka.config.section import Mistake

ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None

DEFAULT = {
    "providers": {"local": {"type": "ollama"}, "mock": {"type": "mock"}},
    "models": {"mock": "mock/echo", "*": "local/*"},
}
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(\w+)(?::-([^}]*))?\})?")
# Before any comment or quote on its line. It looks like a space, and YAML reads it as a letter.
_NO_BREAK_SPACE = re.compile(rb"^[^#'\"\n]*\xc2\xa0", re.MULTILINE)
_YAML_REMEDIES = {
    "alias": 'Put a name or target that starts with * in quotes: "*".',
    "simple key": 'Write `key: value`, with a space after the colon, and put a pattern in quotes: "*".',
    r"'\t'": "Indent with spaces, not tabs.",
    "'`'": "Remove the ``` lines around it, which belong to Markdown.",
    "flow": "Put a value that holds ${...}, a comma or a bracket in quotes.",
}


class ConfigError(ValueError):
    """Its message is all that a person needs."""


def load(source: ConfigSource = None) -> Config:
    """From a file or a mapping. With neither: from the file that `TOLKA_CONFIG` names, else the built-in default."""
    source = source if source is not None else os.environ.get("TOLKA_CONFIG") or DEFAULT
    if isinstance(source, Config):
        return source
    if isinstance(source, Mapping):
        return _validate(dict(source), None, b"")
    path = Path(source).expanduser().absolute()
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Name a YAML file with --config or TOLKA_CONFIG.") from None


def parse(text: bytes, path: Path) -> Config:
    try:
        return _validate(_read_yaml(text, path), path, text)
    except ConfigError as error:
        if (found := _NO_BREAK_SPACE.search(text)) is None:
            raise
        line = text.count(b"\n", 0, found.end()) + 1
        hint = "this line has a no-break space, as text copied from a web page may. Type a plain space there."
        raise ConfigError(f"{error}\n{path}:{line}: {hint}") from None


def _read_yaml(text: bytes, path: Path) -> dict[str, Any]:
    try:
        data = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a key.
        problem = " ".join(filter(None, (error.context, error.problem))).partition(" with value")[0]
        remedy = next((remedy for sign, remedy in _YAML_REMEDIES.items() if sign in problem), "Check the indentation.")
        if isinstance(error, DuplicateKeyError):
            remedy = "Remove or rename one of the two."
        mark = error.context_mark if "while scanning" in problem and error.context_mark else error.problem_mark
        raise ConfigError(f"{path}:{mark.line + 1}: {problem}. {remedy}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"{path}: this is not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path}:1: expected the sections `providers:` and `models:`.")
    return data


def _validate(data: dict[str, Any], path: Path | None, text: bytes) -> Config:
    try:
        return Config.model_validate(_with_variables(data, ()), context={"file": (path, text)})
    except ValidationError as error:
        problems = [_explain(details) for details in error.errors()]
    except Mistake as mistake:
        problems = [(mistake.path, str(mistake))]
    except RecursionError:
        problems = [((), "an alias refers to itself.")]
    root = YAML(typ="safe", pure=True).compose(text)
    lines: dict[str, list[str]] = {}
    for place, problem in problems:
        line, keys = _locate(root, place) if root else (0, place)
        where = f"{path}:{line}" if path else "configuration"
        lines.setdefault(f"{where}: {'.'.join(map(str, keys))}".rstrip(": "), []).append(problem)
    raise ConfigError("\n".join(f"{where}: {' Or: '.join(dict.fromkeys(found))}" for where, found in lines.items()))


def _with_variables(value: Any, at: tuple[str | int, ...]) -> Any:
    """Variables are filled in after parsing, so that their values cannot change the file's structure."""

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            if match[0] == "$${":
                return "${"
            raise Mistake("write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${.", *at)
        if (found := os.environ.get(name) or default) is None:
            raise Mistake(f"the variable {name} is not set. Set it, or give a default: ${{{name}:-value}}.", *at)
        return found

    if isinstance(value, dict):
        return {key: _with_variables(item, (*at, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item, (*at, index)) for index, item in enumerate(value)]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def _explain(details: ErrorDetails) -> tuple[tuple[str | int, ...], str]:
    place, cause = details["loc"], details.get("ctx", {}).get("error")
    if details["type"].startswith("datetime_"):
        return place, "expected a date as YEAR-MONTH-DAY, such as 2030-12-31 or 2030-12-31T18:00:00Z."
    if cause is not None:
        return (*place, *getattr(cause, "path", ())), str(cause)
    if details["type"] == "missing":
        return place[:-1], f"add the key `{place[-1]}`."
    if details["type"] == "model_type":
        return place, "expected keys with values, indented below it."
    remedy = " Put it in quotes." if details["type"] == "string_type" else ""
    return place, f"{details['msg']}.{remedy}"


def _locate(node: Any, place: Sequence[str | int]) -> tuple[int, Sequence[str | int]]:
    """The line of a place, and those of its keys that the file spells out, since shorthands leave some out."""
    line, keys = node.start_mark.line, []
    for step in place:
        if isinstance(node, MappingNode):
            key, node = next((pair for pair in node.value if pair[0].value == str(step)), (None, node))
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            key = node = node.value[step]
        else:
            key = None
        if key is not None:
            line = key.start_mark.line
            keys.append(step)
    return line + 1, keys
