"""The report, made from the evaluation of simulated risks."""

import copy
import csv
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright
from scipy.special import expit
from selectolax.lexbor import LexborHTMLParser

from carecast.report import report_files
from carecast.report.disclosure import without_small_counts
from carecast_models.evaluation.sections import ModelRisks, evaluate
from tests.support import program

SIZE = 2002
RANDOM = np.random.default_rng(0)
RECORD, NOTES, NOISE = RANDOM.normal(size=(3, SIZE))
OUTCOME = RANDOM.binomial(1, expit(RECORD + NOTES - 2))
LATER = np.arange(SIZE) >= 1000
RISKS = {"structured": expit(RECORD - 1.7), "text": expit(RECORD + NOTES - 2)}
ETHNICITY = RANDOM.choice(["White", "Black", "Asian"], SIZE, p=[0.6, 0.25, 0.15]).astype(object)
HOSTILE = "=1+1<script>alert(1)</script>$x^$"


def results_of(outcome=OUTCOME, risks=RISKS, ethnicity=ETHNICITY, columns=None, **about):
    predictors = pd.DataFrame({"bed_days": RECORD, "paranoia": NOTES > 0, **(columns or {})})
    parts = pd.DataFrame({"bed_days": RECORD, "paranoia": NOTES})
    results = evaluate(
        pd.DataFrame({"period": np.where(LATER, "validation", "development"), "outcome": outcome}),
        {name: ModelRisks(risk, 3, contributions=parts) for name, risk in risks.items()},
        baseline="structured_selected" if "structured_selected" in risks else "structured",
        subgroups=pd.DataFrame({"ethnicity": ethnicity, "age": 50 + 12 * NOISE}),
        follow_up=pd.DataFrame(
            {"time": np.where(outcome, np.arange(SIZE) % 89 + 1, 90), "event": outcome}
        ),
        comparators=pd.DataFrame({"LACE": RECORD + NOISE}),
        predictors=predictors,
        text_columns=["paranoia"],
    )
    return results | about


def rows(files, name):
    return list(csv.reader(io.StringIO(files[f"tables/{name}.csv"].decode("utf-8-sig"))))


def page(files):
    return LexborHTMLParser(files["report.html"].decode())


def opening(files):
    return page(files).css_first("main section").text()


@pytest.fixture(scope="module")
def results():
    return results_of(
        synthetic=True,
        placeholder_costs=True,
        study={"title": HOSTILE},
        labels={"bed_days": HOSTILE},
        flow=[
            {"step": "Referred", "remaining": 2104},
            {"step": "Under 18", "excluded": 102, "remaining": SIZE},
        ],
        parts=[
            {
                "title": "Informal",
                "path": "strata/informal",
                "n": 402,
                "events": 61,
                "verdict": "helps",
            }
        ],
        warnings=["Possible leakage: 'admitted'.", "Rare levels were pooled in: ward."],
    )


@pytest.fixture(scope="module")
def files(results):
    return report_files(results)


def test_it_opens_with_the_answer(results, files):
    gain, text = results["text_gain"], opening(files)
    assert text.split()[:3] == ["The", "notes", "helped."]
    for figure in (gain["validation_auc"], *gain["validation_auc_ci"]):
        assert f"{figure:+.3f}" in text
    assert f"1,002 rows held out for validation, {OUTCOME[LATER].sum()} with" in text


def test_leakage_qualifies_the_answer_and_routine_steps_come_last(files):
    assert "may give the outcome away" in opening(files)
    assert page(files).css_first(".warnings ul").text(strip=True) == "Possible leakage: 'admitted'."
    assert "Rare levels were pooled" in page(files).css_first("#limits").text()


def test_sections_come_in_order(files):
    assert [heading.text() for heading in page(files).css("h2")][1:] == [
        "Check before relying on this",
        *["Study", "Cohort", "Comparison", "Plots", "Cut-offs", "Coefficients", "Subgroups"],
        *["Limits", "Checklist"],
    ]


