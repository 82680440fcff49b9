"""The Python API of the CLI commands, and its result types."""

from spacy_stance.analysis.adaptation import Adaptation, adapt
from spacy_stance.analysis.coders import agreement
from spacy_stance.analysis.discovery import discover
from spacy_stance.analysis.evaluation import evaluate
from spacy_stance.analysis.piloting import Pilot, TargetPilot, pilot
from spacy_stance.analysis.prediction import predict, rate
from spacy_stance.analysis.rater_evaluation import CategoryEvaluation, RaterEvaluation
from spacy_stance.analysis.sampling import sample
from spacy_stance.analysis.scoring import CalibrationBin, Evaluation, Misclassification, Scores
from spacy_stance.analysis.study import Comparison, compare
from spacy_stance.analysis.training import TrainingResult, train
from spacy_stance.annotations.agreement import Agreement
from spacy_stance.discovery.results import Claim, Discovery, Topic
from spacy_stance.estimation.intervals import Interval
from spacy_stance.estimation.thresholds import Threshold
from spacy_stance.jobs.run import Summary

__all__ = [
    "Adaptation",
    "Agreement",
    "CalibrationBin",
    "CategoryEvaluation",
    "Claim",
    "Comparison",
    "Discovery",
    "Evaluation",
    "Interval",
    "Misclassification",
    "Pilot",
    "RaterEvaluation",
    "Scores",
    "Summary",
    "TargetPilot",
    "Threshold",
    "Topic",
    "TrainingResult",
    "adapt",
    "agreement",
    "compare",
    "discover",
    "evaluate",
    "pilot",
    "predict",
    "rate",
    "sample",
    "train",
]
