"""Sparse principal components with a set number of variables each, kept exactly apart."""
