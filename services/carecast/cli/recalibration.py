"""Commands: recalibrate."""

import typer

app = typer.Typer()
