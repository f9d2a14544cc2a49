"""`tolka serve`."""

from typing import Annotated

import typer

from tolka.cli.options import ConfigFile, plain_errors


def serve(
    config: ConfigFile = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port. Default: 4000.")] = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes. More than one need `state` in Redis.")] = 1,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Serve beyond this machine although there are no keys.")
    ] = False,
) -> None:
    """Serve the configured models in every dialect."""
    from tolka.config import load
    from tolka.server.run import run

    with plain_errors():
        settings = load(config)
        run(settings, host or settings.server.host, port or settings.server.port, workers, allow_anonymous)
