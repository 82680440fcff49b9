"""Statistical estimators on arrays, independent of file I/O and models."""
