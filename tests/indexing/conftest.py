import pytest

from retrieval.extraction.extractor import Extractor


@pytest.fixture
def extractions(monkeypatch):
    """A list that grows by one for each picture whose features are extracted."""
    calls, fingerprint = [], Extractor.fingerprint
    monkeypatch.setattr(Extractor, "fingerprint", lambda self, pixels: calls.append(1) or fingerprint(self, pixels))
    return calls
