import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from pytest import approx
from scipy.special import expit

from carecast_models.errors import StudyError
from carecast_nlp import lexicon as builtin
from carecast_store import batches, deployments, mentions, scores, status, worklist
from carecast_workers import deploying, embedded, extracting, lexicons, scoring
from carecast_workers.sweeping import sweep
from tests.support import eventually
from tests.workers.clinic import (
    ADMIN,
    CALM,
    PARANOID,
    active_alerts,
    ago,
    deploy,
    files_for,
    patient,
    risk_of,
    scores_of,
    send,
    submit,
)


def read(service, query, *arguments):
    with service.database.read() as connection:
        return query(connection, *arguments)


def alerted(service):
    return {alert["patient_id"]: alert["team"] for alert in active_alerts(service)}


def test_a_score_keeps_its_inputs_and_the_words_behind_it(service):
    deploy(service)
    send(service, patient("a", "Seen today. Remains paranoid."), patient("b", "Not paranoid."))
    (score,) = scores_of(service, "a")
    assert (score["risk"], score["risk_structured"]) == approx((PARANOID, CALM))
    assert abs(datetime.now(UTC) - timedelta(days=10) - score["as_of"]) < timedelta(hours=2)
    assert score["inputs"]["text_mentions_of_paranoia"] == 1
    (place,) = score["contributions"][0]["evidence"]
    assert (place["note_id"], place["start"], place["end"]) == ("n-a", 20, 28)
    assert risk_of(service, "b") == approx(CALM)
    assert alerted(service) == {"a": "North"}


def test_corrections_and_deletions_reach_the_score_and_its_one_alert(service):
    records = patient("a")
    (note,) = records["notes"]
    send(service, records)
    deploy(service)
    (first,) = active_alerts(service)

    send(service, records)
    assert len(scores_of(service, "a", history=True)) == 1
    send(service, {"notes": [note | {"text": "Calm.", "recorded_at": ago(1)}]})
    assert risk_of(service, "a") == approx(PARANOID), "recorded after the index time"
    send(service, {"notes": [note | {"text": "Settled.", "recorded_at": ago(20)}]})
    assert (risk_of(service, "a"), alerted(service)) == (approx(CALM), {})
    send(service, {"notes": [note | {"text": "Very paranoid."}]})
    assert [alert["id"] for alert in active_alerts(service)] == [first["id"]]
    send(service, {"notes": [{"note_id": "n-a", "deleted": True}]})
    assert risk_of(service, "a") == approx(CALM)
    assert read(service, status.counts)["mentions"] == 0


def test_a_closed_alert_is_not_raised_again(service):
    deploy(service)
    send(service, patient("a"))
    with service.database.write() as connection:
        worklist.close(connection, ADMIN, active_alerts(service)[0]["id"], action="Reviewed")
    contact = {"contact_id": "c", "patient_id": "a", "time": ago(50), "kind": "community"}
    send(service, {"contacts": [contact]})
    assert (risk_of(service, "a"), alerted(service)) == (approx(expit(2)), {})


def test_only_the_living_with_a_recent_index_time_are_alerted(service):
    deploy(service)
    send(service, patient("old", presented=125), patient("dead", death_date=ago(2)), patient("a"))
    assert risk_of(service, "old") == risk_of(service, "dead") == approx(PARANOID)
    assert alerted(service) == {"a": "North"}
    send(service, {"patients": patient("a", death_date=ago(1))["patients"]})
    assert alerted(service) == {}


def test_an_alert_follows_the_latest_open_referral(service):
    deploy(service)
    records = patient("a")
    later = {"referral_id": "r2", "patient_id": "a", "start": ago(3), "team": "Crisis"}
    send(service, records, {"referrals": [later]})
    assert alerted(service) == {"a": "Crisis"}
    send(service, {"referrals": [row | {"end": ago(1)} for row in (later, *records["referrals"])]})
    assert alerted(service) == {"a": None}


def test_someone_outside_the_population_is_told_why(service):
    deploy(service)
    send(service, patient("child", birth_date=ago(4000)[:10]), patient("new", presented=30))
    assert scores_of(service, "child") == scores_of(service, "new") == []
    reasons = [
        read(service, scores.patient_standings, who)[0]["reason"] for who in ("child", "new")
    ]
    assert "18" in reasons[0]
    assert "not yet" in reasons[1]


def test_the_clock_alone_brings_a_patient_their_score(service, monkeypatch):
    deploy(service)
    send(service, patient("a", presented=80))
    sweep(service)
    embedded.finish_jobs(service)
    assert scores_of(service, "a") == []
    later = datetime.now(UTC) + timedelta(days=11)
    for module in ("sweeping", "scoring"):
        monkeypatch.setattr(f"carecast_workers.{module}.now", lambda: later)
    sweep(service)
    embedded.finish_jobs(service)
    assert (risk_of(service, "a"), alerted(service)) == (approx(PARANOID), {"a": "North"})


