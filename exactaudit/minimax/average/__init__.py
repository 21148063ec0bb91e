"""The least mean number of queries under a prior, and the optimum of an auditor that flips coins."""
