"""Throughput, latency and peak memory."""
