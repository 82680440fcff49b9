"""Readers that parse each published file format into flat records, for `sources.py`."""

import csv
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

Record = dict[str, str]
RecordReader = Callable[[Path], Iterable[Record]]

_ARC_FRAGMENT = re.compile(r"^(yes|no),|^(\S+|(not )?to \S+)$", re.IGNORECASE)
"""Matches the ARC targets that are meaningless without the debate title, such as "Not to tip"."""


def make_table_reader(
    *, delimiter: str = ",", quoted: bool = True, columns: Sequence[str] | None = None
) -> RecordReader:
    """Return a reader of delimited files.

    Args:
        delimiter: The field delimiter.
        quoted: Whether quotation marks delimit fields. If not, they are part of the text.
        columns: The column names, for files without a header.
    """

    def read_records(path: Path) -> Iterator[Record]:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            yield from csv.DictReader(
                file,
                columns,
                restval="",
                delimiter=delimiter,
                quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            )

    return read_records


read_csv = make_table_reader()
read_tsv = make_table_reader(delimiter="\t", quoted=False)


def make_line_reader(*fields: str) -> RecordReader:
    """Return a reader of files in which each record has one line for each of `fields`."""

    def read_records(path: Path) -> Iterator[Record]:
        lines = path.read_text(encoding="utf-8", errors="replace").removesuffix("\n").split("\n")
        for values in batched(lines, len(fields), strict=True):
            yield dict(zip(fields, values, strict=True))

    return read_records


def read_json_lines(path: Path) -> Iterator[Record]:
    """Yield the JSON object on each line of `path`."""
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def read_arc(path: Path) -> Iterator[Record]:
    """Yield each ARC comment with both claims of its debate, and then the "discuss" pairs."""
    for record in read_tsv(path):
        for claim in (record["stance1"], record["stance2"]):
            if not _ARC_FRAGMENT.search(claim):
                label = "agree" if claim == record["annotatedStance"] else "disagree"
                yield {"text": record["text"], "target": claim, "label": label}
    bodies = read_csv(path.with_name("arc_bodies.csv"))
    texts = {body["Body ID"]: body["articleBody"] for body in bodies}
    for record in read_csv(path.with_name("arc_stances.csv")):
        claim = record["Headline"]
        if record["Stance"] == "discuss" and not _ARC_FRAGMENT.search(claim):
            yield {"text": texts[record["Body ID"]], "target": claim, "label": "discuss"}


def read_perspectrum(path: Path) -> Iterator[Record]:
    """Yield each paraphrase of each Perspectrum perspective, with its claim as the target."""
    pool = json.loads(path.with_name("perspective_pool_v1.0.json").read_bytes())
    texts = {perspective["pId"]: perspective["text"] for perspective in pool}
    for claim in json.loads(path.read_bytes()):
        for perspective in claim["perspectives"]:
            label = perspective["stance_label_3"]
            for perspective_id in perspective["pids"]:
                yield {"text": texts[perspective_id], "target": claim["text"], "label": label}


def read_procon(path: Path) -> Iterator[Record]:
    """Yield each ProCon quotation. A label that follows the question ("? - YES") is stripped."""
    for record in make_table_reader(delimiter="\t", columns=["label", "target", "text"])(path):
        question, question_mark, _ = record["target"].rpartition("?")
        yield record | {"target": question + question_mark}


def read_multitarget(path: Path) -> Iterator[Record]:
    """Yield one record for each of the two targets of each tweet."""
    for record in read_csv(path):
        for number in (1, 2):
            target, label = record[f"Target {number}"], record[f"Stance {number}"]
            yield {"text": record["Tweet"], "target": target, "label": label}


def read_reviews(path: Path) -> Iterator[Record]:
    """Yield one record for each sentiment target of each review."""
    for review in json.loads(path.read_bytes()):
        for target in review["targets"]:
            yield {"text": review["text"], "target": target["text"], "label": target["sentiment"]}


def read_gwsd(path: Path) -> Iterator[Record]:
    """Yield each GWSD sentence with its most probable label. Unlabelled rows are skipped."""
    for record in make_table_reader(delimiter="\t")(path):
        if record["agree"]:
            label = max(("agree", "disagree", "neutral"), key=lambda name: float(record[name]))
            yield {"text": record["sentence"], "label": label}


def read_xstance(path: Path, split_name: str) -> Iterator[Record]:
    """Yield each comment of `split_name` in X-Stance's archive, with its `english_question`."""
    with zipfile.ZipFile(path) as archive:
        questions = map(json.loads, archive.read("questions.en.jsonl").splitlines())
        translations = {question["id"]: question["text"] for question in questions}
        for record in map(json.loads, archive.read(f"{split_name}.jsonl").splitlines()):
            yield record | {"english_question": translations[record["question_id"]]}


def read_ruarg(path: Path) -> Iterator[Record]:
    """Yield one record for each of the three targets of each RuArg comment."""
    for record in make_table_reader(delimiter="\t")(path):
        text = record["text"].replace("[USER]", "@user")
        for target in ("masks", "quarantine", "vaccines"):
            yield {"text": text, "target": target, "label": record[f"{target}_stance"]}


def read_demonetisation(path: Path) -> Iterator[Record]:
    """Yield each tweet in `path` with its label, which another file lists under the same id."""
    labels_path = path.with_stem(f"{path.stem}_stance")
    labels = dict(batched(labels_path.read_text(encoding="utf-8").split(), 2, strict=True))
    for block in path.read_text(encoding="utf-8", errors="replace").split("\n\n"):
        tweet_id, _, text = block.partition("\n")
        yield {"text": text, "label": labels.get(tweet_id.strip(), "")}
