"""Thinc models: the networks, their objectives, their serialization and the torch shim."""
