"""The least mean and the randomised optimum against the referee, and against published values."""

import json
import random
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import referee
from cases import CLASSES, QUESTIONS, Asked, epsilons, pool_case, random_table, table_instance, tables
from hypothesis import given, settings

import exactaudit as ea
from exactaudit.deadline import Deadline
from exactaudit.minimax.average import mixing


def queries(strategy, mus, epsilon):
    """Of each hypothesis, once every leaf is seen to be settled."""
    leaves = {}
    for h in mus:
        node, path = strategy, ()
        while node.query is not None:
            node, path = node.after(h[node.query]), (*path, h[node.query])
        leaves.setdefault(path, []).append(h)
    assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves.values())
    return {h: len(path) for path, leaf in leaves.items() for h in leaf}


def assert_mean(result, mus, epsilon, prior=None):
    weights, truth = prior or dict.fromkeys(mus, 1), referee.mean(mus, epsilon, prior)
    total = sum(weights[h] * count for h, count in queries(result.strategy, mus, epsilon).items())
    assert result.lower_bound <= truth <= result.upper_bound
    assert result.upper_bound >= Fraction(total) / sum(weights.values())
    assert result.status == "limit" or result.lower_bound == result.upper_bound


def assert_proves_itself(result, mus, epsilon):
    """The mix achieves the upper bound, and the referee's least mean under the prior is the lower one. All is exact."""
    drawn = [(chance, queries(strategy, mus, epsilon)) for chance, strategy in result.mixture]
    assert sum(chance for chance, _ in drawn) == 1 and min(chance for chance, _ in drawn) > 0
    assert max(sum(chance * counts[h] for chance, counts in drawn) for h in mus) <= result.upper_bound
    if result.lower_bound:
        prior = {tuple(map(int, labels)): chance for chance, labels in result.hardest_prior}
        assert sum(prior.values()) == 1 and prior.keys() <= mus.keys()
        assert referee.mean(mus, epsilon, dict.fromkeys(mus, 0) | prior) >= result.lower_bound
    assert result.status == "limit" or result.lower_bound == result.upper_bound


@given(tables(hypotheses=(8, 28), points=(4, 8)), epsilons)
@settings(max_examples=150)
def test_the_mean_of_a_table(mus, epsilon):
    result = ea.cost(table_instance(mus, epsilon), objective="mean")
    assert result.cost == ea.plain_mean(mus, epsilon)
    assert_mean(result, mus, epsilon)


@pytest.mark.parametrize("kind", ["small", "sparse", "long", "spread", "nearly equal"])
def test_the_mean_under_a_prior(kind):
    """The last three are too long for the compiled search, and in the very last only what it rounds away decides."""
    for seed in range(25):
        rng, mus = random.Random(seed), random_table(seed, 25, 7, 6)
        draw = {
            "small": partial(rng.randrange, 1, 9),
            "sparse": partial(rng.choice, [0, 0, 0, 0, 1, 5]),
            "long": partial(rng.randrange, 10**30),
            "spread": lambda rng=rng: Fraction(rng.randrange(9), 10 ** rng.randrange(70)),
            "nearly equal": partial(rng.randrange, 10**40, 10**40 + 9),
        }[kind]
        prior = {h: draw() for h in mus}
        if any(prior.values()):
            table = ea.Table(list(mus), list(mus.values()), prior=list(prior.values()))
            result = ea.cost(ea.Instance(table, epsilon=seed % 2), objective="mean")
            assert result.cost == ea.plain_mean(mus, seed % 2, prior)
            assert_mean(result, mus, seed % 2, prior)


@pytest.mark.parametrize("seed", range(30))
def test_the_randomized_optimum_is_that_of_one_linear_program(seed):
    mus = random_table(seed, 8 + seed, 4 + seed % 3, 2 + seed % 5)
    result = ea.cost(table_instance(mus, 0), objective="randomized")
    assert result.cost == pytest.approx(referee.randomized(mus, 0))
    assert_proves_itself(result, mus, 0)


@pytest.mark.parametrize("spec", CLASSES)
def test_both_on_each_class(spec):
    for seed in range(3):
        instance, mus = pool_case(spec, seed + len(spec), rows=6, answered=seed % 2, epsilon="0.2")
        assert_mean(ea.cost(instance, objective="mean"), mus, instance.epsilon)
        assert_proves_itself(result := ea.cost(instance, objective="randomized"), mus, instance.epsilon)
        assert result.cost == pytest.approx(referee.randomized(mus, instance.epsilon))


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("spec", ["table", "linear", "stumps"])
def test_both_for_each_question(spec, kind):
    for seed in range(6):
        case = Asked(spec, kind, seed, answered=seed % 3)
        mean, randomized = (ea.cost(case.instance, objective=each) for each in ("mean", "randomized"))
        assert mean.cost <= randomized.cost <= ea.cost(case.instance).cost
        assert_mean(mean, case.rates, case)
        assert_proves_itself(randomized, case.rates, case)


