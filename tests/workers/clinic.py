"""A hand-made high-cost model, and patients whose scores can be worked out by hand.

Structured log-odds are -2 + attended contacts. Text log-odds add 3 for each mention of paranoia.
Risks of 0.5 or more raise an alert.
"""

import io
import json
from datetime import UTC, datetime, timedelta

from scipy.special import expit

from carecast_models.study import load_study
from carecast_store import mentions, scores, worklist
from carecast_store.batches import Upload
from carecast_store.principals import Principal
from carecast_workers import deploying, embedded, loading

ADMIN = Principal("admin", "admin")
CALM, PARANOID = expit(-2), expit(1)


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).replace(microsecond=0).isoformat()


def run_files(lexicon_version, *, verdict="helps", intercept=-2, events=100, **validation):
    study = load_study("high-cost").settings()
    study["outcome"].pop("quantile")
    study["outcome"]["threshold"] = 2000
    study["predictors"] = {
        "attended_contacts": {"table": "contacts", "where": {"attended": True}},
        "text_mentions_of_paranoia": {"table": "mentions", "where": {"concept": "paranoia"}},
    }
    contacts = {"kind": "number", "name": "attended_contacts", "coefficients": [1], "fill": 0}
    paranoia = contacts | {
        "name": "text_mentions_of_paranoia",
        "coefficients": [3],
        "is_text": True,
    }
    thresholds = [
        {"share": 0.05, "cutoff": 0.5, "ppv": 0.6},
        {"share": 1, "cutoff": 0.01, "ppv": 0.1},
    ]
    shared = {"intercept": intercept, "thresholds": thresholds}
    model = {
        "study": study,
        "lexicon_version": lexicon_version,
        "base_rate": 0.1,
        "structured": shared | {"terms": [contacts]},
        "text": shared | {"terms": [contacts, paranoia]},
    }
    measured = {"auc": 0.8, "auc_ci": [0.75, 0.85], "calibration_slope": 1.0} | validation
    results = {
        "cohort": {"validation": {"events": events}},
        "models": {name: {"validation": measured} for name in ("structured", "text")},
        "text_gain": {"verdict": verdict},
    }
    return {"model.json": json.dumps(model).encode(), "results.json": json.dumps(results).encode()}


def files_for(service, **changes):
    with service.database.read() as connection:
        return run_files(mentions.current_lexicon(connection).version, **changes)


def deploy(service, **changes):
    live = deploying.deploy(service, files_for(service, **changes), "admin")
    embedded.finish_jobs(service)
    return live


def patient(name, text="Remains paranoid.", presented=100, team="North", **details):
    """Presenting 100 days ago puts the index time 10 days ago."""
    common = {"patient_id": name}
    referral = {"referral_id": f"r-{name}", "start": ago(presented), "team": team}
    return {
        "patients": [common | {"birth_date": "1980-02-01", "sex": "female", **details}],
        "referrals": [common | referral | {"service": "community"}],
        "notes": [common | {"note_id": f"n-{name}", "time": ago(presented - 5), "text": text}],
    }


def together(*batches):
    tables = dict.fromkeys(table for batch in batches for table in batch)
    return {table: [row for batch in batches for row in batch.get(table, [])] for table in tables}


def submit(service, *batches):
    body = io.BytesIO(json.dumps(together(*batches)).encode())
    return loading.submit(service, [Upload("batch.json", body)], "feed")


def send(service, *batches):
    batch_id = submit(service, *batches)
    embedded.finish_jobs(service)
    return batch_id


def scores_of(service, name, **options):
    with service.database.read() as connection:
        return scores.patient_scores(connection, name, **options)


def risk_of(service, name):
    (score,) = scores_of(service, name)
    return score["risk"]


def active_alerts(service):
    with service.database.read() as connection:
        rows, _ = worklist.list_alerts(connection, ADMIN, worklist.Filter(), 100_000, 0)
    return rows
