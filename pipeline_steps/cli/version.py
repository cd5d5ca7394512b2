"""`protocat --version`."""

from typing import Annotated

import typer


def show(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"protocat {version('protocat')}")
        raise typer.Exit


def option(
    version: Annotated[
        bool, typer.Option("--version", callback=show, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
