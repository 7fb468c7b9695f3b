"""Commands: extract and check-extraction."""

import typer

app = typer.Typer()
