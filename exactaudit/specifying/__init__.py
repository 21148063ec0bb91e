"""Specifying sets, which give the main lower bound on Cost.

Fix a labeling, called the *centre*, and let an adversary answer as it does. A *specifying set* of the centre is a set
of points such that the hypotheses which agree with the centre on those points are settled, or none is left. Every
strategy must ask such a set against this adversary, so the size of the smallest one is a lower bound on Cost.

- `model` states the problem as a MILP, and `greedy` builds a set with the oracle. `least` combines the two into the
  smallest set for a whole class.
- `windows` decides whether k points suffice for enumerated hypotheses. It reduces that to hitting sets, which `hitting`
  solves by local search (`swaps`), a linear program (`packing`) and branch and bound (`branching`).
- `listed` sorts enumerated hypotheses by score, and `nearby` compares them with a centre in compiled code.
- `proof` writes the proof that k points do not suffice, for a certificate.
"""
