"""CAL (Cohn, Atlas and Ladner): go through the points in random order, and ask where the version space disagrees."""

from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.problem.objective import Answers


class Cal(Auditor):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.stream = context.shuffled_points(self.rng)
        self.passed = 0  # the points before this position are answered or implied, and more answers keep them so

    def propose(self, answers: Answers, count: int) -> list[int]:
        chosen: list[int] = []
        for position in range(self.passed, len(self.stream)):
            point = int(self.stream[position])
            is_asked = (answers.asked >> point) & 1
            if not is_asked and self.context.implied(answers, point) is None:
                chosen.append(point)
                if len(chosen) == count:
                    break
            elif not chosen:
                self.passed = position + 1
        return chosen
