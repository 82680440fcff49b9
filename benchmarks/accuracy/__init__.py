"""Accuracy of the pretrained models and of the statistical estimates."""
