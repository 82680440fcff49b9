"""Register Doc and Span extensions without overwriting other packages' extensions."""

from collections.abc import Callable
from typing import NamedTuple

from spacy.tokens import Doc, Span

from spacy_stance.errors import InputError


class Extension(NamedTuple):
    """A custom attribute under `._`: a method, a getter, or a stored value with a default."""

    container: type[Doc] | type[Span]
    name: str
    default: object = None
    method: Callable[..., object] | None = None
    getter: Callable[..., object] | None = None


def add_extensions(*extensions: Extension) -> None:
    """Register the extensions that are not registered yet.

    Args:
        *extensions: The extensions.

    Raises:
        InputError: Other code has registered a name in `extensions`. Nothing is then registered.
    """
    missing = [extension for extension in extensions if not _is_registered(extension)]
    for container, name, default, method, getter in missing:
        if method or getter:
            container.set_extension(name, method=method, getter=getter)
        else:
            container.set_extension(name, default=default)


def _is_registered(extension: Extension) -> bool:
    container, name, default, method, getter = extension
    if not container.has_extension(name):
        return False
    if container.get_extension(name) != (default, method, getter, None):
        class_name = container.__name__
        raise InputError(
            f"Other code has set the extension `{class_name}._.{name}`, which spacy-stance needs. "
            f'Rename that extension, or call `{class_name}.remove_extension("{name}")` first.'
        )
    return True
