"""An optimized implementation of BERT, RoBERTa and DeBERTa-v3 that needs no `transformers`."""
