"""Each engine alone against brute force, and the whole portfolio against a fast clock."""

import random
import time
import tracemalloc
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import referee
from cases import CLASSES, assert_strategy_settles, epsilons, pool_case, random_table, tables
from hypothesis import given, settings

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.minimax import portfolio
from exactaudit.minimax.covers.bound import WitnessCovers
from exactaudit.minimax.covers.hitting import hitting_set
from exactaudit.minimax.covers.windows import Centre, Core
from exactaudit.minimax.descent import Descent
from exactaudit.minimax.kernel.matrices import transposed
from exactaudit.minimax.listed import Listed
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.symmetry import SymmetricSearch
from exactaudit.minimax.tree import LEAF
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.instance import Problem


def listed(mus, epsilon):
    """The hypotheses by rising μ, and the same as the engines take them."""
    order = sorted(mus, key=mus.get)
    values = np.array([mus[h] for h in order])
    return order, Listed(bits.pack(np.array(order, bool)), values, len(order[0]), int(2 * epsilon))


@pytest.mark.parametrize("shape", [(1, 1), (64, 64), (65, 130), (200, 7)])
def test_the_compiled_transpose(shape):
    flags = np.random.default_rng(0).random(shape) < 0.5
    assert (bits.unpack(transposed(bits.pack(flags), shape[1]), shape[0]) == flags.T).all()


@pytest.mark.parametrize("seed", range(30))
def test_hitting_sets_equal_brute_force(seed):
    """The points lie in three words, and the sets fill up to three."""
    rng = random.Random(seed)
    points = rng.sample(range(190), 12)
    sets = [set(rng.sample(points, rng.randint(2, 5))) for _ in range(rng.choice([5, 40, 150]))]
    least = next(k for k in range(13) if any(all(each & set(S) for each in sets) for S in combinations(points, k)))
    rows = bits.rows_of([bits.mask_of(each) for each in sets], 190)
    found = hitting_set(rows, least, Deadline())
    assert hitting_set(rows, least - 1, Deadline()) is None and all(each & set(found) for each in sets)


@given(tables, epsilons)
@settings(max_examples=150)
def test_the_bound_over_windows_is_the_least_specifying_set_and_its_core_suffices(mus, epsilon):
    order, hypotheses = listed(mus, epsilon)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exactaudit.minimax.covers.windows.FIRST_SETS", 2)
        patch.setattr("exactaudit.minimax.covers.windows.MORE_SETS", 1)
        for index in {0, len(order) // 2, len(order) - 1}:
            centre, least = Centre(hypotheses, hypotheses.everyone, hypotheses.rows[index]), 0
            while isinstance(found := centre.specify(least, Deadline()), Core):
                least, core = least + 1, {order[each]: mus[order[each]] for each in found.members}
                assert referee.specifying(core, epsilon, order[index]) >= least
            assert len(found) == least and referee.specifies(mus, epsilon, order[index], found)


@pytest.mark.parametrize("seed", range(12))
def test_the_descent_alone_comes_down_to_cost(seed, monkeypatch):
    """The kernel gets at most four hypotheses, so nearly every node is the descent's own."""
    monkeypatch.setattr("exactaudit.minimax.descent.KERNEL_BITS", 4 * 8)
    mus, epsilon = random_table(seed, 60, 8, 9), Fraction(seed % 3, 2)
    order, hypotheses = listed(mus, epsilon)
    descent, upper, cost = Descent(hypotheses, Settings()), 9, referee.cost(mus, epsilon)
    while upper > cost:
        strategy, leaves = descent.step(0, upper, Deadline()), {}
        for h in order:
            node, path = strategy, ()
            while node is not LEAF:
                node, path = node.child(h[node.point]), (*path, h[node.point])
            leaves.setdefault(path, []).append(h)
        assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves.values()) and strategy.depth < upper
        upper = strategy.depth
    assert upper == cost


@pytest.mark.parametrize("spec", CLASSES[:6])
def test_a_class_with_no_list_gets_the_bound_of_its_constants(spec, monkeypatch):
    monkeypatch.setattr(Oracle, "list_class", lambda *_: None)
    for seed in (0, 6, 12):
        instance, mus = pool_case(spec, seed, rows=8, epsilon="0.1")
        problem, lower = Problem(instance), 0
        engine = WitnessCovers(Oracle(problem, Solver()), problem.answers, Settings())
        while engine.step(lower, 99, Deadline()):
            lower += 1
        assert lower == max(referee.specifying(mus, instance.epsilon, (label,) * 8) for label in (0, 1))