@pytest.mark.parametrize(
    ("risks", "words"),
    [
        ({**RISKS, "text": RISKS["structured"]}, "same order"),
        ({**RISKS, "text": expit(RECORD + 2 * NOISE - 2)}, "made predictions worse"),
        ({**RISKS, "text": expit(RECORD + NOTES - 3)}, "too low overall"),
        ({**RISKS, "structured_selected": RISKS["text"]}, "It is unclear"),
        ({"structured": 1 - RISKS["structured"]}, "should not be used"),
        ({"structured": RISKS["structured"]}, "no notes to compare"),
        ({"structured": np.full(SIZE, 0.2), "text": OUTCOME * 1.0}, "was 0.500 without"),
    ],
)
def test_other_answers(risks, words):
    files = report_files(results_of(risks=risks))
    assert words in opening(files)
    assert b"ynthetic" not in b"".join(files.values())


def test_synthetic_data_are_named_in_every_file(files):
    assert [name for name, content in files.items() if b"ynthetic" not in content] == []
    assert "Placeholder unit costs" in page(files).css_first("header").text()


def test_tables_hold_the_results_as_numbers(results, files):
    table = pd.read_csv(io.BytesIO(files["tables/comparison.csv"]))
    first, measures = table.iloc[0], results["models"]["text"]["validation"]
    assert [
        float(first[f"With notes{end}"]) for end in ("", ", lower", ", upper")
    ] == pytest.approx([measures["auc"], *measures["auc_ci"]], abs=0.0005)


def test_the_same_results_give_the_same_bytes(results, files):
    assert report_files(copy.deepcopy(results)) == files


def test_names_stay_text(files):
    assert page(files).css_first("h1").text() == HOSTILE
    assert not page(files).css("script")
    assert f"'{HOSTILE}" in [row[0] for row in rows(files, "contributions")]
    assert HOSTILE in "".join(ElementTree.fromstring(files["plots/contributions.svg"]).itertext())


