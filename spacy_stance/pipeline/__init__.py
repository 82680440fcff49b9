"""The spaCy pipes, their Doc extensions and their scorers."""
