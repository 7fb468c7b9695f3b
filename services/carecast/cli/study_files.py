"""Commands: study list, show and new."""

import typer

app = typer.Typer()
