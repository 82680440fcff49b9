"""Real processes and a real model: recovery from a killed job or Ray worker."""

import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest

from spacy_stance.analysis import evaluate, predict
from spacy_stance.report import report
from tests.jobs.stub_pipeline import read_csv, write_csv

TARGETS = ["coal", "rain"]
RUN_UNTIL_KILLED = """
import sys
from spacy_stance.analysis import predict

def block_midway(completed, total):
    if completed > total / 4:
        print(completed, flush=True)
        sys.stdin.read()

options = {"about_column": "thread", "model": sys.argv[3], "progress": block_midway}
predict(*sys.argv[1:3], sys.argv[4:], **options)
"""


@pytest.fixture(scope="module")
def posts(tmp_path_factory):
    path = tmp_path_factory.mktemp("posts") / "posts.csv"
    rows = [[i, f"we {('love', 'hate')[i % 2]} coal {i % 1500}"] for i in range(1600)]
    rows = [[i, text, "tea" * (i % 3 == 0)] for i, text in rows]
    write_csv(path, [["id", "text", "thread"], *rows])
    return path


@pytest.fixture(scope="module")
def expected_results(posts, stance_model):
    predict(
        posts, posts.with_name("expected.csv"), TARGETS, about_column="thread", model=stance_model
    )
    return posts.with_name("expected.csv")


def assert_same_rows(path, expected_path):
    """Probabilities may differ in the last digits, as texts are batched differently."""
    for row, expected in zip(read_csv(path), read_csv(expected_path), strict=True):
        for name, cell in expected.items():
            if name.startswith(("p_", "stance_")):
                assert abs(float(row[name]) - float(cell)) < 1e-4
            else:
                assert row[name] == cell


def test_predict_resumes_after_its_process_is_killed(
    posts, stance_model, expected_results, tmp_path
):
    output = tmp_path / "out.csv"
    command = [sys.executable, "-c", RUN_UNTIL_KILLED, posts, output, stance_model, *TARGETS]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        completed = int(process.stdout.readline())
        process.kill()
    assert not output.exists()
    summary = predict(posts, output, TARGETS, about_column="thread", model=stance_model)
    assert (summary.resumed, summary.scored) == (completed, 3000 - completed)
    assert_same_rows(output, expected_results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray.data.context")
def test_local_ray_binds_to_loopback_and_recovers_from_a_killed_worker(
    posts, stance_model, expected_results, tmp_path
):
    killed, addresses, commands = [], set(), []

    def kill_busy_worker(completed, total):
        for child in psutil.Process().children(recursive=True) if completed else ():
            with suppress(psutil.NoSuchProcess):
                commands.append(" ".join(child.cmdline()))
                ends = (end for c in child.net_connections() for end in (c.laddr, c.raddr) if end)
                addresses.update(ip_address(end.ip.removeprefix("::ffff:")) for end in ends)
                if "predict_chunk" in commands[-1] and not killed:
                    child.kill()
                    killed.append(child)

    output = tmp_path / "out.csv"
    options = {"ray": "local", "workers": 2, "progress": kill_busy_worker}
    predict(posts, output, TARGETS, about_column="thread", model=stance_model, **options)
    assert killed
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert not any("dashboard.py" in command for command in commands)
    assert_same_rows(output, expected_results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray.data.context")
def test_local_ray_recovers_from_a_killed_gpu_actor(
    posts, stance_model, expected_results, tmp_path, monkeypatch
):
    """Ray only counts GPUs, so none needs to exist: `auto` then falls back to the CPU."""
    monkeypatch.setattr("spacy_stance.jobs.cluster._count_local_gpus", lambda: 1)
    killed = []

    def kill_actor(completed, total):
        for child in psutil.Process().children(recursive=True) if completed and not killed else ():
            with suppress(psutil.NoSuchProcess):
                if "MapWorker" in " ".join(child.cmdline()):
                    child.kill()
                    killed.append(child)

    output = tmp_path / "out.csv"
    options = {"ray": "local", "progress": kill_actor}
    predict(posts, output, TARGETS, about_column="thread", model=stance_model, **options)
    assert len(killed) == 1
    assert_same_rows(output, expected_results)


def test_evaluate_and_report_load_a_saved_pipeline(stance_model, rows, tmp_path):
    file, results, page = (tmp_path / name for name in ("rows.csv", "out.csv", "page.html"))
    write_csv(file, [["text", "target", "label"], *([r.text, r.target, r.label] for r in rows)])
    assert evaluate(file, stance_model).overall.accuracy == 1
    predict(file, results, model=stance_model)
    report(results, page)
    assert ">we love coal</mark>" in page.read_text(encoding="utf-8")
