"""Making the engines of one search. Each is imported only when it is made, since that may load compiled code."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.minimax.engines.protocol import Engine
from exactaudit.minimax.engines.rising import Rising
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.minimax.tree import Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

if TYPE_CHECKING:
    from exactaudit.minimax.sample import Sampler


class Makers:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, best: Callable[[], Node]) -> None:
        """`best` gives the best strategy so far."""
        self.oracle = oracle
        self.problem = oracle.problem
        self.answers = answers
        self.settings = settings
        self.shared = Shared(self.problem.size, best)

    @property
    def listed(self) -> tuple[Array, Array]:
        """The rows and the scores of the version space. The oracle must have a list."""
        assert self.oracle.listing is not None
        return self.oracle.listing.select(self.answers)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.oracle.solver.seed)

    def _sampler(self) -> "Sampler":
        with loading():
            from exactaudit.minimax.sample import Sampler
        return Sampler(self.oracle, self.answers, self.shared, self._rng())

    def exact(self) -> Engine:
        with loading():
            from exactaudit.minimax.kernel.search import Search
            from exactaudit.minimax.kernel.tables import lay_out
        search = Search(lay_out(*self.listed, self.problem), self.settings)
        # No query is ever refuted at the greatest depth, so deciding that depth gives the greedy strategy at once.
        return Rising(search, 0, search.depth_cap)

    def guided(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.guided import GuidedSearch
        return Rising(GuidedSearch(self.oracle, self.answers, self.settings, self.shared.best))

    def symmetry(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.symmetry import SymmetricSearch
        return SymmetricSearch(*self.listed, self.problem, self.settings)

    def specifying(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.covers import ListedCovers
            from exactaudit.minimax.engines.witness_covers import WitnessCovers
        if self.oracle.listing is None:
            return WitnessCovers(self.oracle, self.answers, self.settings, self.shared)
        return ListedCovers(*self.listed, self.problem, self.oracle.solver, self.settings, self.shared)

    def centres(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.centres import Centres
        return Centres(self._sampler(), self.settings)

    def fooling(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.fooling import Fooling
        return Fooling(self._sampler(), self.settings)

    def shattered(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.shattered import Shattered
        return Shattered(self.problem, self.answers, self._rng())

    def descent(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.descent import Descent
        return Descent(self.oracle, self.answers, self.settings, self.shared)

    def blocks(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.blocks import Blocks
        return Blocks(self.problem, self.answers, self.settings, self.shared, self._rng())

    def enumeration(self) -> Engine:
        with loading():
            from exactaudit.minimax.engines.enumeration import Enumeration
        return Enumeration(self.oracle, self.answers, self.settings, self.shared)
