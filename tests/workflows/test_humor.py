"""The humor workflows, from raw files to metrics, on a tiny encoder."""

import shutil
from contextlib import chdir
from dataclasses import astuple
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import pytest
import spacy
import srsly

from spacy_stance.datasets.hahackathon import HumorRow, read_hahackathon
from spacy_stance.encoder.fast.transformer import FastEncoder
from spacy_stance.errors import InputError, ModelError
from spacy_stance.models.humor.network import HumorNetwork
from spacy_stance.training.trainer import train_pipeline
from spacy_stance.workflows import (
    PAPER_METRICS_DIR,
    RAW_DIR,
    ablation,
    abuse_corpora,
    figures,
    humor,
    humor_behaviour,
    humor_variants,
    results,
)
from spacy_stance.workflows.evaluation import load_evaluation_pipeline
from spacy_stance.workflows.train import load_phase_config

HEADER = "id,text,is_humor,humor_rating,humor_controversy,offense_rating\n"


def create_encoder_spy():
    return patch.object(FastEncoder, "forward", autospec=True, side_effect=FastEncoder.forward)


def count_encoded_rows(spy):
    return sum(len(call.args[1]) for call in spy.call_args_list)


@pytest.fixture(scope="module")
def project(root, backbone, humor_rows, tmp_path_factory):
    """A working directory with HaHackathon's corpora, and configs for the tiny encoder."""
    with (
        chdir(tmp_path_factory.mktemp("humor")),
        patch.dict(humor_variants.TABLE_1["mtl-large"], {f"{ablation.HUMOR_HEAD}.hidden": 8}),
    ):
        shutil.copytree(root / "assets/humor", "assets/humor")
        for path in (Path("assets/humor/train.tsv"), Path("assets/humor/opinions.tsv")):
            header, *records = path.read_bytes().splitlines(keepends=True)
            path.write_bytes(b"".join([header, *records[::20]]))  # A sample keeps the tests fast.
        Path("configs/humor").mkdir(parents=True)
        for config in (root / "configs/humor").iterdir():
            text = config.read_text().replace("FacebookAI/roberta-base", backbone.as_posix())
            text = text.replace("hidden = 128", "hidden = 4")
            Path("configs/humor", config.name).write_text(text)
        lines = [
            f"{index},{row.text},{f'1,2.5,{index % 2}' if row.labels['is_humor'] else '0,,'},"
            f"{row.labels['offense']}\n"
            for index, row in enumerate(humor_rows)
        ]
        (RAW_DIR / "hahackathon").mkdir(parents=True)
        for name in ("train", "dev", "gold-test-27446"):
            (RAW_DIR / f"hahackathon/{name}.csv").write_text(HEADER + "".join(lines))
        humor.convert()
        yield


@pytest.fixture(scope="module")
def variants(project):
    """Trains every variant into `variants/`. The value is the number of rows that were encoded."""
    with create_encoder_spy() as spy:
        humor_variants.fit(Path("variants"), epochs=2, large_epochs=1)
    return count_encoded_rows(spy)


def test_read_hahackathon_omits_rating_of_non_humorous_text(project):
    rows = read_hahackathon(RAW_DIR, "test")
    assert rows[1].labels == {"is_humor": 1, "rating": 2.5, "controversy": 1, "offense": 0}
    assert rows[-1].labels == {"is_humor": 0, "offense": 4}


def test_fit_encodes_each_text_once_for_all_variants(variants, humor_rows):
    assert variants == len(humor_rows)


@pytest.mark.parametrize(
    ("name", "filters", "capsules", "adversarial", "orthogonality"),
    [
        ("mtl-large", (16, 8), True, 0, 0),
        ("mtl-small", (8, 4), True, 0, 0),
        ("amtl-lstm", (8, 4), False, 0.1, 0.01),
        ("amtl-adv", (8, 4), True, 0.1, 0),
        ("amtl-humor-1", (8, 4), True, 0.1, 0.01),
        ("amtl-humor-2", (8, 4), True, 0.5, 0.1),
        ("amtl-t1a-twice", (8, 4), True, 0.05, 0.01),
    ],
)
def test_variant_config_matches_table_1(
    variants, name, filters, capsules, adversarial, orthogonality
):
    humor_variants.write_config(name, Path("variant.cfg"))
    for path in ("variant.cfg", f"variants/{name}/model-best/config.cfg"):
        rater = spacy.util.load_config(path)["components"]["humor_rater"]
        head = rater["model"]["head"]
        assert (head["primary_filters"], head["conv_filters"]) == filters
        assert head["capsules"] == capsules
        assert head["humor_twice"] == (name == "amtl-t1a-twice")
        assert rater["objective"]["adversarial_weight"] == adversarial
        assert rater["objective"]["orthogonality_weight"] == orthogonality


