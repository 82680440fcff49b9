"""Synthetic fixtures for every published dataset, each in that dataset's file format."""

import csv
import json
import shutil
import zipfile
from itertools import product

import pytest

from spacy_stance.datasets.stance_benchmarks import SEM16_FILES

TOPICS = ["coal", "wind", "ferries", "trams"]
CLAIM = "We should ban whaling"
HAHACKATHON_HEADER = "id,text,is_humor,humor_rating,humor_controversy,offense_rating\n"
HATEMOJI_HEADER = "text,label_gold,included_in_test_suite\n"
CONVABUSE_COLUMNS = [f"Annotator{n}_is_abuse.{box}" for n in (1, 2) for box in (1, 0, -1, -2, -3)]
HUMOR_FILES = {
    "hahackathon/train.csv": HAHACKATHON_HEADER
    + "1,Tea? It leaves.,1,2,0,0\n2,Hi.,0,,,0\n3,Rain.,0,,,0\n",
    "hahackathon/dev.csv": HAHACKATHON_HEADER + "1,a dev joke,1,2,0,0\n",
    "hahackathon/gold-test-27446.csv": HAHACKATHON_HEADER + "1,a test joke,1,2,0,0\n",
    "hatemoji/HatemojiBuild/train.csv": HATEMOJI_HEADER
    + "hateful,1,1\nkind,0,1\nA test joke!,0,1\n",
    "hatemoji/HatemojiBuild/validation.csv": HATEMOJI_HEADER + "dev hate,1,1\n",
    "hatemoji/HatemojiCheck/test.csv": HATEMOJI_HEADER + "test hate,1,1\nunrealistic,1,0\n",
    "convabuse/a.csv": f"user,{','.join(CONVABUSE_COLUMNS)}\nfine,1,0,0,0,0,,,,,\n"
    "unclear,1,0,0,0,0,0,1,0,0,0\nvile,0,0,0,1,0,0,0,0,0,1\n",
    "surge/a.csv": "text,is_toxic\ntoxic,Toxic\nmild,Not Toxic\n",
    "tweeteval/offensive/train_text.txt": "you fool\ndamn this rain\nnice day\n",
    "tweeteval/offensive/train_labels.txt": "1\n1\n0\n",
    "tweeteval/offensive/val_text.txt": "a dev tweet\n",
    "tweeteval/offensive/val_labels.txt": "0\n",
    "tweeteval/offensive/test_text.txt": "a test tweet\n",
    "tweeteval/offensive/test_labels.txt": "1\n",
}


def generate_cases(source, labels):
    """Yield (text, target, label). The first two topics have imbalanced labels, as real ones do."""
    favor, against, *neutral = labels
    verb_labels = [("love", favor), ("hate", against), *(("saw", label) for label in neutral)]
    for (number, topic), (verb, label) in product(enumerate(TOPICS), verb_labels):
        copy_count = 12 if (number, verb) in ((0, "love"), (1, "hate")) else 3
        for copy in range(copy_count):
            yield f"{copy} we {verb} {topic} in {source}", topic, label


