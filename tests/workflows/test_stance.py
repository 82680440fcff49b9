"""The stance benchmark workflows, from raw files to metrics, on a tiny encoder."""

import csv
import hashlib
import io
import os
import shutil
import subprocess
import sys
import zipfile
from statistics import mean, stdev

import pytest
import srsly

from spacy_stance.datasets.stance_benchmarks import MERGERS, SEM16_FILES
from spacy_stance.errors import InputError
from spacy_stance.workflows import PAPER_METRICS_DIR, ablation, cross_target, figures, results
from spacy_stance.workflows.experiments import RunResult, run_experiments, summarize_stance_runs


def format_csv(header, records):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([header, *records])
    return buffer.getvalue()


def read_single_table():
    [path] = PAPER_METRICS_DIR.glob("*.json")
    return results.read_table(path)


@pytest.fixture
def raw_directory(rows, tmp_path):
    """A directory with the `rows` fixture in the format of VAST's files."""
    (directory := tmp_path / "data/vast").mkdir(parents=True)
    codes = {"against": (0, "AGAINST"), "favor": (1, "FAVOR"), "neutral": (2, "NONE")}
    records = []
    for row in rows:
        topic, type_index = ("Tea", 4) if row.label == "neutral" else (row.target.title(), 1)
        is_seen = int("today" in row.text)
        records.append([row.text, row.target, topic, codes[row.label][0], type_index, is_seen])
    content = format_csv(["post", "topic_str", "new_topic", "label", "type_idx", "seen?"], records)
    (directory / "vast_test.csv").write_text(content)
    with zipfile.ZipFile(directory / "vast_train.zip", "w") as archive:
        archive.writestr("vast_train.csv", content)
    dev_records = [[row.text, row.target, codes[row.label][1], 0] for row in rows]
    (directory / "raw_val_all_onecol.csv").write_text(
        format_csv(["Tweet", "Target 1", "Stance 1", "seen?"], dev_records)
    )
    return directory.parent


