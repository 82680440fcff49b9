"""Zero-shot stance detection and humor rating for spaCy.

spaCy discovers the pipes through entry points, so using them requires no import.
"""

from typing import TYPE_CHECKING

from spacy_stance.errors import DataError, InputError, InputWarning, ModelError, SpacyStanceError
from spacy_stance.records import Evidence, Humor, Stance, StanceRow

if TYPE_CHECKING:
    from spacy_stance.pipeline.visualizer import render

__all__ = [
    "DataError",
    "Evidence",
    "Humor",
    "InputError",
    "InputWarning",
    "ModelError",
    "SpacyStanceError",
    "Stance",
    "StanceRow",
    "register_extensions",
    "render",
]


def __getattr__(name: str) -> object:
    """Import `render` on first use, since its module imports spaCy."""
    if name != "render":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from spacy_stance.pipeline.visualizer import render

    return render


def register_extensions() -> None:
    """Register the `stance`, `stances`, `humor` and `humor_scores` extensions on Doc and Span.

    Adding a pipe registers its extensions. Call this function to read saved predictions, or to
    write gold labels, in a program that has no pipe. It loads no model.

    Raises:
        InputError: Other code has registered an extension with one of these names.
    """
    from spacy_stance.pipeline.humor.extensions import register_humor_extensions
    from spacy_stance.pipeline.stance.extensions import register_stance_extensions

    register_stance_extensions()
    register_humor_extensions()
