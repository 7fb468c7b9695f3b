"""The high-cost study by the paper's method, as one would write it without carecast.

Usage: python -m benchmarks.researchers_script TRUST TERMS_JSON DEVELOPMENT_YEAR REPORT

It reads only the notes that its two cohorts need, and ignores versions and time zones.
"""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.extraction import tuned_medspacy


def read(trust: Path, name: str, *times: str) -> pd.DataFrame:
    frame = pd.read_csv(trust / f"{name}.csv", low_memory=False)
    for column in times:
        frame[column] = pd.to_datetime(frame[column].str[:10])
    key = f"{name.removesuffix('s')}_id"
    return frame.drop_duplicates(key, keep="last") if key in frame else frame


def cohort(trust: Path, year: int) -> pd.DataFrame:
    referrals = read(trust, "referrals", "start", "end").query("accepted != False")
    first = referrals.sort_values("start").drop_duplicates("patient_id")
    first = first.merge(read(trust, "patients", "birth_date"), on="patient_id")
    first = first.assign(
        entry=first["start"],
        day_90=first["start"] + pd.Timedelta(days=90),
        age=(first["start"] - first["birth_date"]).dt.days // 365.25,
    ).set_index("patient_id")
    dated = referrals.join(first["day_90"], on="patient_id")
    still_open = dated.query("start <= day_90 and not end <= day_90")["patient_id"]
    wanted = first["entry"].dt.year.isin([year, year + 1]) & first.index.isin(still_open)
    return first[wanted].query("age >= 18 and service != 'addictions'")


def dataset(trust: Path, terms: dict[str, str], year: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    people = cohort(trust, year)

    def table(name: str, *times: str) -> pd.DataFrame:
        rows = read(trust, name, *times).join(people[["entry", "day_90"]], "patient_id", "inner")
        return rows.assign(day=(rows[times[0]] - rows["entry"]).dt.days).reset_index(drop=True)

    def counts(rows: pd.DataFrame, by: Any, prefix: str) -> pd.DataFrame:
        rows = rows.query("0 <= day <= 90")
        return pd.crosstab(rows["patient_id"], by[rows.index]).add_prefix(prefix)

    def bed_days(first: int, last: int) -> pd.Series:
        end = (stays["end"] - stays["entry"]).dt.days.fillna(last).clip(first, last)
        return (end - stays["day"].clip(first, last)).groupby(stays["patient_id"]).sum()

    stays = table("stays", "start", "end").query("ward != 'general'")
    contacts = table("contacts", "time").query("kind not in ['gp', 'emergency']")
    diagnoses, sections = table("diagnoses", "time"), table("legal_status", "start")
    honos = table("observations", "time").query("0 <= day <= 90 and name.str.startswith('honos')")
    notes = table("notes", "time").query("0 <= day <= 90")
    found = pd.DataFrame(
        {"patient_id": patient, "day": day, "concept": entity.label_}
        for patient, day, document in zip(
            notes["patient_id"],
            notes["day"],
            tuned_medspacy(terms).pipe(notes["text"]),
            strict=True,
        )
        for entity in document.ents
        if not entity._.any_context_attributes
    )
    parts = [
        people[["age", "imd_quintile"]],
        pd.get_dummies(people[["sex", "marital_status", "source", "service"]], drop_first=True),
        bed_days(0, 90).rename("bed_days"),
        counts(stays, stays["ward"], "stays_"),
        counts(contacts, contacts["attended"], "attended_"),
        counts(diagnoses, diagnoses["code"].str[:2], "diagnosis_"),
        counts(sections, sections["section"], "section_"),
        honos.sort_values("day").pivot_table("value", "patient_id", "name", "last"),
        counts(found, found["concept"], "text_"),
    ]
    predictors = pd.concat(parts, axis=1).reindex(people.index).astype(float).fillna(0)
    later = contacts.query("90 < day <= 455 and attended != False")["patient_id"].value_counts()
    cost = (475 * bed_days(90, 455)).add(165 * later, fill_value=0).reindex(people.index).fillna(0)
    develop = people["entry"].dt.year == year
    outcome = (cost >= cost[develop].quantile(0.9)).astype(int)
    common = (predictors[develop] != 0).sum() >= 10
    return predictors.loc[:, common], pd.DataFrame({"outcome": outcome, "develop": develop})


def fit(x: pd.DataFrame, y: pd.Series) -> Any:
    design = sm.add_constant(x.to_numpy(), has_constant="add")
    return sm.GLM(y.to_numpy(), design, sm.families.Binomial()).fit(maxiter=25)


def auc(model: Any, x: pd.DataFrame, y: pd.Series) -> float:
    return roc_auc_score(y, model.predict(sm.add_constant(x.to_numpy(), has_constant="add")))


def paper(x: pd.DataFrame, y: pd.Series) -> tuple[list[str], Any]:
    null = fit(x[[]], y).llf
    kept = [name for name in x if chi2.sf(2 * (fit(x[[name]], y).llf - null), 1) <= 0.5]
    full = fit(x[kept], y)
    weighted = full.model.exog * np.sqrt(full.mu * (1 - full.mu))[:, None]
    leverage = (np.linalg.qr(weighted)[0] ** 2).sum(axis=1)
    usual = ~(np.abs(full.resid_deviance / np.sqrt(1 - leverage)) > 3)
    x, y = x[usual], y[usual]
    while True:
        covariance = fit(x[kept], y).cov_params()[1:, 1:]
        spread = np.sqrt(np.diag(covariance))
        inflation = np.diag(np.linalg.pinv(covariance / np.outer(spread, spread)))
        if inflation.max() <= 9:
            break
        del kept[inflation.argmax()]
    chosen, best = kept, fit(x[kept], y)
    while True:
        moves = [[name for name in kept if (name in chosen) != (name == moved)] for moved in kept]
        candidate = min(moves, key=lambda names: fit(x[names], y).aic)
        if not (model := fit(x[candidate], y)).aic < best.aic:
            return chosen, best
        chosen, best = candidate, model


def main(trust: str, terms: str, year: str, report: str) -> None:
    warnings.simplefilter("ignore")
    predictors, rows = dataset(Path(trust), json.loads(Path(terms).read_text()), int(year))
    x, y = predictors[rows["develop"]], rows["outcome"][rows["develop"]]
    lines = [f"<p>{len(x)} development rows, {x.shape[1]} predictors</p>"]
    for columns in ([name for name in x if not name.startswith("text_")], list(x)):
        chosen, model = paper(x[columns], y)
        folds = [
            auc(fit(x[chosen].iloc[train], y.iloc[train]), x[chosen].iloc[test], y.iloc[test])
            for train, test in StratifiedKFold(5).split(x, y)
        ]
        later = auc(model, predictors[chosen][~rows["develop"]], rows["outcome"][~rows["develop"]])
        lines.append(f"<p>AUC {np.mean(folds):.3f} over folds, {later:.3f} a year later</p>")
        lines.append(model.summary(xname=["intercept", *chosen]).as_html())
    Path(report).write_text("\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
