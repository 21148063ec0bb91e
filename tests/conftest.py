import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from cases import SOLVERS
from hypothesis import HealthCheck, settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=SOLVERS)
def solver(request):
    return request.param


@pytest.fixture
def data():
    """The folder of real data sets, which are not part of the project."""
    if "EXACTAUDIT_DATA" not in os.environ:
        pytest.skip("EXACTAUDIT_DATA is not set")
    return Path(os.environ["EXACTAUDIT_DATA"])


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    from exactaudit.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["exactaudit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err, json=json.loads(out) if out[:1] == "{" else None)

    return run
