"""The findings, the methods paragraph, the figure files, and reports of humor and offense."""

import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from typer.testing import CliRunner

from spacy_stance.analysis import predict, sample
from spacy_stance.cli import app
from spacy_stance.errors import DataError, InputError
from spacy_stance.report import charts, report
from spacy_stance.study.shares import CORRECTED, RAW, Share
from tests.jobs.stub_pipeline import annotate_sample, read_csv, write_csv, write_posts

pytestmark = pytest.mark.usefixtures("keywords")


def read_page():
    return Path("page.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_charts")
def test_report_lists_findings_first_and_describes_methods():
    """A is always in favor. B is against in 2023, and in favor in 2024."""
    rows = [
        [f"I {'hate' if (party, year) == ('B', 2023) else 'love'} it {i}", party, f"{year}-06-01"]
        for party in "AB"
        for year in (2023, 2024)
        for i in range(50)
    ]
    write_csv("in.csv", [["text", "party", "date"], *rows])
    predict("in.csv", "results.csv", "coal")
    sample("results.csv", "labels.csv", 100, stratify=["party", "date"])
    annotate_sample("labels.csv")
    options = {"by": "party", "time": "date", "period": "year", "title": "Coal & us"}
    result = report("results.csv", "page.html", labels="labels.csv", **options)

    totals, groups, periods, within, gap, caveat = result.findings
    assert "an estimated 75." in totals or "an estimated 74." in totals
    row = read_csv("page.differences.csv")["against" in groups]
    figures = [100 * float(row[name]) for name in ("difference", "low", "high")]
    assert abs(figures[0]) == pytest.approx(50, abs=2)
    assert ": {:+.1f} points (95% interval {:+.1f} to {:+.1f})".format(*figures) in groups.replace(
        "−", "-"
    )
    assert "in favor is higher in “A” than in “B”" in groups or "against is lower in “A”" in groups
    assert "the clearest of" in caveat
    assert "in favor rose from" in periods or "against fell from" in periods
    assert "in “B”" in within
    assert "from 2023 to 2024" in gap
    assert (
        read_page().index("<h1>Coal &amp; us")
        < read_page().index(totals)
        < read_page().index("<h2>")
    )
    assert (
        "stratified random sample, from 4 strata by “party” and “date”, of 100 pairs"
        in result.methods.paragraph
    )
    cited = [work.split(",")[0] for work in result.methods.citations[:-1]]
    assert cited == ["Angelopoulos", "Liang", "Newcombe"]


@pytest.mark.usefixtures("no_charts")
def test_methods_paragraph_omits_steps_that_were_not_applied():
    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "coal")
    paragraph = report("results.csv", "page.html", by="party").methods.paragraph
    assert "raw counts" in paragraph
    assert not any(word in paragraph for word in ("interval", "Labels", "cross-fitting"))


@pytest.mark.usefixtures("no_charts")
@pytest.mark.parametrize("is_adapted", [False, True])
def test_methods_paragraph_mentions_cross_fitting_only_for_adapted_model(keywords, is_adapted):
    keywords.is_adapted = is_adapted
    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "coal", model="my-model")
    paragraph = report("results.csv", "page.html").methods.paragraph
    assert "“my-model”" in paragraph
    assert ("cross-fitting" in paragraph) == is_adapted


def test_build_line_chart_connects_only_corrected_estimates():
    def make_group(month, *numbers):
        day = f"2024-0{month}-01"
        return [Share("coal", "date", day, "favor", 99, 9, 0.01, *numbers, period=day)]

    series = [
        make_group(1, CORRECTED, 0.03, 0.02, 0.05),
        make_group(2, CORRECTED, 0.04, 0.03, 0.06),
    ]
    axes = Figure().subplots()
    charts.build_line_chart("", {"": [*series, make_group(3, RAW, 0.01)]}).draw_panel(axes, 0)
    [line] = [line for line in axes.lines if line.get_linestyle() != "None"]
    assert line.get_ydata() == pytest.approx([0.03, 0.04, float("nan")], nan_ok=True)
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {0.02, 0.03, 0.05, 0.06}
    assert axes.get_ylim()[1] < 0.07


def test_report_saves_each_figure_format_in_figure_directory():
    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "../原")
    result = report("results.csv", "page.html", figures=["svg", "pdf", "png"])
    starts = {path.name: path.read_bytes()[:4] for path in Path("page.figures").iterdir()}
    assert starts == {
        "stance-by-target.svg": b"<?xm",
        "stance-by-target.pdf": b"%PDF",
        "stance-by-target.png": b"\x89PNG",
    }
    assert imread("page.figures/stance-by-target.png").shape[1] == 7 * 200
    assert "../原" in Path("page.figures/stance-by-target.svg").read_text(encoding="utf-8")
    assert "lacks glyphs for 2 figure(s)" in result.notes[-1]


