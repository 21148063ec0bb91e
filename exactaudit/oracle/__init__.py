"""Questions about a version space: its best hypothesis, its range of μ, and the sets of points that settle it."""
