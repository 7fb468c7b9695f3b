import pytest

from carecast_nlp.extractor import Extractor


@pytest.fixture(scope="session")
def extractor():
    return Extractor()
