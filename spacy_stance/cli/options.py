"""The options that several commands share, and the parsers of their values."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from spacy_stance.errors import InputError
from spacy_stance.jobs.model import PRETRAINED_DETECTORS
from spacy_stance.records import Device as DeviceName

if TYPE_CHECKING:
    from spacy_stance.tables import LabelledForm

ResultsFile = Annotated[Path, Argument(help="A results file from `predict`.")]
ModelName = Annotated[
    str,
    Option(
        "--model", help=f"{', '.join(PRETRAINED_DETECTORS)}, or a pipeline directory or package."
    ),
]
Device = Annotated[DeviceName, Option(help="The device for the model. GPUs are untested.")]
Language = Annotated[
    str | None, Option(help="The language code of every text, such as en. Skips detection.")
]
About = Annotated[
    str | None, Option(help="The context that every text replies to, such as a survey question.")
]
AboutColumn = Annotated[str | None, Option(help="The column with each row's context.")]
TextColumn = Annotated[str, Option(help="The text column, or a path such as data.text.")]
TargetColumn = Annotated[str, Option(help="The target column.")]
SingleTarget = Annotated[
    str | None, Option("--target", "-t", help="The target, if the file has no target column.")
]
ResultsTextColumn = Annotated[
    str | None, Option(help="The text column of the results, if they have no metadata file.")
]
LabelColumn = Annotated[
    str | None, Option(help="The label column, if it is not named label, gold or stance.")
]
LabelMap = Annotated[
    list[str] | None, Option(help="Map a value to a label, as in 0=against. May be repeated.")
]
Encoding = Annotated[
    str | None, Option(help="The encoding of a text file, such as cp1250, if detection fails.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]

MODEL_HELP = (
    f"{', '.join(PRETRAINED_DETECTORS)}, or a pipeline directory or package. "
    "The default for a sample is the model of its results."
)
LabelledFiles = Annotated[list[Path], Argument(help="A labelled table, or one per annotator.")]
SampledResults = Annotated[
    Path | None, Option(help="The results file that the sample is from, if it has moved.")
]
LabelColumns = Annotated[
    list[str] | None,
    Option(help="The label column, if it has a nonstandard name. Repeat it for each annotator."),
]
Task = Annotated[
    Literal["stance", "offense", "humor"] | None,
    Option(help="The task of the labels, if the column names do not determine it."),
]
Cutoff = Annotated[
    float | None,
    Option(help="The lowest rating, from 0 to 5, that counts as positive. The default is 1."),
]

POSTS_HELP = "Posts as .csv, .tsv, .txt, .json(l), .parquet or .xlsx; - for stdin."
PostsFile = Annotated[Path | None, Argument(help=POSTS_HELP)]
Output = Annotated[
    Path | None, Option("--output", "-o", help="The results file, in any format; - for stdout.")
]
SingleText = Annotated[str | None, Option(help="One text to score, instead of a file.")]
InputFormat = Annotated[
    str | None, Option(help="The input format, such as jsonl, instead of the extension's.")
]
OutputFormat = Annotated[str | None, Option(help="The output format for -o -.")]
Exact = Annotated[
    bool, Option("--exact", help="Do not escape formula-like CSV cells with an apostrophe.")
]
Ray = Annotated[str | None, Option(help="A Ray cluster's address, or `local`.")]
Workers = Annotated[int | None, Option(min=1, help="The number of Ray workers.")]
WorkerMemory = Annotated[float | None, Option(help="The memory to reserve per Ray worker, in GB.")]

MISSING_INPUT_MESSAGE = 'Give a file of posts and -o for the results, or one text as --text "…".'


def build_labelled_form(arguments: Mapping[str, Any]) -> LabelledForm:
    """Build a `LabelledForm` from `arguments`. A missing or None value keeps its default."""
    from spacy_stance.tables import LabelledForm

    names = (field.name for field in fields(LabelledForm))
    values = {name: arguments[name] for name in names if arguments.get(name) is not None}
    values["label_map"] = parse_label_map(values.get("label_map"))
    return LabelledForm(**values)


def parse_label_map(entries: list[str] | None) -> dict[str, str]:
    """Parse the `entries` of --label-map, such as "0=against"."""
    if invalid := [entry for entry in entries or () if "=" not in entry]:
        raise InputError(f"--label-map {invalid[0]!r} has no '='. Write it like 0=against.")
    return dict(entry.rsplit("=", 1) for entry in entries or ())


def parse_proportion(option: str, value: str | None) -> float | None:
    """Parse a number, or a percentage such as 5%.

    Args:
        option: The option's name, for error messages.
        value: The option's value. None is returned unchanged.
    """
    if value is None:
        return None
    try:
        number = float(value.removesuffix("%"))
    except ValueError as error:
        raise InputError(f"{option} is {value!r}. Give a number, such as 0.5 or 50%.") from error
    if not value.endswith("%"):
        return number
    if number > 100:
        raise InputError(f"{option} is {value}. Give at most 100%.")
    return number / 100
