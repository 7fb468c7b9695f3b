"""The report's files."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from carecast.report import answer, contents, recalibration, statements
from carecast.report.cells import Table
from carecast.report.drawing import Plot
from carecast.report.run import Run

_TEMPLATES = Environment(
    loader=PackageLoader("carecast.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["embedded"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
_TEMPLATES.tests["table"] = lambda item: isinstance(item, Table)


def render(run: Run) -> dict[str, bytes]:
    sections = recalibration.sections(run) if run.is_recalibration else contents.sections(run)
    items = [item for section in sections.values() for item in section]
    tables = [item for item in items if isinstance(item, Table)]
    if run.is_recalibration:
        design, limits, checklist = recalibration.design(run), recalibration.LIMITS, None
    else:
        design, limits = statements.design(run), statements.limits(run)
        checklist = statements.tripod(run, {table.name for table in tables})
        tables += [checklist, *contents.csv_only(run)]
    exhibits = {f"tables/{each.name}.csv": each.to_csv(synthetic=run.synthetic) for each in tables}
    exhibits |= {f"plots/{item.name}.svg": item.svg for item in items if isinstance(item, Plot)}
    page = _TEMPLATES.get_template("report.html").render(
        run=run,
        exhibits=exhibits,
        answer=answer.answer(run),
        notices=answer.notices(run),
        warnings=answer.warnings(run),
        handling=answer.warnings(run, routine=True),
        design=design,
        sections=sections,
        limits=limits,
        checklist=checklist,
        provenance=statements.provenance(run),
    )
    return {"report.html": page.encode(), **exhibits}
