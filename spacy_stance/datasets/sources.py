"""A declarative table of the published stance datasets, and the functions that read them.

`docs/cards/base.md` lists the annotators and the license of each dataset.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from spacy_stance.datasets import source_formats
from spacy_stance.datasets.source_formats import Record, RecordReader
from spacy_stance.errors import DataError
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL, StanceRow

FieldGetter = Callable[[Record], str]

_NAMED_LABELS = {"FAVOR": FAVOR, "AGAINST": AGAINST, "NONE": NEUTRAL}
_SIGNED_LABELS = {"1": FAVOR, "-1": AGAINST, "0": NEUTRAL}


@dataclass(frozen=True, kw_only=True)
class Source:
    """The files of a dataset, and the mapping from their records to rows.

    Attributes:
        files: A glob pattern, relative to the directory of downloaded datasets.
        exclude: A glob pattern for the files to skip.
        reader: Parses one file into records.
        text: Returns the text of a record.
        target: Returns the target of a record.
        label: Returns a record's original label, before the `labels` mapping.
        labels: Maps the dataset's labels to stances. Records with other labels are skipped.
        record_filter: Returns whether to include a record.
        collected_by_target: Whether the texts were collected by searching for their target, so
            that neutral texts are also relevant to it.
    """

    files: str
    exclude: str = ""
    reader: RecordReader = source_formats.read_csv
    text: FieldGetter = field(default=itemgetter("text"))
    target: FieldGetter = field(default=itemgetter("target"))
    label: FieldGetter = field(default=itemgetter("label"))
    labels: Mapping[str, str] = field(default_factory=lambda: _NAMED_LABELS)
    record_filter: Callable[[Record], bool] = lambda record: True
    collected_by_target: bool = True


def make_constant_getter(value: str) -> FieldGetter:
    """Return a getter that gives `value` for every record."""
    return lambda record: value


TRAINING_SOURCES = {
    "arc": Source(
        files="arc/exported-*.tsv",
        reader=source_formats.read_arc,
        labels={"agree": FAVOR, "disagree": AGAINST, "discuss": NEUTRAL},
    ),
    "chatstance": Source(
        files="chatstance/*/*.csv",
        text=itemgetter("Tweet"),
        target=itemgetter("Target 1"),
        label=itemgetter("Stance 1"),
        collected_by_target=False,
    ),
    "perspectrum": Source(
        files="perspectrum/perspectrum_with_answers_v1.0.json",
        reader=source_formats.read_perspectrum,
        labels={"SUPPORT": FAVOR, "UNDERMINE": AGAINST},
    ),
    "procon": Source(
        files="procon/*.tsv", reader=source_formats.read_procon, labels={"01": FAVOR, "10": AGAINST}
    ),
    "valueeval": Source(
        files="valueeval/*.tsv",
        reader=source_formats.read_tsv,
        text=itemgetter("Premise"),
        target=itemgetter("Conclusion"),
        label=itemgetter("Stance"),
        labels={"in favor of": FAVOR, "in favour of": FAVOR, "against": AGAINST},
        record_filter=lambda record: not record["Argument ID"].startswith("A"),  # ArgQ's rows
    ),
    "kpa": Source(
        files="kpa/*.csv",
        text=itemgetter("argument"),
        target=itemgetter("topic"),
        label=itemgetter("stance"),
        labels=_SIGNED_LABELS,
    ),
    "multitarget": Source(files="multitarget/*.csv", reader=source_formats.read_multitarget),
    "vaccinelies": Source(
        files="vaccinelies/*.csv",
        labels={"0": NEUTRAL, "1": NEUTRAL, "2": FAVOR, "3": AGAINST},
        collected_by_target=False,
    ),
    "vaccines-zindi": Source(
        files="vaccines-zindi/*.csv",
        text=itemgetter("safe_text"),
        target=make_constant_getter("vaccination"),
        labels={"1.0": FAVOR, "-1.0": AGAINST, "0.0": NEUTRAL},
        record_filter=lambda record: float(record["agreement"] or 0) > 0.6,
    ),
    "climate-tweets": Source(
        files="climate-tweets/*.csv",
        text=itemgetter("message"),
        target=make_constant_getter("Man-made climate change is real"),
        label=itemgetter("sentiment"),
        labels=_SIGNED_LABELS,
    ),
    "semeval17": Source(
        files="semeval17/*/*",
        reader=source_formats.make_table_reader(
            delimiter="\t", quoted=False, columns=["id", "target", "label", "text"]
        ),
        labels=_SIGNED_LABELS | {"2": FAVOR, "-2": AGAINST},
    ),
    "dong14": Source(
        files="dong14/*/*.raw",
        reader=source_formats.make_line_reader("text", "target", "label"),
        labels=_SIGNED_LABELS,
    ),
    "tsa-md": Source(
        files="tsa-md/*.json",
        reader=source_formats.read_reviews,
        labels={"positive": FAVOR, "negative": AGAINST},
    ),
}

HELD_OUT_SOURCES = {
    "gwsd": Source(
        files="gwsd/GWSD.tsv",
        reader=source_formats.read_gwsd,
        target=make_constant_getter("Climate change is a serious concern"),
        labels={"agree": FAVOR, "disagree": AGAINST, "neutral": NEUTRAL},
    ),
    "covidvax": Source(
        files="covidvax/*.csv",
        text=itemgetter("tweet"),
        target=make_constant_getter("COVID-19 vaccines"),
        label=lambda record: record.get("majority_label", record.get("label", "")),
        labels={"ProVax": FAVOR, "AntiVax": AGAINST, "Neutral": NEUTRAL},
    ),
    "election2020-biden": Source(
        files="election2020/biden_*.csv", target=make_constant_getter("Joe Biden")
    ),
    "election2020-trump": Source(
        files="election2020/trump_*.csv", target=make_constant_getter("Donald Trump")
    ),
    "mpchi": Source(
        files="mpchi/*/*.txt",
        # Only the test files have a header, which is skipped because it has no valid label.
        reader=source_formats.make_table_reader(
            delimiter="\t", quoted=False, columns=["id", "target", "text", "label"]
        ),
    ),
    **{
        f"cic-{language}": Source(
            files=f"cic/*/{language}_test.csv",
            reader=source_formats.make_table_reader(delimiter="\t"),
            text=itemgetter("TWEET"),
            target=make_constant_getter("Catalan independence"),
            label=itemgetter("LABEL"),
            labels=_NAMED_LABELS | {"NEUTRAL": NEUTRAL},
        )
        for language in ("spanish", "catalan")
    },
    "cstance": Source(
        files="cstance/raw_test_*.csv",
        text=itemgetter("Text"),
        target=itemgetter("Target 1"),
        label=itemgetter("Stance 1"),
        labels={"支持": FAVOR, "反对": AGAINST, "中立": NEUTRAL},
        collected_by_target=False,
    ),
}
"""The dev and test datasets. Their texts are excluded from all training data."""

UNLABELLED_SOURCES = {
    "tweeteval": Source(
        files="tweeteval/*/*_text.txt",
        exclude="offensive/test_text.txt",
        reader=source_formats.make_line_reader("text"),
    ),
    "mtcsd": Source(files="mtcsd/*/text.csv"),
    "climaconvo": Source(files="climaconvo/*.csv", text=itemgetter("tweet")),
    "newsmtsc": Source(
        files="newsmtsc/*/*.jsonl",
        reader=source_formats.read_json_lines,
        text=itemgetter("sentence"),
    ),
    "polis": Source(files="polis/*/comments.csv", text=itemgetter("comment-body")),
}
"""The datasets whose texts only the teacher labels."""

CONSULTATION_SOURCE = Source(
    files="polis/american-assembly.bowling-green/comments.csv", text=itemgetter("comment-body")
)
"""The held-out Polis conversation, used to count false positives on unrelated targets."""


def read_rows(raw_directory: Path, source: Source) -> list[StanceRow]:
    """Return the distinct rows of a dataset. Text-target pairs with conflicting labels are dropped.

    Args:
        raw_directory: The directory of downloaded datasets.
        source: The dataset to read.
    """
    labels_by_pair: dict[tuple[str, str], set[str]] = {}
    for record in read_records(raw_directory, source):
        pair = source.text(record).strip(), source.target(record).strip()
        label = source.labels.get(source.label(record).strip())
        if label and all(pair):
            labels_by_pair.setdefault(pair, set()).add(label)
    relevance = 1.0 if source.collected_by_target else None
    return [
        StanceRow(text, target, labels.pop(), relevance=relevance)
        for (text, target), labels in labels_by_pair.items()
        if len(labels) == 1
    ]


def read_texts(raw_directory: Path, source: Source) -> list[str]:
    """Return the distinct, non-empty texts of `source` from `raw_directory`."""
    texts = (source.text(record).strip() for record in read_records(raw_directory, source))
    return list(dict.fromkeys(text for text in texts if text))


def read_records(raw_directory: Path, source: Source) -> Iterator[Record]:
    """Yield the records of all files of `source` in `raw_directory`, in order of path.

    Raises:
        DataError: No file matches `source.files`.
    """
    paths = sorted(raw_directory.glob(source.files))
    if source.exclude:
        paths = [path for path in paths if not path.match(source.exclude)]
    if not paths:
        dataset = source.files.partition("/")[0]
        raise DataError(
            f"No file matches '{raw_directory / source.files}'. Fetch it with "
            f"`python -m spacy_stance.workflows.fetch {dataset}`."
        )
    for path in paths:
        yield from filter(source.record_filter, source.reader(path))
