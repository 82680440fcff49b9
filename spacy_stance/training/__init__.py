"""Training: corpora, batching, the resumable trainer, fine-tuning and distillation."""
