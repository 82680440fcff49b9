"""Read the results that `predict` and `rate` write."""
