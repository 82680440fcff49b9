"""Estimate shares and their differences from results and labels."""
