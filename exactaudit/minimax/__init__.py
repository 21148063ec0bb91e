"""Cost(V), the fewest queries that always settle the version space, and a strategy that achieves it."""
