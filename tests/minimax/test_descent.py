"""The strategy search with each kind of node. Every strategy is replayed on the referee's hypotheses."""

import pickle
import random
import tracemalloc
from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import referee
from cases import CLASSES, QUESTIONS, Asked, assert_settles, makers, pool_case, random_table, table_instance, tune

import exactaudit as ea
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.hypotheses.boxes import BoxSpace
from exactaudit.minimax.descent import search
from exactaudit.minimax.descent.closure import Flows
from exactaudit.minimax.descent.listed import ListedNodes
from exactaudit.minimax.descent.sampled import SampledNodes
from exactaudit.minimax.descent.staircase import Grid
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import checklist_for_any_class
from exactaudit.minimax.tree import LEAF, InTurn, Mirrored

AMPLE_WORK = 10


def descend(make, mus, epsilon, target=None):
    """Down to the target, which is Cost unless one is given. Return the engine and its last strategy."""
    target = referee.cost(mus, epsilon) if target is None else target
    engine, strategy, turn = make.descent(), None, Deadline().within(AMPLE_WORK)
    upper = make.problem.size + 1 if target else 0
    while upper > target:
        strategy = engine.step(0, upper, turn)
        assert strategy.depth < upper
        assert_settles(strategy, make.problem, mus, epsilon)
        upper = strategy.depth
    return engine, strategy


def nodes_of(strategy):
    return 1 if strategy is LEAF else 1 + nodes_of(strategy.child(0)) + nodes_of(strategy.child(1))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("points", [8, 70])
