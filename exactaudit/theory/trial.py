"""One auditor, run against many targets. A target is a hypothesis that plays the black box.

Targets that give the same answers get the same queries, so their audits form a tree of `Run` nodes, built on demand.
The auditor is copied only where the targets' answers differ. There is one tree for each seed and each of the auditor's
`draws`. A trial starts with one seed, and adds the others once the auditor turns out to be randomised.
"""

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

SAMPLED_TARGETS = 20  # the default number of targets for a class that cannot be enumerated
PROBED_TARGETS = 20  # targets on which a user's auditor is run with a second seed, to detect randomness
FITTING_WORK = 0.25  # seconds of work to fit one sampled target; more gives a better fit
FINAL_RANGE_WORK = 2.0  # seconds of work to solve the ranges that an audit leaves; more gives a more exact error


@dataclass(frozen=True)
class Target:
    """How the audits of one hypothesis ended. `mu` is its gap, or with several gaps its disparity."""

    mu: Fraction
    queries: Fraction  # on average over the auditor's random choices
    worst: int  # the most queries in any audit of this target
    settled: bool  # whether every audit of this target ended settled
    error: Fraction | None  # the largest estimation error, or None for a verdict
    labeling: int = field(repr=False)
    point_of_row: Array = field(repr=False, compare=False)

    @property
    def labels(self) -> str:
        """A 0 or 1 for each row."""
        return bits.row_text(self.labeling, self.point_of_row)


class Ending(NamedTuple):
    """How one audit ended."""

    asked: int  # the bit set of the points that the auditor asked
    settled: bool
    used_rng: bool  # whether the auditor drew from `Auditor.rng`
    estimate: Fraction | None  # the auditor's own estimate of μ or the disparity, if that estimate is used
    middles: list[Fraction]  # otherwise, the middle of each gap's remaining range. A verdict has neither


class Run:
    """A node of the tree of audits: an auditor after some answers, with the targets that give those answers."""

    def __init__(self, auditor: Auditor, answers: Answers, targets: list[int]) -> None:
        version_space = VersionSpace(auditor.oracle, answers, auditor.context.deadline)
        self.asks = bits.mask_of(next_points(auditor, version_space, 1))
        self.ending = None if self.asks else _ending(auditor, version_space)
        self._answers = answers
        # Both are keyed by the reply: a target's labels on the points in `asks`.
        self.children: dict[int, Run] = {}
        self._unexplored: dict[int, tuple[Auditor, list[int]]] = {}
        if self.asks:
            for target in targets:
                _, same_reply = self._unexplored.setdefault(target & self.asks, (auditor, []))
                same_reply.append(target)

    def end_for(self, target: int) -> Ending:
        """Follow the target's answers down to a leaf, and build the nodes that are missing."""
        run = self
        while run.ending is None:
            reply = target & run.asks
            if reply not in run.children:
                auditor, targets = run._unexplored.pop(reply)
                if run._unexplored:  # only the last child may change the original auditor
                    auditor = _copy(auditor)
                answers = run._answers.union(Answers.on(reply, run.asks))
                run.children[reply] = Run(auditor, answers, targets)
            run = run.children[reply]
        return run.ending


def _copy(auditor: Auditor) -> Auditor:
    shared = (auditor.context, auditor.context.oracle, auditor.context.problem)
    try:
        return deepcopy(auditor, {id(each): each for each in shared})
    except TypeError as error:
        raise InputError(f"the auditor must be copied where the targets part, but deepcopy fails: {error}") from error


def _ending(auditor: Auditor, version_space: VersionSpace) -> Ending:
    """As in an audit, the estimate is the middle of the range. If that is not settled, the auditor may give its own."""
    context = auditor.context
    question = version_space.question
    answers = version_space.answers
    settled = version_space.conflict() is None
    estimate = None if settled or question.claims else auditor.estimate(answers)
    forms = question.forms if estimate is None and not question.claims else []
    version_space = version_space.until(context.deadline.within(FINAL_RANGE_WORK))
    version_space.solve_ranges(forms)
    context.deadline.check()
    used_rng = auditor.rng.bit_generator.state != np.random.default_rng(context.seed).bit_generator.state
    middles = [version_space.interval(form).middle for form in forms]
    return Ending(answers.asked & ~context.problem.answers.asked, settled, used_rng, estimate, middles)


