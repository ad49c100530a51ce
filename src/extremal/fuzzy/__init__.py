"""Fuzzy c-means, and the average membership degree (AMD) curve over its number of groups."""
