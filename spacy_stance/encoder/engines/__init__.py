"""Inference engines, which run a trained encoder in fp32, bf16, fp16 or int8."""
