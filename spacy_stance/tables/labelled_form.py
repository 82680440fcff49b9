"""Reader options that name the columns of a user's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LabelledForm:
    """The column names and label values of a labelled file, if they differ from a sample file's.

    Args:
        text_column: The column of texts.
        target_column: The column of targets.
        label_column: The column of labels, if it is not `label`, `gold` or `stance`. A sequence
            names one column per annotator.
        target: The target of every row, if there is no column of targets.
        label_map: The model label for each of the file's labels, such as `{"0": "against"}`.
        encoding: The encoding of a text file. By default it is detected.
        about: The context that every text replies to.
        about_column: The column of each row's own context.
    """

    text_column: str = "text"
    target_column: str = "target"
    label_column: str | Sequence[str] | None = None
    target: str | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    about: str | None = None
    about_column: str | None = None

    def get_label_columns(self) -> list[str]:
        """Return `label_column` as a list, which is empty if the columns are to be inferred."""
        names = self.label_column or []
        return [names] if isinstance(names, str) else list(names)
