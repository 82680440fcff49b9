"""Write the tables under `metrics/` into the docs, and plot accuracy against speed.

A page marks a table with `<!-- NAME -->` and `<!-- end -->`. NAME is the path of a metrics file,
which is shown whole, or `table/` and a key of `DERIVED_TABLES`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from spacy_stance.workflows import METRICS_DIR, results
from spacy_stance.workflows.results import Table

PLOT_PATH = Path("docs/images/accuracy-speed.png")
MARKED_TABLE = re.compile(
    r"(?P<start><!-- (?P<source>metrics|table)/(?P<name>\S+) -->\n).*?(?P<end><!-- end -->)",
    re.DOTALL,
)


def read_cells(name: str, rows: Sequence[str] = (), columns: Sequence[str] = ()) -> Table:
    """Return part of a metrics file's table.

    Args:
        name: The file's path under `METRICS_DIR`, without its extension.
        rows: The names of the rows to return. By default all rows are returned.
        columns: The names of the columns to return. By default all columns are returned.

    Raises:
        KeyError: The table lacks one of `rows` or `columns`.
    """
    table = results.read_table(METRICS_DIR / f"{name}.json")
    if missing_columns := set(columns).difference(*table.values()):
        raise KeyError(f"'{name}' lacks the columns {sorted(missing_columns)}.")
    return {
        row: {column: table[row].get(column) for column in columns or table[row]}
        for row in rows or table
    }


def concatenate_cells(
    names: Mapping[str, str], rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> Table:
    """Return the same part of several metrics files, as one table.

    Args:
        names: Each file's `name` for `read_cells`, by the format string that labels its rows.
        rows: The names of the rows to return from each file.
        columns: The names of the columns to return.
    """
    return {
        label_format.format(row): cells
        for label_format, name in names.items()
        for row, cells in read_cells(name, rows, columns).items()
    }


def summarize_accuracy() -> Table:
    """Return the README's table of macro-F1 by system and test set."""
    dataset_labels = {"UKP": "UKP", "election 2020": "2020 election", "health": "Health questions"}
    table = {}
    for label, system, vast_system in [
        ("The default", "auto", "base"),
        ('`"fast"`', "fast", "fast"),
        ("The baseline", "baseline", "baseline"),
    ]:
        scores = read_cells(f"accuracy/held-out-{system}")
        vast_scores = read_cells(f"accuracy/vast-zero-shot-{vast_system}")["all"]
        table[label] = {"VAST zero-shot": vast_scores["macro-F1"]} | {
            column: scores[dataset]["macro-F1"] if dataset in scores else "not run"
            for dataset, column in dataset_labels.items()
        }
    return table


def summarize_speed() -> Table:
    """Return the README's table of throughput on tweets, by system and target count."""
    rates = read_cells("speed/on-topic")
    systems = {"The default": "base", '`"fast"`': "fast", "The baseline": "pipeline"}
    return {
        label: {
            "One target": rates["64 tweets × 1"][f"{system}, pairs/s"],
            "Ten targets": rates["64 tweets × 10"][f"{system}, pairs/s"],
        }
        for label, system in systems.items()
    }


