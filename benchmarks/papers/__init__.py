"""Experiments on components of the papers. The workflows of `project.yml` run the others."""
