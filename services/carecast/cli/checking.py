"""Commands: check."""

import typer

app = typer.Typer()