def test_a_score_from_an_older_snapshot_does_not_replace_a_newer_one(service, monkeypatch):
    deploy(service)
    assess = scoring._assess

    def overtaken(*arguments):
        monkeypatch.setattr(scoring, "_assess", assess)
        correction = submit(service, {"notes": patient("a", "Calm.")["notes"]})
        embedded.finish_jobs(service, correction)
        return assess(*arguments)

    monkeypatch.setattr(scoring, "_assess", overtaken)
    send(service, patient("a"))
    assert (risk_of(service, "a"), alerted(service)) == (approx(CALM), {})


def test_one_bad_note_does_not_sink_its_batch(service, monkeypatch):
    deploy(service)
    extractor = extracting.extractor_for(read(service, mentions.current_lexicon))

    def choke(texts):
        for text in texts:
            if "poison" in text:
                raise RuntimeError(text)
            yield extractor.extract(text)

    monkeypatch.setattr(extracting, "extractor_for", lambda _: SimpleNamespace(extract_many=choke))
    batch_id = send(service, patient("a"), patient("b", "poison"))
    assert read(service, batches.get_batch, batch_id)["state"] == "done"
    assert read(service, batches.unreadable_notes, batch_id) == [
        {"note_id": "n-b", "fault": "unexpected RuntimeError"}
    ]
    assert alerted(service) == {"a": "North"}


def test_the_embedded_runner_works_in_the_background(service):
    deploy(service)
    with embedded.running_jobs(service):
        submit(service, patient("a"))
        assert eventually(lambda: alerted(service)) == {"a": "North"}


def test_the_text_model_goes_live_only_if_it_helped(service):
    send(service, patient("a"))
    deploy(service, verdict="unclear")
    (score,) = scores_of(service, "a")
    assert (score["model"], score["risk"]) == ("structured", approx(CALM))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"events": 49}, "49 validation events"),
        ({"auc_ci": [0.59, 0.9]}, "lower bound is 0.590"),
        ({"calibration_slope": 0.69}, "slope is 0.690"),
        ({"calibration_slope": 1.31}, "slope is 1.310"),
        ({"calibration_slope": None}, "slope is unknown"),
    ],
)
def test_a_model_that_failed_validation_needs_a_reason(service, fault, words):
    files = files_for(service, **fault)
    with pytest.raises(deploying.FailedValidationError, match=words):
        deploying.deploy(service, files, "admin", reason=" ")
    assert read(service, deployments.live) == []
    assert deploying.deploy(service, files, "admin", reason="A pilot").reason == "A pilot"


def test_a_synthetic_model_is_kept_from_real_patients(service):
    files = files_for(service)
    files["model.json"] = json.dumps(json.loads(files["model.json"]) | {"synthetic": True}).encode()
    send(service, patient("a"))
    with pytest.raises(deploying.FailedValidationError, match="synthetic"):
        deploying.deploy(service, files, "admin")


def test_the_cut_off_is_set_by_share_or_by_ppv(service):
    files = files_for(service)
    assert deploying.deploy(service, files, "admin", share=1).cutoff == approx(0.01)
    assert deploying.deploy(service, files, "admin", target_ppv=0.5).cutoff == approx(0.5)
    with pytest.raises(StudyError, match="not both"):
        deploying.deploy(service, files, "admin", share=0.1, target_ppv=0.5)


def test_rolling_back_restores_the_earlier_scores_and_then_none(service):
    send(service, patient("a"))
    deploy(service)
    deploy(service, intercept=-9)
    assert alerted(service) == {}
    deploying.roll_back(service, "high-cost", "admin")
    embedded.finish_jobs(service)
    assert (risk_of(service, "a"), alerted(service)) == (approx(PARANOID), {"a": "North"})
    assert deploying.roll_back(service, "high-cost", "admin") is None
    assert (scores_of(service, "a"), alerted(service)) == ([], {})


def test_a_new_lexicon_rereads_the_notes_but_a_live_model_keeps_its_own(service, tmp_path):
    send(service, patient("a", "Very wibbly today."))
    deploy(service)
    terms = tmp_path / "terms.csv"
    terms.write_text("concept,kind,term\nparanoia,symptom,wibbly\n")
    lexicons.adopt(service.database, terms)
    lexicons.adopt(service.database, None)
    send(service, patient("b", "Wibbly."), patient("c"))
    assert read(service, status.counts)["mentions"] == 3
    assert alerted(service) == {"c": "North"}
    deploy(service)
    assert alerted(service).keys() == {"a", "b", "c"}
    assert len(read(service, mentions.unread_notes, 1)) == 3, "the old mentions are dropped"


def test_after_an_upgrade_the_structured_model_scores_and_says_so(service, monkeypatch):
    contacts = [
        {"contact_id": f"c{days}", "patient_id": "a", "time": ago(days), "kind": "community"}
        for days in (40, 50, 60)
    ]
    send(service, patient("a"), {"contacts": contacts})
    deploy(service)
    monkeypatch.setattr(
        lexicons, "lexicon_version", lambda terms: builtin.lexicon_version(terms) + "+"
    )
    lexicons.adopt(service.database, None)
    embedded.finish_jobs(service)
    (score,) = scores_of(service, "a")
    assert (score["model"], score["risk"]) == ("structured", approx(expit(1)))
    assert score["notice"] == read(service, deployments.live)[0].notice == lexicons.STRUCTURED_ONLY
    assert alerted(service) == {"a": "North"}
