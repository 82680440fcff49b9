"""Dynamic batching: combine the texts of concurrent requests into batches.

Small and large requests have separate queues, each with its own thread. A long document, which
cannot be split across batches, therefore neither delays short posts nor exhausts their capacity.
Only `_predict_batch` runs on those threads. All other code runs on the event loop, without locks.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from spacy_stance.service.endpoints import Result
from spacy_stance.service.monitoring import ServiceMetrics
from spacy_stance.service.schemas import estimate_window_count
from spacy_stance.text.queries import Query

type PredictFunction = Callable[[Sequence[Query]], Sequence[Result]]
"""Returns a result for each query, in order."""

BATCH_CHARS = 8_000
"""The target size of a batch: about the 2,048 tokens of one forward pass on a CPU."""
MAX_QUEUED_CHARS = 100_000_000
"""The maximum total size of a queue, independent of its request count. It bounds memory use."""
BATCH_WAIT_SECONDS = 0.002
MAX_BATCH_WAITS = 10
_SPECIAL_TOKEN_CHARS = 16
"""The size, in characters, of the special tokens around each text and target."""


class QueueFullError(Exception):
    """A request queue is at its capacity."""


def estimate_query_size(query: Query) -> int:
    """Return the approximate number of characters that the model encodes for `query`."""
    per_passage_chars = len(query.context or "") + sum(
        len(target) + _SPECIAL_TOKEN_CHARS for target in query.targets
    )
    return (
        _SPECIAL_TOKEN_CHARS
        + len(query.text)
        + estimate_window_count(query.text) * per_passage_chars
    )


class QueuedRequest:
    """One request's queries. Its `future` receives their results, or an exception.

    Args:
        predict: The function that computes the results.
        queries: The request's queries.
    """

    def __init__(self, predict: PredictFunction, queries: Sequence[Query]) -> None:
        self.predict = predict
        self.queries = queries
        self.sizes = [estimate_query_size(query) for query in queries]
        self.size = sum(self.sizes)
        self.pending_indices = deque(sorted(range(len(queries)), key=self.sizes.__getitem__))
        """The indices of the pending queries, sorted by size to minimize padding."""
        self.results: dict[int, Result] = {}
        self.future: asyncio.Future[list[Result]] = asyncio.get_running_loop().create_future()

    def record_outcome(self, outcome: dict[int, Result] | Exception) -> None:
        """Store `outcome`: a mapping from query index to result, or an exception."""
        if self.future.done():  # The client disconnected, or an earlier batch failed.
            return
        if isinstance(outcome, Exception):
            self.future.set_exception(outcome)
            return
        self.results |= outcome
        if len(self.results) == len(self.queries):
            self.future.set_result([self.results[index] for index in range(len(self.queries))])


type Batch = dict[QueuedRequest, list[int]]
"""For each request, the indices of its queries that are in the batch."""


class RequestQueue:
    """A bounded queue that fills each batch round-robin, one query per request at a time.

    Args:
        name: The queue's label in the metrics and in its thread's name.
        capacity: The maximum number of unfinished requests.
        metrics: The service's metrics.
    """

    def __init__(self, name: str, capacity: int, metrics: ServiceMetrics) -> None:
        self._capacity = capacity
        self._metrics = metrics
        self._requests: set[QueuedRequest] = set()
        self._round_robin: deque[QueuedRequest] = deque()
        self._executor = ThreadPoolExecutor(1, f"{name} requests")
        self._worker: asyncio.Task[None] | None = None
        metrics.queued.labels(name).set_function(lambda: len(self._requests))

    def enqueue(self, request: QueuedRequest) -> None:
        """Add `request`, or raise `QueueFullError`. Cancelling its `future` removes it."""
        queued_chars = sum(other.size for other in self._requests)
        if len(self._requests) >= self._capacity or queued_chars >= MAX_QUEUED_CHARS:
            raise QueueFullError
        self._requests.add(request)
        self._round_robin.append(request)
        request.future.add_done_callback(lambda _: self._remove_request(request))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._run_worker())

    def _remove_request(self, request: QueuedRequest) -> None:
        self._requests.remove(request)
        if request in self._round_robin:
            self._round_robin.remove(request)

    async def _run_worker(self) -> None:
        loop = asyncio.get_running_loop()
        while self._round_robin:
            await self._wait_for_requests()
            for predict, batch in self._dequeue_batches().items():
                self._metrics.batch_texts.observe(sum(map(len, batch.values())))
                outcomes = await loop.run_in_executor(
                    self._executor, _predict_batch, predict, batch
                )
                for request, outcome in outcomes.items():
                    request.record_outcome(outcome)

    async def _wait_for_requests(self) -> None:
        """Sleep for `BATCH_WAIT_SECONDS`, and repeat while new requests arrive."""
        for _ in range(MAX_BATCH_WAITS):
            previous_count = len(self._round_robin)
            await asyncio.sleep(BATCH_WAIT_SECONDS)
            if len(self._round_robin) <= previous_count:
                return

    def _dequeue_batches(self) -> dict[PredictFunction, Batch]:
        batches: dict[PredictFunction, Batch] = defaultdict(dict)
        size = 0
        while self._round_robin and size < BATCH_CHARS:
            request = self._round_robin.popleft()
            index = request.pending_indices.popleft()
            batches[request.predict].setdefault(request, []).append(index)
            size += request.sizes[index]
            if request.pending_indices:
                self._round_robin.append(request)
        return batches


class Batcher:
    """Routes each request to the small or the large queue, by its size.

    Args:
        capacity: The maximum number of unfinished requests in each queue.
        metrics: The service's metrics.
    """

    def __init__(self, capacity: int, metrics: ServiceMetrics) -> None:
        self._small_queue = RequestQueue("small", capacity, metrics)
        self._large_queue = RequestQueue("large", capacity, metrics)

    def submit(
        self, predict: PredictFunction, queries: Sequence[Query]
    ) -> asyncio.Future[list[Result]]:
        """Enqueue a request and return its future. Cancelling the future drops the request.

        Args:
            predict: The function that computes the results.
            queries: The request's queries.

        Raises:
            QueueFullError: The queue for the request's size is full.
        """
        request = QueuedRequest(predict, queries)
        if not queries:
            request.record_outcome({})
        elif request.size <= BATCH_CHARS:
            self._small_queue.enqueue(request)
        else:
            self._large_queue.enqueue(request)
        return request.future


def _predict_batch(
    predict: PredictFunction, batch: Batch
) -> dict[QueuedRequest, dict[int, Result] | Exception]:
    """Run `predict` on `batch`. On error, retry each request separately to isolate the failure."""
    try:
        results = iter(
            predict(
                [request.queries[index] for request, indices in batch.items() for index in indices]
            )
        )
        return {
            request: {index: next(results) for index in indices}
            for request, indices in batch.items()
        }
    except Exception as error:
        if len(batch) == 1:
            return dict.fromkeys(batch, error)
    return {
        request: _predict_batch(predict, {request: indices})[request]
        for request, indices in batch.items()
    }
