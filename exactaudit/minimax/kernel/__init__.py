"""The compiled search on bit sets. Importing `engine` compiles it, or loads it from the cache."""
