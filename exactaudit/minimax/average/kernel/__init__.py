"""The compiled branch and bound for the least mean."""