@pytest.mark.parametrize("forgetful", [False, True])
def test_many_hypotheses_take_several_words(forgetful, monkeypatch):
    if forgetful:
        monkeypatch.setattr("exactaudit.minimax.average.search.FIRST_ENTRIES", 512)
        monkeypatch.setattr("exactaudit.minimax.average.search.MeanSearch._make_room", lambda _: None)
    for seed in range(4):
        mus = random_table(seed, 400, 8, 30)
        assert ea.cost(table_instance(mus, seed), objective="mean").cost == ea.plain_mean(mus, seed)


def test_the_memo_is_exact_when_every_key_collides(monkeypatch):
    class Zeros:
        def integers(self, _, size):
            return np.zeros(size, np.int64)

    cases = [pool_case("linear", seed, rows=8) for seed in (0, 4, 10)]
    monkeypatch.setattr("exactaudit.minimax.average.search.default_rng", lambda _: Zeros())
    for instance, mus in cases:
        assert ea.cost(instance, objective="mean").cost == referee.mean(mus, instance.epsilon)


def test_a_strategy_deeper_than_the_first_stack(counted_clock):
    """Each query tests for one of 80 targets. The last two take 79 each, and the others 1, 2, and so on."""
    instance = ea.Instance(ea.Table(np.eye(80, dtype=int), list(range(80))), epsilon=0)
    result = ea.cost(instance, objective="mean", time_limit=0.2)
    assert result.lower_bound <= result.upper_bound == Fraction(sum(range(80)) + 79, 80)


def boolean(function, size):
    inputs = [tuple(number >> place & 1 for place in range(size)) for number in range(1 << size)]
    return table_instance({x: int(function(x)) for x in inputs}, 0)


def test_published_values():
    """Sorting from OEIS A117627, and the rest from Saks and Wigderson (1986)."""
    assert ea.cost(ea.load("sorting-6"), objective="mean").cost * 720 == 6896
    assert ea.cost(boolean(lambda x: sum(x) > 1, 3), objective="randomized").cost == Fraction(8, 3)
    assert ea.cost(boolean(lambda x: any(x[:2]) and any(x[2:]), 4), objective="randomized").cost == 3


@pytest.mark.parametrize("work", [0, 0.002, 0.01, 0.05])
def test_a_limit_gives_bounds_with_their_proofs(work, monkeypatch):
    instance, mus = pool_case("linear", 4, rows=9, epsilon="0.1")
    monkeypatch.setattr("exactaudit.minimax.cost.Deadline", lambda _: Deadline().within(work))
    assert_mean(ea.cost(instance, objective="mean"), mus, instance.epsilon)
    assert_proves_itself(result := ea.cost(instance, objective="randomized"), mus, instance.epsilon)
    assert result.status == "limit" and "stopped at the limit" in str(result)


def test_short_turns_and_narrow_searches_reach_the_same_optima(monkeypatch):
    instance = ea.load("linear-2d-12")
    wanted = [ea.cost(instance, objective=each).cost for each in ("mean", "randomized")]
    monkeypatch.setattr("exactaudit.minimax.average.search.SLICE_TICKS", 200_000)
    monkeypatch.setattr("exactaudit.minimax.average.mean.FIRST_WORK", 3e-4)
    assert ea.cost(instance, objective="mean").cost == wanted[0]
    monkeypatch.undo()
    monkeypatch.setattr("exactaudit.minimax.average.randomized.QUICK_WORK", 1e-3)
    assert ea.cost(instance, objective="randomized").cost == wanted[1]


def test_a_linear_program_that_lies_is_never_optimal(monkeypatch):
    lies = []

    def uniform(self):
        lies.append(self)
        return tuple(np.ones(size, np.int64) for size in self.queries.shape)

    monkeypatch.setattr(mixing.Mixing, "exactly", uniform)
    result = ea.cost(boolean(lambda x: sum(x) > 1, 3), objective="randomized")
    assert result.lower_bound <= Fraction(8, 3) <= result.upper_bound
    assert lies and (result.status == "optimal") == (result.lower_bound == result.upper_bound)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ([1, -1, 1], r"prior\[1\] is -1"),
        ([0, 0, 0], "0 for every"),
        ([1, 1], "one entry for each of the 3"),
        (2, "one"),
    ],
)
def test_a_bad_prior_is_refused(prior, cause):
    with pytest.raises(ea.InputError, match=cause):
        ea.Table(["00", "01", "11"], [0, 1, 2], prior=prior)