@pytest.fixture(scope="session")
def raw_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("raw")

    def prepare_path(name):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        return directory / name

    def write_table(name, columns, labels="FAVOR AGAINST NONE", *, header=True, tabs=False):
        """`columns` maps each column name to TEXT, TARGET, LABEL or a constant."""
        with prepare_path(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if tabs else ",")
            if header:
                writer.writerow(columns)
            for case in generate_cases(name, labels.split("|" if "|" in labels else None)):
                values = dict(zip(("TEXT", "TARGET", "LABEL"), case, strict=True))
                writer.writerow(values.get(cell, cell) for cell in columns.values())

    tweets = {"Tweet": "TEXT", "Target 1": "TARGET", "Stance 1": "LABEL"}
    plain = {"text": "TEXT", "target": "TARGET", "label": "LABEL"}
    vast = {"post": "TEXT", "topic_str": "TARGET", "new_topic": "TARGET", "label": "LABEL"}
    for name in ("vast/vast_train.csv", "vast/vast_test.csv"):
        write_table(name, vast | {"type_idx": "1"}, "1 0 2")
    with zipfile.ZipFile(directory / "vast/vast_train.zip", "w") as archive:
        archive.write(directory / "vast/vast_train.csv", "vast_train.csv")
    write_table("vast/raw_val_all_onecol.csv", tweets | {"seen?": "0"})
    for split in ("train", "val"):
        write_table(
            f"argq/raw_{split}_all_onecol.csv", tweets | {"Target 1": CLAIM}, "FAVOR AGAINST"
        )
    for split in ("val", "test"):
        write_table(f"ukp/raw_{split}_all_onecol.csv", tweets)
    for name in SEM16_FILES.values():
        write_table(
            f"sem16/{name}", {"Tweet": "TEXT", "Target": "Atheism", "Stance": "LABEL"}, tabs=True
        )

    arc_columns = {"text": "TEXT", "stance1": "We need it", "stance2": "No, we don't"}
    write_table(
        "arc/exported-1.tsv",
        arc_columns | {"annotatedStance": "LABEL"},
        "We need it|No, we don't",
        tabs=True,
    )
    prepare_path("arc/arc_bodies.csv").write_text("Body ID,articleBody\n7,It has been discussed\n")
    prepare_path("arc/arc_stances.csv").write_text(
        "Headline,Body ID,Stance\nWe need it,7,discuss\n"
    )
    write_table("chatstance/a/a.csv", tweets)
    arguments = list(enumerate(generate_cases("perspectrum", ["SUPPORT", "UNDERMINE"])))
    pool = [{"pId": number, "text": text} for number, (text, _, _) in arguments]
    claims = [
        {"text": target, "perspectives": [{"pids": [number], "stance_label_3": label}]}
        for number, (_, target, label) in arguments
    ]
    prepare_path("perspectrum/perspective_pool_v1.0.json").write_text(json.dumps(pool))
    prepare_path("perspectrum/perspectrum_with_answers_v1.0.json").write_text(json.dumps(claims))
    procon = {"label": "LABEL", "target": "Is it wise? - YES", "text": "TEXT"}
    write_table("procon/a.tsv", procon, "01 10", header=False, tabs=True)
    values = {"Premise": "TEXT", "Conclusion": "TARGET", "Stance": "LABEL"}
    write_table("valueeval/a.tsv", values | {"Argument ID": "D1"}, "in favor of|against", tabs=True)
    write_table(
        "valueeval/argq.tsv", values | {"Argument ID": "A1"}, "in favor of|against", tabs=True
    )
    write_table("kpa/a.csv", {"argument": "TEXT", "topic": "TARGET", "stance": "LABEL"}, "1 -1")
    write_table("multitarget/a.csv", tweets | {"Target 2": "rain", "Stance 2": "NONE"})
    write_table("vaccinelies/a.csv", plain, "2 3 0")
    zindi = {"safe_text": "TEXT", "label": "LABEL"}
    write_table("vaccines-zindi/a.csv", zindi | {"agreement": "1.0"}, "1.0 -1.0 0.0")
    write_table("vaccines-zindi/unsure.csv", zindi | {"agreement": "0.3"}, "1.0 -1.0 0.0")
    write_table("climate-tweets/a.csv", {"message": "TEXT", "sentiment": "LABEL"}, "1 -1 0")
    semeval = {"id": "1", "target": "TARGET", "label": "LABEL", "text": "TEXT"}
    write_table("semeval17/a/a.tsv", semeval, "2 -1 0", header=False, tabs=True)
    lines = [line for case in generate_cases("dong14", ["1", "-1", "0"]) for line in case]
    prepare_path("dong14/a/a.raw").write_text("\n".join(lines) + "\n")
    reviews = [
        {"text": text, "targets": [{"text": target, "sentiment": label}]}
        for text, target, label in generate_cases("tsa-md", ["positive", "negative"])
    ]
    prepare_path("tsa-md/a.json").write_text(json.dumps(reviews))

    prepare_path("gwsd/GWSD.tsv").write_text(
        "sentence\tagree\tdisagree\tneutral\nwe love it\t.8\t.1\t.1\nwe hate it\t.1\t.5\t.4\n"
        "we saw it\t0\t0\t1\nthis screens the raters\t\t\t\n"
    )
    write_table(
        "covidvax/a.csv", {"tweet": "TEXT", "majority_label": "LABEL"}, "ProVax AntiVax Neutral"
    )
    for name in ("biden", "trump"):
        write_table(f"election2020/{name}_a.csv", plain)
    health = {"ID": "1", "Target": "TARGET", "Tweet": "TEXT", "Stance": "LABEL"}
    write_table("mpchi/a/test.txt", health, tabs=True)
    for name in ("spanish", "catalan"):
        write_table(f"cic/a/{name}_test.csv", {"TWEET": "TEXT", "LABEL": "LABEL"}, tabs=True)
    write_table(
        "cstance/raw_test_all_onecol.csv",
        {"Text": "TEXT", "Target 1": "TARGET", "Stance 1": "LABEL"},
        "支持 反对 中立",
    )

    prepare_path("tweeteval/a/a_text.txt").write_text("we love the rain\nRT @sam: We hate it!\n")
    write_table("mtcsd/a/text.csv", plain)
    write_table("climaconvo/a.csv", {"tweet": "TEXT"})
    prepare_path("newsmtsc/a/a.jsonl").write_text('{"sentence": "the rain is here"}\n')
    for name in ("a", "american-assembly.bowling-green"):
        write_table(f"polis/{name}/comments.csv", {"comment-body": "TEXT"})
    return directory


@pytest.fixture(scope="session")
def humor_raw_directory(raw_directory, tmp_path_factory):
    """A copy of `raw_directory` that also has the humor and offense datasets."""
    directory = shutil.copytree(raw_directory, tmp_path_factory.mktemp("humor") / "raw")
    for name, content in HUMOR_FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    return directory
