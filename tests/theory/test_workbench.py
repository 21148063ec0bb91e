import math
from fractions import Fraction
from itertools import combinations, pairwise, product

import pytest
import referee
from cases import epsilons, pool_case, random_table, table_instance, tables
from hypothesis import given, settings
from hypothesis import strategies as st

import exactaudit as ea
from exactaudit.io.instance_file import digest
from exactaudit.theory.families import FAMILIES
from exactaudit.theory.measures import MEANINGS
from exactaudit.theory.quantities import Quantities

small_tables = st.builds(random_table, st.integers(0, 10**6), st.integers(2, 14), st.integers(3, 6), st.integers(2, 7))


@given(small_tables, epsilons)
@settings(max_examples=60)
def test_every_measure_equals_brute_force(mus, epsilon):
    result, size, values = ea.measures(table_instance(mus, epsilon)), len(next(iter(mus))), sorted(set(mus.values()))
    apart = (
        c for k in range(1, 8) for c in combinations(values, k) if all(b - a > 2 * epsilon for a, b in pairwise(c))
    )
    assert result.packing == math.ceil(math.log2(max(map(len, apart))))
    assert result.cost == referee.cost(mus, epsilon)
    assert result.specifying == max(referee.specifying(mus, epsilon, f) for f in mus)
    assert result.extended_specifying == max(referee.specifying(mus, epsilon, f) for f in product((0, 1), repeat=size))
    assert result.nonadaptive == referee.nonadaptive(mus, epsilon)
    assert result.mean == referee.mean(mus, epsilon) and result.randomized_bounds == (result.randomized,) * 2
    assert result.specifying <= result.randomized and result.mean <= result.randomized <= result.cost


