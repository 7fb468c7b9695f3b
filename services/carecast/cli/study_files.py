"""Commands: study list, show and new."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command("list")
def list_studies() -> None:
    """List the built-in studies."""
    from carecast_models.study import builtin_studies

    studies = builtin_studies()
    width = max(map(len, studies))
    for name, study in studies.items():
        variants = f" (variants: {', '.join(study.variants)})" if study.variants else ""
        typer.echo(f"{name:<{width}}  {study.title}{variants}")


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A built-in study or predictor group, or a file.")],
) -> None:
    """Print a study's file, to read or to copy. A file of your own is checked first."""
    from carecast_models.study import load_study, study_text
    from carecast_models.study.groups import shipped_files

    groups = shipped_files("groups")
    if name not in groups:
        load_study(name)
    typer.echo(groups.get(name) or study_text(name), nl=False)


@app.command()
def new(
    path: Annotated[
        Path | None, typer.Argument(help="The file to write. Without one, print the study.")
    ] = None,
) -> None:
    """Write a commented starter study."""
    from carecast_models.errors import StudyError
    from carecast_models.study.loading import starter_text

    if path is None:
        typer.echo(starter_text("my-study"), nl=False)
        return
    path = path if path.suffix else path.with_suffix(".toml")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(starter_text(path.stem))
    except OSError as error:
        raise StudyError(f"{path} was not written: {error.strerror}.") from None
    typer.echo(f"Wrote {path}. Edit it, then: carecast study run {path} --out DIR", err=True)
