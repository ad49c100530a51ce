"""The compiled loops of fuzzy c-means."""
