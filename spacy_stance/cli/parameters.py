"""Rewrite the Python parameters that a message names as command-line options."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from typer.core import TyperOption

PARAMETER_REFERENCE = re.compile(r"`(?P<name>[a-z_]+)(?:=(?P<value>[^`]+))?`")
QUOTED_WORD = re.compile(r"""['"]([\w./%-]+)['"]""")
"""Matches a quoted string that needs no quoting in a shell."""
RENAMED_PARAMETERS = {"targets": "target"}
"""Maps a Python parameter's name to the command's parameter name, if the two differ."""

_OPTIONS: ContextVar[dict[str, TyperOption]] = ContextVar("options")


@contextmanager
def use_options(parameters: Iterable[object]) -> Iterator[None]:
    """Within the block, make `format_parameters` use the CLI options in `parameters`.

    If two options have the same name, the last option takes precedence.
    """
    options = {str(p.name): p for p in parameters if isinstance(p, TyperOption)}
    token = _OPTIONS.set(options)
    try:
        yield
    finally:
        _OPTIONS.reset(token)


def format_parameters(message: str) -> str:
    """Return `message` with Python parameter names replaced by command-line options.

    For example, `text_column` becomes --text-column, and `format='txt'` becomes --format txt.
    """
    return PARAMETER_REFERENCE.sub(_format_reference, message)


def _format_reference(reference: re.Match[str]) -> str:
    name, value = reference["name"], reference["value"]
    option = _OPTIONS.get({}).get(RENAMED_PARAMETERS.get(name, name))
    if option is None:
        return reference[0]
    flag = max(option.opts, key=len)
    if value == "False" and option.is_flag:
        return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
    if value is None or option.is_flag:
        return flag
    unquoted = QUOTED_WORD.fullmatch(value)
    return f"{flag} {unquoted[1] if unquoted else value}"
