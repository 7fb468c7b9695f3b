"""Tables of performance by ethnicity, sex, age and deprivation."""

from collections.abc import Iterator
from typing import Any

from carecast.report.cells import HIDDEN, Cell, Table, number, percent
from carecast.report.disclosure import count_cell, hide_further, is_small
from carecast.report.run import Run

Groups = dict[str, dict[str, Any]]


def shown_groups(run: Run) -> Iterator[tuple[str, Groups]]:
    """Each attribute's label, and its groups by label, with the small ones pooled."""
    for attribute, found in (run.get("fairness", "attributes") or {}).items():
        pooled = found["pooled"]
        joined = pooled["groups"] if pooled else []
        groups = {}
        for group in found["groups"]:
            if group["group"] not in joined:
                groups[group["group"]] = group
            elif group["group"] == joined[0]:
                groups[" & ".join(joined)] = pooled
        if len(groups) > 1:
            label = run.label(attribute)
            yield label[:1].upper() + label[1:], groups


def model_keys(run: Run) -> dict[str, str]:
    return dict(zip(("structured", "text"), run.compared.values(), strict=False))


def _table(run: Run, name: str, title: str, first: list[str], measures: list[str]) -> Table:
    labels = [f", {label.lower()}" if run.gain else "" for label in model_keys(run).values()]
    header = ["Group", *first, *(measure + label for measure in measures for label in labels)]
    return Table(name, title, header, group_label="Attribute")


def discrimination(run: Run) -> Table:
    first = [run.unit.capitalize(), "With the outcome"]
    table = _table(run, "subgroup_discrimination", "Discrimination by subgroup", first, ["AUC"])
    table.header += ["Gain from notes"] * bool(run.gain)
    table.note = (
        "Groups joined by & could not be shown apart: at least one has fewer than 5 patients with "
        "the outcome, or without it. Nothing is known about performance in such a group."
    )
    for attribute, groups in shown_groups(run):
        for label, group in groups.items():
            cells = [number(group[key]["auc"], 2, group[key]["auc_ci"]) for key in model_keys(run)]
            if run.gain:
                cells.append(number(group["auc_gain"], 2, group["auc_gain_ci"], signed=True))
            table.add(
                label, count_cell(group["n"]), count_cell(group["events"]), *cells, group=attribute
            )
    if not any("groups" in group for _, groups in shown_groups(run) for group in groups.values()):
        table.note = ""
    return table


def calibration(run: Run) -> Table:
    measures = {"observed_expected": "Observed over expected", "calibration_slope": "Slope"}
    table = _table(run, "subgroup_calibration", "Calibration by subgroup", [], [*measures.values()])
    table.note = (
        "A ratio above 1 means that the model understates the group's risk. Among many groups, "
        "about one interval in 20 will miss 1 by chance."
    )
    for attribute, groups in shown_groups(run):
        for label, group in groups.items():
            cells = [
                number(group[key][measure], 2, group[key][f"{measure}_ci"])
                for measure in measures
                for key in model_keys(run)
            ]
            table.add(label, *cells, group=attribute)
    return table


def flags(run: Run) -> Table:
    table = _table(
        run, "subgroup_flags", "Who is flagged, by subgroup", [], ["Flagged", "Cases found"]
    )
    share = percent(run.get("fairness", "flagged_share"), 0)
    table.note = f"Every group has the same cut-off, which flags {share} of the development data."
    for attribute, groups in shown_groups(run):
        columns = [
            _rates([group[key] for group in groups.values()], measure, numerator, denominator)
            for measure, numerator, denominator in (
                ("share_flagged", "n_flagged", "n"),
                ("sensitivity", "tp", "events"),
            )
            for key in model_keys(run)
        ]
        for row in zip(groups, *columns, strict=True):
            table.add(*row, group=attribute)
    return table


def _rates(groups: list[dict], measure: str, numerator: str, denominator: str) -> list[Cell]:
    rarer = [min(group[numerator], group[denominator] - group[numerator]) for group in groups]
    hidden = hide_further(rarer, [is_small(count) for count in rarer])
    return [
        HIDDEN if hide else percent(group[measure], 0, group[f"{measure}_ci"])
        for group, hide in zip(groups, hidden, strict=True)
    ]


def unassessed(run: Run) -> list[str]:
    """The attributes that the fairness tables should cover, and do not."""
    shown = {label for label, _ in shown_groups(run)}
    wanted = ["ethnicity", "sex", "age", "deprivation"]
    return [
        name for name in wanted if not {name, run.label(name).lower()} & set(map(str.lower, shown))
    ]
