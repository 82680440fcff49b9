"""Convert a corpus to prediction requests, and predict the store's pending requests."""

from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache

from spacy_stance.errors import InputError
from spacy_stance.jobs.cluster import ClusterConfig, predict_requests_on_ray
from spacy_stance.jobs.corpus import Corpus
from spacy_stance.jobs.model import FIRST_CHUNK_SIZE
from spacy_stance.jobs.predictor import PredictionRequest, Predictor
from spacy_stance.jobs.progress import ProgressCallback
from spacy_stance.jobs.progress_store import ProgressStore
from spacy_stance.tables.table import make_row_error
from spacy_stance.text.chunks import iter_chunks


def iterate_requests(corpus: Corpus, predictor: Predictor) -> Iterator[PredictionRequest]:
    """Yield a request for each row that has a text and a target.

    Args:
        corpus: The input rows.
        predictor: Validates the targets and contexts.

    Raises:
        InputError: A target or context that applies to every row is invalid.
        DataError: A row's target or context is invalid, or the input file has changed.
    """
    check_target = lru_cache(maxsize=20_000)(predictor.check_target)
    check_context = lru_cache(maxsize=10_000)(predictor.check_context)
    for target in corpus.targets:
        check_target(target)
    check_context(corpus.contexts.default)
    for row, text, row_targets, context in corpus.iterate_posts():
        targets = list(filter(None, row_targets))
        try:
            if corpus.has_targets:
                for target in targets:
                    check_target(target)
            check_context(context)
        except InputError as error:
            raise make_row_error(corpus.table.path, row.number, str(error)) from error
        if text and targets:
            yield PredictionRequest(row.number, text, targets, context)
    corpus.verify_checksum()


def predict_pending_requests(
    store: ProgressStore,
    predictor: Predictor,
    cluster: ClusterConfig | None,
    progress: ProgressCallback,
) -> None:
    """Predict the pending requests, and commit each chunk of results as it arrives.

    Args:
        store: Holds the requests, and receives the results.
        predictor: The model.
        cluster: The Ray options, or None to predict in this process.
        progress: Called once at the start, and after each chunk.
    """
    from spacy_stance.jobs.download import download_required_models  # It imports torch.

    completed, total = store.get_progress_counts()
    if completed < total:
        download_required_models(predictor, store.iterate_pending_requests)
    progress(completed, total)
    requests = store.iterate_pending_requests()
    if cluster and completed < total:
        result_chunks = predict_requests_on_ray(requests, predictor, cluster)
    else:
        chunks = iter_chunks(requests, initial_size=FIRST_CHUNK_SIZE)
        result_chunks = (predictor.predict(chunk) for chunk in chunks)
    with closing(result_chunks):
        for results in result_chunks:
            completed += store.save_predictions(results)
            progress(completed, total)
