"""One auditor, run against many targets."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.auditors.loop import next_points
from exactaudit.auditors.protocol import Auditor, AuditorFactory, Context
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError, NothingFits
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import OneModel
from exactaudit.problem.objective import Answers, Goal, Objective
from exactaudit.progress import PROGRESS

SAMPLED_TARGETS = 20  # of a class with no list
PROBED_TARGETS = 20
FITTING_WORK, CLOSING_WORK = 0.25, 2.0  # for one such target, and for the range that a run leaves


@dataclass(frozen=True)
class Target:
    """How the audits of one hypothesis ended. `mu` is its gap, or with several gaps its disparity."""

    mu: Fraction
    queries: Fraction  # on average over the auditor's coins
    worst: int
    settled: bool  # every time
    error: Fraction | None  # the worst. A verdict has none
    labeling: int = field(repr=False)
    point_of_row: Array = field(repr=False, compare=False)

    @property
    def labels(self) -> str:
        """A 0 or 1 for each row."""
        return bits.row_text(self.labeling, self.point_of_row)


class Ending(NamedTuple):
    asked: int  # the points
    settled: bool
    flipped: bool  # a coin of `Auditor.rng`, on the way
    estimate: Fraction | None  # the auditor's own, of μ or the disparity
    middles: list[Fraction]  # or else, of the range that is left of each gap


class Run:
    """An auditor after some answers. Targets share it until they answer differently, and then each gets a copy."""

    def __init__(self, auditor: Auditor, answers: Answers, targets: list[int]) -> None:
        version_space = VersionSpace(auditor.oracle, answers, auditor.context.deadline)
        self.asks, self.later = bits.mask_of(next_points(auditor, version_space, 1)), dict[int, Run]()
        self.ending = None if self.asks else _ending(auditor, version_space)
        self._answers, self._waiting = answers, dict[int, tuple[Auditor, list[int]]]()
        for target in targets if self.asks else ():
            self._waiting.setdefault(target & self.asks, (auditor, []))[1].append(target)

    def end_for(self, target: int) -> Ending:
        run = self
        while run.ending is None:
            if (reply := target & run.asks) not in run.later:
                auditor, targets = run._waiting.pop(reply)
                answers = run._answers.union(Answers.on(reply, run.asks))
                run.later[reply] = Run(_copy(auditor) if run._waiting else auditor, answers, targets)
            run = run.later[reply]
        return run.ending


def _copy(auditor: Auditor) -> Auditor:
    shared = (auditor.context, auditor.context.oracle, auditor.context.problem)
    try:
        return deepcopy(auditor, {id(each): each for each in shared})
    except TypeError as error:
        raise InputError(f"the auditor must be copied where the targets part, but deepcopy fails: {error}") from error


def _ending(auditor: Auditor, version_space: VersionSpace) -> Ending:
    """The estimate is an audit's: the middle of the range, unless that is not settled and the auditor has its own."""
    context, question, answers = auditor.context, version_space.question, version_space.answers
    settled = version_space.conflict() is None
    estimate = None if settled or question.claims else auditor.estimate(answers)
    forms = question.forms if estimate is None and not question.claims else []
    version_space = version_space.until(context.deadline.within(CLOSING_WORK))
    version_space.solve_ranges(forms)
    context.deadline.check()
    flipped = auditor.rng.bit_generator.state != np.random.default_rng(context.seed).bit_generator.state
    middles = [version_space.interval(form).middle for form in forms]
    return Ending(answers.asked & ~context.problem.answers.asked, settled, flipped, estimate, middles)


