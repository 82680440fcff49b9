"""Check the arguments of a public function against its type annotations."""

import inspect
import numbers
import os
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial, wraps
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np

from spacy_stance.errors import InputError

ACCEPTED_TYPES: dict[object, Any] = {
    bool: numbers.Integral | np.bool_,
    int: numbers.Integral,
    float: numbers.Real,
    Path: os.PathLike,
}
"""The runtime types that satisfy an annotation, for annotations that accept more types."""
TYPE_DESCRIPTIONS: dict[object, str] = {
    str: "a string",
    bool: "True or False",
    int: "an integer",
    float: "a number",
    Path: "a path",
    NoneType: "None",
    Callable: "a function",
    **dict.fromkeys([Mapping, dict], "a dict"),
    **dict.fromkeys([Iterable, Collection, Sequence, list, tuple], "a list"),
}


def check_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to raise an `InputError` that names any argument of the wrong type.

    The check is shallow, except for the fields of a dataclass and a collection of strings. An
    annotation that is imported only for type checking is treated as a DataFrame.

    Args:
        function: A function whose parameters all have type annotations.
    """
    return _wrap_function(function, {})


def check_arguments_with_hints[**P, R](**hints: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Return a `check_arguments` decorator that appends hints to its error messages.

    Args:
        **hints: Maps a parameter's name to the sentence that ends its error message.
    """
    return partial(_wrap_function, hints=hints)


def _wrap_function[**P, R](function: Callable[P, R], hints: Mapping[str, str]) -> Callable[P, R]:
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)

    @wraps(function)
    def call_with_type_checks(*args: P.args, **kwargs: P.kwargs) -> R:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            _check_value(name, value, signature.parameters[name].annotation, hints.get(name, ""))
        return function(*args, **kwargs)

    return call_with_type_checks


def _check_value(name: str, value: object, annotation: object, hint: str = "") -> None:
    alternatives = _get_union_members(annotation)
    if not any(_is_instance(value, alternative) for alternative in alternatives):
        *others, last = dict.fromkeys(map(_describe_type, alternatives))
        expected = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"`{name}` must be {expected}, got {value!r:.60}. {hint}".rstrip())
    if is_dataclass(value) and type(value) in alternatives:
        for field in fields(value):
            _check_value(field.name, getattr(value, field.name), field.type)


def _get_union_members(annotation: object) -> list[Any]:
    """Return the member types of `annotation`, with unions and type aliases flattened."""
    if isinstance(annotation, TypeAliasType):
        try:
            return _get_union_members(annotation.__value__)
        except NameError:
            return [ForwardRef(annotation.__name__)]
    if get_origin(annotation) is Union:
        return [member for part in get_args(annotation) for member in _get_union_members(part)]
    return [NoneType if annotation is None else annotation]


def _is_instance(value: object, annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    if _is_frame_annotation(annotation):
        # A Series or LazyFrame passes, so that the table reader can explain how to convert it.
        return hasattr(type(value), "columns") or hasattr(value, "to_frame")
    if origin is Literal:
        return isinstance(value, str) and value in get_args(annotation)
    if origin in (Iterable, Collection, Sequence, list, tuple):
        if not isinstance(value, Iterable) or isinstance(value, str | bytes):
            return False
        needs_strings = get_args(annotation) == (str,) and origin is not Iterable
        if needs_strings and isinstance(value, Collection):
            return all(isinstance(item, str) for item in value)
        return True
    if origin in (int, float) and isinstance(value, bool):
        return False
    return isinstance(value, ACCEPTED_TYPES.get(origin, origin))


def _is_frame_annotation(annotation: object) -> bool:
    return annotation is Any or isinstance(annotation, ForwardRef | str)


def _describe_type(annotation: Any) -> str:
    origin = get_origin(annotation) or annotation
    if _is_frame_annotation(annotation):
        return "a DataFrame"
    if origin is Literal:
        return f"one of {', '.join(map(repr, get_args(annotation)))}"
    description = TYPE_DESCRIPTIONS.get(origin) or f"a {origin.__name__}"
    return f"{description} of strings" if get_args(annotation) == (str,) else description
