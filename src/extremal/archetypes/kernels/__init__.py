"""Compiled loops that see only arrays and numbers."""
