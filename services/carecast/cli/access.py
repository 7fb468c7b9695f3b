"""Commands: token and user."""

import typer

app = typer.Typer()