def test_a_prior_is_saved_summed_over_twins_and_conditioned_on_the_answers(tmp_path):
    table = ea.Table(["000", "001", "011", "111", "111"], [0, 1, 2, 3, 3], prior=[0, "1/8", "1/8", 0.25, 0.5])
    ea.save(ea.Instance(table, epsilon=0), path := tmp_path / "prior.json")
    instance = ea.load(path)
    assert ea.cost(instance, objective="mean").cost == Fraction(6 * 1 + 1 * 2 + 1 * 3, 8)
    assert ea.evaluate(instance, "mean").mean == Fraction(11, 8)
    assert ea.cost(instance.replace(answers={0: 0}), objective="mean").cost == Fraction(3, 2)
    with pytest.raises(ea.InputError, match="prior is 0 on every labeling that gives the answers"):
        ea.cost(instance.replace(answers={2: 0}), objective="mean")


@pytest.mark.parametrize("objective", ["mean", "randomized"])
def test_answers_outside_the_class_and_a_class_with_no_list(objective):
    outside = ea.Instance(ea.Table(["00", "11"], [0, 1]), epsilon=0, answers={0: 0, 1: 1})
    assert ea.cost(outside, objective=objective).status == "outside-class"
    with pytest.raises(ea.TooLarge, match="every hypothesis listed"):
        ea.cost(ea.load("every-labeling-200"), objective=objective)


def test_the_optimal_auditors_achieve_their_optima():
    instance, mus = pool_case("stumps", 4, rows=9, epsilon="0.1")
    mean, coins = (ea.evaluate(instance, each) for each in ("mean", "randomized"))
    assert (mean.mean, mean.mean) == mean.least_mean and mean.mean == referee.mean(mus, instance.epsilon)
    assert (coins.worst_target, coins.worst_target) == coins.randomized and coins.worst_target < coins.cost
    assert mean.randomized is None and mean.seeds is None and coins.seeds is None
    cal = ea.evaluate(instance, "cal", seeds=3)
    assert cal.seeds == 3 and cal.randomized == coins.randomized and cal.mean <= cal.worst_target <= cal.worst
    for auditor in ("mean", "randomized"):
        results = [ea.audit(instance, h, auditor=auditor, spot_checks=0, random_state=len(mus)) for h in list(mus)[:4]]
        for result, h in zip(results, mus, strict=False):
            assert result.status == "certified" and abs(result.estimate - mus[h]) <= instance.epsilon


def test_under_a_time_limit_the_mean_auditor_follows_its_best_strategy_so_far(monkeypatch):
    monkeypatch.setattr("exactaudit.auditors.minimax.PLANNING_SHARE", 0.001)
    result = ea.audit(ea.load("stumps-300"), [0] * 300, auditor="mean", time_limit=900, spot_checks=0)
    assert result.status == "certified" and result.queries < 30


def test_a_mean_that_cost_cannot_help_does_not_walk_its_checklist(monkeypatch):
    monkeypatch.setattr("exactaudit.minimax.average.optimum.COST_WORK", 0)
    monkeypatch.setattr("exactaudit.minimax.average.optimum.QUICK_WORK", 0)
    monkeypatch.delattr("exactaudit.minimax.average.targets.Targets.queries")
    assert ea.cost(ea.load("stumps-30"), objective="mean").cost == Fraction(137, 27)


def test_the_randomized_auditor_draws_by_its_seed():
    majority = boolean(lambda x: sum(x) > 1, 3)
    asked = [ea.audit(majority, [0, 0, 1], auditor="randomized", random_state=seed).queries for seed in range(12)]
    assert set(asked) == {2, 3}


def test_the_command_prints_the_mix_and_the_prior(cli, tmp_path):
    ea.save(boolean(lambda x: sum(x) > 1, 3), path := tmp_path / "majority.json")
    found = json.loads(cli("cost", path, "--objective", "Randomised", "--strategy", "--json").out)
    assert found["upper_bound"] == "8/3" and len(found["strategies"]) == len(found["mixture"]) > 1
    assert sum(Fraction(each["chance"]) for each in found["hardest_prior"]) == 1
    assert "With the chance" in cli("cost", path, "--objective", "randomized", "--strategy").out
    assert "did you mean 'mean'" in cli("cost", path, "--objective", "means").err
    assert cli("cost", path, "--objective", "randomized", "--plot", "tree.png").err.startswith("exactaudit: --plot")
