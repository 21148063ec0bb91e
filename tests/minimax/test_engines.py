"""Each engine alone against brute force, and the whole portfolio against a fast clock."""

import random
import time
from fractions import Fraction
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
import referee
from cases import (
    CLASSES,
    assert_strategy_settles,
    epsilons,
    makers,
    pool_case,
    random_table,
    table_instance,
    tables,
    tune,
)
from hypothesis import given, settings

import exactaudit as ea
from exactaudit import bits
from exactaudit.bit_matrices import transposed
from exactaudit.deadline import Deadline
from exactaudit.minimax.engines.symmetry import SymmetricSearch
from exactaudit.minimax.kernel import storage
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.kernel.tables import lay_out
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.specifying import hitting
from exactaudit.specifying.hitting import CoverSolvers, hitting_set
from exactaudit.specifying.listed import Listed
from exactaudit.specifying.windows import Centre, Core


def listed(mus, epsilon):
    """The hypotheses by rising μ, and the same as the engines take them."""
    order = sorted(mus, key=mus.get)
    values = np.array([mus[h] for h in order])
    return order, Listed(bits.pack(np.array(order, bool)), values, len(order[0]), int(2 * epsilon))


def unmerged(mus, epsilon):
    """Rows, scores and a problem in which each column is a point, even if another is its twin."""
    hypotheses = listed(mus, epsilon)[1]
    problem = SimpleNamespace(size=hypotheses.size, question=table_instance(mus, epsilon).asked)
    return hypotheses.rows, hypotheses.values[:, None], problem


@pytest.mark.parametrize("shape", [(1, 1), (64, 64), (65, 130), (200, 7)])
def test_the_compiled_transpose(shape):
    flags = np.random.default_rng(0).random(shape) < 0.5
    assert (bits.unpack(transposed(bits.pack(flags), shape[1]), shape[0]) == flags.T).all()


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("way", ["glance", "swaps", "weights"])
def test_hitting_sets_equal_brute_force(seed, way, monkeypatch):
    """The points lie in three words, and the sets fill up to three."""
    rng = random.Random(seed)
    points = rng.sample(range(190), 12)
    sets = [set(rng.sample(points, rng.randint(2, 5))) for _ in range(rng.choice([5, 40, 150]))]
    least = next(k for k in range(13) if any(all(each & set(S) for each in sets) for S in combinations(points, k)))
    rows, solvers = bits.rows_of([bits.mask_of(each) for each in sets], 190), CoverSolvers(terms=10**6)
    if way != "glance":
        monkeypatch.setattr(hitting, "FIRST_BRANCH_WORK", 0)
    if way == "weights":  # branch and bound must then find the points, under the bound by weight
        monkeypatch.setattr(hitting, "_by_swaps", lambda *_: None)
    found = hitting_set(rows, least, Deadline(), solvers, must_decide=way != "swaps").points
    assert len(found) == least and all(each & set(found) for each in sets)
    assert hitting_set(rows, least - 1, Deadline(), solvers) == (None, least, None)
    assert 0 < hitting_set(rows, 0, Deadline(), solvers).least <= least


def leaves_of(node, hypotheses):
    leaves = {}
    for h in hypotheses:
        at, path = node, ()
        while at is not LEAF:
            at, path = at.child(h[at.point]), (*path, h[at.point])
        leaves.setdefault(path, []).append(h)
    return leaves.values()


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_equals_the_plain_recursion_where_columns_repeat(seed):
    """Two columns are another's twin and complement."""
    rng, epsilon = random.Random(seed), Fraction(seed % 4 * 2, 1)
    mus = {(*h, h[0], 1 - h[1]): rng.randrange(25) for h in random_table(seed, 200, 8, 2)}
    search, cost = Search(lay_out(*unmerged(mus, epsilon)), Settings()), ea.plain_cost(mus, epsilon)
    assert not isinstance(search.decide(cost - 1, Deadline()), Node)
    strategy = search.decide(cost, Deadline())
    assert strategy.depth == cost
    assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves_of(strategy, mus))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("entries", [4, 1 << 12])
