"""`spacy-stance discover`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_stance.cli.options import (
    POSTS_HELP,
    Device,
    Encoding,
    InputFormat,
    Language,
    ModelName,
    OutputFormat,
    Overwrite,
    Seed,
    TextColumn,
)
from spacy_stance.cli.terminal import (
    filter_unprinted_notes,
    print_message,
    print_table,
    print_verbatim,
    show_progress_bar,
)
from spacy_stance.discovery.results import Discovery
from spacy_stance.jobs.model import DEFAULT_DEVICE, DEFAULT_MODEL
from spacy_stance.records import AGAINST, FAVOR

MAX_PRINTED_ROWS = 20
TOPIC_COLUMNS = ("target", "favor", "against", "divided", "wordings")
CLAIM_COUNTS_NOTE = (
    "Only direct contradictions count as against, so these counts do not measure agreement."
)


def discover(
    file: Annotated[Path, Argument(help=POSTS_HELP)],
    output: Annotated[
        Path, Option("--output", "-o", help="The targets file, in any format; - for stdout.")
    ],
    claims: Annotated[
        bool, Option("--claims", help="List proposals, as sentences, instead of noun phrases.")
    ] = False,
    text_column: TextColumn = "text",
    sum_columns: Annotated[
        list[str] | None,
        Option("--sum", help="A numeric column to sum over each side's texts. May be repeated."),
    ] = None,
    top: Annotated[int, Option(help="The maximum number of targets.")] = 50,
    max_texts: Annotated[
        int, Option(help="The maximum number of distinct texts. A larger file is sampled.")
    ] = 10_000,
    seed: Seed = 0,
    model: ModelName = DEFAULT_MODEL,
    device: Device = DEFAULT_DEVICE,
    language: Language = None,
    encoding: Encoding = None,
    format: InputFormat = None,
    output_format: OutputFormat = None,
    overwrite: Overwrite = False,
) -> None:
    """Discover the targets that the posts are for and against."""
    from spacy_stance import analysis
    from spacy_stance.jobs.streams import STANDARD_STREAM

    with show_progress_bar() as progress:
        result = analysis.discover(
            file,
            output,
            claims=claims,
            text_column=text_column,
            sum_columns=sum_columns or (),
            top=top,
            max_texts=max_texts,
            seed=seed,
            model=model,
            device=device,
            language=language,
            encoding=encoding,
            format=format,
            output_format=output_format,
            overwrite=overwrite,
            progress=progress,
        )
    assert isinstance(result, Discovery)  # The input is a file.
    is_piped = str(output) == STANDARD_STREAM
    name = "standard output" if is_piped else output
    headline = f"Wrote {len(result.targets):,} targets to {name}, from {result.texts:,} texts."
    print_message(headline, *filter_unprinted_notes(result.notes), stderr=is_piped)
    if result.targets and not is_piped:
        (_print_claims if claims else _print_topics)(result)
        print_message("", "Review the file, then pass it to `predict --targets-file`.")


def _print_topics(result: Discovery) -> None:
    rows = (
        [
            *(getattr(topic, column) for column in TOPIC_COLUMNS),
            *_format_column_sums(result, index).values(),
        ]
        for index, topic in enumerate(result.targets[:MAX_PRINTED_ROWS])
    )
    title = "Targets with the most texts in favor or against"
    print_table(title, [*TOPIC_COLUMNS, *result.sums], rows)


def _print_claims(result: Discovery) -> None:
    """Print each claim, then the count, column sums and example for each stance."""
    for index, claim in enumerate(result.targets[:MAX_PRINTED_ROWS]):
        print_verbatim("", f"{index + 1}. {claim.target}")
        stances = {
            FAVOR: (claim.favor, claim.example_favor),
            AGAINST: (claim.against, claim.example_against),
        }
        for stance, (count, example) in stances.items():
            statistics = [f"{count:,} {stance}"] + [
                f"{column.removesuffix(f'_{stance}')} {total}"
                for column, total in _format_column_sums(result, index).items()
                if column.endswith(f"_{stance}")
            ]
            if count:
                print_verbatim(f'   {", ".join(statistics)}: "{example}"')
    print_message("", CLAIM_COUNTS_NOTE)


def _format_column_sums(result: Discovery, index: int) -> dict[str, str]:
    return {column: f"{totals[index]:,.12g}" for column, totals in result.sums.items()}
