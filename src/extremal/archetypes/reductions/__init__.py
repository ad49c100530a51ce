"""Ways to turn a variant of the problem into the plain one."""