def test_archived_lemmas_give_a_valid_proof_even_when_most_share_an_entry(seed, entries, monkeypatch, tmp_path):
    """With no window at depth 2, only the archive keeps those lemmas. The independent checker is the referee."""
    instance = ea.generate("random-table:hypotheses=150,points=20,values=2", random_state=seed)
    usual, first_memo, memos = ea.cost(instance).cost, storage.first_memo, []

    def with_archive(words, depths, threads):
        memos.append(first_memo(words, depths, threads)._replace(archive=np.zeros((threads, entries, 3), np.uint64)))
        memos[-1].window[2] = 0
        return memos[-1]

    monkeypatch.setattr(storage, "first_memo", with_archive)
    ea.write_certificate(ea.cost(instance, certify=True, threads=1 + seed % 2), tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {usual}" and memos[0].archive.any()


def test_the_archive_grows_with_what_is_filed_and_within_the_cap():
    memo = storage.first_memo(1, 5, 1)
    assert storage.roomier_archive(memo, 1 << 40).archive.size == 0
    memo.filed[0, 0] = storage.FIRST_ENTRIES // 4
    assert storage.roomier_archive(memo, 1 << 20).archive.size == 0
    assert storage.roomier_archive(memo, 1 << 40).archive.shape == (1, storage.FIRST_ENTRIES, 3)


@given(tables(), epsilons)
@settings(max_examples=60)
def test_the_bound_over_windows_is_the_least_specifying_set_and_its_core_suffices(mus, epsilon):
    order, hypotheses = listed(mus, epsilon)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("exactaudit.specifying.windows.FIRST_SETS", 2)
        patch.setattr("exactaudit.specifying.windows.MORE_SETS", 1)
        if len(order) % 2:  # then a wide range of windows is never refuted, and must be split
            patch.setattr(hitting, "FIRST_BRANCH_WORK", 0)
            patch.setattr(hitting, "SHORT_WORK", 0)
        for index in {0, len(order) // 2, len(order) - 1}:
            centre, least = Centre(hypotheses, hypotheses.everyone, hypotheses.rows[index]), 0
            while isinstance(found := centre.specify(least, Deadline(), CoverSolvers()), Core):
                least, core = least + 1, {order[each]: mus[order[each]] for each in found.members}
                assert referee.specifying(core, epsilon, order[index]) >= least
            assert len(found) == least and referee.specifies(mus, epsilon, order[index], found)


@pytest.mark.parametrize("spec", CLASSES[:6])
def test_a_class_with_no_list_gets_the_bound_of_its_constants(spec, monkeypatch):
    monkeypatch.setattr(Oracle, "list_class", lambda *_: None)
    for seed in (0, 6, 12):
        instance, mus = pool_case(spec, seed, rows=8, epsilon="0.1")
        engine, lower = makers(instance, listed=False).specifying(), 0
        while engine.step(lower, 99, Deadline()):
            lower += 1
        assert lower == max(referee.specifying(mus, instance.epsilon, (label,) * 8) for label in (0, 1))


@pytest.mark.parametrize("spec", CLASSES[:6])
@pytest.mark.parametrize("lists", [True, False])
def test_every_engine_takes_its_turn_and_the_certificate_holds(spec, lists, monkeypatch, tmp_path):
    """The first turns are so short that the first engine cannot close these alone."""
    tune(monkeypatch, first_round_work=1e-4)
    tune(monkeypatch, exact_hypotheses=0)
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


def unlisted_strategy():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Oracle, "list_class", lambda *_: None)
        tune(patch, first_round_work=0.002)
        return strategy_of("boxes-12")


@pytest.mark.parametrize(
    "run",
    [
        halfspace_audit,
        lambda: strategy_of("tree-2-20"),
        unlisted_strategy,
        lambda: strategy_of("selection-5-3", solver="cpsat"),
        lambda: strategy_of("affine-cover-9", solver="cbc"),
    ],
    ids=["audit", "auto", "unlisted", "cpsat", "cbc"],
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
    monkeypatch.setattr("exactaudit.minimax.engines.symmetry.KERNEL_DEPTH", kernel_depth)
    reached = 0
    for mus, epsilon in tables_with_symmetry():
        search, lower = SymmetricSearch(*unmerged(mus, epsilon), Settings()), 0
        while search.step(lower, 99, Deadline()):
            lower += 1
        if search.verdicts:
            reached += 1
            assert lower == ea.plain_cost(mus, epsilon)
    assert reached >= 10


def test_a_symmetry_keeps_which_hypotheses_conflict():
    """Points 0 and 1 split the cube alike, but only point 0 settles μ. So no symmetry may exchange the two."""
    mus = {h: 2 * h[0] + h[1] for h in product((0, 1), repeat=6)}
    search = SymmetricSearch(*unmerged(mus, 0.5), Settings())
    search.step(0, 99, Deadline())
    listed = search.listed
    holds = bits.unpack(search.literals, len(listed.rows)).T  # [hypothesis, literal]
    position = {literals.tobytes(): place for place, literals in enumerate(holds)}
    conflicts = abs(listed.values[:, None] - listed.values) > listed.tolerance
    assert len(search.group) >= 16
    for symmetry in search.group:
        images = [position[literals[symmetry].tobytes()] for literals in holds]
        assert (conflicts[np.ix_(images, images)] == conflicts).all()
