"""Non-negative matrix factorisation by archetypes that may leave the hull of the rows."""
