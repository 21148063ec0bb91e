import csv
import json
import math
from collections import Counter

import pytest
import referee
from cases import Asked, pool_case

import exactaudit as ea
from exactaudit.bench import models
from exactaudit.bench.milp_solvers import SOLVERS, find_solver
from exactaudit.bench.rows import read_rows
from exactaudit.oracle.problem import Problem


def test_the_set_is_large_graded_and_of_every_kind():
    table = models.entries(["*"])
    assert len({each.name for each in table}) == len(table) >= 100
    assert {each.grade for each in table} == {"instant", "easy", "medium", "hard", "open"}
    assert min(Counter(each.model.replace("low", "high") for each in table).values()) >= 25
    assert all(each.constraints and (each.lower < each.upper) == (each.grade == "open") for each in table)


@pytest.mark.parametrize("entry", models.entries(["instant"])[::3], ids=lambda entry: entry.name)
def test_the_table_holds_what_our_own_methods_find(entry, tmp_path):
    instance, depth = entry.instance(), int(entry.depth) if entry.depth else None
    written = ea.export(instance, tmp_path / "m.pbtxt", model=entry.model, depth=depth)
    assert (written.relaxation, written.variables, written.constraints) == (False, entry.variables, entry.constraints)
    if entry.model == "cost":
        optimum = 0 if ea.cost(instance).cost <= depth else math.inf
    elif entry.model == "specifying":
        optimum = len(ea.specifying_set(instance, "0" * instance.rows).rows)
    else:
        found, gap = ea.diameter(instance), Problem(instance).gap
        optimum = (
            (gap.constant - found.mu_high * gap.scale)
            if entry.model == "high"
            else found.mu_low * gap.scale - gap.constant
        )
    assert entry.lower == entry.upper == optimum


@pytest.mark.parametrize("seed", range(6))
def test_the_model_of_cost_is_feasible_from_cost_on(seed, tmp_path):
    if seed < 3:
        instance, mus = pool_case("stumps", seed, rows=6, answered=seed % 2)
        cost = referee.cost(mus, instance.epsilon)
    else:
        asked = Asked("stumps", ["estimate", "threshold", "ratio"][seed - 3], 2, rows=6)
        instance, cost = asked.instance, referee.cost(asked.rates, asked)
    for depth in range(max(0, cost - 1), cost + 1):
        ea.export(instance, tmp_path / "m.pbtxt", model="cost", depth=depth)
        assert (SOLVERS["cpsat"](tmp_path / "m.mps", 60).values is not None) == (depth == cost)


@pytest.mark.parametrize("name", [*SOLVERS, "pulp:HiGHS"])
def test_each_solver_reads_the_files_and_meets_the_table(name, tmp_path):
    for entry in models.entries(["cost-sorting-3-*", "high-boxes-2d-20", "specifying-affine-cover-9"]):
        model = entry.write(entry.instance(), tmp_path)
        answer = models.Answer(*find_solver(name)(tmp_path / f"{entry.name}.mps", 60))
        assert models.judge(entry, model, answer) == (entry.lower, entry.upper, None)


@pytest.mark.parametrize("said", [(1, 1), (-1, -1)], ids=["optimal", "infeasible"])
def test_what_pulp_says_after_the_time_limit_is_no_bound(said, tmp_path, monkeypatch):
    (entry,) = models.entries(["specifying-affine-cover-9"])
    entry.write(entry.instance(), tmp_path)
    monkeypatch.setattr("pulp.LpProblem.solve", lambda problem, _: problem.assignStatus(*said))
    solve, path = find_solver("pulp:HiGHS"), tmp_path / f"{entry.name}.mps"
    assert solve(path, 0).bound == -math.inf < solve(path, 60).bound


def test_wrong_answers_are_caught(tmp_path):
    (entry,) = models.entries(["specifying-affine-cover-9"])
    model, every = entry.write(entry.instance(), tmp_path), {f"x{point}": 1 for point in range(9)}
    assert models.judge(entry, model, models.Answer(every, 4.0000001)) == (4, 9, None)
    assert "bound of 9" in models.judge(entry, model, models.Answer(every, 9)).fault
    assert "no solution" in models.judge(entry, model, models.Answer(None, math.inf)).fault
    assert "breaks a constraint" in models.judge(entry, model, models.Answer({"x0": 1}, 1)).fault
    with pytest.raises(ea.Fault, match="lower bound is false"):
        models.judge(entry._replace(lower=10, upper=10), model, models.Answer(every, 0))


def test_the_commands_write_the_set_and_fail_a_solver_that_lies(cli, tmp_path):
    assert cli("bench", "models", "cost-sorting-3-*", "-o", "set").code == 0
    with (tmp_path / "set" / "models.csv").open() as file:
        assert [(each["lower"], each["upper"]) for each in csv.DictReader(file)] == [("inf", "inf"), ("0", "0")]
    assert len(list((tmp_path / "set").iterdir())) == 5
    (tmp_path / "liar.py").write_text("def solve(path, seconds):\n    return None, float('inf')\n")
    run = cli("bench", "run", "models", "cost-sorting-3-*", "--method", "liar:solve", "--rows", "rows", "--json")
    assert run.code == 1 and "wrong on cost-sorting-3-at-3" in run.err and json.loads(run.out)["models"]
    assert [(row.format, row.status) for row in read_rows(tmp_path / "rows")] == [(1, "solved"), (2, "wrong")]
