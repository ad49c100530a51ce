"""What every method shares: inputs, row blocks, threads, limits and compilation."""
