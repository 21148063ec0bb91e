"""An independent checker of certificates. It uses only the standard library, integers and fractions.

The folder repeats definitions from the rest of the package on purpose, so that one bug cannot both produce a wrong
result and accept it. It must import nothing of the package outside itself. Copy the folder anywhere, and run
`python -S -m verifier FILE`. The modules, in the order of reading:

    reading      the file, its numbers, and the caps on time and memory
    progress     messages on how far a long check has got
    classes      each hypothesis class
    instance     each metric and question
    branching    proofs that a linear sum of labels is at most some number
    lower        the lower bound on Cost
    upper        claims about a whole version space, and the upper bound on Cost
    expected     the least mean, and the randomised optimum
    certificate  the kinds of certificate
"""