def test_in_a_browser(files, tmp_path):
    (tmp_path / "report.html").write_bytes(files["report.html"])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        tab, requested = browser.new_page(), []
        tab.on("request", lambda request: requested.append(request.url))
        tab.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requested if not url.startswith("data:")] == [tab.url]
        drawn = tab.evaluate("[...document.images].filter(image => image.naturalWidth).length")
        assert drawn == sum(name.startswith("plots/") for name in files) == 7
        for width in (1100, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            found = Axe().run(tab)
            assert not found.violations_count, found.generate_report()
            assert tab.evaluate("document.documentElement.scrollWidth") == width
        tab.emulate_media(media="print")
        tab.set_viewport_size({"width": 680, "height": 800})  # A4 within its margins
        assert tab.evaluate("document.documentElement.scrollWidth") == 680


def with_small_group(size):
    """A group that is common in development data, with `size` validation patients."""
    ethnicity = ETHNICITY.copy()
    ethnicity[np.flatnonzero(~LATER)[:50]] = "Mixed"
    ethnicity[np.flatnonzero(LATER & (ETHNICITY == "White"))[:size]] = "Mixed"
    rare = (np.arange(SIZE) < 50) | (np.arange(SIZE) >= SIZE - size)
    columns = {
        "detained": rare,
        "informal": ~rare,
        "restraints": 3 * rare,
        "honos": np.where(rare, np.nan, 1),
    }
    flow = [
        {"step": "Referred", "remaining": SIZE + 103 + size},
        {"step": "Died", "excluded": size, "remaining": SIZE + 103},
        {"step": "Under 18", "excluded": 103, "remaining": SIZE},
    ]
    facts = [{"label": "Deaths", "value": size, "kind": "count"}]
    warnings = [f"{size} rows had no date."]
    return results_of(
        ethnicity=ethnicity, columns=columns, flow=flow, facts=facts, warnings=warnings
    )


def test_no_table_or_plot_depends_on_a_hidden_count():
    one, four = (report_files(with_small_group(size)) for size in (1, 4))
    assert [name for name in one if one[name] != four[name]] == []
    assert ["ethnicity", "Mixed", "50 (5.0%)", "*", "*"] in rows(one, "table_1")
    assert "White & Mixed" in [row[1] for row in rows(one, "subgroup_discrimination")]


def test_a_flow_with_nothing_small_is_exact(files):
    assert [row[:3] for row in rows(files, "flow")[1:]] == [
        ["Referred", "", "2104"],
        ["Under 18", "102", "2002"],
    ]


def test_a_stratum_rounds_its_totals(results):
    assert b"1,002" not in report_files(results, is_part=True)["report.html"]


def test_a_rare_level_is_not_named():
    ethnicity = ETHNICITY.copy()
    ethnicity[-2:] = "Faroese"
    assert b"Faroese" not in b"".join(report_files(results_of(ethnicity=ethnicity)).values())


def test_with_few_validation_events_no_measure_or_curve_is_shown():
    outcome = np.where(LATER, 0, OUTCOME)
    outcome[-3:] = 1
    files = report_files(results_of(outcome))
    assert rows(files, "cohort")[2] == ["Validation", "1002", "*", "*"]
    assert {
        cell for row in rows(files, "comparison") if row[0] == "Validation" for cell in row[2:]
    } == {"*", ""}
    assert [name for name in files if name.endswith(".svg")] == ["plots/contributions.svg"]


def test_cutoff_rows_with_a_small_count_are_hidden(results, files):
    rules = results["models"]["text"]["cutoffs"]
    small = [min(rule["validation"][key] for key in ("tp", "fp", "fn", "tn")) < 5 for rule in rules]
    shown = rows(files, "cutoffs_validation")[1 : len(rules) + 1]
    assert [set(row[3:-1]) == {"*", ""} for row in shown] == small
    assert any(small)
    assert not all(small)


def test_curves_move_by_five_patients_or_more(results):
    model, events = results["models"]["text"], OUTCOME[LATER].sum()
    roc = model["curves"]["roc"]
    assert np.diff(roc["sensitivity"], prepend=0).min() * events > 4.99
    assert np.diff(roc["false_positive_rate"], prepend=0).min() * (1002 - events) > 4.99
    curves = model["survival"]["curves"]
    assert sum(curve["events"] for curve in curves) == events
    for curve in curves:
        assert -np.diff(curve["survival"], prepend=1).max() * curve["n"] > 4.99


def test_a_supplied_table_hides_a_second_count_and_plots_only_what_it_shows():
    def rendered(counts):
        table = {
            "name": "../by season",
            "title": "Visits by season",
            "columns": [
                {"key": "season", "label": "Season", "kind": "text"},
                {"key": "n", "label": "Visits", "kind": "count"},
                {"key": "share", "label": "Share", "kind": "percent", "of": "n"},
            ],
            "rows": [
                {"season": s, "n": n, "share": n / 200} for s, n in zip("abcd", counts, strict=True)
            ],
            "plot": {"x": "season", "y": ["n"]},
        }
        return report_files(results_of(tables=[table]))

    first, second = rendered([1, 29, 82, 88]), rendered([4, 26, 82, 88])
    assert first == second
    assert "plots/_by_season.svg" in first
    assert rows(first, "_by_season")[1:] == [
        ["a", "*", "*"],
        ["b", "*", "*"],
        ["c", "80", "41.0%"],
        ["d", "90", "44.0%"],
    ]


def test_a_breakdown_joins_a_small_row_to_the_largest():
    counts = {"female": (100, 700), "male": (90, 610), "other": (2, 8)}
    table = {
        "name": "sex",
        "title": "Outcome by sex",
        "columns": [
            {"key": "sex", "label": "Sex", "kind": "text"},
            {"key": "yes", "label": "With", "kind": "count"},
            {"key": "no", "label": "Without", "kind": "count"},
            {"key": "rate", "label": "Rate", "kind": "percent", "of": "yes"},
        ],
        "rows": [
            {"sex": sex, "yes": yes, "no": no, "rate": yes / (yes + no)}
            for sex, (yes, no) in counts.items()
        ],
    }
    assert rows(report_files(results_of(tables=[table])), "sex")[1:] == [
        ["female & other", "100", "710", f"{102 / 810:.1%}"],
        ["male", "90", "610", f"{90 / 700:.1%}"],
    ]


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        ("3 rows had no date.", "Fewer than 5 rows had no date."),
        (
            "Left out 2 of 1,016 development rows.",
            "Left out fewer than 5 of 1,016 development rows.",
        ),
        ("13 rows, 1,003 patients, 0.3 events and 3 predictors.", None),
    ],
)
def test_small_counts_in_sentences(sentence, shown):
    assert without_small_counts(sentence) == (shown or sentence)
