"""The compiled search on a shortlist of variables."""
