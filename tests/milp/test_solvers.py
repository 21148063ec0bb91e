"""Both back ends against brute force, and each known way in which the solvers mislead."""

import os
import random
import signal
import subprocess
import sys
import threading
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.milp import Model, Solution, Solver, cbc, cpsat
from exactaudit.milp.glop import PackingLp
from exactaudit.milp.model import evaluate
from exactaudit.milp.solver import BACK_ENDS

both = pytest.mark.parametrize("name", ["cpsat", "cbc"])


def knapsack(seed, base, spread):
    rng, model = random.Random(seed), Model()
    items = model.variables(8)
    model.add({item: rng.randrange(1, 9) for item in items}, high=17)
    model.add({item: rng.randrange(-3, 4) for item in items}, low=-1, high=2)
    model.objective = {item: rng.choice([1, 1, -1]) * base + rng.randrange(spread) for item in items}
    return model


def hard_cover():
    """Meeting every line of a 4-dimensional affine space takes 61 of its 81 points, which no solver proves quickly."""
    model = Model()
    model.objective = dict.fromkeys(model.variables(81), -1)
    for line in bits.row_masks(bits.pack(ea.load("affine-cover-81").hypotheses.labelings[1:])):
        model.add(dict.fromkeys(bits.members(line), 1), low=1)
    return model


@both
@pytest.mark.parametrize("base", [10, 2**21, 10**9, 10**13, 2**55, 10**40])
def test_optima_are_exact_even_where_values_differ_in_the_last_digit(name, base):
    """Doubles, PuLP's 13 digits, CP-SAT's default gap and 64-bit overflow each break one of these sizes."""
    for seed in range(3):
        model = knapsack(seed, base, 4)
        best = max(evaluate(model.objective, values) for values in product((0, 1), repeat=8) if model.admits(values))
        values, bound = Solver(name).solve(model, Deadline())
        assert evaluate(model.objective, values) == bound == best


@pytest.mark.parametrize("name", ["cpsat", "cbc", "pulp:PULP_CBC_CMD"])
def test_infeasible_is_told_from_feasible(name):
    model = Model()
    x, y = model.variables(2, 3)
    model.objective = {x: 1}
    model.add({x: 2, y: 2}, low=3, high=4)
    assert Solver(name).solve(model, Deadline()) == ([2, 0], 2)
    model.add({x: 2, y: 2}, high=3)
    assert Solver(name).solve(model, Deadline()) == (None, None)


@both
@pytest.mark.parametrize("seconds", [0, 0.03, 0.6])
def test_a_stopped_solve_is_neither_optimal_nor_infeasible(name, seconds):
    model = hard_cover()
    values, bound = Solver(name).solve(model, Deadline(seconds))
    assert bound is not None and bound > -61
    assert values is None or evaluate(model.objective, values) <= -61


def test_cpsat_without_a_solution_does_not_give_its_false_bound_of_zero(monkeypatch):
    model = knapsack(0, 10, 4)
    best = Solver("cpsat").solve(model, Deadline()).bound
    monkeypatch.setattr(Deadline, "remaining", 0.0)
    values, bound = Solver("cpsat").solve(model, Deadline())
    assert values is None and bound >= best > 0


def test_cpsat_keeps_the_bound_that_it_stopped_for():
    assert -61 < Solver("cpsat").solve(hard_cover(), Deadline(60), floor=-20).bound <= -20


def test_cpsat_puts_implications_into_its_lp(monkeypatch):
    levels, solve = [], cpsat.cp_model.CpSolver.solve
    spy = lambda self, *rest: levels.append(self.parameters.linearization_level) or solve(self, *rest)  # noqa: E731
    monkeypatch.setattr(cpsat.cp_model.CpSolver, "solve", spy)
    Solver("cpsat").solve(knapsack(0, 10, 4), Deadline())
    assert levels == [2]


def test_the_bound_of_a_stopped_cbc_is_read_from_its_log():
    model = knapsack(0, 100, 4)
    assert cbc.bound_in_log("Objective value:   -180.00000000\nLower bound:       -205.999\nGap: 1", model) == 206
    assert cbc.bound_in_log("Lower bound:       -1.23456e+07", model) >= 12_345_649  # the most that rounds to this
    assert cbc.bound_in_log("No feasible solution found", model) == model.ceiling()


def test_a_cbc_that_overruns_is_killed(monkeypatch, tmp_path):
    (stuck := tmp_path / "cbc").write_text("#!/bin/sh\nexec sleep 600\n")
    stuck.chmod(0o755)
    monkeypatch.setattr(cbc, "executable_of", lambda _: str(stuck))
    model = knapsack(0, 10, 4)
    assert Solver("cbc").solve(model, Deadline(0.2)) == (None, model.ceiling())


