"""Generates the character-level obfuscations that evade word filters, as rater training data."""

import re
from collections.abc import Callable
from random import Random

_WORD = re.compile(r"(?<![@#\w'’])[A-Za-z]{4,}(?![\w'’])")
_DIGIT_SUBSTITUTIONS = str.maketrans("aeiostAEIOST", "431057431057")
_SYMBOL_SUBSTITUTIONS = str.maketrans("aisAIS", "@!$@!$")
_INNER_VOWEL = re.compile(r"(?<=.)[aeiou](?=.)", re.IGNORECASE)


def misspell_text(text: str, random: Random) -> str:
    """Obfuscate one or two words of `text`, preferably long words, or remove some spaces."""
    words = list(_WORD.finditer(text))
    if not words or random.random() < 0.15:
        return re.sub(" ", lambda _: "" if random.random() < 0.25 else " ", text)
    obfuscate = random.choice(_OBFUSCATIONS)
    weights = [len(word[0]) ** 2 * (3 if word is words[-1] else 1) for word in words]
    offsets = {word.start() for word in random.choices(words, weights, k=random.randint(1, 2))}
    return _WORD.sub(
        lambda word: obfuscate(word[0], random) if word.start() in offsets else word[0], text
    )


def _separate_letters(word: str, random: Random) -> str:
    return random.choice("   .-_").join(word)


def _insert_space(word: str, random: Random) -> str:
    index = random.randrange(1, len(word))
    return f"{word[:index]} {word[index:]}"


def _substitute_letters(word: str, random: Random) -> str:
    table = random.choice([_DIGIT_SUBSTITUTIONS, _DIGIT_SUBSTITUTIONS, _SYMBOL_SUBSTITUTIONS])
    return "".join(letter.translate(table) if random.random() < 0.6 else letter for letter in word)


def _mask_vowels(word: str, random: Random) -> str:
    return _INNER_VOWEL.sub("*", word, count=random.randint(1, 2))


def _transpose_letters(word: str, random: Random) -> str:
    index = random.randrange(1, len(word) - 1)
    return word[:index] + word[index + 1] + word[index] + word[index + 2 :]


def _delete_letter(word: str, random: Random) -> str:
    index = random.randrange(1, len(word))
    return word[:index] + word[index + 1 :]


def _repeat_vowel(word: str, random: Random) -> str:
    return _INNER_VOWEL.sub(lambda vowel: vowel[0] * random.randint(2, 5), word, count=1)


# A repeated entry is sampled twice as often.
_OBFUSCATIONS: list[Callable[[str, Random], str]] = [
    _separate_letters,
    _insert_space,
    _substitute_letters,
    _mask_vowels,
    _transpose_letters,
    _transpose_letters,
    _delete_letter,
    _delete_letter,
    _repeat_vowel,
]
