"""The package's exceptions and warnings. Each message names the cause and a remedy.

A message names a parameter as Python spells it, in backticks, with or without a value:
`text_column`, `overwrite=True`, `format='txt'`. The command line translates these to its options.
Any other name, such as a column's, is in quotes.
"""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path


class SpacyStanceError(Exception):
    """The base class of this package's exceptions."""


class InputError(SpacyStanceError, ValueError):
    """A text, target or setting is invalid."""


class DataError(SpacyStanceError, ValueError):
    """A file of posts, labels or benchmark rows cannot be read, downloaded or written."""


class ModelError(SpacyStanceError, ValueError):
    """A model is untrained, corrupt, unsupported or unavailable."""


class InputWarning(UserWarning):
    """A property of an input was assumed, or a part of the input was skipped."""


def emit_warnings(messages: Iterable[str], category: type[Warning] = UserWarning) -> None:
    """Issue Python warnings, attributed to the first stack frame outside this package.

    A function collects its warnings as strings and returns them in its result's `notes`. It calls
    `emit_warnings` only if the result has no `notes` (a DataFrame), or if the warnings cannot be
    deferred.

    Args:
        messages: The text of each warning.
        category: The warning class.
    """
    for message in messages:
        warnings.warn(message, category, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",))