@pytest.mark.parametrize("spec", CLASSES[:6])
@pytest.mark.parametrize("lists", [True, False])
def test_every_engine_takes_its_turn_and_the_certificate_holds(spec, lists, monkeypatch, tmp_path):
    """The first turns are so short that the first engine cannot close these alone."""
    monkeypatch.setattr("exactaudit.minimax.solve.FIRST_WORK", 1e-4)
    monkeypatch.setattr(portfolio, "WHOLE_HYPOTHESES", 0)
    instance, mus = pool_case(spec, 4, rows=8, answered=int(lists))
    with monkeypatch.context() as patch:
        if not lists:
            patch.setattr(Oracle, "list_class", lambda *_: None)
        result = ea.cost(instance, certify=True)
    assert result.cost == referee.cost(mus, instance.epsilon)
    assert_strategy_settles(result, mus, instance.epsilon)
    ea.write_certificate(result, tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {result.cost}"


def test_boxes_on_40_points_close_by_their_specifying_set(tmp_path):
    ea.write_certificate(ea.cost(ea.load("boxes-40"), certify=True), tmp_path / "proof.json")
    checked = ea.verify(tmp_path / "proof.json")
    assert (checked.claim, checked.lower) == ("Cost = 16", "proved outright")


def halfspace_audit():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (90, 14))
    instance = ea.from_data(X, sensitive_features=np.arange(90) % 2, hypotheses="linear", epsilon=0.1)
    result = ea.audit(instance, lambda rows: rows @ np.linspace(-1, 1.2, 14) > 0.4)
    return list(result.labels.items()), result.mu_low, result.mu_high, result.any_model_low


def strategy_of(name, **options):
    steps = []
    result = ea.cost(ea.load(name), progress=lambda *bounds: steps.append(bounds), **options)
    return steps, [(path, node.query) for path, node in result.strategy.walk()]


@pytest.mark.parametrize(
    "run",
    [
        halfspace_audit,
        lambda: strategy_of("tree-2-20"),
        lambda: strategy_of("selection-5-3", solver="cpsat"),
        lambda: strategy_of("affine-cover-9", solver="cbc"),
    ],
    ids=["audit", "auto", "cpsat", "cbc"],
)
def test_a_clock_that_runs_twenty_times_as_fast_changes_nothing(run, monkeypatch):
    usual, clock = run(), time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: 20 * clock())
    assert run() == usual


def symmetric_table(seed):
    """Random labelings under all rotations and reflections of eight points, with a μ that these keep."""
    mus = {}
    for h, mu in random_table(seed, 4, 8, 6).items():
        for turn in range(8):
            mus.setdefault(h[turn:] + h[:turn], mus.get(h, mu))
            mus.setdefault((h[turn:] + h[:turn])[::-1], mus.get(h, mu))
    return mus


def tables_with_symmetry():
    for seed in range(12):
        yield symmetric_table(seed), Fraction(seed % 3, 2)
    for name in ("sorting-4", "selection-4-2", "affine-cover-9"):
        table = ea.load(name).hypotheses
        mus = dict(zip(map(tuple, table.labelings.astype(int).tolist()), table.mu.numerators.tolist(), strict=True))
        yield from ((mus, epsilon) for epsilon in (0, Fraction(1, 2)))  # at the larger, values may not trade places


@pytest.mark.parametrize("kernel_depth", [0, 2])
def test_the_search_up_to_symmetry_refutes_just_what_is_below_cost(kernel_depth, monkeypatch):
    monkeypatch.setattr("exactaudit.minimax.symmetry.KERNEL_DEPTH", kernel_depth)
    reached = 0
    for mus, epsilon in tables_with_symmetry():
        search, lower = SymmetricSearch(listed(mus, epsilon)[1], Settings()), 0
        while search.step(lower, 99, Deadline()):
            lower += 1
        if search.verdicts:
            reached += 1
            assert lower == ea.plain_cost(mus, epsilon)
    assert reached >= 10


def test_the_descent_keeps_within_its_room(monkeypatch):
    monkeypatch.setattr(Settings, "room", 4 << 20)
    size = 2_000
    thresholds = bits.rows_of([(1 << count) - 1 for count in range(size + 1)], size)
    listed = Listed(thresholds, np.arange(size + 1), size, 20)

    def descend():
        return Descent(listed, Settings()).step(1, size, Deadline(None))

    descend()  # compiling is not under the cap
    tracemalloc.start()
    strategy, (_, peak) = descend(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert strategy.depth < 20 and peak < 2 * Settings.room
