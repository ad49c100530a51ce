"""Logarithms and principal components that are taken before a fit, and saved with it."""
