"""Archetypes for counts, votes, directions, curves and curved data, and of columns too."""
