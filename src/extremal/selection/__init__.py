"""How many archetypes: fits over a range of k, and the criteria that compare them."""
