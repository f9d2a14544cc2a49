"""`tolka check`."""

import typer

from tolka.cli.options import ConfigFile, plain_errors


def check(config: ConfigFile = None) -> None:
    """Validate a configuration, offline, and print its routes."""
    from tolka.config import load

    with plain_errors():
        settings = load(config)
    typer.echo(f"{settings.path or 'The built-in configuration'} is valid.\n\nProviders")
    width = max(map(len, [*settings.providers, *settings.models]))
    for name, provider in settings.providers.items():
        hosts = ", ".join(endpoint.public_url for endpoint in provider.endpoints if endpoint)
        typer.echo(f"  {name:{width}}  {provider.type} {hosts}".rstrip())
    typer.echo("\nModels")
    for name, route in settings.models.items():
        targets = [each.target + (f" (weight {each.weight:g})" if each.weight else "") for each in route.targets]
        details = route.model_dump(exclude={"targets"}, exclude_defaults=True)
        typer.echo(f"  {name:{width}}  -> {', '.join(targets)}  {details or ''}".rstrip())
