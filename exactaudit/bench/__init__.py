"""The baseline library, the benchmark harness and the paper's experiment."""
