"""Lets tools that need a setup.py build the package. pyproject.toml has the settings."""

from setuptools import setup

setup()