@both
def test_ctrl_c_reaches_python(name):
    model, solver = hard_cover(), Solver(name)
    assert solver.coefficient_limit > 0  # loads the back end
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(model, Deadline(60))


@pytest.mark.parametrize("lie", [Solution([1] * 8, 10**6), Solution([0] * 8, -1)])
def test_a_false_answer_from_a_solver_is_a_fault(monkeypatch, lie):
    monkeypatch.setattr(cpsat, "solve", lambda *_: lie)
    with pytest.raises(ea.Fault, match="cpsat returned a"):
        Solver("cpsat").solve(knapsack(0, 10, 4), Deadline())


def test_or_tools_loads_before_pulp_and_pulp_bundles_cbc():
    code = "import sys, exactaudit.milp.cbc; print(*(m for m in sys.modules if m in ('pulp', 'ortools')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["ortools", "pulp"]
    assert os.access(cbc.pulp.apis.coin_api.pulp_cbc_path, os.X_OK)


def near_ties(seed):
    """Long coefficients that repeat, or nearly do, so that no rounded objective tells the best solution."""
    rng, model = random.Random(seed), Model()
    items = model.variables(7)
    for _ in range(3):
        model.implies(*rng.sample(items, 2))
    values = [rng.choice([1, -1]) * rng.randrange(10 ** rng.choice([1, 13, 26])) for _ in range(4)]
    model.objective = {item: values[item % 4] + rng.choice([0, 0, 1, -1]) for item in items}
    return model


@pytest.mark.parametrize("name", ["cpsat", "cbc", "pulp:HiGHS", "pulp:SCIP_PY", "pulp:GUROBI"])
def test_long_objectives_with_ties_have_exact_optima(name):
    if Solver().preferring(name) != name:
        pytest.skip(f"{name} is not installed")
    for model in [*map(near_ties, range(25)), knapsack(0, 2**21, 4)]:
        choices = product((0, 1), repeat=len(model.upper))
        best = max(evaluate(model.objective, values) for values in choices if model.admits(values))
        assert Solver(name).solve(model, Deadline()).bound == best


def test_no_row_of_a_long_objective_leans_on_another(monkeypatch):
    """With a chain of three such rows, CBC gave a false optimum for about one model in 200."""
    sizes, solve = set(), cbc.solve
    monkeypatch.setattr(cbc, "solve", lambda model, *rest: sizes.add(len(model.upper)) or solve(model, *rest))
    Solver("cbc").solve(knapsack(0, 10**40, 4), Deadline())
    assert sizes == {8}


@pytest.mark.parametrize(("name", "message"), [("pulp:COPT", "known to be proofs"), ("pulp:SCIP_PY", "pip install")])
def test_a_solver_that_is_unsound_or_absent_is_refused_though_no_solve_is_needed(name, message, monkeypatch):
    monkeypatch.setattr(cbc.pulp.SCIP_PY, "available", lambda _: False)
    with pytest.raises(ea.InputError, match=message):
        ea.cost(ea.load("sorting-4"), epsilon=100, solver=name)


def test_pulps_name_for_its_cbc_gets_our_flags(monkeypatch):
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **rest: commands.append(command) or run(command, **rest))
    Solver("pulp:PULP_CBC_CMD").solve(knapsack(0, 10, 4), Deadline())
    assert " ".join(cbc.EXACT) in " ".join(commands[-1])


def test_cpsat_uses_neither_its_presolve_nor_ten_workers(monkeypatch):
    """Both have called feasible models infeasible. Its own log says what ran."""
    lines, solve = [], cpsat.cp_model.CpSolver.solve

    def logged(self, *rest):
        self.parameters.log_search_progress, self.parameters.log_to_stdout = True, False
        self.log_callback = lines.append
        return solve(self, *rest)

    monkeypatch.setattr(cpsat.cp_model.CpSolver, "solve", logged)
    Solver("cpsat", threads=64).solve(hard_cover(), Deadline(), floor=-20)
    assert any("with 8 workers" in line for line in lines) and any("cp_model_presolve: false" in line for line in lines)
    assert not [line for line in lines if "subsolver" in line and ("_lns" in line or "shaving" in line)]


