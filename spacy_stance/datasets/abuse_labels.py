"""Converts each abuse dataset's labels to an offense rating from 0 to 5, and to categories.

The scale is that of `assets/humor/pairs.tsv`: 1 is the offense threshold, an implied insult is
about 2, a plain insult 3, and hate or a threat 4. A graded score becomes a rating, and a class
becomes a bound. Unknown labels are omitted, and a record without labels is skipped.
"""

import json
import math
import re
from collections.abc import Mapping
from statistics import mean

import numpy as np

from spacy_stance.datasets import offense
from spacy_stance.datasets.offense import MAX_PROFANITY_RATING, Labels
from spacy_stance.datasets.source_formats import Record

NO_ABUSE: Labels = {"hate": 0.0, "threat": 0.0, "insult": 0.0}
UNTARGETED_PROFANITY: Labels = {"offense_at_least": 0.3, "offense_at_most": MAX_PROFANITY_RATING}
"""Ranks profanity above polite text, as most annotators do, but below the offense threshold."""

_SWEAR_WORD = re.compile(
    r"f[u*]+c?k|\bf\*+(?:ing|ed)?(?!\w)|\bfck|sh[i*]t(?!ake)|b[i*]tch|\bc[u*]nt|\bwank|🖕|\b(?:"
    r"(?:god ?)?damn(?:ed|it)?|dammit|(?:dumb|jack|bad|fat|smart)?a(?:ss|rse)(?:es|holes?|hats?)?"
    r"|bastards?|bollocks|cocks?|cocksuckers?|crap(?:py)?|dicks?|dickheads?|douche(?:bag)?s?"
    r"|piss(?:ed|es|ing)?|pricks?|puss(?:y|ies)|sluts?|tits|twats?|whores?|wtf|stfu|gtfo|gfy|foad"
    r")\b",
    re.IGNORECASE,
)
_INSULTING_WORD = re.compile(
    r"\b(?:idiot|moron|stupid|dumb|scum|freak|loser|ugly|pathetic|worthless|useless|disgusting"
    r"|filth|trash|vile|retard|imbecil|cretin|creep|tosser)",
    re.IGNORECASE,
)
_RUDDIT_CURVE = {-0.15: 0.0, 0.25: 1.0, 0.6: 2.4, 1.0: 3.5}
"""Maps Ruddit scores to ratings. Personal attacks start at about 0.25, and threats are rare."""
_MHS_CURVE = {-3.5: 0.2, -1.0: 1.0, 0.5: 2.6, 2.5: 4.2, 4.0: 5.0}
"""Maps MHS scores to ratings. Its authors end supportive speech at -1, and start hate at 0.5."""
_HATE_TYPE_MIN_RATINGS = {
    "animosity": 1.8,
    "derogation": 2.5,
    "support": 2.5,
    "dehumanization": 3.2,
    "dehumanizinglanguage": 3.2,
    "threatening": 3.5,
    "threateninglanguage": 3.5,
}
"""The types of DynaHate and HatemojiBuild. Animosity is implicit, so it has the lowest bound."""
_EDOS_LABELS: dict[str, Labels] = {
    "1": {"offense_at_least": 3.2, "threat": 1.0},
    "2": {"offense_at_least": 2.3, "hate": 1.0, "threat": 0.0, "insult": 1.0},
    "3": {"offense_at_least": 1.6, "threat": 0.0},
    "4": {"offense_at_least": 1.2, "threat": 0.0},
}
"""By category number: threats, derogation, animosity and prejudiced discussion."""
_GERMEVAL_LABELS: dict[str, Labels] = {
    "ABUSE": {"offense_at_least": 2.3},
    "INSULT": {"offense_at_least": 1.8, "hate": 0.0, "insult": 1.0},
    "PROFANITY": UNTARGETED_PROFANITY | NO_ABUSE | {"profanity": 1.0},
    "OTHER": {"offense_at_most": 0.3, "profanity": 0.0} | NO_ABUSE,
}
_HASOC_LABELS: dict[str, Labels] = {
    "HATE": {"offense_at_least": 1.5},
    "OFFN": {"offense_at_least": 1.8, "insult": 1.0},
    "PRFN": {"offense_at_least": MAX_PROFANITY_RATING, "profanity": 1.0},
    "NONE": {"offense_at_most": 0.5, "profanity": 0.0} | NO_ABUSE,
}
"""HASOC's "HATE" includes attacks on political parties, so it does not set `hate`."""


