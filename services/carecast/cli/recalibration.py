"""Commands: recalibrate."""

from pathlib import Path
from typing import Annotated

import typer

from carecast.cli.progress import say
from carecast.cli.reading_options import MonthFirst, read_options
from carecast.cli.tables import TablePath
from carecast_store.errors import InputError

app = typer.Typer()


@app.command()
def recalibrate(
    model: Annotated[str, typer.Argument(help="A run's folder, a model.json, or published:NAME.")],
    table: TablePath,
    outcome: Annotated[str, typer.Option(metavar="COL", help="1 or 0, yes or no, true or false.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the new model.")],
    patient: Annotated[
        str | None, typer.Option(metavar="COL", help="Links a patient's rows, if not patient_id.")
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Free text, if named otherwise in fitting."),
    ] = None,
    intercept_only: Annotated[
        bool, typer.Option("--intercept-only", help="Correct the overall level, not the slope.")
    ] = False,
    all_rows: Annotated[
        bool, typer.Option("--all-rows", help="Use a features.csv's development rows too.")
    ] = False,
    month_first: MonthFirst = False,
) -> None:
    """Correct the size of a model's risks on local data, and show before and after."""
    import json

    from carecast import prediction
    from carecast.result import Result
    from carecast_models import recalibration
    from carecast_models.flat import Layout
    from carecast_models.published import load_model

    if (out / "features.csv").exists() or Path(model).resolve() in (
        out.resolve(),
        out.resolve() / "model.json",
    ):
        raise InputError(f"That would overwrite the model in {out}. Choose another --out.")
    saved = load_model(model)
    rows = prediction.read_for_model(saved, table, read_options(month_first=month_first))
    layout = Layout(outcome, patient=patient, text=text or ()).checked(list(rows.columns))
    rows, warnings = recalibration.usable_rows(saved, rows, outcome, all_rows=all_rows)
    predictors, documents = prediction.model_inputs(
        saved, rows, text=layout.text, warn=warnings.append
    )
    dataset = recalibration.local_dataset(rows, layout, predictors, documents, warnings)
    updated, results = recalibration.recalibrate(saved, dataset, intercept_only=intercept_only)
    result = Result(
        {"model.json": updated.to_json(), "results.json": json.dumps(results, indent=1).encode()}
    )
    report = result.save(out)
    print(result.summary())
    say(f"The new model is {out / 'model.json'}, and the report is {report}")