class Trial:
    """Audits the targets in a random order, so that a stopped trial leaves the `results` of a sample."""

    def __init__(self, context: Context, factory: AuditorFactory, targets: int | None = None, seeds: int = 1) -> None:
        self.context = context
        self.factory = factory
        self.most_targets = targets
        self.most_seeds = seeds
        self.runs: list[tuple[Fraction, Run]] = []  # the root of each tree, with its probability under its seed
        self.seeds = 0  # how many seeds have their trees in `runs`
        self.flipped = False  # whether the auditor has been seen to be randomised
        self.exhaustive = False  # whether every hypothesis that fits has been audited
        self.weights: dict[int, int] = {}  # each target's labeling, with its weight in a mean
        self.results: list[Target] = []

    @property
    def worst(self) -> int:
        return max((each.worst for each in self.results), default=0)

    def run(self) -> "Trial":
        """Audit every target, or raise DeadlinePassed."""
        oracle, seed = self.context.oracle, self.context.seed
        if oracle.listing:
            self.weights, whole = _listed_targets(oracle, self.most_targets, seed)
        else:
            drawn = sampled_targets(oracle, self.most_targets or SAMPLED_TARGETS, seed, self.context.deadline)
            self.weights = dict.fromkeys(drawn, 1)
            whole = False
        if not self.weights:
            raise NothingFits
        labelings = list(self.weights)
        problem = oracle.problem
        tallies = problem.tally.of_rows(bits.rows_of(labelings, problem.size), self.context.deadline)
        self._add_seed()
        # A user's auditor may be randomised without using `Auditor.rng`. That shows if a second seed asks other points.
        built_in = getattr(self.factory, "__module__", "").startswith("exactaudit.")
        probe = [] if built_in else self._runs(1, labelings[:PROBED_TARGETS])
        while len(self.results) < len(labelings):
            while self.flipped and self.seeds < self.most_seeds:
                self._add_seed()
            place = len(self.results)
            self.results.append(self._audit(labelings[place], tallies[place]))
            PROGRESS.info("%d of %d targets are audited", place + 1, len(labelings))
            if probe and not self.flipped and place < PROBED_TARGETS:
                self.flipped = _asked(probe, labelings[place]) != _asked(self.runs, labelings[place])
            if self.flipped and self.seeds < self.most_seeds:
                self.results.clear()  # randomness was only just detected, so start again with all the seeds
        self.exhaustive = whole
        return self

    def _runs(self, seed: int, targets: list[int]) -> list[tuple[Fraction, Run]]:
        start = self.context.problem.answers
        context = replace(self.context, seed=self.context.seed + seed)
        return [(chance, Run(drawn, start, targets)) for chance, drawn in self.factory(context).draws(start)]

    def _add_seed(self) -> None:
        self.runs += self._runs(self.seeds, list(self.weights))
        self.seeds += 1

    def _audit(self, labeling: int, tallies: Sequence[int]) -> Target:
        self.context.deadline.check()
        problem = self.context.problem
        endings = [run.end_for(labeling) for _, run in self.runs]
        self.flipped |= any(each.used_rng for each in endings)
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
    """A random stream independent of the auditor's. With the same stream, the auditor would sample the targets."""
    return np.random.default_rng(seed).spawn(1)[0]


def _listed_targets(oracle: Oracle, count: int | None, seed: int) -> tuple[dict[int, int], bool]:
    """Up to `count` targets with their prior weights, and whether those are all the hypotheses that fit.

    The first target has a positive weight, so that the mean is defined wherever the trial stops.
    """
    assert oracle.listing is not None
    rows, _ = oracle.listing.select(oracle.problem.answers)
    if len(rows) == 0:
        return {}, True
    prior = oracle.problem.prior(rows)
    order = _stream(seed).permutation(len(rows))
    first_positive = int(np.argmax(prior[order] > 0))
    chosen = np.roll(order, -first_positive)[:count]
    weights = dict(zip(bits.row_masks(rows[chosen]), prior[chosen].tolist(), strict=True))
    return weights, len(chosen) == len(rows)


def sampled_targets(oracle: Oracle, count: int, seed: int, deadline: Deadline) -> list[int]:
    """Up to `count` hypotheses that fit: the class's own samples, and then good solutions for random objectives.

    The targets come from a separate oracle, since an auditor that had met them as witnesses would know too much.
    """
    problem = Problem(oracle.problem.instance)
    rng = _stream(seed)
    separate = Oracle(problem, oracle.solver)
    start = separate.any_hypothesis(problem.answers, deadline)
    if start is None:
        return []
    samples = separate.sample(problem.answers, count, rng)
    found = dict.fromkeys(bits.row_masks(bits.pack(samples)))  # an ordered set
    turn = deadline.within(3 * count * FITTING_WORK, 1 / 4)
    with suppress(DeadlinePassed):
        for _ in range(3 * (count - len(found))):
            turn.check()
            goal = Goal(turn.within(FITTING_WORK), start=start)
            # A wide range makes ties rare. An optimiser breaks ties by position, which would bias the targets.
            gains = rng.integers(-1000, 1001, problem.size)
            witness = separate.maximize(Objective(gains), problem.answers, goal).witness
            found[start if witness is None else witness] = None
            if len(found) == count:
                break
    return list(found or [start])[:count]