@st.composite
def small_models(draw):
    """Rows that pass close to one point, so that about a third have no solution, though their relaxation may."""
    model = Model()
    point = [draw(st.integers(0, model.upper[model.variable(draw(st.integers(1, 2)))])) for _ in range(4)]
    terms = st.dictionaries(st.integers(0, 3), st.integers(-9, 9).filter(bool), min_size=1)
    for row in draw(st.lists(terms, min_size=1, max_size=4)):
        low = evaluate(row, point) + draw(st.sampled_from([0, 0, 0, 1, -1]))
        model.add(row, low=low, high=low + draw(st.integers(0, 1)))
    model.objective = draw(terms)
    return model


@pytest.mark.parametrize("name", ["cpsat", "cbc", "pulp:PULP_CBC_CMD"])
@given(model=small_models())
@settings(max_examples=40)
def test_optima_and_infeasibility_equal_brute_force(name, model):
    choices = product(*(range(upper + 1) for upper in model.upper))
    best = max((evaluate(model.objective, values) for values in choices if model.admits(values)), default=None)
    assert Solver(name).solve(model, Deadline()).bound == best


@pytest.mark.parametrize("name", ["cbc", "pulp:PULP_CBC_CMD"])
def test_a_model_that_crashes_the_bundled_cbc_is_infeasible(name):
    model = Model()
    model.add({model.variable(): 4}, low=1, high=1)
    assert Solver(name).solve(model, Deadline()) == (None, None)


def test_the_extra_takes_the_place_of_the_bundled_cbc():
    assert (
        cbc.executable_of("cbc")
        == pytest.importorskip("cbcbox").cbc_bin_path()
        != cbc.executable_of("pulp:PULP_CBC_CMD")
    )


@pytest.mark.parametrize("name", ["cpsat", "cbc", "pulp:HiGHS", "pulp:SCIP_PY"])
@pytest.mark.parametrize("seconds", [3e6, 1e30])
def test_a_very_long_time_limit_is_as_good_as_none(name, seconds):
    model = knapsack(0, 10, 4)
    assert Solver(name).solve(model, Deadline(seconds)).bound == Solver().solve(model, Deadline()).bound


def test_glop_really_starts_afresh_after_a_failure(monkeypatch):
    """A solve that resumes from the optimal basis takes no iterations, and one that starts afresh takes them all."""
    lp, rng = PackingLp(), random.Random(0)
    for _ in range(12):
        lp.add_row(1)
    for _ in range(30):
        lp.add_column((row, 1) for row in rng.sample(range(12), 3))
    assert lp.solve(Deadline())
    optimum, iterations = lp.optimum, lp.iterations
    assert lp.solve(Deadline()) and lp.iterations == 0 < iterations
    resume, failures = lp._resume, [True]
    monkeypatch.setattr(lp, "_resume", lambda deadline: not (failures and failures.pop()) and resume(deadline))
    assert lp.solve(Deadline()) and lp.iterations == iterations
    assert lp.values().sum() == pytest.approx(optimum) == lp.duals().sum()
    lp.set_capacity(0, 0)
    assert lp.solve(Deadline()) and lp.optimum < optimum


def test_where_cbc_cannot_run_auto_does_without(monkeypatch, tmp_path):
    (foreign := tmp_path / "cbc").write_bytes(b"\xcf\xfa\xed\xfe for another processor")
    foreign.chmod(0o755)
    monkeypatch.setattr(cbc, "executable_of", lambda _: str(foreign))
    instance = ea.load("affine-cover-27")
    result = ea.specifying_set(instance, [0] * instance.rows)
    assert (len(result.rows), result.rests_on) == (18, ("cpsat",))
    assert ea.export(ea.load("boxes-12"), tmp_path / "model.mps").variables > 12
    with pytest.raises(ea.InputError, match="CBC cannot run"):
        ea.diameter(instance, solver="cbc")


def test_a_solution_file_that_was_cut_short_is_not_read(monkeypatch):
    run = subprocess.run

    def cutting(command, **options):
        done = run(command, **options)
        if "cwd" in options:
            path = Path(options["cwd"], "model.sol")
            path.write_text(path.read_text().splitlines()[0] + "\n")
        return done

    monkeypatch.setattr(subprocess, "run", cutting)
    with pytest.raises(ea.Fault, match="CBC failed"):
        Solver("cbc").solve(knapsack(0, 10, 4), Deadline())


def test_a_new_back_end_is_one_entry(monkeypatch):
    monkeypatch.setitem(BACK_ENDS, "mine", cpsat.__name__)
    result = ea.diameter(instance := ea.load("boxes-12"), solver="mine")
    assert (result.diameter, result.rests_on) == (ea.diameter(instance).diameter, ("mine",))
