"""Archetypal analysis and its relatives: every row as a mixture of a few extreme types."""