@given(tables(points=(6, 7)), epsilons)
@settings(max_examples=25)
def test_the_specifying_measures_equal_brute_force_with_no_help_from_cost(mus, epsilon):
    """`measures` may end a search at a bound from another one. Here each must find its value alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exactaudit.specifying.measures.SHORT_LIST", 0)
        alone, size = Quantities(table_instance(mus, epsilon)), len(next(iter(mus)))
        assert alone.specifying == max(referee.specifying(mus, epsilon, f) for f in mus)
        assert alone.extended_specifying == max(
            referee.specifying(mus, epsilon, f) for f in product((0, 1), repeat=size)
        )
        assert alone.nonadaptive == referee.nonadaptive(mus, epsilon)


@pytest.mark.parametrize("limit", [0.002, 0.02, 0.2])
def test_a_measure_that_is_cut_short_is_a_range_that_holds_its_value(limit, counted_clock):
    whole = ea.measures(instance := ea.load("boxes-12"), time_limit=None)
    stopped = ea.measures(instance, time_limit=limit)
    assert whole.status == "optimal" and (stopped.status == "limit" or limit > 0.002)
    for name in MEANINGS if stopped.hypotheses else ():
        low, high = getattr(stopped, f"{name}_bounds")
        assert low <= getattr(whole, name) <= high and (getattr(stopped, name) is None) == (low < high)


def test_the_profile_has_the_engines_of_cost(counted_clock):
    """The exact search alone takes minutes of work to refute these depths, and specifying sets refute them at once."""
    instance = ea.load("boxes-20")
    result = ea.profile(instance, time_limit=10)
    assert result.status == "optimal"
    assert all(ea.cost(instance, epsilon=epsilon).cost == cost for epsilon, cost in result.steps)


@pytest.mark.parametrize("command", ["measures", "profile", "evaluate", "theory", "export", "verify"])
def test_a_long_command_says_how_far_it_has_got(command, cli, monkeypatch):
    cli("cost", "linear-2d-12", "--certificate", "proof.json")
    said = []
    monkeypatch.setattr("exactaudit.cli.progress._Watcher.emit", lambda _, record: said.append(record.getMessage()))
    words = {"verify": ["proof.json"], "export": ["linear-2d-12", "-o", "m.lp"]}.get(command, ["selection-4-2"])
    assert cli(command, *words).code == 0
    assert len(set(said)) >= 2 and any(character.isdigit() for character in "".join(said))


def brute_profile(mus):
    steps = []
    for epsilon in sorted({abs(Fraction(a - b)) / 2 for a in mus.values() for b in mus.values()}):
        if not steps or referee.cost(mus, epsilon) < steps[-1][1]:
            steps.append((epsilon, referee.cost(mus, epsilon)))
    return steps


@given(small_tables)
@settings(max_examples=60)
def test_the_profile_has_the_exact_breakpoints(mus):
    assert list(ea.profile(table_instance(mus, None)).steps) == brute_profile(mus)


@given(small_tables)
@settings(max_examples=30)
def test_manipulability_is_the_least_diameter_that_so_many_queries_guarantee(mus):
    widths, whole = (
        sorted({abs(a - b) for a in mus.values() for b in mus.values()}),
        ea.profile(table_instance(mus, None)),
    )
    for queries, diameter in enumerate(whole.manipulability):
        assert diameter == next(each for each in widths if referee.cost(mus, Fraction(each, 2)) <= queries)
    assert whole.manipulability[-1] == 0
    assert ea.profile(table_instance(mus, None), queries=1).manipulability == whole.manipulability[:2]


def test_an_optimum_that_is_not_quick_is_a_range_and_spoils_no_other_measure(monkeypatch):
    monkeypatch.setattr(Quantities.bounds, "__defaults__", (0.01,))
    monkeypatch.setattr("exactaudit.theory.measures.EXPECTED_WORK", 0.01)
    result = ea.measures(instance := ea.load("linear-2d-12"))
    assert (result.status, result.cost, result.randomized) == ("complete", 6, None)
    assert result.randomized_bounds.low < ea.cost(instance, objective="randomized").cost < result.randomized_bounds.high
    assert "randomized" not in str(ea.check_claims(instance))


def test_conjectures_and_claims_know_the_expected_optima(cli):
    found = ea.find_counterexample("randomized == cost").measured
    assert found.mean <= found.randomized < found.cost
    claims = {each["claim"]: each for each in cli("theory", "selection-4-2", "--json").json["claims"]}
    assert [claims[each]["slack"] for each in ("specifying ≤ randomized", "mean ≤ randomized")] == [1, 0]


def test_the_profile_with_weights_beyond_64_bits():
    instance, mus = pool_case("stumps", 8, answered=1)
    assert list(ea.profile(instance).steps) == brute_profile(mus)


def test_measures_that_time_did_not_allow_are_left_open(counted_clock):
    result = ea.measures(ea.load("random-table-1000"), time_limit=0.5)
    assert (result.status, result.packing, result.cost) == ("limit", 1, None)


@pytest.mark.parametrize("auditor", ["minimax", "greedy", "cal", "teaching", "lean-teaching"])
def test_the_adversary_forces_cost(auditor):
    instance, mus = pool_case("boxes", 4, rows=6)
    assert ea.audit(instance, ea.Adversary(instance), auditor=auditor).queries >= referee.cost(mus, instance.epsilon)


@pytest.mark.parametrize("family", FAMILIES)
def test_families_are_seeded_and_the_claims_hold_on_them(family):
    family = {
        "gaussian": "gaussian:points=7",
        "selection": "selection:items=4",
        "every-labeling": "every-labeling:points=6",
    }.get(family, family)
    instance = ea.generate(family, random_state=3)
    assert digest(instance) == digest(ea.generate(family, random_state=3))
    result = ea.check_claims(instance)
    assert result.holds and result.teaching_constant > 0
    special = {"set-cover": "least set cover", "affine-cover": "least set cover", "every-labeling:points=6": "⌊εn⌋"}
    assert special.get(family, "packing") in str(result)


def test_a_wrong_measure_would_refute_a_claim(cli, monkeypatch):
    monkeypatch.setattr(Quantities, "nonadaptive", 0)
    run = cli("theory", "sorting-4")
    assert run.code == 1 and "REFUTED" in run.out


def test_a_false_conjecture_gets_a_small_saved_counterexample(cli, tmp_path):
    assert cli("theory", "--conjecture", "cost == specifying", "-o", "found.json").code == 1
    table = ea.load(tmp_path / "found.json").hypotheses.to_dict()
    mus = {tuple(map(int, h)): mu for h, mu in zip(table["labelings"], table["mu"], strict=True)}
    assert len(mus) <= 7 and referee.cost(mus, 0) > max(referee.specifying(mus, 0, f) for f in mus)
    assert cli("theory", "--conjecture", "packing <= cost", "--count", "6", "--jobs", "2").code == 0
    assert "did you mean 'cost'" in cli("theory", "--conjecture", "cots > 0").err


def test_a_counterexample_on_a_pool_is_shrunk_too():
    found = ea.find_counterexample(lambda q: q.cost < 2, [ea.load("boxes-12")]).counterexample
    assert Quantities(found).hypotheses == 3
