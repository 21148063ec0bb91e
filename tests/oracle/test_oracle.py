import random
import subprocess
from fractions import Fraction

import pulp
import pytest
import referee
from cases import pool_case, random_table, table_instance
from ortools.sat import cp_model_pb2
from ortools.sat.python import cp_model

import exactaudit as ea
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace


@pytest.mark.parametrize("spec", ["stumps", "linear", "boxes"])
def test_the_least_specifying_set(spec, solver):
    (instance, mus), rng = pool_case(spec, 4, rows=6), random.Random(0)
    for labels in (rng.choice(list(mus)), (0, 1, 1, 0, 1, 0)):
        result = ea.specifying_set(instance, labels, solver=solver)
        assert len(result.rows) == result.lower_bound == referee.specifying(mus, instance.epsilon, labels)
        assert referee.specifies(mus, instance.epsilon, labels, result.rows)


def test_a_table_with_mu_given_on_each_solver(solver):
    mus = {h: Fraction(value * 10**25 + 1, 3) for h, value in random_table(3, 12, 5, 4).items()}
    result = ea.diameter(table_instance(mus, 0), solver=solver)
    assert (result.mu_low, result.mu_high) == (min(mus.values()), max(mus.values()))
    assert ea.cost(table_instance(mus, 0), solver=solver).cost == referee.cost(mus, 0)


def test_work_is_kept_between_calls():
    instance, _ = pool_case("boxes", 4)
    oracle = Oracle(problem := Problem(instance), Solver("cpsat"))
    whole = VersionSpace(oracle, problem.answers, Deadline())
    assert whole.solve_ranges([problem.gap])
    calls = oracle.solver.calls
    assert VersionSpace(oracle, problem.answers, Deadline()).conflict()
    assert (
        VersionSpace(oracle, problem.answers.plus(0, 1)).interval(problem.gap).high <= whole.interval(problem.gap).high
    )
    assert oracle.solver.calls == calls == 2


def minimum_in(path):
    if path.suffix in (".mps", ".lp"):
        log = subprocess.check_output([pulp.apis.coin_api.pulp_cbc_path, path, "-solve"], text=True)
        return round(float(log.split("Objective value:")[1].split()[0]))
    text = path.read_text() if path.suffix == ".pbtxt" else str(cp_model_pb2.CpModelProto.FromString(path.read_bytes()))
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    model.proto.parse_text_format(text)
    solver.solve(model)
    return round(solver.objective_value)


@pytest.mark.parametrize("suffix", [".mps", ".lp", ".pb", ".pbtxt"])
def test_exported_models_give_the_same_optimum_elsewhere(suffix, tmp_path):
    instance, mus = pool_case("boxes", 4, answered=1)
    problem, path = Problem(instance), tmp_path / f"model{suffix}"
    assert not ea.export(instance, path, model="high").relaxation
    assert problem.gap.at(-minimum_in(path)) == max(mus.values())
    ea.export(instance, path, model="low")
    assert problem.gap.at(minimum_in(path)) == min(mus.values())
    ea.export(instance, path, model="specifying", labels=(labels := next(iter(mus))))
    assert minimum_in(path) == referee.specifying(mus, instance.epsilon, labels)


def test_a_relaxation_says_so_in_the_file(tmp_path):
    instance, mus = pool_case("linear", 4)
    assert ea.export(instance, path := tmp_path / "model.mps").relaxation
    assert "RELAXATION" in path.read_text()
    assert Problem(instance).gap.at(-minimum_in(path)) >= max(mus.values())


def test_a_labeling_that_contradicts_the_answers_is_refused():
    instance = ea.from_data(range(4), sensitive_features=[0, 1, 0, 1], hypotheses="stumps", epsilon=0, answers={2: 1})
    with pytest.raises(ValueError, match="row 2 the label 0, but its known answer is 1"):
        ea.specifying_set(instance, "0001")


def test_two_hard_labels_for_one_row_are_refused():
    with pytest.raises(ea.InputError, match="row 0 cannot have both"):
        ea.constrained_classification(ea.load("boxes-12").replace(answers={0: 1}), {}, {0: 0})
