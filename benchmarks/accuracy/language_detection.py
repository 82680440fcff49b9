"""Accuracy of language detection, on texts whose language is known."""

import re
from collections.abc import Sequence
from random import Random
from statistics import fmean
from time import process_time

from spacy_stance.datasets.sources import HELD_OUT_SOURCES, read_rows
from spacy_stance.datasets.synthetic import read_behavior_suite
from spacy_stance.text.language import ENGLISH, resolve_language
from spacy_stance.text.obfuscated_language import resolve_obfuscated_language
from spacy_stance.workflows import ASSETS_DIR, METRICS_DIR, RAW_DIR, results

SAMPLE_SIZE = 2000
SEED = 0
_TAG_OR_URL = re.compile(r"[@#]\w+|https?://\S+")


def read_texts(source: str) -> list[str]:
    """Return the distinct texts of the held-out `source`, in a fixed random order."""
    texts = sorted({row.text for row in read_rows(RAW_DIR, HELD_OUT_SOURCES[source])})
    Random(SEED).shuffle(texts)
    return texts


def extract_short_sentences(texts: Sequence[str]) -> list[str]:
    """Return the distinct sentences of `texts` that have two to four words."""
    sentences = (s for text in texts for s in re.split(r"[.!?\n]+", _TAG_OR_URL.sub("", text)))
    short = (s.strip() for s in sentences if 2 <= len(re.findall(r"[^\W\d]+", s)) <= 4)
    return list(dict.fromkeys(short))


def score_detection(texts: Sequence[str], expected: Sequence[str]) -> dict[str, float]:
    """Score the detector's and the rater's detection on `texts`, in the `expected` languages."""
    detected = [resolve_language(text) for text in texts]
    detected_for_rater = map(resolve_obfuscated_language, texts)
    return {
        "texts": len(texts),
        "accuracy, %": 100 * fmean(map(str.__eq__, detected, expected, strict=True)),
        "not English, %": 100 * fmean(code != ENGLISH for code in detected),
        "not English for a rater, %": 100 * fmean(code != ENGLISH for code in detected_for_rater),
    }


def main() -> None:
    """Write the accuracy on each dataset, and print the CPU time for one text."""
    english = read_texts("covidvax")
    spanish = read_texts("cic-spanish")
    datasets = {
        "English tweets": (english, ENGLISH),
        "English sentences of 2 to 4 words": (extract_short_sentences(english), ENGLISH),
        "Spanish tweets": (spanish, "es"),
        "Catalan tweets": (read_texts("cic-catalan"), "ca"),
        "Chinese posts": (read_texts("cstance"), "zh"),
    }
    table = {}
    for name, (texts, language) in datasets.items():
        sample = texts[:SAMPLE_SIZE]
        table[name] = score_detection(sample, [language] * len(sample))
    cases = read_behavior_suite(ASSETS_DIR, "languages")
    table["short sentences in 15 languages"] = score_detection(
        [case.text for case in cases], [case.kind for case in cases]
    )
    results.write_table(table, METRICS_DIR / "accuracy/language-detection.json", seeds=[SEED])

    start = process_time()
    for text in english:
        resolve_language(text)
    print(f"{1000 * (process_time() - start) / len(english):.3f} CPU ms for an English tweet")


if __name__ == "__main__":
    main()
