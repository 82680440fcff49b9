from dataclasses import replace

import pytest

from spacy_stance.training import recipe
from tests.jobs.stub_pipeline import keywords  # noqa: F401


@pytest.fixture
def tiny_recipe(monkeypatch):
    """Scale the fine-tuning recipe to the tiny models and their four-word texts."""
    choose_recipe = recipe.choose_recipe

    def choose_tiny_recipe(*args, **kwargs):
        return replace(choose_recipe(*args, **kwargs), learning_rate=0.005, batch_tokens=64)

    monkeypatch.setattr(recipe, "choose_recipe", choose_tiny_recipe)
