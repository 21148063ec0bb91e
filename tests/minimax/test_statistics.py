"""The switches of the engines, and the account of what each did."""

import logging

import pytest

import exactaudit as ea
from exactaudit.minimax.engines import symmetry
from exactaudit.minimax.proof import Refutation

SWITCHES = [name for name, value in vars(ea.Parameters()).items() if value is True]


def only(*engines):
    return {name: name in engines for name in SWITCHES}


def test_the_method_names_the_engine_behind_each_bound():
    """With these two alone, only one can raise the lower bound, and only the other can find a strategy."""
    result = ea.cost(ea.load("boxes-12"), parameters=only("specifying", "descent"))
    by_engine = {each.engine: each for each in result.statistics}
    assert result.cost == ea.cost(ea.load("boxes-12")).cost
    assert result.method.startswith("lower bound by specifying, upper bound by descent")
    assert (by_engine["specifying"].lower, by_engine["specifying"].upper) == (result.cost, None)
    assert (by_engine["descent"].lower, by_engine["descent"].upper) == (None, result.cost)
    assert "exact" not in by_engine


@pytest.mark.parametrize("objective", ["worst", "mean", "randomized"])
def test_the_statistics_account_for_every_improvement_and_for_the_work(objective, caplog, monkeypatch):
    for name, value in {"handlers": [], "propagate": True}.items():  # as the command line may have left it
        monkeypatch.setattr(logging.getLogger("exactaudit.search"), name, value)
    steps, meter = [], ea.deadline.Deadline()
    with caplog.at_level(logging.INFO, "exactaudit.search"):
        result = ea.cost(ea.load("stumps-30"), objective=objective, progress=lambda *bounds: steps.append(bounds))
    assert steps[-1] == (result.cost, result.cost)
    assert sum(each.improvements for each in result.statistics) == len(steps) - 1 == len(caplog.records) > 1
    assert sum(each.work for each in result.statistics) == pytest.approx(meter.work_done, rel=0.1)
    assert {"engine", "seconds", "work", "improvements"} <= result.to_dict()["statistics"][0].keys()


def test_a_search_whose_engines_have_nothing_left_ends_with_bounds():
    """Specifying sets give no strategy, so the bounds cannot meet, and there is no time limit to end the run."""
    result = ea.cost(ea.load("stumps-30"), parameters=only("specifying"))
    assert result.status == "limit" and 0 < result.lower_bound <= 6 < result.upper_bound
    assert "trivial upper bound" in result.method and "nothing left to try" in result.method
    assert not any(each.busy for each in result.statistics)


def test_an_engine_that_repeats_itself_is_stopped_by_the_time_limit(monkeypatch, counted_clock):
    monkeypatch.setattr(symmetry.SymmetricSearch, "step", lambda *_: Refutation(-1))
    result = ea.cost(ea.load("stumps-30"), parameters=only("symmetry"), time_limit=0.01)
    assert result.status == "limit" and (result.statistics[-1].busy, result.statistics[-1].improvements) == (True, 0)


def test_a_class_that_is_not_enumerated_has_an_oracle_call_for_each_leaf(monkeypatch):
    monkeypatch.setattr(ea.Space, "listing_limit", lambda *_: 50)
    result = ea.cost(ea.load("boxes-12"), parameters="enumeration=off,enumerated_depth=99")
    assert "not enumerated at first, since it may have over 50 hypotheses" in result.method
    assert sum(each.oracle_calls for each in result.statistics) >= (result.strategy.size + 1) // 2


def test_verbose_has_a_line_for_each_improvement(cli):
    done = cli("cost", "stumps-30", "--verbose", "--parameters", "small=off, descent=off", "--json")
    improvements = sum(each["improvements"] for each in done.json["statistics"])
    assert done.err.count("  by ") == improvements > 1 and "bounds [6, 6]  by exact" in done.err
    assert "Improvements" in done.err and cli("cost", "stumps-30").err == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("decent=off", "did you mean 'descent'"),
        ("descent=perhaps", "descent cannot be 'perhaps'"),
        ("descent", "descent cannot be ''"),
        ("samples=-1", "zero or more"),
        ("first_round_work=0", "from 1e-06 to"),
        ("sample_growth=1e300", "from 1 to 10"),
        ("effort_growth=50", "from 1 to 10"),
    ],
)
def test_bad_parameters_are_refused(text, message):
    with pytest.raises(ea.InputError, match=message):
        ea.cost(ea.load("stumps-30"), parameters=text)


def test_a_symmetric_class_says_once_that_igraph_would_help(monkeypatch, caplog):
    monkeypatch.setattr(symmetry, "find_spec", lambda _: None)
    assert ea.cost(ea.load("affine-cover-9"), parameters=only("symmetry")).lower_bound == 0
    assert caplog.text.count(".[symmetry]") == 1
    ea.cost(ea.load("stumps-30"), parameters=only("symmetry"))  # which has no symmetry
    assert caplog.text.count(".[symmetry]") == 1