def test_load_variant_config_rejects_unknown_name():
    with pytest.raises(InputError, match=r"one of mtl-large, .* got 'ensemble-1'"):
        humor_variants.load_variant_config("ensemble-1", {})


def test_fit_does_not_modify_finished_models(variants):
    def read_modification_times():
        return {path: path.stat().st_mtime_ns for path in Path().glob("variants/*/model-best/*")}

    before = read_modification_times()
    humor_variants.fit(Path("variants"), epochs=2, large_epochs=1)
    assert read_modification_times() == before != {}


def test_fit_reassembles_ensemble_after_member_is_retrained(variants):
    shutil.copytree("variants", "retrained", ignore=shutil.ignore_patterns("mtl-small"))
    humor_variants.fit(Path("retrained"), epochs=2, large_epochs=1)
    member_id = humor.load_rater("retrained/mtl-small/model-best").model_id
    ensemble = spacy.load("retrained/ensemble-2/model-best")
    assert member_id in ensemble.meta["members"]
    original_id = humor.load_rater("variants/ensemble-2/model-best").model_id
    assert ensemble.get_pipe("humor_rater").model_id != original_id


def test_enable_cache_resolves_auto_precision_to_floats(new_rater, tmp_path):
    network = new_rater(tune="none").get_pipe("humor_rater").shim.network
    network.precision = "auto"
    network.enable_cache(tmp_path)
    assert network.engine.precision in ("fp32", "bf16")


def test_enable_cache_rejects_trainable_encoder(new_rater, tmp_path):
    with pytest.raises(InputError, match="frozen"):
        new_rater().get_pipe("humor_rater").shim.network.enable_cache(tmp_path)


def test_ensemble_pools_members_with_one_encoder_pass(variants):
    def predict_humor(name):
        nlp = load_evaluation_pipeline(
            f"variants/{name}/model-best", "humor_rater", precision="fp32"
        )
        return nlp("we hate wind")._.humor

    members = [predict_humor(name) for name in humor_variants.TABLE_1]
    with create_encoder_spy() as spy:
        ensemble = predict_humor("ensemble-2")
    assert count_encoded_rows(spy) == 1
    expected = (
        median(member.probability for member in members),
        mean(member.rating for member in members),
        median(member.controversy for member in members[:-1]),
        mean(member.offense for member in members),
    )
    assert astuple(ensemble)[1:5] == pytest.approx(expected, abs=1e-5)


def test_from_members_requires_one_frozen_encoder(new_rater):
    tuned, frozen, shallow = (
        new_rater(**model).get_pipe("humor_rater").shim.network
        for model in ({}, {"tune": "none"}, {"tune": "none", "layers": 1})
    )
    for networks in ([tuned, tuned], [frozen, shallow]):
        with pytest.raises(ModelError, match="one encoder"):
            HumorNetwork.from_members(networks)


def test_ensemble_rejects_update(variants, humor_examples):
    nlp = spacy.load("variants/ensemble-1/model-best")
    with pytest.raises(ModelError, match="cannot be trained"):
        nlp.update(humor_examples(nlp))


def test_humor_twice_trains_third_branch_on_humor_labels(new_rater):
    network = new_rater(steps=30, head={"humor_twice": True}).get_pipe("humor_rater").shim.network
    logits = network.predict_uncalibrated_outputs(["we love tea", "we love coal"])
    assert logits[0, :, 2].sign().tolist() == [1, -1]


def test_evaluate_variants_writes_numeric_scores_with_table_2_references(variants):
    humor_variants.evaluate(Path("variants"), Path("metrics/variants.json"))
    table = results.read_table(Path("metrics/variants-test.json"))
    assert list(table) == list(humor_variants.TABLE_2)
    assert table["Ensemble-2"]["paper F1"] == 95.82
    assert [row.pop("epochs", None) for row in table.values()] == [1, *[2] * 6, None, None]
    assert all(isinstance(value, float) for row in table.values() for value in row.values())
    assert srsly.read_json("metrics/variants-test.json")["provenance"]["seeds"] == [0]


def test_ablate_humor_trains_each_variant_with_its_overrides(project, backbone):
    text = ablation.HUMOR_CONFIG.read_text().replace("layers = 9", "layers = 2")
    encoder = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    ablation.HUMOR_CONFIG.write_text(text.replace(encoder, backbone.as_posix()))
    ablation.ablate_humor(seeds=1)
    table = results.read_table(PAPER_METRICS_DIR / "humor-ablate-seeds-1.json")
    assert list(table) == list(ablation.HUMOR_VARIANTS)
    rater = humor.load_rater("training/humor-ablate/no-skip/0/model-best")
    assert table["no skip"].keys() == {"F1", "rating RMSE", "offense RMSE"}
    [head] = rater.shim.network.members
    assert head.skip is None and head.capsules is not None


