"""Whether fitted archetypes can be trusted, and what they mean."""
