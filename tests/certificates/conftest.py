import json

import pytest

import exactaudit as ea


@pytest.fixture
def path(tmp_path):
    return tmp_path / "certificate.json"


@pytest.fixture
def written(path):
    """A result's certificate, which is also left at `path`."""

    def write(result):
        ea.write_certificate(result, path)
        return json.loads(path.read_text())

    return write


@pytest.fixture
def checked(path):
    def check(data, **options):
        path.write_text(json.dumps(data))
        return ea.verify(path, **options)

    return check


@pytest.fixture
def no_lists(monkeypatch):
    """The verifier may list nothing, and the classes that have proofs give them."""
    monkeypatch.setattr("exactaudit.verifier.reading.PATIENCE", -1)
    monkeypatch.setattr("exactaudit.hypotheses.linear.space.LISTED_STEPS", 0)
    monkeypatch.setattr("exactaudit.hypotheses.monotone.space.LISTED_POINTS", 0)
