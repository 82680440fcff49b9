"""The model-labelled minimal pairs in other languages."""

from random import Random

from spacy_stance.datasets.abuse_synthetic import read_translated_pairs


def test_read_translated_pairs_fills_templates_and_separates_splits(root):
    train, dev = (
        read_translated_pairs(root / "assets/humor", split, 10, Random(0))
        for split in ("train", "dev")
    )
    assert list(train) == list(dev) == ["ar", "hi", "pl", "zh"]
    for language, rows in dev.items():
        texts = {row.text for row in train[language]}
        assert texts.isdisjoint(row.text for row in rows)
        assert not any("{" in text for text in texts)
        assert {row.labels["hate"] for row in rows} == {0, 1}
