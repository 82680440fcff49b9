import spacy
from spacy.training import Example

from spacy_stance import StanceRow
from spacy_stance.training.batching import batch_by_tokens
from spacy_stance.training.corpus import group_gold_stances, make_stance_docs


def test_batch_by_tokens_counts_each_chinese_character_as_a_word():
    nlp = spacy.blank("en")
    rows = [StanceRow(f"{number} {'茶' * 45}", "tea", "favor") for number in range(8)]
    examples = [
        Example(nlp.make_doc(doc.text), doc) for doc in make_stance_docs(group_gold_stances(rows))
    ]
    assert [len(batch) for batch in batch_by_tokens(examples, tokens=100)] == [2] * 4
