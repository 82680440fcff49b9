"""Downloads, reads, samples and augments training and benchmark data, without importing spaCy."""