@pytest.fixture
def project(root, raw_directory, tmp_path, monkeypatch):
    shutil.copytree(root / "configs", tmp_path / "configs")
    shutil.copytree(raw_directory, tmp_path / "assets/raw")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_train_vast_and_package_build_wheel_with_scores(root, raw_directory, tiny_config, tmp_path):
    def run_workflow(name):
        command = [sys.executable, "-m", "spacy", "project", "run", name]
        environment = os.environ | {"SPACY_STANCE_DATA": str(raw_directory)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    project = srsly.read_yaml(root / "project.yml")
    srsly.write_yaml(tmp_path / "project.yml", project)
    for path in ("assets/sources.tsv", "docs/cards/vast.md"):
        (tmp_path / path).parent.mkdir(parents=True)
        shutil.copy(root / path, tmp_path / path)
    process = run_workflow("train-vast")
    assert process.returncode and "wrong checksum" in process.stderr

    for asset in project["assets"]:
        if (path := raw_directory / asset["dest"].removeprefix("assets/raw/")).exists():
            asset["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    # Appending the step avoids a third `spacy project run` process.
    project["workflows"]["train-vast"].append("package")
    srsly.write_yaml(tmp_path / "project.yml", project)
    (tmp_path / "configs").mkdir()
    corpora = {f"paths.{split}": f"corpus/vast/{split}.spacy" for split in ("train", "dev")}
    tiny_config(**corpora).to_disk(tmp_path / "configs/vast.cfg", interpolate=False)
    process = run_workflow("train-vast")
    assert process.returncode == 0, process.stdout + process.stderr
    table = results.read_table(tmp_path / "metrics/accuracy/vast-0.json")
    row_counts = {name: scores["rows"] for name, scores in table.items()}
    assert row_counts == {"zero-shot": 12, "few-shot": 12, "all": 24}
    [wheel] = (tmp_path / "packages").glob("en_vast-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        [metadata_path] = (name for name in archive.namelist() if name.endswith("METADATA"))
        metadata = archive.read(metadata_path).decode()
    assert "Requires-Dist: spacy-stance" in metadata.replace("_", "-") and "zero-shot" in metadata


def test_cross_target_trains_each_wtwt_fold_once(project, backbone, capsys):
    (directory := project / "assets/raw/wtwt").mkdir()
    for code in MERGERS:
        records = (f"we love\ntea {code} {index}\n{code}\n{index % 4 - 1}\n" for index in range(8))
        (directory / f"{code.lower()}.raw").write_text("".join(records))
    for _ in range(2):
        cross_target.main("wtwt", encoder=str(backbone))
    assert capsys.readouterr().out.count("already trained") == 4
    assert list(read_single_table()) == [*MERGERS.values(), "mean"]


@pytest.fixture
def sem16_files(project):
    (directory := project / "assets/raw/sem16").mkdir()
    for split, file_name in SEM16_FILES.items():
        lines = (
            f"{target}\twe {label} {split} {index} #SemST\t{label}\n"
            for index, target in enumerate(cross_target.SEM16_TARGETS)
            for label in ("FAVOR", "AGAINST", "NONE")
        )
        (directory / file_name).write_text("Target\tTweet\tStance\n" + "".join(lines))


@pytest.mark.usefixtures("sem16_files")
@pytest.mark.parametrize(
    ("benchmark", "recipe", "workers"), [("sem16", "ours", 1), ("sem16-cross", "paper", 2)]
)
def test_cross_target_averages_sem16_f1_over_favor_and_against(
    project, backbone, benchmark, recipe, workers
):
    cross_target.main(benchmark, recipe, str(backbone), workers=workers)
    table = read_single_table()
    assert list(table) == [*cross_target.PUBLISHED_F1[benchmark], "mean"]
    runs = [srsly.read_json(path) for path in project.glob("training/*/*/0/model-best/test.json")]
    assert [run["rows"] for run in runs] == [12] * (len(table) - 1)
    expected = mean(run[label] for run in runs for label in ("favor", "against"))
    assert table["mean"]["test F1"] == pytest.approx(expected)


@pytest.mark.usefixtures("sem16_files")
def test_cross_target_selects_on_test_rows_and_names_the_metrics_file_so(
    project, backbone, monkeypatch
):
    fold_name = next(iter(cross_target.PUBLISHED_F1["sem16-cross"]))
    monkeypatch.setitem(cross_target.PUBLISHED_F1, "sem16-cross", {fold_name: 0.0})
    cross_target.main("sem16-cross", "authors", str(backbone), select_on="test")
    [path] = PAPER_METRICS_DIR.glob("*-authors-*-selected-on-test-*.json")
    [scores_path] = project.glob("training/*/*/0/model-best/test.json")
    expected = srsly.read_json(scores_path)["macro-F1"]
    assert results.read_table(path)[fold_name]["dev F1"] == pytest.approx(expected)


def test_ablate_jointcl_scores_every_variant_and_plots_k_curve(project, backbone, monkeypatch):
    saved = {}
    monkeypatch.setattr(
        figures.Figure, "savefig", lambda figure, path, dpi: saved.update({path: figure})
    )
    ablation.ablate_jointcl(str(backbone), seeds=1)
    table = read_single_table()
    assert list(table) == list(ablation.JOINTCL_VARIANTS)
    [(path, figure)] = saved.items()
    assert path.with_suffix(".json").exists()
    curve_axes, *scatter_axes = figure.axes
    titles = {10: "k = 10", 25: "k = 25", 50: "k = 50", 100: "whole", 200: "k = 200"}
    expected = {k: table[title]["test F1"] for k, title in titles.items()}
    assert dict(curve_axes.lines[0].get_xydata().tolist()) == pytest.approx(expected)
    for axes in scatter_axes:
        assert sorted(len(points.get_offsets()) for points in axes.collections) == [6, 6, 12]


def test_compare_graphs_scores_only_dev(project, backbone):
    ablation.compare_graphs(str(backbone), seeds=1)
    table = read_single_table()
    assert list(table) == list(ablation.GRAPH_VARIANTS)
    assert all(list(scores) == ["dev F1", "seconds a seed"] for scores in table.values())


def test_summarize_stance_runs_returns_numeric_mean_and_sd():
    runs = [
        RunResult({"stance_macro_f": 0.5}, {"favor": 60, "against": 40, "neutral": 0}, 10),
        RunResult({"stance_macro_f": 0.7}, {"favor": 80, "against": 80, "neutral": 0}, 20),
    ]
    assert summarize_stance_runs(runs, ["favor", "against"]) == pytest.approx(
        {
            "test F1": 65,
            "test SD": stdev([50, 80]),
            "dev F1": 60,
            "dev SD": stdev([50, 70]),
            "seconds a seed": 15,
        }
    )


@pytest.mark.parametrize("parameter", ["seeds", "workers"])
def test_run_experiments_rejects_count_below_one(parameter):
    with pytest.raises(InputError, match=f"`{parameter}` must be at least 1, got 0"):
        run_experiments({}, **{"seeds": 1, "workers": 1, parameter: 0}, gpu_id=-1)
