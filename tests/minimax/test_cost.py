import os
import signal
import tracemalloc
from collections import Counter
from fractions import Fraction

import networkx
import pytest
import referee
from cases import assert_strategy_settles, epsilons, pool_case, random_table, table_instance, tables, tune
from hypothesis import given, settings
from hypothesis import strategies as st

import exactaudit as ea


@pytest.fixture(autouse=True)
def always_the_kernel(monkeypatch):
    tune(monkeypatch, small_labels=0)


@given(tables(), epsilons, st.sampled_from([1e-6, 5e-5, 1]))
@settings(max_examples=50)
def test_the_search_for_small_tables_equals_brute_force_or_hands_over(mus, epsilon, work):
    with pytest.MonkeyPatch.context() as patch:
        tune(patch, small_labels=10**6, small_work=work)
        patch.setattr("exactaudit.minimax.engines.small.NODES_PER_CHECK", 1)
        result = ea.cost(table_instance(mus, epsilon))
    assert result.cost == referee.cost(mus, epsilon)
    assert_strategy_settles(result, mus, epsilon)


def test_the_kernel_equals_brute_force_and_its_strategy_is_optimal():
    costs = Counter()

    @given(tables(), epsilons)
    @settings(max_examples=200)
    def check(mus, epsilon):
        result = ea.cost(table_instance(mus, epsilon))
        assert result.cost == referee.cost(mus, epsilon)
        assert_strategy_settles(result, mus, epsilon)
        costs[result.cost] += 1

    check()
    print("examples by Cost:", sorted(costs.items()))
    assert sum(count for cost, count in costs.items() if cost >= 3) > 0.7 * costs.total()


@given(tables(hypotheses=(8, 20), points=(4, 7)), epsilons)
@settings(max_examples=40)
def test_the_plain_recursion_equals_brute_force(mus, epsilon):
    assert ea.plain_cost(mus, epsilon) == referee.cost(mus, epsilon)


@given(tables(), epsilons, st.data())
@settings(max_examples=50)
def test_cost_is_monotone_in_the_version_space_and_in_epsilon(mus, epsilon, data):
    whole = ea.cost(table_instance(mus, epsilon)).cost
    dropped = data.draw(st.sets(st.sampled_from(list(mus)), max_size=len(mus) - 1))
    subset = {h: mu for h, mu in mus.items() if h not in dropped}
    assert ea.cost(table_instance(subset, epsilon)).cost <= whole
    assert ea.cost(table_instance(mus, epsilon + Fraction(1, 2))).cost <= whole


@given(tables(points=(8, 8)), st.lists(st.integers(0, 1), min_size=6, max_size=6), st.permutations(range(8)))
@settings(max_examples=25)
def test_permuting_rows_repeating_a_hypothesis_and_swapping_groups_change_nothing(table, sides, order):
    labelings, group = list(table), [0, 1, *sides]

    def cost(labelings, group):
        return ea.cost(ea.from_data(sensitive_features=group, hypotheses=ea.Table(labelings), epsilon=0.1)).cost

    expected = referee.cost({h: referee.mu(h, group) for h in labelings}, Fraction(1, 10))
    assert cost([[h[row] for row in order] for h in labelings], [group[row] for row in order]) == expected
    assert cost([*labelings, labelings[0]], group) == expected
    assert cost(labelings, [1 - each for each in group]) == expected


@given(tables(hypotheses=(9, 14), points=(5, 6)), epsilons, st.sampled_from(["cpsat", "cbc"]))
@settings(max_examples=16)
def test_both_solvers_equal_brute_force(mus, epsilon, solver):
    assert ea.cost(table_instance(mus, epsilon), solver=solver).cost == referee.cost(mus, epsilon)


@pytest.mark.parametrize("seed", range(30))
def test_the_closed_form_for_dictionaries_equals_brute_force(seed):
    spec = ["dictionary", *(f"dictionary:max_positives={most}" for most in range(4))][seed % 5]
    instance, mus = pool_case(spec, seed, answered=seed % 3, epsilon=Fraction(seed % 7, 16))
    result = ea.cost(instance)
    assert (result.cost, result.statistics[0].engine) == (referee.cost(mus, instance.epsilon), "closed_form")
    assert_strategy_settles(result, mus, instance.epsilon)
    assert len(list(result.strategy.walk())) == result.strategy.size


