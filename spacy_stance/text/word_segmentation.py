"""Word segmentation of a string without spaces, by dynamic programming."""

from collections.abc import Callable


def segment_words(letters: str, cost: Callable[[str], float], max_word_length: int) -> list[str]:
    """Return the segmentation with the minimum total cost.

    Args:
        letters: The string to segment.
        cost: Returns the cost of one candidate word.
        max_word_length: The maximum number of characters in a word.
    """
    min_costs = [0.0]
    word_starts = [0]
    for end in range(1, len(letters) + 1):
        min_cost, start = min(
            (min_costs[start] + cost(letters[start:end]), start)
            for start in range(max(0, end - max_word_length), end)
        )
        min_costs.append(min_cost)
        word_starts.append(start)
    words = []
    end = len(letters)
    while end:
        words.append(letters[word_starts[end] : end])
        end = word_starts[end]
    return words[::-1]