DERIVED_TABLES: dict[str, Callable[[], Table]] = {
    "accuracy-summary": summarize_accuracy,
    "speed-summary": summarize_speed,
    "held-out": lambda: concatenate_cells(
        {f"{name}, {{}}": f"accuracy/held-out-{name}" for name in ("auto", "fast", "baseline")},
        columns=["rows", "macro-F1", "calibration error"],
    ),
    "vast-zero-shot": lambda: concatenate_cells(
        {
            f"{name}, {{}}": f"accuracy/vast-zero-shot-{name}"
            for name in ("base", "fast", "baseline")
        },
        rows=["all", "target in no training source"],
        columns=["rows", "macro-F1"],
    ),
    "languages": lambda: read_cells(
        "accuracy/held-out-languages", columns=["rows", "macro-F1", "calibration error"]
    ),
    "abstention": lambda: read_cells(
        "accuracy/abstention",
        rows=["score ≥ 0.0", "score ≥ 0.7", "score ≥ 0.9"],
        columns=["UKP coverage, %", "UKP accuracy, %"],
    ),
    "behavior": lambda: concatenate_cells(
        {"main suite": "accuracy/behavior", "everyday suite": "accuracy/behavior-everyday"}, ["all"]
    ),
    "unrelated": lambda: read_cells(
        "accuracy/unrelated",
        columns=[
            "false stances on comments, %",
            "false stances on documents, %",
            "relevance AUROC",
        ],
    ),
    "fine-tuning": lambda: read_cells(
        "accuracy/train",
        rows=["400 rows, mean", "50 rows, mean"],
        columns=["gain, points", "gain of `adapt`, points", "change on other targets, points"],
    ),
    "hahackathon": lambda: concatenate_cells(
        {"base": "accuracy/humor-0", "fast": "accuracy/humor-fast-0"},
        columns=["F1", "rating RMSE", "offense RMSE", "controversy AUROC"],
    ),
    "moderation": lambda: concatenate_cells(
        {
            "base, {}": "accuracy/humor-0-offense",
            "fast, {}": "accuracy/humor-fast-0-offense",
            "toxic-bert, {}": "accuracy/offense-baseline",
        }
    ),
    "categories": lambda: read_cells("accuracy/humor-0-categories"),
    "offense-languages": lambda: concatenate_cells(
        {
            "base, {}": "accuracy/humor-0-languages",
            "multilingual, {}": "accuracy/humor-multilingual-0-languages",
        }
    ),
    "offense-thresholds": lambda: read_cells(
        "accuracy/humor-0-thresholds",
        rows=[f"`offense` ≥ {threshold} to find rated ≥ 1" for threshold in (0.5, 1, 2)],
        columns=["precision", "recall"],
    ),
    "moderation-suite": lambda: concatenate_cells(
        {"base, {}": "accuracy/humor-0-suite", "fast, {}": "accuracy/humor-fast-0-suite"},
        rows=["all offensive", "all harmless"],
        columns=["texts", "flagged"],
    ),
    "intervals": lambda: read_cells(
        "accuracy/intervals",
        rows=[
            "400 labels",
            "100 labels",
            "5% take a side, stratified",
            "200 labels, extended by 200",
            "survey weights",
            "300 authors",
        ],
        columns=[
            "prevalence coverage, %",
            "group difference coverage, %",
            "prevalence width, points",
        ],
    ),
    "on-topic": lambda: read_cells(
        "speed/on-topic",
        columns=[f"{system}, pairs/s" for system in ("base", "fast", "pipeline", "ONNX int8")],
    ),
    "commands": lambda: read_cells(
        "speed/commands", columns=["small, s", "large, s", "large, peak GB"]
    ),
    "startup": lambda: read_cells("speed/startup", columns=["first run, s", "later run, s"]),
    "vast": lambda: concatenate_cells(
        {
            "our recipe, {}": "accuracy/vast-0",
            "the paper's recipe, {}": "papers/vast-paper-0-epochs-2",
        },
        rows=["zero-shot", "few-shot"],
        columns=["macro-F1", "against", "favor", "neutral"],
    ),
    "sem16": lambda: read_cells("papers/sem16-ours-seeds-1", columns=["paper", "test F1"]),
    "wtwt": lambda: read_cells("papers/wtwt-ours-seeds-1", columns=["paper", "test F1"]),
    "sem16-cross": lambda: {
        fold: {
            "paper": cells["paper"],
            "our recipe": cells["test F1"],
            "the paper's recipe": read_cells("papers/sem16-cross-paper-seeds-1")[fold]["test F1"],
        }
        for fold, cells in read_cells("papers/sem16-cross-ours-seeds-1").items()
    },
    "ablations": lambda: read_cells(
        "papers/ablate-deberta-v3-xsmall-zeroshot-v1.1-all-33-seeds-3",
        rows=[
            "whole",
            "no stance contrast",
            "no graph contrast",
            "contrast on hidden vectors",
            "one mean prototype",
            "no edge contrast",
            "no JointCL parts",
            "the paper's stance contrast",
        ],
        columns=["test F1", "test SD"],
    ),
    "humor-variants": lambda: read_cells(
        "papers/humor-variants-0-epochs-10-test",
        columns=[
            f"{source}{metric}"
            for metric in ("F1", "rating RMSE", "offense RMSE")
            for source in ("", "paper ")
        ],
    ),
    "humor-ablations": lambda: read_cells(
        "papers/humor-ablate-seeds-3", columns=["F1", "F1 SD", "offense RMSE"]
    ),
    "humor-listener": lambda: read_cells(
        "papers/humor-listener", columns=["F1", "rating RMSE", "offense RMSE"]
    ),
}
"""The tables that show part of a metrics file, or combine several files."""


def render_marked_table(match: re.Match[str]) -> str:
    """Return a `MARKED_TABLE` match with the current table between the markers."""
    if match["source"] == "table":
        table = DERIVED_TABLES[match["name"]]()
    else:
        table = results.read_table(METRICS_DIR / match["name"])
    return match["start"] + results.format_markdown(table) + match["end"]


def plot_accuracy_against_speed() -> None:
    """Write `PLOT_PATH`: macro-F1 on UKP against the throughput on tweets."""
    accuracy = summarize_accuracy()
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for system, cells in summarize_speed().items():
        f1, rates = accuracy[system]["UKP"], list(cells.values())
        [line] = axes.plot(rates, [f1, f1], marker="o", markevery=[1])
        axes.plot(rates[0], f1, marker="o", color=line.get_color(), markerfacecolor="white")
        axes.annotate(system.strip("`"), (rates[1], f1), xytext=(8, -3), textcoords="offset points")
    axes.set(xscale="log", xlabel="pairs/s on tweets (○ 1 target, ● 10 targets)")
    axes.set(ylabel="macro-F1 on UKP (held out)")
    axes.margins(0.15)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PLOT_PATH, dpi=120)


def main() -> None:
    """Update every marked table, and the plot."""
    for page in [Path("README.md"), *Path("docs").rglob("*.md")]:
        text = MARKED_TABLE.sub(render_marked_table, page.read_text(encoding="utf-8"))
        page.write_text(text, encoding="utf-8", newline="\n")
    plot_accuracy_against_speed()


if __name__ == "__main__":
    main()
