"""Downloads and verifies datasets.

`spacy project assets` is not used, because it exits with status 0 after a failed download.
"""

from pathlib import Path

import srsly

from spacy_stance.datasets.downloads import fetch_file
from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.errors import DataError
from spacy_stance.workflows import ASSETS_DIR, RAW_DIR, create_app, run_app

MANIFEST = ASSETS_DIR / "sources.tsv"

app = create_app()


@app.command()
def main(datasets: list[str]) -> None:
    """Download and verify every file of DATASETS."""
    assets = list_assets()
    for dataset in datasets:
        files = [asset for asset in assets if Path(asset["dest"]).is_relative_to(RAW_DIR / dataset)]
        if not files:
            raise DataError(f"Neither project.yml nor {MANIFEST} lists the dataset '{dataset}'.")
        for asset in files:
            name = Path(asset["dest"]).relative_to(RAW_DIR).as_posix()
            print(f"Verified {fetch_file(name, asset['url'], asset['sha256'], RAW_DIR)}")


def list_assets() -> list[dict[str, str]]:
    """Return the `dest`, `url` and `sha256` of each file in `project.yml` and the manifest."""
    return srsly.read_yaml("project.yml")["assets"] + read_asset_table(MANIFEST)


if __name__ == "__main__":
    run_app(app)
