import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from cases import SOLVERS
from hypothesis import HealthCheck, Phase, settings

from exactaudit import cache_sizes, deadline

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts its background jobs with Ctrl-C ignored
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("no-shrinking", settings.get_profile("seeded"), phases=[Phase.generate])
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--smallest-caches", action="store_true", help="Run with every bounded cache at its smallest.")


@pytest.fixture
def smallest_caches(monkeypatch):
    """Nothing is cached, and the memos of the compiled searches never grow."""
    from exactaudit.minimax.average import search
    from exactaudit.minimax.kernel import storage
    from exactaudit.verifier import classes

    for name in filter(str.isupper, vars(cache_sizes)):
        monkeypatch.setattr(cache_sizes, name, 0)
    roomier_memo = storage.roomier_memo
    monkeypatch.setattr(storage, "roomier_memo", lambda memo, _cap: roomier_memo(memo, 0))
    monkeypatch.setattr(search.MeanSearch, "_make_room", lambda _self: None)
    monkeypatch.setattr(classes, "lru_cache", lambda _size: lambda function: function)


@pytest.fixture(autouse=True)
def caches_as_the_command_line_asks(request):
    if request.config.getoption("--smallest-caches"):
        request.getfixturevalue("smallest_caches")


@pytest.fixture(autouse=True)
def seeded_audits(monkeypatch):
    """An audit's seed is fresh unless one is given. The tests of that undo this."""
    monkeypatch.setattr("exactaudit.auditing.log.fresh_seed", lambda: 0)


@pytest.fixture
def counted_clock(monkeypatch):
    """The clock shows the work that was counted, so a time limit stops a run at the same place on any machine."""
    monkeypatch.setattr(deadline, "now", lambda: deadline._meters.ticks / deadline.TICKS)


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