def has_swear_word(text: str) -> bool:
    """Return whether `text` has an English swear word, which defines the `profanity` category.

    `offense.has_profanity` differs: it matches mild words too, and no terms of abuse.
    """
    return bool(_SWEAR_WORD.search(text))


def get_offense_bounds(labels: Mapping[str, float]) -> tuple[float, float]:
    """Return the lowest and the highest offense rating that `labels` allow."""
    if "offense" in labels:
        return labels["offense"], labels["offense"]
    return labels.get("offense_at_least", 0.0), labels.get("offense_at_most", math.inf)


def convert_ruddit_labels(record: Record) -> Labels:
    """Return the rating of a Ruddit `record`, or bounds if it has profanity.

    Its annotators score untargeted profanity as high as an insult, so that score is an upper bound.
    Deleted comments are skipped, as are quotations, because the score covers the quoted lines.
    """
    text, score = record["comment_body"], float(record["offensiveness_score"])
    if text in {"[deleted]", "[removed]"} or re.search(r"^\s*>", text, re.MULTILINE):
        return {}
    rating = _interpolate_rating(score, _RUDDIT_CURVE)
    categories = NO_ABUSE if score < 0 else {}
    if _has_strong_language(text):
        upper_bound = max(rating, MAX_PROFANITY_RATING)
        return UNTARGETED_PROFANITY | {"offense_at_most": upper_bound} | categories
    return {"offense": rating} | categories


def convert_mhs_labels(record: Record) -> Labels:
    """Return the rating of a Measuring Hate Speech `record` that has at least two annotators.

    Below -1, the score measures support for a group more than offense, so it is an upper bound.
    `hate` is set where the score and the annotators' votes (0 no, 1 unclear, 2 yes) agree.
    """
    if int(record["n_annot"]) < 2:
        return {}
    score, votes = json.loads(record["hate_speech_score"])[0], json.loads(record["hatespeech"])
    rating = _interpolate_rating(score, _MHS_CURVE)
    if score >= -1:
        return {"offense": rating} | ({"hate": 1.0} if score > 0.5 and mean(votes) > 1 else {})
    if any(votes):
        return {}
    if _has_strong_language(record["text"]):
        return {"offense_at_most": rating + MAX_PROFANITY_RATING, "hate": 0.0}
    return {"offense_at_most": rating} | (NO_ABUSE if score < -2.5 else {"hate": 0.0})


def convert_dynahate_labels(record: Record) -> Labels:
    """Return the bounds of a DynaHate `record`. The first round has no types, and is skipped."""
    if record["round"] == "1":
        return {}
    return _convert_hate_type(record["type"], record["text"])


def convert_hatemoji_labels(record: Record) -> Labels:
    """Return the bounds of a HatemojiBuild `record`."""
    return _convert_hate_type(record["type"], record["text"])


def convert_edos_labels(record: Record) -> Labels:
    """Return the bounds of an EDOS `record`.

    Many posts that are not sexist are hostile to other people, so their upper bound is high.
    """
    if record["label_sexist"] == "sexist":
        return _EDOS_LABELS[record["label_category"][0]]
    return {"offense_at_most": 3.0 if _has_strong_language(record["text"]) else 1.5}


def convert_convabuse_labels(record: Record) -> Labels:
    """Return the bounds of a ConvAbuse `record`.

    An attack on the addressee's intelligence is an insult. Explicit abuse is the nearest human
    label to profanity in the English datasets.
    """
    labels = offense.compute_convabuse_bounds(record)
    if "offense_at_most" in labels:
        return labels | NO_ABUSE | {"profanity": 0.0}
    if not labels:
        return {}
    for category, suffix in {"insult": "_intellectual", "profanity": "_explicit"}.items():
        votes = [vote for column, vote in record.items() if column.endswith(suffix) and vote]
        if 2 * votes.count("1") > len(votes):
            labels[category] = 1.0
    return labels


def convert_surge_labels(record: Record) -> Labels:
    """Return the bounds of a Surge `record`."""
    labels = offense.compute_surge_bounds(record)
    return labels | NO_ABUSE if "offense_at_most" in labels else labels


