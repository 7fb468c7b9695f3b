"""Commands: compare and predict."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from carecast.cli.progress import say
from carecast.cli.reading_options import MonthFirst, read_options

app = typer.Typer()

TablePath = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="One row for each prediction.")
]


def _column(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COL", help=help)


@app.command()
def compare(
    table: TablePath,
    outcome: Annotated[str, _column("1 or 0, yes or no, true or false.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write the run to.")],
    date: Annotated[str | None, _column("A date, or any ordered column.")] = None,
    validate_from: Annotated[
        str | None, typer.Option(metavar="DATE", help="Validate on this --date and later.")
    ] = None,
    site: Annotated[str | None, _column("A site or population.")] = None,
    validate_on: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Validate on this --site. Repeatable.")
    ] = None,
    validation: Annotated[
        str | None, typer.Option(help="With no date or site: patients, kfold or repeated.")
    ] = None,
    id: Annotated[str | None, _column("Names each row. [default: id]")] = None,
    patient: Annotated[str | None, _column("Links a patient's rows. [default: patient_id]")] = None,
    text: Annotated[list[str] | None, _column("Free text. Repeatable.")] = None,
    text_prefix: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="Columns that start with this came from text. Repeatable."),
    ] = None,
    drop: Annotated[list[str] | None, _column("Not a predictor. Repeatable.")] = None,
    factor: Annotated[list[str] | None, _column("Numbers that are codes. Repeatable.")] = None,
    method: Annotated[str | None, typer.Option(help="penalised (default), paper or plain.")] = None,
    settings: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="TOML with [method] and [validation]."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For folds and random splits.")] = 0,
    month_first: MonthFirst = False,
) -> None:
    """Test whether text adds to the structured columns of a flat table."""
    from carecast import comparison

    given = comparison.read_settings(settings) if settings else {}
    say("Fitting and validating the models...")
    result = comparison.compare(
        table,
        outcome,
        date=date,
        validate_from=validate_from,
        site=site,
        validate_on=validate_on,
        id=id,
        patient=patient,
        text=text or (),
        text_prefix=text_prefix or (),
        drop=drop or (),
        factor=factor or (),
        method=given.get("method", {}) | ({"name": method} if method else {}),
        validation=given.get("validation", {}) | ({"scheme": validation} if validation else {}),
        seed=seed,
        options=read_options(month_first=month_first),
    )
    report = result.save(out)
    print(result.summary())
    say(f"The report is {report}")


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help="A run's folder, a model.json, or published:NAME.")],
    table: TablePath,
    structured: Annotated[
        bool, typer.Option("--structured", help="Use the model without text.")
    ] = False,
    text: Annotated[list[str] | None, _column("Free text, if named otherwise in fitting.")] = None,
    month_first: MonthFirst = False,
) -> None:
    """Print a table as CSV, with each row's risk."""
    from carecast import prediction
    from carecast_models.published import load_model
    from carecast_store.reading import read_table
    from carecast_store.spreadsheet import csv_bytes

    saved, options = load_model(model), read_options(month_first=month_first)
    rows = prediction.read_for_model(saved, table, options)
    scores = prediction.predict(saved, rows, structured=structured, text=text or (), warn=say)
    as_written = read_table(table, options, list(rows.columns))
    sys.stdout.buffer.write(csv_bytes(as_written.join(scores, lsuffix="_given")))
