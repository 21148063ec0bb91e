"""Fooling sets, searched centres, shattered clusters and the entropy of leaves, against their definitions."""

import json
import math
import random
from contextlib import suppress
from dataclasses import fields
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
import referee
from cases import QUESTIONS, Asked, makers, pool_case, random_table, table_instance, tune

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.minimax.average.entropy import LeafEntropy
from exactaudit.minimax.average.targets import Targets
from exactaudit.minimax.engines.fooling import large_fooling_set
from exactaudit.minimax.lower.entropy import link


def bound_of(engine, work=0.3):
    lower, turn = 0, Deadline().within(work)
    with suppress(DeadlinePassed):
        while refutation := engine.step(lower, 99, turn):
            lower = refutation.depth + 1
    return lower


def can_share_a_leaf(mus, epsilon, one, other):
    cube = [h for h in mus if all(y in pair for y, *pair in zip(h, one, other, strict=True))]
    return referee.settled(mus, cube, epsilon)


def targets_of(instance):
    """With the referee's name for each hypothesis of their index."""
    make = makers(instance, listed=True)
    targets = Targets(*make.listed, make.problem)
    return targets, [tuple(make.problem.row_labels(each).tolist()) for each in bits.row_masks(targets.index.rows)]


def cases(kind, seed):
    if kind != "table":
        asked = Asked("boxes" if seed % 2 else "linear", kind, seed)
        return asked.instance, asked.rates, asked
    mus, epsilon = random_table(seed, 70, [8, 9, 70][seed % 3], 9), Fraction(1 + seed % 4, 2)
    return table_instance(mus, epsilon), mus, epsilon


@pytest.mark.parametrize("kind", ["table", *QUESTIONS])
@pytest.mark.parametrize("seed", range(6))
def test_the_index_knows_which_pairs_can_share_a_leaf_and_a_fooling_set_has_none(kind, seed):
    instance, mus, epsilon = cases(kind, seed)
    targets, named = targets_of(instance)
    group = targets.index.by_rank[0].astype(np.int64)
    graph = np.zeros((len(group), bits.words_for(len(group))), np.uint64)
    link(targets.index, group, graph, 0, len(group))
    edges = bits.unpack(graph, len(group))
    for one, other in combinations(range(len(group)), 2):
        assert edges[one, other] == can_share_a_leaf(mus, epsilon, named[group[one]], named[group[other]])
    members = [named[each] for each in large_fooling_set(targets.index, np.random.default_rng(seed), Deadline())]
    assert not any(can_share_a_leaf(mus, epsilon, *pair) for pair in combinations(members, 2))
    assert all(h in members or any(can_share_a_leaf(mus, epsilon, h, each) for each in members) for h in mus)


@pytest.mark.parametrize("kind", ["table", *QUESTIONS])
@pytest.mark.parametrize("group", [4, 64])
def test_the_entropy_of_leaves_is_below_the_least_mean(kind, group, monkeypatch):
    """Some weights are 0, and others exceed 64 bits."""
    monkeypatch.setattr("exactaudit.minimax.average.entropy.FIRST_GROUP", group)
    shares = []
    for seed in (0, 1, 3, 4):
        instance, mus, epsilon = cases(kind, seed)
        targets, named = targets_of(instance)
        rng = random.Random(seed)
        prior = {h: rng.choice([0, 1, 1, 5]) * 10 ** (7 * seed) + (h == named[0]) for h in mus}
        weights = np.zeros(targets.count, object)
        weights[targets.index.origin] = [prior[h] for h in named]
        entropy, least = LeafEntropy(targets, weights), referee.mean(mus, epsilon, prior) * sum(prior.values())
        while entropy.improve(Deadline()):
            assert entropy.total <= least
        shares.append(entropy.total / least if least else 0)
    assert max(shares) > 0.3


def test_the_entropy_is_exact_where_every_target_needs_its_own_leaf():
    mus = {tuple(number >> place & 1 for place in range(7)): number for number in range(128)}
    entropy = LeafEntropy(targets_of(table_instance(mus, 0))[0], np.ones(128, np.int64))
    while entropy.improve(Deadline()):
        pass
    assert entropy.total == 7 * 128


@pytest.mark.parametrize("kind", ["table", *QUESTIONS])
def test_the_climb_finds_the_hardest_centre(kind):
    for seed in (0, 1, 3, 4):
        instance, mus, epsilon = cases(kind, seed)
        hardest = max(referee.specifying(mus, epsilon, h) for h in mus)
        found = bound_of(makers(instance, listed=True).centres(), work=3) if hardest else 0
        assert found == hardest or (found < hardest and len(instance.asked.tolerances) > 1)


