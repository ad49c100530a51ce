"""Solvers, which see data only as `Rows` in working coordinates."""
