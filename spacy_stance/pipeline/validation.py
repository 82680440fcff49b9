"""Validate the texts, targets and contexts that users pass to the pipes.

Each `check_` function returns its validated argument, or raises an `InputError`.
"""

from collections.abc import Collection, Iterable, Mapping, Set

from spacy_stance.errors import InputError
from spacy_stance.records import MAX_TEXT_CHARS


def check_text(text: object) -> str:
    """Return `text` after validating its type and length.

    Args:
        text: A string of at most `MAX_TEXT_CHARS` characters.
    """
    if not isinstance(text, str):
        raise InputError(f"A text must be a string, got {type(text).__name__}: {text!r:.40}.")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(
            f"The text '{text[:30]}…' has {len(text):,} characters, over the limit of "
            f"{MAX_TEXT_CHARS:,}. Split it into parts."
        )
    return text


def check_target(target: object) -> str:
    """Return `target` after validating that it is a non-blank string.

    Args:
        target: A string that is not blank.
    """
    if not isinstance(target, str):
        raise InputError(
            f"A target must be a string like 'coal', got {type(target).__name__}: {target!r:.40}."
        )
    if not target.strip():
        raise InputError("A target is empty. Name a topic or a claim, such as 'coal'.")
    return target


def check_targets(targets: Iterable[object]) -> list[str]:
    """Return `targets` as a list, after validating each target.

    Args:
        targets: Any iterable of targets, except a single string.
    """
    if isinstance(targets, str):
        raise InputError(f"`targets` must be a list, got a string. Write [{targets!r}].")
    return [check_target(target) for target in targets]


def check_pair(pair: object) -> tuple[str, str]:
    """Return `pair` as a validated (text, target) tuple.

    Args:
        pair: An ordered collection of a text and a target.
    """
    if not isinstance(pair, Collection) or isinstance(pair, str | Mapping | Set) or len(pair) != 2:
        raise InputError(f"`pairs` must contain (text, target) pairs, got {pair!r:.60}.")
    text, target = pair
    return check_text(text), check_target(target)


def check_context(context: object) -> str | None:
    """Return `context` with whitespace stripped, or None if it is missing or blank.

    Args:
        context: The user's `about` argument: a string or None.
    """
    if context is not None and not isinstance(context, str):
        raise InputError(
            f"`about` must be a string like 'the new mural', got {type(context).__name__}: "
            f"{context!r:.40}."
        )
    return (context or "").strip() or None


def check_contexts(contexts: object, pair_count: int) -> list[str | None]:
    """Return a validated context for each pair.

    Args:
        contexts: The user's `about` argument: one context for all pairs, or one context per pair.
        pair_count: The number of pairs.
    """
    if isinstance(contexts, str | bytes) or not isinstance(contexts, Collection):
        return [check_context(contexts)] * pair_count
    if len(contexts) != pair_count:
        raise InputError(
            f"`about` has {len(contexts)} items for {pair_count} pairs. Pass one for each pair, or "
            "one string for all."
        )
    return [check_context(context) for context in contexts]


def has_alphanumeric(text: str) -> bool:
    """Return whether `text` contains a letter or a digit.

    Args:
        text: The text.
    """
    return any(character.isalnum() for character in text)
