"""Every step of every engine against brute force: first each engine alone, and then all of them under the scheduler."""

from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
import referee
from cases import all_labelings, assert_settles, assert_strategy_settles, epsilons, pools, table_instance, tables, tune
from hypothesis import given, settings
from hypothesis import strategies as st

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.minimax import portfolio
from exactaudit.minimax.engines import symmetry
from exactaudit.minimax.engines.guided import GuidedSearch
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem

AMPLE_WORK = 3  # so that an engine which goes round in circles fails, and does not hang
SHORT_WORK = 0.03  # for the engines that may try for ever


@st.composite
def symmetric_tables(draw):
    """Closed under the 16 rotations and reflections of eight points, with a μ that these keep."""
    mus = {}
    for h, mu in draw(tables(hypotheses=(3, 4), points=(8, 8), values=(3, 6))).items():
        for turned in (h[turn:] + h[:turn] for turn in range(8)):
            mus.setdefault(turned, mus.get(h, mu))
            mus.setdefault(turned[::-1], mus.get(h, mu))
    return mus


def as_case(mus, epsilon):
    return table_instance(mus, epsilon), mus


# The scheduler has other engines for a list that the kernel takes whole, for a longer one, and for a class with none.
WAYS = {
    "whole list": st.builds(as_case, tables(), epsilons),
    "symmetric list": st.builds(as_case, symmetric_tables(), st.sampled_from([0, 0.5])),
    "long list": st.builds(as_case, tables(), epsilons),
    "no list": pools(),
}


def assert_all_took_part(steps, way, least, spared=()):
    """Every entry of the portfolio must do something, or it has not been tested. `symmetry` has its own cases.

    `enumeration` returns nothing, and `shattered` runs for one class only. Both have tests of their own.
    """
    print("steps by engine:", dict(steps))
    wanted = (
        {"symmetry"} if way == "symmetric list" else steps.keys() - {"symmetry", "enumeration", "shattered", *spared}
    )
    assert {name for name in wanted if steps[name] < least} == set()


@pytest.fixture(params=WAYS)
def way(request, monkeypatch):
    tune(monkeypatch, small_labels=0)
    monkeypatch.setattr(symmetry, "KERNEL_DEPTH", 2)
    if request.param == "long list":
        tune(monkeypatch, exact_hypotheses=0)
    if request.param == "no list":
        monkeypatch.setattr(Oracle, "list_class", lambda *_: None)
    tune(monkeypatch, node_samples=1, root_samples=1, samples=1)  # so that first plans are wrong
    return request.param


def assert_sound(outcome, problem, mus, cost):
    """A refutation is below Cost, and a strategy settles every leaf within its depth."""
    if not isinstance(outcome, Node):
        assert outcome.depth < cost
        return
    assert_settles(outcome, problem, mus, problem.instance.epsilon)


def fresh_entry(instance, place):
    """With an oracle of its own, so that it is not helped by what another engine has found."""
    oracle = Oracle(problem := Problem(instance), Solver())
    oracle.list_class(10**6, Deadline())
    _, entries = portfolio.portfolio(oracle, problem.answers, Settings(), lambda: LEAF)
    return problem, entries[place] if place < len(entries) else None


def test_each_engine_alone_says_only_what_is_true(way):
    """No other engine stops it at Cost, so each is also asked to refute Cost and to beat it."""
    cases, steps = WAYS[way], Counter()

    @given(cases)
    @settings(max_examples=30)
    def check(case):
        instance, mus = case
        cost = referee.cost(mus, instance.epsilon)
        for place in count() if cost else ():
            problem, entry = fresh_entry(instance, place)
            if entry is None:
                break
            engine, lower, upper = entry.make(), 0, problem.size + 1
            steps.setdefault(entry.name, 0)
            turn = Deadline().within(AMPLE_WORK if entry.name in ("exact", "guided", "symmetry") else SHORT_WORK)
            with suppress(DeadlinePassed):
                while lower < upper and (outcome := engine.step(lower, upper, turn)):
                    turn.check()
                    assert_sound(outcome, problem, mus, cost)
                    if isinstance(outcome, Node):
                        upper = min(upper, outcome.depth)
                    else:
                        lower = max(lower, outcome.depth + 1)
                    steps[entry.name] += 1
            assert entry.name not in ("exact", "guided") or lower == upper == cost  # these two are complete

    check()
    assert_all_took_part(steps, way, 20)


def test_the_engines_together_find_cost_whichever_goes_first(way, monkeypatch, counted_clock):
    """Each turn ends after one step, so that the bounds come from several engines."""
    cases, steps, entries_for = WAYS[way], Counter(), portfolio.portfolio

    class OneStep:
        def __init__(self, entry):
            self.name, self.engine, self.turn = entry.name, entry.make(), None

        def step(self, lower, upper, turn):
            if turn is self.turn:
                raise DeadlinePassed
            self.turn, outcome = turn, self.engine.step(lower, upper, turn)
            steps[self.name] += outcome is not None
            return outcome

    @given(cases, st.randoms(use_true_random=False))
    @settings(max_examples=30)
    def check(case, rng):
        def reordered(*arguments):
            method, entries = entries_for(*arguments)
            chosen = rng.sample(entries, len(entries))
            return method, [entry._replace(make=lambda entry=entry: OneStep(entry), setup_work=0) for entry in chosen]

        monkeypatch.setattr(portfolio, "portfolio", reordered)
        tune(monkeypatch, first_round_work=1 if way == "symmetric list" else 0.01)  # `symmetry` needs a long turn
        instance, mus = case
        result = ea.cost(instance, time_limit=AMPLE_WORK)
        assert result.cost == referee.cost(mus, instance.epsilon)
        assert_strategy_settles(result, mus, instance.epsilon)

    check()
    assert_all_took_part(steps, way, 5, spared=["blocks"])  # it seldom gains on so few points


@given(pools())
@settings(max_examples=20)
def test_the_guided_search_may_be_asked_about_depths_in_any_order(case):
    """The strategies that it keeps from a larger depth must not be taken for an answer at a smaller one."""
    instance, mus = case
    problem, cost = Problem(instance), referee.cost(mus, instance.epsilon)
    search = GuidedSearch(Oracle(problem, Solver()), problem.answers, Settings(), lambda: LEAF)
    for depth in reversed(range(cost + 2)):
        outcome = search.decide(depth, Deadline().within(AMPLE_WORK))
        assert isinstance(outcome, Node) == (depth >= cost)
        assert outcome.depth <= depth


@given(tables(), epsilons)
@settings(max_examples=20)
def test_the_guided_search_ignores_witnesses_that_break_the_answers(mus, epsilon):
    """The store holds the whole class, which can need more queries than the part that gives the first answer."""
    oracle = Oracle(problem := Problem(table_instance(mus, epsilon)), Solver())
    for labeling in bits.row_masks(all_labelings(problem.space)):
        oracle.store.keep(labeling)
    label = next(iter(mus))[0]
    cost = referee.cost({h: mu for h, mu in mus.items() if h[0] == label}, problem.instance.epsilon)
    search = GuidedSearch(oracle, problem.answers_of({0: label}), Settings(), lambda: LEAF)
    assert isinstance(search.decide(cost, Deadline().within(AMPLE_WORK)), Node)
