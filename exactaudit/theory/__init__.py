"""A workbench for checking the theory on small instances."""
