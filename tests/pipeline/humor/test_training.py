"""Training a rater: loss terms, offense bounds, distillation, deobfuscation and calibration."""

import pytest
import spacy
import torch
from spacy.training import Example

from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.errors import InputError
from spacy_stance.training.corpus import make_humor_docs
from spacy_stance.training.distillation import distill_humor_labels


def make_examples(nlp, *label_sets):
    docs = make_humor_docs(HumorRow("we hate coal", labels) for labels in label_sets)
    return [Example(nlp.make_doc(doc.text), doc) for doc in docs]


def test_build_gold_tensors_clamps_prediction_to_offense_bounds(humor_nlp):
    batch = make_examples(
        humor_nlp,
        {"offense_at_least": 1},
        {"offense_at_least": 3},
        {"offense_at_most": 0.5},
        {"offense_at_least": 1, "offense_at_most": 2.5},
        {"offense": 4},
        {"is_humor": 1},
    )
    outputs = {"predictions": torch.full((6, 4), 2.0)}
    gold = humor_nlp.get_pipe("humor_rater").build_gold_tensors(batch, outputs)["predictions"][:, 3]
    assert gold.tolist() == pytest.approx([2, 3, 0.5, 2, 4, float("nan")], nan_ok=True)


@pytest.mark.parametrize(
    "labels", [{"offense_at_least": 3, "offense_at_most": 1}, {"offense_at_most": 6}]
)
def test_update_rejects_invalid_offense_bounds(humor_nlp, labels):
    with pytest.raises(InputError, match="offense_at_most"):
        humor_nlp.update(make_examples(humor_nlp, labels))


def test_initialize_with_read_disguises_enables_saved_deobfuscation(
    new_rater, humor_examples, tmp_path
):
    nlp = new_rater()
    rater = nlp.get_pipe("humor_rater")

    def is_deobfuscated(rater):
        plain, circled = rater.shim.network.prepare_batch(["we hate coal", "we 🅷🅰🆃🅴 coal"]).items
        return plain.input_ids == circled.input_ids

    assert not is_deobfuscated(rater)
    rater.initialize(lambda: humor_examples(nlp), read_disguises=True)
    nlp.to_disk(tmp_path)
    assert is_deobfuscated(spacy.load(tmp_path).get_pipe("humor_rater"))


def test_distill_humor_labels_rates_only_humorous_texts_and_caches_results(
    humor_nlp, tmp_path, monkeypatch
):
    rater = humor_nlp.get_pipe("humor_rater")
    texts = ["we hate coal", "we love tea"]
    insult, joke = distill_humor_labels(texts, rater, tmp_path)
    assert insult.labels["offense"] > 3 > joke.labels["offense"]
    assert "rating" in joke.labels and "rating" not in insult.labels
    monkeypatch.setattr(type(rater), "predict_texts", None)
    assert distill_humor_labels(texts, rater, tmp_path) == [insult, joke]


def test_update_reports_each_loss_term(new_rater, humor_examples):
    nlp = new_rater()
    losses = nlp.update(humor_examples(nlp))
    total = losses.pop("humor_rater")
    terms = ["is_humor", "rating", "controversy", "offense", "adversarial", "orthogonality"]
    assert list(losses) == [f"humor_rater/{term}" for term in terms]
    assert total == pytest.approx(sum(losses.values()))


def test_calibrate_fits_scores_to_held_out_labels(new_rater, humor_examples):
    nlp = new_rater()
    rater, before = nlp.get_pipe("humor_rater"), nlp.get_pipe("humor_rater").model_id
    rows = [HumorRow("we love tea", {"is_humor": float(i < 10), "rating": 1.0}) for i in range(50)]
    rater.calibrate(humor_examples(nlp, rows))
    assert nlp("we love tea")._.humor.probability == pytest.approx(0.2, abs=0.01)
    assert nlp("we love tea")._.humor.rating == pytest.approx(1.0, abs=0.01)
    assert rater.model_id != before