class Trial:
    """It takes the targets in a random order, so whenever it is stopped, `results` are those of a sample."""

    def __init__(self, context: Context, factory: AuditorFactory, targets: int | None = None, seeds: int = 1) -> None:
        self.context, self.factory, self.most_targets, self.most_seeds = context, factory, targets, seeds
        self.runs: list[tuple[Fraction, Run]] = []  # each with its chance under its seed
        self.seeds, self.flipped, self.exhaustive = 0, False, False
        self.weights: dict[int, int] = {}  # of the targets in a mean
        self.results: list[Target] = []

    @property
    def worst(self) -> int:
        return max((each.worst for each in self.results), default=0)

    def run(self) -> "Trial":
        """It may raise DeadlinePassed."""
        oracle, seed = self.context.oracle, self.context.seed
        if oracle.listing:
            self.weights, whole = _listed_targets(oracle, self.most_targets, seed)
        else:
            drawn = sampled_targets(oracle, self.most_targets or SAMPLED_TARGETS, seed, self.context.deadline)
            self.weights, whole = dict.fromkeys(drawn, 1), False
        if not self.weights:
            raise NothingFits
        labelings, problem = list(self.weights), oracle.problem
        tallies = problem.tally.of_rows(bits.rows_of(labelings, problem.size), self.context.deadline)
        self._add_seed()
        # A user's auditor may flip coins of its own. Then another seed asks other points.
        ours = getattr(self.factory, "__module__", "").startswith("exactaudit.")
        probe = [] if ours else self._runs(1, labelings[:PROBED_TARGETS])
        while len(self.results) < len(labelings):
            while self.flipped and self.seeds < self.most_seeds:
                self._add_seed()
            self.results.append(self._audit(labelings[place := len(self.results)], tallies[place]))
            PROGRESS.info("%d of %d targets are audited", place + 1, len(labelings))
            if probe and not self.flipped and place < PROBED_TARGETS:
                self.flipped = _asked(probe, labelings[place]) != _asked(self.runs, labelings[place])
            if self.flipped and self.seeds < self.most_seeds:
                self.results.clear()  # that was its first coin, so the earlier targets need more seeds
        self.exhaustive = whole
        return self

    def _runs(self, seed: int, targets: list[int]) -> list[tuple[Fraction, Run]]:
        start, context = self.context.problem.answers, replace(self.context, seed=self.context.seed + seed)
        return [(chance, Run(drawn, start, targets)) for chance, drawn in self.factory(context).draws(start)]

    def _add_seed(self) -> None:
        self.runs += self._runs(self.seeds, list(self.weights))
        self.seeds += 1

    def _audit(self, labeling: int, tallies: Sequence[int]) -> Target:
        self.context.deadline.check()
        problem, endings = self.context.problem, [run.end_for(labeling) for _, run in self.runs]
        self.flipped |= any(each.flipped for each in endings)
        queries = [each.asked.bit_count() for each in endings]
        expected = sum((chance * count for (chance, _), count in zip(self.runs, queries, strict=True)), Fraction(0))
        mu = problem.question.headline(OneModel(tallies)).low
        gaps = [form.of(tallies) for form in problem.question.forms]
        errors = [abs(each.estimate - mu) for each in endings if each.estimate is not None]
        errors += [abs(middle - gap) for each in endings for middle, gap in zip(each.middles, gaps, strict=False)]
        settled = all(each.settled for each in endings)
        worst_error = max(errors, default=None)
        return Target(mu, expected / self.seeds, max(queries), settled, worst_error, labeling, problem.point_of_row)


def _asked(runs: list[tuple[Fraction, Run]], target: int) -> list[int]:
    return [run.end_for(target).asked for _, run in runs]


def _stream(seed: int) -> np.random.Generator:
    """Not the auditor's, which would sample the very same hypotheses."""
    return np.random.default_rng(seed).spawn(1)[0]


def _listed_targets(oracle: Oracle, count: int | None, seed: int) -> tuple[dict[int, int], bool]:
    """Targets with their weights, of which the first is not 0, and whether they are all."""
    assert oracle.listing is not None
    if not len(rows := oracle.listing.select(oracle.problem.answers)[0]):
        return {}, True
    prior, order = oracle.problem.prior(rows), _stream(seed).permutation(len(rows))
    chosen = np.roll(order, -int(np.argmax(prior[order] > 0)))[:count]
    return dict(zip(bits.row_masks(rows[chosen]), prior[chosen].tolist(), strict=True)), len(chosen) == len(rows)


def sampled_targets(oracle: Oracle, count: int, seed: int, deadline: Deadline) -> list[int]:
    """Up to so many hypotheses that fit: the class's own samples, and then good fits to random gains.

    They come from an oracle of their own, since an auditor that had met them as witnesses would know too much.
    """
    problem, rng = Problem(oracle.problem.instance), _stream(seed)
    apart, found = Oracle(problem, oracle.solver), dict[int, None]()
    if (start := apart.any_hypothesis(problem.answers, deadline)) is None:
        return []
    found |= dict.fromkeys(bits.row_masks(bits.pack(apart.sample(problem.answers, count, rng))))
    turn = deadline.within(3 * count * FITTING_WORK, 1 / 4)
    with suppress(DeadlinePassed):
        for _ in range(3 * (count - len(found))):
            turn.check()
            goal = Goal(turn.within(FITTING_WORK), start=start)
            gains = rng.integers(-1000, 1001, problem.size)  # with few ties, which an optimiser breaks by position
            witness = apart.maximize(Objective(gains), problem.answers, goal).witness
            found[start if witness is None else witness] = None
            if len(found) == count:
                break
    return list(found or [start])[:count]
