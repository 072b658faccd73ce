import pytest

from retrieval.store import Store
from tests.store import samples


@pytest.fixture
def tiny(monkeypatch):
    samples.shrink(monkeypatch.setattr)


@pytest.fixture
def store(tmp_path):
    with Store.create(tmp_path / "index", samples.MODEL) as store:
        yield store
