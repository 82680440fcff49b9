"""Scripts that write `metrics/`. Run each with `python -m` from the repository root."""
