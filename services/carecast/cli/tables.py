"""Commands: compare and predict."""

import typer

app = typer.Typer()
