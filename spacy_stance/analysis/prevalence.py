"""Corrected shares from arrays, for a simple random sample."""

import numpy as np

from spacy_stance.estimation.prevalence import Estimate, PredictionPoweredEstimator, SurveyDesign


def corrected_shares(scores: np.ndarray, sampled: np.ndarray, gold: np.ndarray) -> Estimate:
    """Return a simple random sample's corrected shares, with their intervals.

    Args:
        scores: (rows, classes) The model's probabilities for every row.
        sampled: (n, classes) The model's probabilities for the labelled rows.
        gold: (n, classes) The one-hot gold labels of the labelled rows.
    """
    # The estimator uses only the sum of the unlabelled rows, so they are aggregated into one row.
    rows = np.vstack([sampled, scores.sum(axis=0) - sampled.sum(axis=0)])
    indices = np.arange(len(rows))
    design = SurveyDesign(
        is_sampled=indices < len(gold),
        is_unknown=np.zeros(len(rows), bool),
        strata=np.zeros(len(rows), int),
        probabilities=np.full(len(rows), len(gold) / len(scores)),
        weights=np.ones(len(rows)),
        clusters=indices,
    )
    return PredictionPoweredEstimator(rows, design).fit(gold).estimate
