"""`tolka doctor`."""

from typing import Annotated

import typer

from tolka.cli.options import ConfigFile, plain_errors

_MARKS = {"ok": ("ok  ", "green"), "warning": ("warn", "yellow"), "problem": ("FAIL", "red")}


def doctor(
    config: ConfigFile = None,
    ask: Annotated[
        bool, typer.Option("--ask", help="Also send each target a tiny request. This loads models, and may cost money.")
    ] = False,
) -> None:
    """Try every provider and route, and say how to mend what is wrong.

    Checks reachability, credentials, versions, models, windows and the state store. Exits with 1 if any fails.
    """
    from tolka.cli.diagnosis import diagnose
    from tolka.config import load
    from tolka.server.logs import printable

    with plain_errors():
        settings = load(config)
        sections = diagnose(settings, ask)
    typer.echo(f"{settings.path or 'The built-in configuration'} is valid.")
    for title, findings in sections.items():
        typer.secho(f"\n{title}", bold=True)
        for finding in findings:
            mark, colour = _MARKS[finding.level]
            typer.echo(f"  {typer.style(mark, fg=colour)}  {printable(f'{finding.subject}: {finding.words}')}")
            if finding.remedy:
                typer.echo(f"        {printable(finding.remedy)}")
    levels = [finding.level for findings in sections.values() for finding in findings]
    typer.echo(f"\n{levels.count('ok')} ok, {levels.count('warning')} to consider, {levels.count('problem')} to mend.")
    raise typer.Exit(int("problem" in levels))
