"""`spacy-stance sample`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from spacy_stance.cli.options import Encoding, Overwrite, ResultsFile, ResultsTextColumn, Seed
from spacy_stance.cli.terminal import print_message


def sample(
    results: ResultsFile,
    output: Annotated[Path, Option("--output", "-o", help="The file to label, such as .xlsx.")],
    n: Annotated[int, Option("--size", "-n", help="The number of rows to sample.")] = 200,
    stratify: Annotated[
        list[str] | None,
        Option(help="Sample equally from each value of a column, such as stance. May be repeated."),
    ] = None,
    extend: Annotated[
        list[Path] | None,
        Option(help="A labelled sample to add the rows to. Repeat it for each annotator's copy."),
    ] = None,
    seed: Seed = 0,
    text_column: ResultsTextColumn = None,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Sample random rows of the results for annotation, with the predictions hidden."""
    from spacy_stance import analysis

    row_count = analysis.sample(
        results,
        output,
        n,
        stratify=stratify or (),
        extend=extend or None,
        seed=seed,
        text_column=text_column,
        encoding=encoding,
        overwrite=overwrite,
    )
    if extend:
        print_message(
            f"Wrote the earlier rows and {row_count:,} more to {output}. Use it as the sample."
        )
    else:
        print_message(f"Wrote {row_count:,} rows to {output}.")
    print_message("Fill in its 'label' column from the top, and keep any hidden columns.")
    if row_count < n:
        print_message(f"That is every row with a prediction, and fewer than the {n:,} requested.")
