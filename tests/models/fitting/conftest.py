import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from carecast_models.analysis import analyse
from carecast_models.flat import Layout, dataset_from_table
from carecast_models.method import Method, Validation

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def expected():
    return json.loads((DATA / "expected.json").read_text())


@pytest.fixture
def cohort():
    return pd.read_csv(DATA / "cohort.csv", parse_dates=["index_date"])


@pytest.fixture
def visits():
    return pd.read_csv(DATA / "visits.csv")


@pytest.fixture(scope="session")
def as_dataset():
    """A table shaped like the reference cohort, to be validated on 2022."""

    def build(table, **layout):
        if "index_date" in table:
            layout |= {"date": "index_date", "validate_from": pd.Timestamp("2022-01-01")}
        if any(name.startswith("text_") for name in table):
            layout |= {"text_prefix": ["text_"]}
        return dataset_from_table(table, Layout("outcome", **layout).checked(list(table)))

    return build


@pytest.fixture(scope="session")
def run(as_dataset):
    def analysed(table, validation=None, layout=None, **method):
        validation = Validation(**{"resampling": "none"} | (validation or {}))
        return analyse(as_dataset(table, **layout or {}), Method(**method), validation)

    return analysed


@pytest.fixture
def random():
    return np.random.default_rng(0)
