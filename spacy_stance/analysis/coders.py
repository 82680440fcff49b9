"""`agreement`: measure inter-annotator agreement, and merge annotations for adjudication."""

from collections.abc import Sequence
from pathlib import Path

from spacy_stance.annotations.agreement import Agreement, compute_agreement, tabulate_annotations
from spacy_stance.annotations.annotation_files import AnnotationFiles, LabelSources
from spacy_stance.annotations.workbook import write_annotation_table
from spacy_stance.arguments import check_arguments
from spacy_stance.files import check_output_path, inherit_permissions
from spacy_stance.records import AGAINST, FAVOR, NEUTRAL
from spacy_stance.tables import LabelledForm
from spacy_stance.tables.table import ADJUDICATED_COLUMN


@check_arguments
def agreement(
    files: LabelSources,
    output: str | Path | None = None,
    *,
    labels: Sequence[str] = (FAVOR, AGAINST, NEUTRAL),
    form: LabelledForm | None = None,
    overwrite: bool = False,
) -> Agreement:
    """Compute inter-annotator agreement, and optionally merge the annotations into one file.

    Args:
        files: A labelled file or DataFrame, or a list of them.
        output: A file for all rows, with a column for each annotator and a `settled` column for
            the adjudicated label. Disputed rows come first. The output is a valid labelled file.
        labels: The model's labels.
        form: The column names, if they differ from the `sample` format.
        overwrite: Replace `output` if it exists.
    """
    annotations = AnnotationFiles(files, labels, form)
    result = compute_agreement(annotations)
    if output is not None:
        input_paths = [path for path in annotations.paths if path.exists()]
        check_output_path(Path(output), input_paths, overwrite)
        columns = tabulate_annotations(annotations.items, result.coders)
        with inherit_permissions(input_paths):
            write_annotation_table(Path(output), columns, ADJUDICATED_COLUMN, labels)
    return result