@pytest.mark.parametrize("seed", range(4))
def test_tables_wider_than_a_word_equal_the_plain_recursion(seed):
    mus = random_table(seed, 8, [70, 130, 600, 700][seed], 11) if seed else random_table(0, 150, 9, 3)
    assert ea.cost(table_instance(mus, 0)).cost == ea.plain_cost(mus, 0)


@pytest.mark.parametrize("seed", range(4))
def test_threads_and_a_starved_memo_give_the_same_proved_cost(seed, tmp_path, monkeypatch):
    """Too large for brute force, so the independent checker is the referee."""
    monkeypatch.setattr("exactaudit.minimax.kernel.storage.SMALL_BYTES", 0)
    instance = ea.generate("random-table:hypotheses=130,points=22,values=2", random_state=seed)
    threaded = ea.cost(instance, threads=2 + seed, certify=True)
    ea.write_certificate(threaded, tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {threaded.cost}"
    assert ea.cost(instance, memory="1KiB", threads=1 + seed % 2).cost == threaded.cost


@pytest.mark.parametrize("size", [12, 50])
def test_a_cost_as_high_as_the_number_of_queries(size):
    """Here the greedy depth is needed in full, and comes up again when the memo is no longer empty."""
    instance = table_instance({tuple(int(x == one) for x in range(size)): int(one >= 0) for one in range(-1, size)}, 0)
    assert ea.cost(instance).cost == size
    assert size > 12 or ea.profile(instance).steps == ((0, size), (Fraction(1, 2), 0))


def test_a_long_list_gets_a_greedy_strategy_when_time_runs_out(monkeypatch, counted_clock):
    tune(monkeypatch, exact_hypotheses=0)
    result = ea.cost(table_instance(mus := random_table(5, 3000, 90, 2), 0), time_limit=2)
    assert result.status == "limit" and result.upper_bound < 40
    assert_strategy_settles(result, mus, 0)


@pytest.mark.parametrize("seed", range(6))
def test_a_node_with_more_premises_than_are_kept(seed, monkeypatch, tmp_path):
    """A lemma that claims too much seldom changes Cost, but the verifier works each one out again."""
    instance = ea.generate("random-table:hypotheses=100,points=16,values=3", random_state=seed)
    usual = ea.cost(instance).cost
    monkeypatch.setattr("exactaudit.minimax.kernel.state.KEPT_PREMISES", 2)
    ea.write_certificate(ea.cost(instance, certify=True), tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {usual}"


@pytest.mark.parametrize(
    ("name", "published"),
    [("sorting-5", 7), ("sorting-6", 10), ("selection-5-3", 6), ("selection-6-3", 8), ("affine-cover-9", 5)],
)
def test_published_values(name, published):
    assert ea.cost(ea.load(name)).cost == published


def test_a_hard_cover_closes_by_its_specifying_set():
    """The largest cap in the 3-dimensional affine space has 9 of 27 points."""
    result = ea.cost(ea.load("affine-cover-27"))
    assert (result.cost, result.rests_on) == (18, ())


@pytest.mark.parametrize("how", ["limit", "interrupted"])
def test_a_stopped_search_has_bounds_and_a_strategy(how, counted_clock):
    mus = random_table(5, 3000, 90, 2)

    def interrupt(lower, _upper):
        if lower == 3:
            os.kill(os.getpid(), signal.SIGINT)

    result = ea.cost(table_instance(mus, 0), **({"time_limit": 1} if how == "limit" else {"progress": interrupt}))
    assert (result.status, result.cost) == (how, None) and result.lower_bound < result.upper_bound
    assert_strategy_settles(result, mus, 0)


def test_a_tiny_instance_allocates_little():
    ea.cost(instance := ea.load("sorting-4"))
    tracemalloc.start()
    assert ea.cost(instance).cost == 5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_strategy_prints_walks_and_is_a_graph():
    strategy = ea.cost(table_instance({"00": 0, "01": 0, "10": 1, "11": 2}, 0)).strategy
    assert str(strategy) == "ask row 0\n  0: μ = 0\n  1: ask row 1\n      0: μ = 1\n      1: μ = 2"
    assert strategy.follow(lambda row: 1).interval == (2, 2)
    graph = strategy.to_networkx()
    assert networkx.is_arborescence(graph) and networkx.dag_longest_path_length(graph) == 2
    with pytest.raises(ea.TooLarge, match=r"2\^150"):
        ea.cost(ea.load("every-labeling-200")).strategy.to_networkx()
