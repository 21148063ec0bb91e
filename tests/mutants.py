"""Check that the tests notice an unsound change to each pruning rule and each engine.

    python tests/mutants.py [TEXT...]

Each mutant whose name holds some TEXT is made in a copy of the checkout, and the tests run there until one fails. A
change to compiled code is compiled anew, so all of them take about half an hour. When you add a rule, add its mutant.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
SECONDS = 200  # a mutant that only makes the tests hang has not been noticed


class Mutant(NamedTuple):
    name: str
    file: str
    sound: str  # text that occurs once in the file
    unsound: str
    tests: tuple[str, ...]


def mutants_of(file, tests, *changes):
    return [Mutant(name, file, sound, unsound, tests) for name, sound, unsound in changes]


SEARCH = "tests/minimax/test_portfolio.py", "tests/minimax/test_cost.py", "tests/minimax/test_engines.py"
SEARCH += ("tests/test_questions.py",)
DESCENT = ("tests/minimax/test_descent.py",)
LOWER = ("tests/minimax/test_lower_bounds.py",)
MEAN = ("tests/minimax/test_average.py",)
ORACLE = "tests/oracle", "tests/test_questions.py"

MUTANTS = [
    *mutants_of(
        "minimax/kernel/rules.py",
        SEARCH,
        (
            "packing: neighbours need not conflict",
            "first_from(members, table.beyond[at(items[count])])",
            "first_from(members, items[count] + 1)",
        ),
        ("packing: the lemma forgets its core", "range(1, (1 << depth) + 1):", "range(1, 1 << depth):"),
        ("single query: a far companion is missed", "downward = upward = True", "downward, upward = True, False"),
        ("single query: a companion need not conflict", "highest_bit(side) >= limit", "highest_bit(side) >= limit - 1"),
        ("single query: only the first axis", "axes_left = axes - 1", "axes_left = 0"),
        ("single query: the lemma forgets a hypothesis", "intersect(cube, table.cubes[at(other)])", "pass"),
        ("single query: the lemma forgets another axis", "if axes > 1:", "if axes < 1:"),
        (
            "strike: a query too many",
            "candidates[word] &= ~answered",
            "candidates[word] &= ~(answered | answered << at(1))",
        ),
        ("strike: late premises are lost", "intersect(premises.cubes[depth, at(kept)], cube)", "pass"),
        ("conclude: a needed premise is dropped", "if others == FULL:", "if others == FULL or premise == 0:"),
        (
            "conclude: kept premises are left out",
            "for premise in range(1, kept + 1):",
            "for premise in range(1, kept):",
        ),
    ),
    *mutants_of(
        "minimax/kernel/members.py",
        SEARCH,
        ("settled: one conflict is allowed", "highest(members) < table.beyond", "highest(members) <= table.beyond"),
    ),
    *mutants_of(
        "minimax/kernel/memo.py",
        SEARCH,
        ("memo: an answer on the path is not tested", "in range(2, level):", "in range(3, level):"),
        (
            "memo: lemmas of too small a depth",
            "block = memo.newest[at(owner), at(depth)]",
            "block = memo.newest[at(owner), at(max(1, depth - 1))]",
        ),
    ),
    *mutants_of(
        "minimax/kernel/archive.py",
        SEARCH,
        ("archive: the hash is trusted", "holds &= has(entry, stack.path[ancestor])", "pass"),
    ),
    *mutants_of(
        "minimax/kernel/engine.py",
        SEARCH,
        (
            "packing: half as many hypotheses do",
            "members, stack, level, depth):",
            "members, stack, level, max(depth - 1, 0)):",
        ),
        ("kernel: depth 2 is refuted like depth 1", "if depth == 1:", "if depth <= 2:"),
        ("kernel: only the first axis counts", "if axis == len(table.starts) - 1:", "if axis >= 1:"),
    ),
    *mutants_of(
        "minimax/engines/small.py",
        SEARCH,
        (
            "small search: a refutation reaches too deep",
            "self.refuted[alive] = depth",
            "self.refuted[alive] = depth + 1",
        ),
        ("small search: a known strategy is too deep", " and known.depth <= depth:", ":"),
    ),
    *mutants_of(
        "hypotheses/dictionary.py",
        SEARCH,
        ("closed form: not the least checklist", "min(choices, key=sum)", "min(choices)"),
    ),
    *mutants_of(
        "minimax/engines/rising.py",
        SEARCH,
        (
            "Rising: a refutation reaches too deep",
            "return self.search.decide(lower, turn)",
            "return Refutation(lower + 1) if type(found := self.search.decide(lower, turn)) is Refutation else found",
        ),
    ),
    *mutants_of(
        "minimax/engines/guided.py",
        SEARCH,
        (
            "guided search: a leaf below the root is trusted",
            "LEAF if conflict is None else None",
            "LEAF if conflict is None or (answers != self.answers and not depth) else None",
        ),
        ("guided search: a known strategy is too deep", " and known.depth <= depth:", ":"),
        (
            "guided search: witnesses need not fit",
            "            labelings = store.witnesses(answers)",
            "            labelings = store.labelings",
        ),
    ),
    *mutants_of(
        "minimax/engines/covers.py",
        SEARCH,
        (
            "covers: a refutation reaches too deep",
            "return Refutation(most, lambda",
            "return Refutation(most + 1, lambda",
        ),
        (
            "ListedCovers: hypotheses count twice as far",
            "centre_at(index, self.rows, self.scores, self.problem)",
            "centre_at(index, self.rows, 2 * self.scores, self.problem)",
        ),
    ),
    *mutants_of(
        "minimax/engines/witness_covers.py",
        SEARCH,
        (
            "WitnessCovers: the known answers are ignored",
            "self.answers = answers",
            "self.answers = Answers()",
        ),
    ),
    *mutants_of(
        "specifying/windows.py",
        SEARCH,
        (
            "windows: a range is tried as its first window",
            "self.listed.beyond[starts[1]]",
            "self.listed.beyond[starts[0]]",
        ),
        ("windows: half of a range is skipped", "ranges += (first, cut - 1), (cut, last)", "ranges += [(cut, last)]"),
        (
            "windows: a refutation is reused for more points",
            "most < self._refuted[starts].least:\n            return self._refuted[starts]",
            "self._refuted[starts].least:\n            return Cover(None, most + 1)",
        ),
    ),
    *mutants_of(
        "specifying/hitting.py",
        SEARCH,
        ("hitting set: the LP refutes a tie", "weights.sum() > most * heaviest", "weights.sum() >= most * heaviest"),
        (
            "hitting set: the LP's bound is rounded too high",
            "-(-int(weights.sum()) // heaviest)",
            "int(weights.sum()) // heaviest + 2",
        ),
    ),
    *mutants_of(
        "specifying/branching.py",
        SEARCH,
        ("hitting set: disjoint sets refute a tie", "disjoint > room", "disjoint >= room"),
        ("hitting set: weight refutes a tie", "return most_weight < 0", "return most_weight <= 0"),
        ("hitting set: every candidate is dominated", "if word == len(missed):", "if word >= len(missed) - 1:"),
    ),
    *mutants_of(
        "minimax/descent/sampled.py",
        DESCENT,
        ("descent: a sample settles a leaf", "return pair is None\n", "return pair is None or len(frame.rows) > 1\n"),
    ),
    *mutants_of(
        "minimax/descent/walk.py",
        DESCENT,
        ("descent: a hash stands in for the key", "if word == len(key):", "if True:"),
        ("descent: a graft is repaired like a query", "max(NONE, walk.trees[best, POINT])", "walk.trees[best, POINT]"),
    ),
    *mutants_of(
        "minimax/descent/listed.py",
        DESCENT,
        ("descent: items near the top are dropped", "(item >= high_start))", "(item > high_start))"),
    ),
    *mutants_of(
        "minimax/descent/staircase.py",
        DESCENT,
        ("descent: a staircase ignores its least weight", "paths[1] - paths[2] - tolerance", "paths[1] - tolerance"),
    ),
    *mutants_of(
        "minimax/descent/closure.py",
        DESCENT,
        ("descent: a loss takes any flow", "flows.spare[sink] -= amount", "flows.spare[sink] -= 0.0"),
    ),
    *mutants_of(
        "minimax/engines/descent.py",
        DESCENT,
        ("descent: answers keep the mirror symmetry", " and not self.answers.asked", ""),
    ),
    *mutants_of(
        "minimax/engines/blocks.py",
        DESCENT,
        ("blocks: the last gets the whole tolerance", "tolerance -= shares[-1]", "tolerance -= 0"),
    ),
    *mutants_of(
        "hypotheses/linear/cells.py",
        ("tests/hypotheses/test_enumerating.py",),
        ("halfspaces: an answer on an earlier plane is skipped", " | _before(flats.answered, word)", ""),
    ),
    *mutants_of(
        "minimax/lower/index.py",
        LOWER,
        ("index: a node that meets a cube lies in it", "if any_outside == ZERO:", "if all_outside == ZERO:"),
    ),
    *mutants_of(
        "minimax/lower/fooling.py",
        LOWER,
        ("fooling: a member with one sharer joins", "if count == 0:", "if count <= 1:"),
    ),
    *mutants_of(
        "minimax/lower/entropy.py",
        LOWER,
        ("entropy: a leaf has one neighbour", "heaviest[place] += in_class", "heaviest[place] += in_class // 2"),
    ),
    *mutants_of(
        "minimax/engines/shattered.py",
        LOWER,
        (
            "shattered: one cluster too many",
            "return len(weights) - light - min(",
            "return len(weights) + 1 - light - min(",
        ),
    ),
    *mutants_of(
        "minimax/engines/symmetry.py",
        SEARCH,
        ("SymmetricSearch: scores may always trade places", "(0 if all_conflict else level)", "0"),
        ("SymmetricSearch: a verdict serves every depth", "key = depth, image", "key = 0, image"),
        (
            "SymmetricSearch: nodes of one size are alike",
            "np.sort(self.group[image_weights.argmin(), held]).tobytes()",
            "bytes(total)",
        ),
    ),
    *mutants_of(
        "minimax/average/kernel/rules.py",
        MEAN,
        (
            "mean: the sides' bound is too high",
            "+ max(sides[1, BOUND], sides[1, MASS])",
            "+ sides[1, BOUND] + sides[1, MASS]",
        ),
        ("mean: a sibling need not be a subset", "if strays == ZERO:", "if strays == ZERO or given == answer:"),
        (
            "mean: windows are too narrow",
            ">= table.beyond[0, at(members[start])]:",
            ">= max(table.beyond[0, at(members[start])] - 1, members[start] + 1):",
        ),
    ),
    *mutants_of(
        "minimax/average/kernel/memo.py",
        MEAN,
        ("mean: the hash is trusted", "return slot if strays == ZERO else NONE", "return slot"),
    ),
    *mutants_of(
        "oracle/region.py",
        ORACLE,
        (
            "region: one half of a split is skipped",
            "stack[-1:] = _halves(node, shares)",
            "stack[-1:] = _halves(node, shares)[1:]",
        ),
        ("region: witnesses prove a cut", "elif node.keeps(cut.opposite):", "else:"),
    ),
    *mutants_of(
        "oracle/store.py",
        ORACLE,
        ("store: a proof serves fewer answers", "()) if earlier.within(answers))", "()) if answers.within(earlier))"),
    ),
    *mutants_of(
        "oracle/version_space.py",
        ORACLE,
        ("version space: a part's proofs serve the whole", "proofs=self._proofs.copy())", "proofs=self._proofs)"),
        (
            "version space: proofs are read from the cache",
            "=extreme_witnesses, proofs=self._proofs",
            "=extreme_witnesses",
        ),
    ),
]


def outcome_of(mutant):
    """Whether a test failed on the mutant, and which, or else what happened."""
    with tempfile.TemporaryDirectory() as folder:
        for part in ("exactaudit", "tests"):
            shutil.copytree(ROOT / part, Path(folder, part))
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, "exactaudit", mutant.file)
        path.write_text(path.read_text("utf-8").replace(mutant.sound, mutant.unsound), "utf-8")
        command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", "--hypothesis-profile=no-shrinking"]
        try:
            run = subprocess.run([*command, *mutant.tests], cwd=folder, capture_output=True, text=True, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            return False, "SURVIVED, and made the tests hang"
    failed = re.search(r"^FAILED (.*)", run.stdout, re.MULTILINE)
    if failed:
        return True, failed[1]
    return False, "SURVIVED" + (f", and crashed the tests with the code {run.returncode}" if run.returncode else "")


def main(texts):
    survivors = 0
    for mutant in MUTANTS:
        if not texts or any(text in mutant.name for text in texts):
            caught, how = outcome_of(mutant)
            survivors += not caught
            print(f"{mutant.name}: {how}", flush=True)
    return survivors > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