def test_humor_figure_colors_points_by_gold_labels(variants, humor_rows):
    savefig = figures.Figure.savefig
    with patch.object(figures.Figure, "savefig", autospec=True, side_effect=savefig) as spy:
        figures.main("variants/ensemble-2/model-best", Path("figure.png"))
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    panels = {axes.get_title(): axes for axes in spy.call_args.args[0].axes}
    for title, label in [
        ("Task 1a: humor, true", "is_humor"),
        ("Task 2: offense, true", "offense"),
    ]:
        [points] = panels[title].collections
        assert points.get_array().tolist() == [row.labels[label] for row in humor_rows]


@pytest.fixture(scope="module")
def two_phase_model(project, root, backbone):
    """The directory of a tiny rater after the first two phases of `configs/humor.cfg`."""
    settings = {"encoder": str(backbone), "layers": 2, "frozen_layers": 1}
    overrides = {f"components.humor_rater.model.{key}": value for key, value in settings.items()}
    overrides |= {"training.max_steps": 4, "training.eval_frequency": 1}
    config = load_phase_config(root / "configs/humor.cfg", None, overrides)
    first_model = train_pipeline(config, Path("first"))
    overrides = {"training.max_steps": 2, "paths.start": str(first_model)}
    config = load_phase_config(root / "configs/humor.cfg", "opinions", overrides)
    return str(train_pipeline(config, Path("second")))


def test_second_phase_inherits_encoder_from_initial_model(two_phase_model, backbone):
    assert humor.load_rater(two_phase_model).shim.spec.settings["encoder"] == str(backbone)


@pytest.mark.parametrize(
    ("name", "phase"),
    [("humor", "categories"), ("humor-fast", "categories"), ("humor-multilingual", None)],
)
def test_frozen_encoder_recipe_trains_categories(two_phase_model, root, backbone, name, phase):
    overrides = {
        "paths.train": "corpus/humor/train.spacy",
        "paths.dev": "corpus/humor/dev.spacy",
        "components.humor_rater.model.encoder": str(backbone),
        "components.humor_rater.model.layers": 2,
        "components.humor_rater.precision": "fp32",
        "initialize.components.humor_rater.cache": "vectors",
        "training.max_steps": 2,
    } | ({"paths.start": two_phase_model} if phase else {})
    config = load_phase_config(root / f"configs/{name}.cfg", phase, overrides)
    assert humor.load_rater(str(train_pipeline(config, Path(name)))).has_categories


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, {"offense": 0.2}),
        ({"offense": 0.1}, {"offense": 0.1}),
        ({"offense": 3.0, "is_humor": 0.0},) * 2,
        ({"offense_at_least": 3.0}, {"offense_at_least": 0.82 * 3.0 + 0.18 * 0.2}),
        ({"offense_at_most": 0.8}, {"offense_at_most": 0.2}),
        ({"offense_at_most": 0.1}, {"offense_at_most": 0.1}),
        ({"offense_at_least": 0.2, "offense_at_most": 0.6},) * 2,
    ],
)
def test_merge_teacher_labels_moves_offense_labels_only_down_to_the_teacher(labels, expected):
    prediction = HumorRow("tea", {"is_humor": 0.7, "offense": 0.2})
    row = abuse_corpora.merge_teacher_labels(HumorRow("tea", labels), prediction)
    assert row.labels == pytest.approx({"is_humor": 0.7} | expected)


def test_evaluate_writes_scores_and_threshold_table(two_phase_model):
    humor.evaluate(two_phase_model, Path("metrics/humor.json"))
    scores = results.read_table(Path("metrics/humor.json"))["test"]
    assert scores["controversy F1, always yes"] == pytest.approx(2 * 2 / (2 + 6))
    assert len(results.read_table(Path("metrics/humor-thresholds.json"))) == 15


def test_humor_behaviour_writes_numeric_summaries(two_phase_model, monkeypatch):
    monkeypatch.setattr(humor_behaviour, "_FILLER_SENTENCE_COUNTS", (3,))
    humor_behaviour.main(two_phase_model, Path("metrics/behaviour.json"))
    summary = results.read_table(Path("metrics/behaviour.json"))["insult"]
    assert summary["texts"] == 20
    assert 0 <= summary["mean offense"] <= 5