def test_report_rejects_existing_figure_directory_without_overwrite():
    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "coal")
    Path("page.figures").mkdir()
    with pytest.raises(DataError, match=r"page\.figures already exists"):
        report("results.csv", "page.html", figures="svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"figures": "gif"}, "`figures` .*svg, pdf, png, got 'gif'"),
        ({"examples": "all"}, "`examples` .*masked, verbatim, none, got 'all'"),
        ({"offense_threshold": 6}, "`offense_threshold` .*0 to 5, got 6"),
        ({"output": "page.pdf"}, r"`output` .*\.html, got 'page\.pdf'"),
    ],
)
def test_report_rejects_invalid_option_by_name_and_value(options, message):
    with pytest.raises(InputError, match=message):
        report("results.csv", **{"output": "page.html"} | options)


@pytest.mark.usefixtures("no_charts")
def test_report_counts_rating_once_for_text_with_two_targets():
    write_posts("in.csv", 6)
    predict("in.csv", "results.csv", ["coal", "tea"], humor=True)
    [overall] = report("results.csv", "page.html", evidence=False).ratings.groups
    assert (overall.rows, overall.offense, overall.offensive_share) == (6, 1, 1)
    assert "<h2>By target" in read_page()
    assert "<h2>Humor and offense" in read_page()


def test_report_summarizes_results_with_only_ratings():
    columns = ["text", "party", "humor_probability", "humor_rating", "humor_offense"]
    rows = [["haha", "A", 0.9, 3, 0], ["go, @ann", "A", 0.1, 1, 4], ["hi", "B", 0, 1, 1.5]]
    rated = pd.DataFrame([*rows, ["hola", "B", None, None, None]], columns=columns)
    rated.to_csv("rated.csv", index=False)
    result = report("rated.csv", "page.html", by="party", offense_threshold=2)
    assert [path.name for path in result.files] == ["page.html", "page.humor.csv"]
    assert [list(row.values())[1:] for row in read_csv("page.humor.csv")[1:]] == [
        ["A", "", "2", "0.5", "3.0", "2.0", "0.5", "", "", "", ""],
        ["B", "", "1", "0.0", "", "1.5", "0.0", "", "", "", ""],
    ]
    assert "1 text(s) have no rating" in read_page()
    assert "go, @•••" in read_page()
    with pytest.raises(InputError, match="no stances"):
        report(rated, "other.html", labels="rated.csv")


@pytest.mark.usefixtures("no_charts")
def test_cli_forwards_options_to_sample_agreement_and_report():
    def run_command(command):
        return CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).stdout

    write_posts("in.csv", 60)
    run_command("predict in.csv -t coal -o results.csv")
    run_command("sample results.csv -n 30 --stratify stance -o ann.csv")
    shutil.copy("ann.csv", "bob.csv")
    for name in ("ann.csv", "bob.csv"):
        annotate_sample(name)
    assert "alpha: 1.000" in run_command("agreement ann.csv bob.csv -o all.xlsx")
    options = "--cluster id --weight id --on-topic --title Coal"
    run_command(f"report results.csv --labels ann.csv --labels bob.csv {options} -o page.html")
    for expected in [
        "<h1>Coal",
        "α = 1.00",
        "clustered by “id”",
        "weighted by “id”",
        "Shares on topic",
    ]:
        assert expected in read_page()
    assert "and 10 more" in run_command("sample results.csv --extend all.xlsx -n 10 -o more.csv")
    options = "--assume-random --margin 5% --difference 0.2 --export rows.parquet --by party"
    run_command(f"report results.csv --labels more.csv {options} -o page.html --overwrite")
    assert "more labels for ±5.0" in read_page()
    assert "a difference of 20 points" in read_page()
    assert pd.read_parquet("rows.parquet")["sampled"].sum() == 30
    run_command("rate in.csv -o rated.csv")
    assert "gives 0.0% an offense score of 2" in run_command(
        "report rated.csv --offense-threshold 2 -o r.html"
    )


@pytest.mark.usefixtures("no_charts")
def test_report_warns_about_stale_output_files():
    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "coal")
    assert report("results.csv", "page.html", by="party", figures="svg").notes == []
    [note] = report("results.csv", "page.html", figures="svg", overwrite=True).notes
    assert note.startswith("2 file(s) are not from this report, such as page.differences.csv")
    assert Path("page.figures/stance-on-coal-by-party.svg").exists()
    assert note not in read_page()


@pytest.mark.usefixtures("no_charts")
def test_report_writes_no_file_if_rendering_is_interrupted(monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    write_posts("in.csv", 9)
    predict("in.csv", "results.csv", "coal")
    monkeypatch.setattr(Figure, "savefig", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        report("results.csv", "page.html", figures="svg")
    assert not list(Path().glob("page*"))


@pytest.mark.usefixtures("no_charts")
def test_report_separates_literal_empty_label_from_missing_value():
    write_csv("in.csv", [["text", "party"], ["I love it", "(empty)"], ["I hate it", ""]])
    predict("in.csv", "results.csv", "coal")
    [card] = report("results.csv", "page.html", by="party").stance_sections[1].cards
    assert {group[0].value: group[0].share for group in card.groups} == {"(empty)": 1, "": 0}