def test_a_list_comes_down_to_cost_and_no_further(seed, points):
    """With 70 points, the columns are copies in two words."""
    epsilon, table = Fraction(seed % 3, 2), random_table(seed, 60, 8, 9)
    mus = {h + tuple(h[each % 8] ^ h[each // 8 % 8] for each in range(8, points)): mu for h, mu in table.items()}
    cost = ea.plain_cost(mus, epsilon) if points == 8 else ea.cost(table_instance(mus, epsilon)).cost
    engine, strategy = descend(makers(table_instance(mus, epsilon), listed=True), mus, epsilon, cost)
    assert isinstance(engine._search.nodes, ListedNodes) and strategy.size == nodes_of(strategy)
    if points == 8:
        assert engine.step(0, cost, Deadline().within(AMPLE_WORK)) is None


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("spec", ["monotone", "linear", "boxes"])
def test_every_question_comes_down_to_cost(spec, kind, listed):
    for seed in range(4):
        asked = Asked(spec, kind, seed, answered=seed % 2)
        descend(makers(asked.instance, listed), asked.rates, asked)


@pytest.mark.parametrize("spec", CLASSES[:6])
@pytest.mark.parametrize("seed", [4, 10, 28])
@pytest.mark.parametrize("enumerated_depth", [2, 99])
def test_a_class_with_no_list_comes_down_to_cost(spec, seed, enumerated_depth, monkeypatch):
    """A sample has a few hypotheses, so most plans fail and are made again. The last seed's weights exceed 64 bits."""
    tune(monkeypatch, samples=1, enumerated_depth=enumerated_depth)
    monkeypatch.setattr("exactaudit.minimax.descent.sampled.FIRST_LEAFINESS", 0.002)  # so that the root is too large
    instance, mus = pool_case(spec, seed, rows=8, answered=seed % 4 // 2, epsilon="0.1")
    engine, strategy = descend(makers(instance, listed=False), mus, instance.epsilon)
    assert isinstance(engine._search.nodes, SampledNodes) and strategy.size == nodes_of(strategy)


@pytest.mark.parametrize("seed", range(4))
def test_a_graft_that_is_too_deep_and_is_not_enumerated_again(seed, monkeypatch):
    """Only small nodes are enumerated, and each only once. A later round finds their grafts in the memo."""
    monkeypatch.setattr(search, "REPAIRING_SHARE", 1)
    monkeypatch.setattr("exactaudit.minimax.descent.sampled.KEPT_SEARCHES", 1)
    tune(monkeypatch, enumerated_depth=1, solving_work=1e-6)
    mus, seen = random_table(seed, 200, 10, 9), set()
    make = makers(table_instance(mus, 0.5), listed=True)
    enumerate_all = make.oracle.enumerate

    def enumerate_once(answers, most, deadline):
        if answers.asked.bit_count() < 3 or answers in seen:
            return None
        seen.add(answers)
        return enumerate_all(answers, 10**6, deadline)

    monkeypatch.setattr(make.oracle, "enumerate", enumerate_once)
    monkeypatch.setattr("exactaudit.minimax.engines.descent.Descent._listed", lambda *_: None)
    engine, strategy = descend(make, mus, Fraction(1, 2), ea.cost(table_instance(mus, 0.5)).cost)
    with suppress(DeadlinePassed):
        assert engine.step(0, strategy.depth, Deadline().within(0.3)) is None
    assert engine._search.nodes.grafts


def test_a_class_with_only_a_milp_gets_a_strategy(monkeypatch):
    for method in ("optimizer", "labelings_that_fit", "contenders"):
        monkeypatch.delattr(BoxSpace, method)
    instance, mus = pool_case("boxes", 4, rows=7, epsilon="0.15")
    make = makers(instance, listed=True)
    descend(make, mus, instance.epsilon, referee.cost(mus, instance.epsilon) + 1)
    assert make.oracle.listing is None and make.oracle.solver.calls > 0


def upper_sets(features):
    """Each point in turn, from the lowest up, may be 0 only if no point below it is 1."""
    found = [{}]
    for point in sorted(set(features)):
        below = [other for other in found[0] if all(a <= b for a, b in zip(other, point, strict=True))]
        found = [h | {point: y} for h in found for y in (0, 1) if y or not any(h[other] for other in below)]
    return [tuple(h[point] for point in features) for h in found]


def monotone_case(seed, rows, features, values, epsilon):
    rng = random.Random(seed)
    X = tuple(tuple(rng.randrange(values) for _ in range(features)) for _ in range(rows))
    group = [0, 1, *(rng.randrange(2) for _ in range(rows - 2))]
    weight = [rng.randrange(1, 10**12) for _ in X] if seed % 3 == 2 else None
    everyone = upper_sets(X)
    answers = {row: rng.choice(everyone)[row] for row in range(seed % 2)}
    given = {"hypotheses": "monotone", "epsilon": epsilon, "answers": answers, "sample_weight": weight}
    fitting = [h for h in everyone if all(h[row] == y for row, y in answers.items())]
    return ea.from_data(X, sensitive_features=group, **given), {h: referee.mu(h, group, weight) for h in fitting}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("features", "values", "arrays"), [(1, 20, Grid), (2, 5, Grid), (2, 99, Grid), (3, 4, Flows)])
def test_upper_sets_come_down_to_cost(seed, features, values, arrays):
    instance, mus = monotone_case(seed, 14, features, values, Fraction(seed % 4, 20))
    cost = ea.plain_cost(mus, instance.epsilon)
    engine, _ = descend(makers(instance, listed=False), mus, instance.epsilon, cost)
    assert cost == 0 or isinstance(engine._search.nodes._arrays, arrays)


@pytest.mark.parametrize("sides", [(2, 45), (2, 2, 18)])
def test_upper_sets_of_points_in_two_words(sides):
    X, rng = tuple(product(*map(range, sides))), random.Random(0)
    group = [rng.randrange(2) for _ in X]
    instance = ea.from_data(X, sensitive_features=group, hypotheses="monotone", epsilon=0.03)
    mus = {h: referee.mu(h, group) for h in upper_sets(X)}
    descend(makers(instance, listed=False), mus, instance.epsilon, 14)


def test_a_mirrored_strategy_serves_both_answers_and_pickles():
    instance, mus = pool_case("linear", 4, rows=8, epsilon="0.1")
    make = makers(instance, listed=True)
    _, strategy = descend(make, mus, instance.epsilon)
    copy = pickle.loads(pickle.dumps(strategy))
    assert sum(isinstance(copy.child(label), Mirrored) for label in (0, 1)) == 1
    assert_settles(copy, make.problem, mus, instance.epsilon)


def test_a_hash_that_is_the_same_for_every_key_changes_no_strategy():
    """This runs the loop uncompiled, where the multiplier can be replaced."""
    instance, mus = pool_case("boxes", 4, rows=8, epsilon="0.05")
    with pytest.MonkeyPatch.context() as patch:
        tune(patch, enumerated_depth=99, samples=1)
        patch.setattr("exactaudit.minimax.descent.walk.MULTIPLIER", np.uint64(0))
        engine, _ = descend(makers(instance, listed=False), mus, instance.epsilon)
    slots = engine._search.memo.slots
    assert (slots[:8] >= 0).all()


def test_a_search_that_forgets_and_overwrites_its_stack_stays_right(monkeypatch):
    monkeypatch.setattr(search, "FIRST_ENTRIES", 256)
    monkeypatch.setattr(Settings, "room", 1 << 18)
    dropped, drop = [], search.Search._drop_unused_trees
    monkeypatch.setattr(search.Search, "_drop_unused_trees", lambda self: dropped.append(drop(self)))
    mus = random_table(3, 400, 14, 9)
    make = makers(table_instance(mus, 1), listed=True)
    engine, strategy = descend(make, mus, 1, ea.cost(table_instance(mus, 1)).cost + 1)
    with pytest.raises(DeadlinePassed):
        while strategy := engine.step(0, strategy.depth, Deadline().within(0.2)):
            assert_settles(strategy, make.problem, mus, 1)
    assert dropped


def test_the_descent_keeps_within_its_room(monkeypatch):
    monkeypatch.setattr(Settings, "room", 16 << 20)
    instance = ea.from_data(range(2_000), sensitive_features=np.arange(2_000) < 900, hypotheses="stumps", epsilon=0.05)

    def first_strategy():
        return makers(instance, listed=False).descent().step(1, 2_000, Deadline())

    first_strategy()  # compiling is not under the cap
    tracemalloc.start()
    strategy, (_, peak) = first_strategy(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert strategy.depth < 20 and peak < Settings.room


@pytest.mark.parametrize("spec", ["linear", "boxes", "tree:depth=2"])
def test_the_descent_moves_to_the_list_that_enumeration_makes(spec):
    instance, mus = pool_case(spec, 4, rows=8, answered=1, epsilon="0.1")
    make = makers(instance, listed=False)
    engine = make.descent()
    engine.step(0, 9, Deadline())
    assert make.enumeration().step(0, 9, Deadline()) is None
    assert len(make.shared.long_list.rows) == len(mus)
    assert_settles(engine.step(0, 9, Deadline()), make.problem, mus, instance.epsilon)
    assert isinstance(engine._search.nodes, ListedNodes)


def test_enumeration_gives_up_on_what_memory_cannot_hold(monkeypatch):
    monkeypatch.setattr(Settings, "room", 4 << 20)
    make = makers(ea.load("tree-2-60"), listed=False)  # 408,604 hypotheses
    make.enumeration().step(0, 9, Deadline())
    assert make.shared.long_list is None


@pytest.mark.parametrize("spec", ["stumps", "boxes", "linear", "monotone"])
@pytest.mark.parametrize("seed", range(3))
def test_blocks_beat_the_trivial_strategy(spec, seed, monkeypatch):
    """Three groups give three axes. The class is one of a line, so its hypotheses are easy to write down."""
    monkeypatch.setattr("exactaudit.minimax.engines.blocks.FIRST_BLOCK", 8)
    rng, rows = random.Random(seed), 40
    group = [0, 1, 2 * (seed % 2), *(rng.randrange(2 + seed % 2) for _ in range(rows - 3))]
    X = rng.sample(range(rows), rows)
    rising = [tuple(int(x >= low) for x in X) for low in range(rows + 1)]
    intervals = [tuple(a - b for a, b in zip(g, h, strict=True)) for i, g in enumerate(rising) for h in rising[i:]]
    everyone = {"monotone": rising, "boxes": intervals}.get(spec, rising + [tuple(1 - y for y in h) for h in rising])
    gaps = {h: referee.gaps([list(referee.rates(h, group).values())]) for h in everyone}

    def settled(leaf):
        return all(max(axis) - min(axis) <= Fraction(3, 10) for axis in zip(*(gaps[h] for h in leaf), strict=True))

    make = makers(ea.from_data(X, sensitive_features=group, hypotheses=spec, epsilon="0.15"), listed=False)
    engine, turn, found = make.blocks(), Deadline().within(0.5), []
    upper = checklist_for_any_class(make.problem, make.answers).depth
    with suppress(DeadlinePassed):
        while strategy := engine.step(0, upper, turn):
            found.append(strategy)
            assert_settles(pickle.loads(pickle.dumps(found[-1])), make.problem, gaps, settled)
            upper = found[-1].depth
    assert isinstance(found[-1], InTurn) and (found[-1].size > 10**5 or found[-1].size == nodes_of(found[-1]))


def test_a_certificate_keeps_the_best_strategy_that_it_can_hold(tmp_path, monkeypatch):
    monkeypatch.setattr("exactaudit.limits.STRATEGY_NODES", 5)
    result = ea.cost(ea.load("boxes-40"), certify=True)
    claim = ea.write_certificate(result, tmp_path / "proof.json")
    assert result.cost == 16 and claim == ea.verify(tmp_path / "proof.json").claim and claim.startswith("16 ≤ Cost ≤ 3")
