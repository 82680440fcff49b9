"""Unsupervised discovery of targets in a corpus: topics (noun phrases) and claims (sentences)."""
