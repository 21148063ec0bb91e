from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import CLASSES, Asked, pool_case, random_table, table_instance

import exactaudit as ea
from exactaudit.deadline import DeadlinePassed
from exactaudit.theory import optima


class Idle(ea.Auditor):
    stops_itself = True

    def propose(self, answers, count):
        return []


class Halver(ea.Auditor):
    """Written from the manual's names alone."""

    def propose(self, answers, count):
        share = self.context.hypotheses(answers).labels.mean(axis=0)
        return [int(np.argmin(abs(share - 0.5)))]


def by_labels(found):
    return {tuple(map(int, each.labels)): each for each in found.per_target}


@pytest.mark.parametrize("auditor", ["greedy", "cal", Halver])
def test_each_target_ends_as_its_own_audit_does(auditor):
    instance, mus = pool_case("boxes", 4, rows=6)
    found = ea.evaluate(instance, auditor, seeds=1)
    audits = {h: ea.audit(instance, h, auditor=auditor, spot_checks=0) for h in mus}
    assert {h: (each.mu, each.queries, each.error) for h, each in by_labels(found).items()} == {
        h: (mus[h], each.queries, abs(each.estimate - mus[h])) for h, each in audits.items()
    }
    queries = [each.queries for each in audits.values()]
    assert (found.worst, found.mean, found.settled) == (max(queries), Fraction(sum(queries), len(mus)), len(mus))
    assert found.worst_error <= instance.epsilon and found.cost == referee.cost(mus, instance.epsilon)


def test_an_auditor_that_asks_nothing_is_not_praised():
    instance, mus = pool_case("stumps", 4, rows=8, epsilon="0.05")
    found = ea.evaluate(instance, Idle)
    assert (found.settled, found.targets, found.worst) == (0, len(mus), 0)
    assert found.worst_error == (max(mus.values()) - min(mus.values())) / 2
    assert "NOT settled" in str(found).splitlines()[0]
    assert [each["settled"] for each in found.to_dict()["per_target"]] == [False] * len(mus)


def test_a_coin_that_only_some_targets_see_gives_all_of_them_every_seed():
    class Late(ea.Auditor):
        def propose(self, answers, count):
            return [0] if not answers.asked else [2] if answers.asked & 2 or self.rng.random() < 0.5 else [1]

    mus = {(0, 0, 0): 0, (0, 1, 0): 0, (0, 1, 1): 0, (1, 0, 0): 5, (1, 0, 1): 9}
    for seed in range(4):
        found = ea.evaluate(table_instance(mus, 0), Late, seeds=20, random_state=seed)
        assert (found.seeds, found.targets, found.worst) == (20, 5, 3) and 2 < found.worst_target < 3
        assert "at worst" not in str(found)


def test_coins_from_elsewhere_are_noticed():
    class Own(ea.Auditor):
        def propose(self, answers, count):
            order = np.random.default_rng(self.context.seed).permutation(self.context.problem.size)
            return [point for point in order if point not in dict(answers.items())][:1]

    assert ea.evaluate(ea.load("sorting-4"), Own, seeds=3).seeds == 3
    assert ea.evaluate(ea.load("sorting-4"), Halver, seeds=3).seeds is None


def test_with_several_groups_the_error_is_that_of_the_worst_gap():
    asked = Asked("stumps", "estimate", 3)
    gaps = [referee.gaps(each) for each in asked.rates.values()]
    widest = max(max(each) - min(each) for each in zip(*gaps, strict=True))
    assert len(gaps[0]) > 1 and ea.evaluate(asked.instance, Idle).worst_error == widest / 2


def test_sampled_targets_do_not_favour_the_first_points():
    found = ea.evaluate(ea.load("dictionary-5-100"), Idle)
    assert 30 < np.mean([np.flatnonzero(h).mean() for h in by_labels(found)]) < 70 and not found.listed


def test_a_stop_leaves_a_sample_and_bounds_on_cost():
    class Tiring(Halver):
        calls = 0

        def propose(self, answers, count):
            Tiring.calls += 1
            if Tiring.calls > 30:
                raise DeadlinePassed
            return super().propose(answers, count)

    found = ea.evaluate(ea.load("linear-2d-12"), Tiring)
    assert (found.status, found.exhaustive, found.cost) == (
        "limit",
        False,
        6,
    ) and 0 < found.settled == found.targets < 132
    nothing = ea.evaluate(ea.load("linear-2d-12"), time_limit=0)
    assert (nothing.status, nothing.worst, nothing.cost) == ("limit", None, None) and "no target" in str(nothing)
    assert nothing.cost_bounds.low <= 6 <= nothing.cost_bounds.high


def test_targets_are_sampled_from_a_class_with_no_list_and_cost_is_not_awaited(monkeypatch):
    monkeypatch.setattr("exactaudit.theory.evaluation.BASELINE_WORK", 0)
    instance = ea.generate("gaussian:points=26,features=12", epsilon="0.3")
    found = ea.evaluate(instance, "cal", targets=3, seeds=1)
    assert (found.status, found.targets, found.settled, found.exhaustive) == ("complete", 3, 3, False)
    assert found.cost is None and found.least_mean is None and found.worst_error <= instance.epsilon
    assert all(each.mu == referee.mu(h, instance.pool.group) for h, each in by_labels(found).items())


def test_a_verdict_has_no_error():
    found = ea.evaluate(Asked("stumps", "threshold", 1).instance)
    assert found.settled == found.targets and found.worst_error is None


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("spec", CLASSES)
def test_a_version_space_as_arrays(spec, listed, monkeypatch):
    if not listed:
        monkeypatch.setattr("exactaudit.oracle.oracle.Oracle.list_class", lambda *_: None)
    instance, mus = pool_case(spec, CLASSES.index(spec), rows=6, answered=2)
    found = ea.list_hypotheses(instance.replace(epsilon=None))
    assert len(found) == len(mus) and dict(zip(map(tuple, found.labels * 1), found.exact_mu, strict=True)) == mus
    assert found.mu.tolist() == sorted(map(float, mus.values()))


def test_arrays_of_a_given_mu_of_several_gaps_of_nothing_and_of_too_many():
    mus = random_table(0, 9, 5, 4)
    assert sorted(ea.list_hypotheses(table_instance(mus, 0)).exact_mu) == sorted(mus.values())
    three = ea.from_data([1, 2, 3], sensitive_features=["a", "b", "c"], hypotheses="stumps")
    found = ea.list_hypotheses(three)
    assert found.mu.tolist() == [[b - a, c - a, c - b] for a, b, c in (found.labels * 1).tolist()]
    assert ea.list_hypotheses(three.replace(answers={0: 1, 1: 0, 2: 1})).labels.shape == (0, 3)
    with pytest.raises(ea.TooLarge, match="too many hypotheses"):
        ea.list_hypotheses(ea.load("every-labeling-200"))


def test_the_optima_are_worked_out_once_for_all_auditors_and_again_for_another_question(monkeypatch):
    solved, solve = [], optima.bounds_on
    monkeypatch.setattr(optima, "bounds_on", lambda *given: solved.append(given[0]) or solve(*given))
    monkeypatch.setattr("exactaudit.cache_sizes.OPTIMA_PER_INSTANCE", 10)
    instance = ea.load("linear-2d-12")
    first, second = (ea.evaluate(instance, auditor) for auditor in ("greedy", "minimax"))
    assert solved == ["worst", "mean"] and (first.cost, first.least_mean) == (second.cost, second.least_mean)
    assert ea.evaluate(instance, epsilon=0).cost == ea.cost(instance, epsilon=0).cost != first.cost
