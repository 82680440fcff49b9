import pytest
from spacy.util import registry
from thinc.api import Adam

from spacy_stance.errors import InputError
from spacy_stance.nn.prototype_graph import PrototypeGraph
from spacy_stance.records import StanceRow


@pytest.mark.parametrize(("refreshes", "expected_sizes"), [(1, [24] * 2), (2, [12] * 5)])
def test_update_refreshes_prototypes_at_the_configured_frequency(
    new_pipeline, monkeypatch, refreshes, expected_sizes
):
    nlp, examples = new_pipeline()
    nlp.get_pipe("stance_detector").initialize(lambda: examples, refreshes=refreshes)
    sample_sizes = []
    monkeypatch.setattr(
        PrototypeGraph, "fit_prototypes", lambda _, vectors: sample_sizes.append(len(vectors))
    )
    for _ in range(3):
        nlp.update(examples[:6])
        nlp.update(examples[6:])
    assert sample_sizes == expected_sizes


def test_update_minimizes_a_custom_objective(new_pipeline):
    def compute_logit_penalty(outputs, gold):
        return {"penalty": outputs["logits"].square().mean()}

    registry.losses.register("logit_penalty", func=lambda: compute_logit_penalty)
    nlp, examples = new_pipeline(config={"objective": {"@losses": "logit_penalty"}})
    optimizer = Adam(0.001)
    losses = [nlp.update(examples, sgd=optimizer) for _ in range(10)]
    assert set(losses[0]) == {"stance_detector", "stance_detector/penalty"}
    assert losses[-1]["stance_detector"] < losses[0]["stance_detector"] / 2


@pytest.mark.parametrize(
    ("gold", "message"), [({"label": "pro"}, "not among the model's"), ("favor", "Write them as")]
)
def test_update_raises_for_an_invalid_gold_stance(new_pipeline, gold, message):
    nlp, [example, *_] = new_pipeline()
    example.reference._.stances = {"tea": gold}
    with pytest.raises(InputError, match=message):
        nlp.update([example])


def test_evaluate_counts_each_conflicting_label(new_pipeline):
    nlp, examples = new_pipeline([StanceRow("tea", "tea", label) for label in "aab"])
    expected = {"a": 2 / 3, "b": 1 / 3}[nlp("tea")._.stance("tea").label]
    assert nlp.evaluate(examples)["stance_accuracy"] == pytest.approx(expected)


def test_initialize_raises_for_a_single_label(new_pipeline):
    with pytest.raises(InputError, match="at least two labels"):
        new_pipeline([StanceRow("tea", "tea", "favor")])


def test_initialize_warns_for_an_untrained_model_with_few_pairs(new_pipeline, caplog):
    new_pipeline()
    assert "only 24 pairs" in caplog.text
