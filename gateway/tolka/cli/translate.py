"""`tolka translate`."""

import sys
from typing import Annotated

import typer

from tolka.cli.options import plain_errors


def translate(
    source: Annotated[str, typer.Option("--from", metavar="DIALECT", help="The dialect that the request is in.")],
    target: Annotated[str, typer.Option("--to", metavar="DIALECT", help="The dialect of the provider.")],
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Argument(
            metavar="[FILE]", help="A body, or an object with `path`, `body` and `headers`. Without it: standard input."
        ),
    ] = None,
    path: Annotated[str | None, typer.Option(help="The request's path, where its body does not settle it.")] = None,
    model: Annotated[str | None, typer.Option(help="The provider's name for the model.")] = None,
    profile: Annotated[
        list[str] | None, typer.Option(metavar="FLAG=VALUE", help="What the model can do, such as tools=false.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Refuse what a strict route would refuse.")] = False,
) -> None:
    """Show what a request becomes, with its notes, offline."""
    import msgspec

    from tolka.cli import translation

    with plain_errors():
        request = translation.decode(source, (file or sys.stdin.buffer).read(), path)
        outcome = translation.encode(target, request, model, profile or [], strict)
    typer.echo(msgspec.json.format(msgspec.json.encode(outcome)))