@pytest.mark.parametrize("engine", ["fooling", "centres"])
@pytest.mark.parametrize("spec", ["linear", "boxes", "tree:depth=2", "monotone", "scorecard:max_weight=1"])
@pytest.mark.parametrize("listed", [True, False])
def test_a_sample_stands_in_for_the_class(engine, spec, listed, monkeypatch):
    tune(monkeypatch, climbed=20, climb_steps=40)
    monkeypatch.setattr("exactaudit.minimax.engines.fooling.MOST_INDEXED", 20 if listed else 200)
    instance, mus = pool_case(spec, 4, rows=8, answered=1, epsilon="0.05")
    assert 1 <= bound_of(getattr(makers(instance, listed), engine)(), 0.1) <= referee.cost(mus, instance.epsilon)


@pytest.mark.parametrize("seed", range(20))
def test_shattered_clusters_stay_below_cost(seed):
    spec = "monotone:falling=x0" if seed % 2 else "monotone"
    instance, mus = pool_case(spec, seed, rows=9, answered=seed % 3 // 2, epsilon="0.05")
    cost = referee.cost(mus, instance.epsilon)
    assert cost == 0 or 1 <= bound_of(makers(instance, listed=True).shattered()) <= cost


def test_a_cluster_may_need_several_points_to_be_heavy_enough():
    """Six incomparable chains of four. Single points would give only 6 − 3 queries."""
    X = [(10 * chain + step, step - 10 * chain) for chain in range(6) for step in range(4)]
    instance = ea.from_data(X, sensitive_features=[0] * 12 + [1] * 12, hypotheses="monotone", epsilon="1/8")
    assert bound_of(makers(instance, listed=True).shattered()) == 6


def only(engine):
    switches = [each.name for each in fields(ea.Parameters) if each.type is bool]
    return {name: name == engine for name in switches}


@pytest.fixture
def certified(tmp_path, counted_clock):
    def certify(instance, engine):
        result = ea.cost(instance, certify=True, parameters=only(engine), time_limit=2)
        ea.write_certificate(result, tmp_path / "proof.json")
        return result, json.loads((tmp_path / "proof.json").read_text())

    return certify


@pytest.fixture
def checked(tmp_path):
    def check(data):
        (tmp_path / "edited.json").write_text(json.dumps(data))
        return ea.verify(tmp_path / "edited.json")

    return check


@pytest.mark.parametrize(("engine", "kind"), [*product(["fooling", "centres"], QUESTIONS), ("shattered", "estimate")])
def test_the_verifier_proves_the_bound_and_rejects_any_above_cost(engine, kind, certified, checked):
    proved = 0
    for seed in range(5):
        asked = Asked("monotone", kind, seed, rows=10)
        result, data = certified(asked.instance, engine)
        if result.lower_bound:
            verdict = checked(data)
            assert (verdict.valid, verdict.lower, data["lower"]["bound"]) == (
                True,
                "proved outright",
                result.lower_bound,
            )
            cost = referee.cost(asked.rates, asked)
            data["lower"]["bound"], data["lower"]["lemmas"][0][1] = cost + 1, cost
            assert "lemma 0" in checked(data).reason
            proved += 1
    assert proved


def test_a_fooling_lemma_needs_its_witnesses_and_distinct_members(certified, checked):
    result, data = certified(ea.load("linear-2d-20"), "fooling")
    rule, depth, items = data["lower"]["lemmas"][0]
    assert (rule, result.lower_bound, checked(data).lower) == ("fooling", depth + 1, "proved outright")
    assert len(items) > 2**depth + 1 and depth > math.log2(20)
    for wrong in (items[: 2**depth + 1], [items[1], *items[1:]], items[: 2**depth]):
        data["lower"]["lemmas"][0][2] = wrong
        assert "rule fooling" in checked(data).reason


def test_a_shattered_lemma_needs_disjoint_clusters_and_a_monotone_class(certified, checked):
    result, data = certified(instance := ea.load("monotone-2d-60"), "shattered")
    _, depth, items = data["lower"]["lemmas"][0]
    assert result.lower_bound == depth + 1 and checked(data).valid
    for wrong in ([*items, items[-1]], items[::-1], items[: depth + 1]):
        data["lower"]["lemmas"][0][2] = wrong
        assert "rule shattered" in checked(data).reason
    singles = ea.from_data(range(6), sensitive_features=[0, 1] * 3, hypotheses="boxes", epsilon=instance.epsilon)
    _, data = certified(singles, "exact")
    data["models"] = [None, *([[str(x), str(x)]] for x in range(6))]
    data["lower"] = {"bound": 2, "lemmas": [["shattered", 1, list(range(7))]]}
    assert "rule shattered" in checked(data).reason


def test_a_fooling_set_bounds_the_randomised_optimum_and_the_entropy_the_mean(counted_clock):
    instance = ea.load("linear-2d-50")  # Cost is 9, and no specifying set has more than 5 points
    randomized, mean = (ea.cost(instance, objective=each, time_limit=3) for each in ("randomized", "mean"))
    assert 8 < math.log2(len(randomized.hardest_prior)) <= randomized.lower_bound < 8.2
    assert randomized.method.startswith("lower bound by fooling")
    assert mean.lower_bound > 7.4 and mean.method.startswith("lower bound by entropy")
