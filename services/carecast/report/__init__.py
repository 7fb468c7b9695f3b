"""A run's report, made from its results.json alone."""

from typing import Any


def report_files(results: dict[str, Any], *, is_part: bool = False) -> dict[str, bytes]:
    """report.html, tables/*.csv and plots/*.svg. `is_part` marks a stratum or variant."""
    from carecast.report.rendering import render  # Matplotlib takes a while to load
    from carecast.report.run import Run

    return render(Run(results, is_part))
