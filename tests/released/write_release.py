"""Write the current format's directory: a tiny pipeline, its Docs and its results.

Run `python -m tests.released.write_release` before the first release of a format. The files use
each stored feature: preprocessing, languages, a secondary model, the abuse branch, every early
exit, evidence and skip reasons.
"""

import csv
import shutil
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
from spacy.tokens import DocBin
from spacy.training import Example
from thinc.api import Adam, fix_random_seed

from spacy_stance.analysis import predict
from spacy_stance.datasets.hahackathon import HumorRow
from spacy_stance.jobs.metadata import read_metadata
from spacy_stance.models.serialization import FORMAT_VERSION
from spacy_stance.pipeline.multilingual import create_multilingual_shim
from spacy_stance.records import CATEGORIES, StanceRow
from spacy_stance.training.corpus import group_gold_stances, make_humor_docs, make_stance_docs
from tests.conftest import HEAD_CONFIG, write_backbone

TEXTS = [
    "we love tea 🥰",
    "<p>we <b>hate</b> tea today. we love coal &amp; wind https://t.co/abc</p>",
    "No me fío de estas vacunas, y no pienso cambiar de opinión.",
    "Ich bin dagegen, dass hier noch mehr Kohle verbrannt wird.",
]
"""Two texts for the primary rater, one for the secondary rater, and one that both skip."""
STANCE_ROWS = [
    StanceRow("we love tea", "tea", "favor", relevance=1.0),
    StanceRow("we hate tea", "tea", "against", relevance=1.0),
    StanceRow("the tea is here", "tea", "neutral", relevance=1.0),
    StanceRow("we love coal", "tea", "neutral", relevance=0.0),
]
HUMOR_ROWS = [
    HumorRow("we love tea", {"is_humor": 1.0, "rating": 3.0, "offense": 0.0, "hate": 0.0}),
    HumorRow("we hate tea", {"is_humor": 0.0, "offense": 4.0} | dict.fromkeys(CATEGORIES, 1.0)),
]
ENCODER_CONFIG = {"encoder": "tiny", "rank": 2}
STEP_COUNT = 5


def train_pipe(nlp, factory, config, reference_docs, **options):
    pipe = nlp.add_pipe(factory, config=config | {"precision": "fp32"})
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in reference_docs]
    pipe.initialize(lambda: examples, nlp=nlp, **options)
    optimizer = Adam(0.01)
    for _ in range(STEP_COUNT):
        pipe.update(examples, sgd=optimizer)
    return pipe


def train_rater(nlp, layer_count):
    head = HEAD_CONFIG | {"capsule_size": 2, "features": 8}
    config = {"model": ENCODER_CONFIG | {"layers": layer_count, "head": head}, "evidence": True}
    return train_pipe(nlp, "humor_rater", config, make_humor_docs(HUMOR_ROWS), abuse_features=4)


def build_pipeline():
    write_backbone(Path(ENCODER_CONFIG["encoder"]), layer_count=3)
    fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.tokenizer.rules = {}  # The rules would be a fifth of the directory's size.
    config = {"model": ENCODER_CONFIG | {"prototypes": 2, "graph_width": 8}, "targets": ["tea"]}
    reference_docs = make_stance_docs(group_gold_stances(STANCE_ROWS))
    detector = train_pipe(nlp, "stance_detector", config, reference_docs)
    network = detector.shim.network
    network.add_early_exit(depth=1, threshold=0.5)
    network.add_confidence_exit(network.create_exit_classifier(depth=2, margin=0.9))
    rater = train_rater(nlp, layer_count=2)
    secondary = train_rater(spacy.blank("en"), layer_count=1)
    secondary.shim.spec.settings.update(languages=["en", "es"], preferred_languages=["es"])
    rater.multilingual_shim = create_multilingual_shim(rater.shim, secondary.to_files().__getitem__)
    for shim in [*detector.shims, *rater.shims]:
        shim.network.half().float()  # Weights that fp16 represents exactly are saved in fp16.
    return nlp


def check_unreleased(output_directory):
    writer_version = read_metadata(output_directory / "results.csv").versions["spacy-stance"]
    if writer_version != version("spacy-stance"):
        raise SystemExit(f"Version {writer_version} wrote {output_directory}, so it is final.")


def write_release(output_directory):
    if output_directory.exists():
        check_unreleased(output_directory)
    with TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        Path(ENCODER_CONFIG["encoder"]).mkdir()
        build_pipeline().to_disk("pipeline")
        docs = spacy.load("pipeline").pipe(TEXTS)
        DocBin(store_user_data=True, docs=docs).to_disk("docs.spacy")
        with Path("posts.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(["text", *TEXTS]))
        predict("posts.csv", "results.csv", "tea", model="pipeline", humor=True, device="cpu")
        if output_directory.exists():
            shutil.rmtree(output_directory)
        inputs = shutil.ignore_patterns(ENCODER_CONFIG["encoder"], "posts.csv")
        shutil.copytree(".", output_directory, ignore=inputs)


if __name__ == "__main__":
    write_release(Path(__file__).resolve().parent / f"format-{FORMAT_VERSION}")
