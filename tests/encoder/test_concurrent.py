"""`ConcurrentEngine`, over a stub encoder that returns each sequence's first token."""

import threading

import pytest
import torch

from spacy_stance.encoder.engines import concurrent
from spacy_stance.encoder.engines.concurrent import ConcurrentEngine
from spacy_stance.text.sequences import EncodedSequence

SEQUENCES = [EncodedSequence([n] * (90 - n), [], [], [], [0]) for n in range(70)]


class StubEncoder:
    """Blocks its first batch until a later one has started, which reorders early-exit calls."""

    device = torch.device("cpu")

    def __init__(self, failing_id=None):
        self.failing_id = failing_id
        self.thread_counts = set()
        self.later_batch_started = threading.Event()

    def __call__(self, sequences, cache, early_exit):
        self.thread_counts.add(torch.get_num_threads())
        ids = torch.tensor([sequence.input_ids[0] for sequence in sequences])
        if SEQUENCES[-1] in sequences:
            assert self.later_batch_started.wait(timeout=60)
        self.later_batch_started.set()
        if self.failing_id in ids.tolist():
            raise ZeroDivisionError
        return ids[early_exit(1, ids, [*range(len(ids))])] if early_exit else ids


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(concurrent, "THREAD_BATCH_TOKENS", 100)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(thread_count)


def test_encode_batches_passes_input_indices_to_early_exit():
    ids_by_index = {}

    def select_even_ids(depth, ids, indices):
        ids_by_index.update(zip(indices, ids.tolist(), strict=True))
        return (ids % 2 == 0).tolist()

    batches = list(
        ConcurrentEngine(StubEncoder(), "int8").encode_batches(SEQUENCES, select_even_ids)
    )
    assert ids_by_index == {index: index for index in range(70)}
    for indices, ids in batches:
        assert ids.tolist() == [index for index in indices if index % 2 == 0]


def test_encode_batches_limits_only_worker_threads():
    encoder = StubEncoder()
    list(ConcurrentEngine(encoder, "int8").encode_batches(SEQUENCES))
    assert encoder.thread_counts == {1}
    assert torch.get_num_threads() == 2


def test_encode_batches_uses_all_threads_for_single_batch():
    encoder = StubEncoder()
    list(ConcurrentEngine(encoder, "int8").encode_batches(SEQUENCES[:1]))
    assert encoder.thread_counts == {2}


def test_encode_batches_propagates_error_raised_before_early_exit():
    engine = ConcurrentEngine(StubEncoder(failing_id=69), "int8")
    with pytest.raises(ZeroDivisionError):
        list(engine.encode_batches(SEQUENCES, lambda depth, ids, indices: [True] * len(ids)))
