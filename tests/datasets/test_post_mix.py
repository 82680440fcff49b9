import csv
import json
import shutil
import zipfile
from fnmatch import fnmatch
from itertools import chain, product
from random import Random

import pytest
import spacy
import srsly
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from spacy_stance.datasets.mix import StanceSampler
from spacy_stance.datasets.post_mix import ENGLISH_QUOTAS, MULTILINGUAL_QUOTAS, PostSampler
from spacy_stance.datasets.sources import read_rows
from spacy_stance.datasets.split_sources import SPLIT_SOURCES
from spacy_stance.datasets.synthetic import read_synthetic_rows
from spacy_stance.workflows import stance_corpora
from spacy_stance.workflows.fetch import list_assets

LABELS_BY_VERB = {"love": "favor", "hate": "against", "saw": "neutral"}
SPLITS = [(name, split) for name, splits in SPLIT_SOURCES.items() for split in splits]
LEAKED_TEXT = "we love this comment, which is in two splits"


def generate_cases(source, labels):
    """Yield (text, label). `labels` has the dataset's favor, against and neutral labels."""
    for index, (verb, label) in product(range(60), zip(LABELS_BY_VERB, labels, strict=False)):
        yield f"{index} we {verb} the march in {source}", label


@pytest.fixture(scope="module")
def split_raw_directory(raw_directory, tmp_path_factory):
    """A copy of `raw_directory` that also has the datasets of `SPLIT_SOURCES`."""
    directory = shutil.copytree(raw_directory, tmp_path_factory.mktemp("splits") / "raw")

    def prepare_path(name):
        (directory / name).parent.mkdir(exist_ok=True)
        return directory / name

    def write_table(name, columns, labels, delimiter=","):
        with prepare_path(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerow(columns)
            for text, label in generate_cases(name, labels.split()):
                values = {"TEXT": text, "LABEL": label}
                writer.writerow(values.get(cell, cell) for cell in columns.values())

    for sentiment in ("0.0", "1.0"):
        columns = {"text": "TEXT", "stance": "LABEL", "sentiment": sentiment}
        write_table(f"womens-march/{sentiment}.csv", columns, "1 0")
    for split in ("train", "valid"):
        columns = {"body": "TEXT", "group": "Liberals", "usVSthem_scale": "LABEL"}
        write_table(f"us-vs-them/UsVsThem_{split}_public.csv", columns, "0.1 0.9 0.33")
    for split in ("train", "val"):
        columns = {"Text": "TEXT", "Target 1": "游行", "Stance 1": "LABEL"}
        write_table(f"cstance/raw_{split}_all_onecol.csv", columns, "支持 反对 中立")
    columns = {"text": "TEXT", "masks_stance": "LABEL"}
    unrelated_columns = {"quarantine_stance": "-1", "vaccines_stance": "-1"}
    write_table("ruarg/train.tsv", columns | unrelated_columns, "2 0 1", "\t")
    for split in ("Train", "Test"):
        columns = {"text": "TEXT", "target": "Covid Vaccine", "stance": "LABEL"}
        write_table(f"mawqif/Mawqif_{split}.csv", columns, "Favor Against None")
    for name in ("evasampledata4-TaskAA.txt", "NLPCC_gold.utf8"):
        columns = {"TARGET": "游行", "TEXT": "TEXT", "STANCE": "LABEL"}
        write_table(f"nlpcc2016/{name}", columns, "FAVOR AGAINST NONE", "\t")

    tweets = list(enumerate(generate_cases("demonetisation", ["FAVOR", "AGAINST", "NONE"])))
    prepare_path("demonetisation/Notebandi_tweets.txt").write_text(
        "\n\n".join(f"{index}\n{text}" for index, (text, _) in tweets)
    )
    prepare_path("demonetisation/Notebandi_tweets_stance.txt").write_text(
        "\n".join(f"{index}\n{label}" for index, (_, label) in reversed(tweets))
    )

    with zipfile.ZipFile(prepare_path("xstance/xstance.zip"), "w") as archive:
        archive.writestr("questions.en.jsonl", json.dumps({"id": 1, "text": "More trams?"}))
        for split in ("train", "valid", "test"):
            cases = [*generate_cases(split, ["FAVOR", "AGAINST"]), (LEAKED_TEXT, "FAVOR")]
            records = (
                {"question_id": 1, "question": "Mehr Trams?", "comment": text, "label": label}
                | {"test_set": test_set}
                for (text, label), test_set in product(cases, ["new_topics_defr", "new_topics_it"])
            )
            archive.writestr(f"{split}.jsonl", "\n".join(map(json.dumps, records)))
    return directory


@pytest.fixture(scope="module")
def sampler(split_raw_directory, root):
    return PostSampler(StanceSampler(split_raw_directory, root / "assets", Random(0)))


@pytest.mark.parametrize(("name", "split"), SPLITS)
def test_read_rows_maps_split_labels_with_correct_polarity(split_raw_directory, name, split):
    rows = read_rows(split_raw_directory, SPLIT_SOURCES[name][split])
    pairs = {
        (verb, row.label) for row in rows for verb in LABELS_BY_VERB if f"we {verb}" in row.text
    }
    assert {("love", "favor"), ("hate", "against")} <= pairs <= set(LABELS_BY_VERB.items())


def test_list_assets_covers_every_split(root, monkeypatch):
    monkeypatch.chdir(root)
    datasets = srsly.read_yaml("project.yml")["vars"]["sources"].split()
    destinations = [asset["dest"] for asset in list_assets()]
    for name, split in SPLITS:
        files = SPLIT_SOURCES[name][split].files
        assert files.partition("/")[0] in datasets
        assert any(fnmatch(path, f"assets/raw/{files}") for path in destinations)


def test_sample_posts_excludes_dev_and_test_texts(split_raw_directory, sampler):
    quotas = {name: 1000 for name, split in SPLITS if split == "train"}
    held_out_texts = [
        row.text.lower()
        for name, split in SPLITS
        if split != "train"
        for row in read_rows(split_raw_directory, SPLIT_SOURCES[name][split])
    ]
    assert LEAKED_TEXT in held_out_texts
    for posts in sampler.sample_posts(quotas, 1.0).values():
        assert posts
        assert not {post[0].text.lower() for post in posts}.intersection(held_out_texts)


@pytest.mark.parametrize("quotas", [ENGLISH_QUOTAS, MULTILINGUAL_QUOTAS])
def test_sample_posts_draws_from_every_source(sampler, quotas):
    samples = sampler.sample_posts(quotas, 0.1)
    # The fixture for SEM16 is smaller than that dataset's dev sample, so all of it is held out.
    assert [name for name in quotas if not samples[name]] == ["sem16"]


def test_sample_posts_adds_related_and_unrelated_neutrals_to_xstance(sampler):
    samples = sampler.sample_posts({"xstance-questions": 1, "xstance": 20, "kpa": 20}, 1.0)
    rows = chain(*samples["xstance-questions"], *samples["xstance"])
    assert {row.relevance for row in rows if row.label == "neutral"} == {0.0, 1.0}


def test_write_post_corpus_smooths_published_labels_and_keeps_composed_ones(
    root, split_raw_directory, stance_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stance_corpora, "RAW_DIR", split_raw_directory)
    monkeypatch.setattr(stance_corpora, "ASSETS_DIR", root / "assets")
    monkeypatch.setattr(stance_corpora, "ENGLISH_QUOTAS", {"composed": 500, "womens-march": 500})
    monkeypatch.setattr(stance_corpora, "_distill_student_sample", lambda *_: {})
    teacher = spacy.load(stance_model)
    teacher.get_pipe("stance_detector").shim.network.add_relevance_head()
    teacher.to_disk(tmp_path / "teacher")
    stance_corpora.write_post_corpus(
        str(tmp_path / "teacher"), tmp_path / "posts.spacy", mix_size=0, size=0.01
    )
    docs = DocBin().from_disk(tmp_path / "posts.spacy").get_docs(Vocab())
    vote_counts = {
        ("womens-march" in doc.text, len(record["votes"]))
        for doc in docs
        for record in doc._.stances.values()
        if record["relevance"] > 0
    }
    assert vote_counts == {(True, 3), (False, 1)}


def test_write_multilingual_corpus_includes_published_synthetic_and_english_posts(
    root, split_raw_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(stance_corpora, "RAW_DIR", split_raw_directory)
    monkeypatch.setattr(stance_corpora, "ASSETS_DIR", root / "assets")
    monkeypatch.setattr(stance_corpora, "write_rows", lambda rows, _: written.extend(rows))
    written = []
    stance_corpora.write_multilingual_corpus(tmp_path / "multilingual.spacy", size=0.02)
    texts = {row.text for row in written}

    def collect_texts(subset):
        return {row.text for row in read_synthetic_rows(root / "assets", subset)}

    assert any("in ruarg" in text for text in texts)
    assert texts & collect_texts("multilingual")
    assert texts & collect_texts("shared")
    assert not texts & collect_texts("multilingual-dev")
