"""NUMBA_DISABLE_JIT=1 runs the compiled code as plain Python. Run as a script, this file prints what both must find."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline


def findings():
    """They go through every compiled module. The wide table has literals past 255, which no byte holds."""
    from exactaudit.specifying import hitting

    parameters = ea.Parameters(small=False, first_round_work=1e-4)
    tables = ["random-table:hypotheses=70,points=10,values=4", "random-table:hypotheses=14,points=200,values=6"]
    for family in tables:
        yield ea.cost(ea.generate(family, epsilon=0), certify=True, parameters=parameters).cost
    for objective in ("mean", "randomized"):
        yield ea.cost(ea.generate("random-table:hypotheses=20,points=7,values=5"), objective=objective).cost
    for spec, features in [("boxes", 2), ("tree:depth=2", 2), ("monotone", 3), ("linear", 2), ("linear", 9)]:
        instance = ea.generate(f"gaussian:points=14,features={features}", hypotheses=spec)
        yield ea.diameter(instance.replace(answers={0: 1, 1: 1})).diameter
    hitting.FIRST_BRANCH_WORK = 0
    sets = bits.pack(np.random.default_rng(0).random((30, 70)) < 0.3)
    yield len(hitting.hitting_set(sets, 5, Deadline(), hitting.CoverSolvers()).points)


def test_plain_python_finds_what_compiled_code_finds():
    def run(**variables):
        command = [sys.executable, "-W", "error::RuntimeWarning", Path(__file__)]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    compiled = run()
    assert "None" not in compiled
    assert run(NUMBA_DISABLE_JIT="1") == compiled


if __name__ == "__main__":
    print(json.dumps(list(map(str, findings()))))
