"""A checker of certificates that trusts nothing else: it uses the standard library, integers and fractions.

Copy this folder anywhere, and run `python -S -m verifier FILE`. In the order of reading:

    reading      the file, its numbers, and the caps on time and memory
    classes      each hypothesis class
    instance     each metric and question
    branching    proofs that a sum of labels is at most some number
    lower        that some hypotheses need so many queries
    upper        that a strategy always ends settled
    expected     the mean, and the randomised optimum
    certificate  the kinds of certificate
"""
