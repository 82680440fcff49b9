"""Transformer encoders: one interface, two implementations, and their inference engines."""
