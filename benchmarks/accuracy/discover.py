"""Quality of the topics and claims that `discover` lists."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from random import Random

import pandas as pd

from spacy_stance.analysis import discover
from spacy_stance.datasets.sources import CONSULTATION_SOURCE, read_texts
from spacy_stance.datasets.stance_benchmarks import Split, read_argq, read_sem16, read_ukp
from spacy_stance.discovery.claims import rank_claims
from spacy_stance.discovery.corpus import Corpus
from spacy_stance.discovery.retrieval import ClaimIndex
from spacy_stance.jobs.model import load_model
from spacy_stance.records import AGAINST, FAVOR
from spacy_stance.text.language import ENGLISH
from spacy_stance.workflows import METRICS_DIR, RAW_DIR, create_app, results, run_app

MODEL = "fast"
SEED = 0
TOP_TOPICS = 20
TOP_CLAIMS = 15
TEST_CONVERSATIONS = ("bg2050-volunteers", "ssis.land-bank-farmland.2rumnecbeh.2021-08-01")
"""Polis conversations that no setting of claim discovery was chosen on."""
TARGET_SYNONYMS = {
    "climate change is a real concern": ["climate change", "global warming"],
    "feminist movement": ["feminism"],
    "legalization of abortion": ["abortion"],
    "death penalty": ["capital punishment"],
    "marijuana legalization": ["legalization of marijuana", "marijuana"],
    "nuclear energy": ["nuclear power"],
}
"""A hidden target is found only if a row's `target` is its name or one of these, in any case.

The `wordings` column is ignored. A substring, a narrower phrase or an antonym is no match.
"""


app = create_app()


@app.command("topics")
def evaluate_topics(raw: Path = RAW_DIR) -> None:
    """Find the hidden targets of SEM16's and UKP's test texts, and list Bowling Green's topics."""
    datasets = {"SEM16": read_sem16(raw, "test", "trump"), "UKP": read_ukp(raw, "test")}
    frames = {name: _discover_targets(row.text for row in rows) for name, rows in datasets.items()}
    matches = {
        f"{name}: {target}": _match_target(target, frames[name]["target"])
        for name, rows in datasets.items()
        for target in sorted({row.target for row in rows})
    }
    matches["total"] = {"found": sum("rank" in row for row in matches.values())}
    path = METRICS_DIR / "accuracy/discover-targets.json"
    results.write_table(matches, path, stance_models=[MODEL])

    frames["Polis"] = _discover_targets(read_texts(raw, CONSULTATION_SOURCE))
    table: dict[str, dict[str, results.Cell]] = defaultdict(dict)
    for name, frame in frames.items():
        for rank, topic in enumerate(frame.to_dict("records"), 1):
            table[str(rank)] |= {
                f"{name} topic": topic["target"],
                f"{name} favor": topic["favor"],
                f"{name} against": topic["against"],
            }
    results.write_table(table, METRICS_DIR / "accuracy/discover-topics.json", stance_models=[MODEL])


@app.command("polis")
def write_polis_claims(
    output: Path, conversation: list[str] | None = None, model: str = MODEL, raw: Path = RAW_DIR
) -> None:
    """Write the top claims of Polis conversations, with their quotes, as Markdown for review."""
    lines = []
    for name in conversation or TEST_CONVERSATIONS:
        texts = read_texts(raw, replace(CONSULTATION_SOURCE, files=f"polis/{name}/comments.csv"))
        claims = _discover_targets(texts, model, claims=True)
        lines += [f"# {name} ({len(texts):,} statements)", ""]
        for rank, claim in enumerate(claims.to_dict("records"), 1):
            lines.append(f"{rank}. **{claim['target']}** (+{claim['favor']} −{claim['against']})")
            quotes = {FAVOR: claim["example_favor"], AGAINST: claim["example_against"]}
            lines += [f"    - {side}: {quote}" for side, quote in quotes.items() if quote]
        lines.append("")
    output.write_text("\n".join(lines), encoding="utf-8")


@app.command("argq")
def evaluate_claims(
    split: Split = "test",
    max_texts: int = 10_000,
    top: int = 50,
    model: str = MODEL,
    raw: Path = RAW_DIR,
    output: Path = METRICS_DIR / "accuracy/discover-claims.json",
) -> None:
    """Score the arguments that are counted for each claim, with ArgQ's topics and sides hidden.

    A claim has the most frequent topic and side of the arguments that it was extracted from. An
    argument in favor is correct if it shares both, and one against if it shares only the topic.
    """
    rows = list({row.text: row for row in read_argq(raw, split)}.values())
    Random(SEED).shuffle(rows)
    rows = rows[:max_texts]
    corpus = Corpus([row.text for row in rows], [ENGLISH] * len(rows), warnings=[])
    index = ClaimIndex(corpus.texts, corpus.languages)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    counted_indices: dict[str, set[int]] = defaultdict(set)
    topics = set()
    for claim in rank_claims(corpus, index, load_model(model).detector, top):
        sources = Counter((rows[i].target, rows[i].label) for i in claim.source_indices)
        [((topic, label), _)] = sources.most_common(1)
        topics.add(topic)
        for side, scores in claim.groups.scores.items():
            for name in (side, "all"):
                counted_indices[name].update(scores)
                outcomes[name] += [
                    rows[i].target == topic and (rows[i].label == label) == (side == FAVOR)
                    for i in scores
                ]
    table = {
        name: {
            "pairs counted": len(outcomes[name]),
            "precision": sum(outcomes[name]) / max(len(outcomes[name]), 1),
            "fraction of arguments": len(counted_indices[name]) / len(rows),
        }
        for name in (FAVOR, AGAINST, "all")
    }
    topic_count = len({row.target for row in rows})
    print(f"{len(rows):,} arguments. {len(topics)} of {topic_count} topics have a claim.")
    results.write_table(table, output, stance_models=[model], seeds=[SEED])


def _discover_targets(
    texts: Iterable[str], model: str = MODEL, claims: bool = False
) -> pd.DataFrame:
    top = TOP_CLAIMS if claims else TOP_TOPICS
    frame = discover(pd.DataFrame({"text": list(texts)}), claims=claims, model=model, top=top)
    assert isinstance(frame, pd.DataFrame)
    return frame


def _match_target(hidden_target: str, topics: Iterable[str]) -> dict[str, str | int]:
    names = [hidden_target.lower(), *TARGET_SYNONYMS.get(hidden_target.lower(), [])]
    for rank, topic in enumerate(topics, 1):
        if topic.lower() in names:
            return {"found": 1, "topic": topic, "rank": rank}
    return {"found": 0}


if __name__ == "__main__":
    run_app(app)