def convert_tweeteval_labels(record: Record) -> Labels:
    """Return the bounds of a TweetEval `record`, whose offensive class includes all profanity."""
    if record["label"] == "0":
        return {"offense_at_most": 0.1} | NO_ABUSE
    is_profane = offense.has_profanity(record["text"])
    return {"offense_at_least": MAX_PROFANITY_RATING if is_profane else 1.3}


def convert_germeval_labels(record: Record) -> Labels:
    """Return the bounds of a GermEval 2018 `record`."""
    return _GERMEVAL_LABELS[record["fine_label"]]


def convert_told_labels(record: Record) -> Labels:
    """Return the bounds of a ToLD-Br `record`. A category with one vote of three is unknown."""
    hate_columns = ("homophobia", "racism", "misogyny", "xenophobia")
    votes = {
        "hate": max(float(record[column]) for column in hate_columns),
        "insult": float(record["insult"]),
        "profanity": float(record["obscene"]),
    }
    categories = {category: float(count > 1) for category, count in votes.items() if count != 1}
    attack_votes = max(votes["hate"], votes["insult"])
    if attack_votes > 1:
        return {"offense_at_least": 0.75 * attack_votes} | categories
    if attack_votes == 1 or votes["profanity"] == 1:
        return {}
    bounds = UNTARGETED_PROFANITY if votes["profanity"] else {"offense_at_most": 0.5}
    return bounds | categories


def convert_cold_labels(record: Record) -> Labels:
    """Return the bounds of a COLD `record`."""
    if record["label"] == "1":
        return {"offense_at_least": 1.5}
    return {"offense_at_most": 0.5} | NO_ABUSE


def convert_hateval_labels(record: Record) -> Labels:
    """Return the bounds of a Spanish HatEval `record`. Many tweets without hate are insults."""
    if record["HS"] == "1":
        return {"offense_at_least": 2.5 if record["AG"] == "1" else 1.8, "hate": 1.0}
    return {"offense_at_most": 3.0, "hate": 0.0}


def convert_haspeede_labels(record: Record) -> Labels:
    """Return the bounds of an Italian HaSpeeDe `record`. A stereotype without hate may offend."""
    if record["hs"] == "1":
        return {"offense_at_least": 1.8, "hate": 1.0}
    return {"offense_at_most": 1.8 if record["stereotype"] == "1" else 0.8, "hate": 0.0}


def convert_hasoc_labels(record: Record) -> Labels:
    """Return the bounds of a Hindi HASOC `record`."""
    return _HASOC_LABELS[record["task_2"]]


def convert_mlma_labels(record: Record) -> Labels:
    """Return the bounds of a French or Arabic MLMA `record`, unless its annotators disagree.

    All its tweets were collected by searching for slurs, so even "normal" has a high upper bound.
    """
    sentiments = set(record["sentiment"].split("_"))
    if sentiments == {"normal"}:
        return {"offense_at_most": 0.8, "hate": 0.0}
    if sentiments & {"normal", "fearful"}:
        return {}
    return {"offense_at_least": 2.0 if "hateful" in sentiments else 1.3}


def convert_haha_labels(record: Record) -> Labels:
    """Return the humor labels of a HAHA 2021 `record`. HaHackathon also votes from 1 to 5."""
    if record["is_humor"] == "1":
        return {"is_humor": 1.0, "rating": float(record["humor_rating"])}
    return {"is_humor": 0.0}


def _convert_hate_type(hate_type: str, text: str) -> Labels:
    """Return the labels of a `hate_type`. A `text` without hate may still insult an individual."""
    if hate_type == "none":
        may_insult = has_swear_word(text) or _INSULTING_WORD.search(text)
        return {"hate": 0.0} | ({} if may_insult else {"offense_at_most": 0.8})
    return {
        "offense_at_least": _HATE_TYPE_MIN_RATINGS[hate_type],
        "hate": 1.0,
        "threat": float(hate_type.startswith("threatening")),
    }


def _has_strong_language(text: str) -> bool:
    return has_swear_word(text) or offense.has_profanity(text)


def _interpolate_rating(score: float, curve: Mapping[float, float]) -> float:
    return round(float(np.interp(score, list(curve), list(curve.values()))), 2)
