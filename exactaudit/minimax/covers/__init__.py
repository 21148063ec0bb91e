"""The specifying bound on Cost, as hitting sets over windows of μ."""
