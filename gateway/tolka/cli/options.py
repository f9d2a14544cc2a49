"""What the subcommands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        metavar="FILE",
        help="The YAML file. Without it: TOLKA_CONFIG, else every model of the local Ollama, and `mock`.",
    ),
]


@contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the command with the message of an error that the user can mend, and no traceback."""
    from tolka.config import ConfigError
    from tolka_codecs.model import GatewayError

    try:
        yield
    except (ConfigError, GatewayError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
