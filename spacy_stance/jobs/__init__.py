"""Run a table through a predictor: validation, resumable progress, metadata and Ray."""
