"""Rows that stay in a file or on Dask, and are read a chunk at a time."""
