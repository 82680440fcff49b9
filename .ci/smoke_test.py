"""Uses an installed spacy-stance as a user would, with only the packages that it requires.

Usage: python smoke_test.py core|encoders|transformers|serve|ray, in a scratch working directory.
"""

import csv
import json
import re
import subprocess
import sys
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
COMMAND = Path(sys.executable).with_name("spacy-stance")
TEXT = "Coal is killing us. We must close every coal plant."


def check_core() -> None:
    """Check the package's files, both pipes, and the commands from posts to a report."""
    import spacy

    import spacy_stance

    source = CHECKOUT / "spacy_stance"
    missing = _list_files(source) - _list_files(Path(spacy_stance.__file__).parent)
    assert not source.samefile(Path(spacy_stance.__file__).parent), "The checkout was imported."
    assert not missing, f"The wheel lacks {sorted(missing)}. Add them to package-data."

    nlp = spacy.blank("en")
    nlp.add_pipe("stance_detector", config={"pretrained": "fast"})
    nlp.add_pipe("humor_rater", config={"pretrained": "fast"})
    doc = nlp(TEXT)
    assert doc._.stance("coal").label == "against"
    assert not doc._.humor.is_humor

    _write_posts()
    _run_command("discover posts.csv --model fast -o targets.csv")
    assert any("coal" in row["target"] for row in _read_rows("targets.csv"))
    _run_command("predict posts.csv --model fast --target coal -o results.xlsx")
    _run_command("report results.xlsx -o report.html")
    assert "coal" in Path("report.html").read_text(encoding="utf-8")


def check_encoders() -> None:
    """Train and query a stance detector on an encoder that only `transformers` runs."""
    import spacy
    from spacy.training import Example

    nlp = spacy.blank("en")
    model = {"encoder": _save_random_encoder("distilbert"), "prototypes": 2}
    nlp.add_pipe("stance_detector", config={"model": model})
    example = Example(nlp.make_doc(TEXT), nlp.make_doc(TEXT))
    example.reference._.stances = {"coal": {"label": "against"}, "us": {"label": "favor"}}
    optimizer = nlp.initialize(lambda: [example])
    assert nlp.update([example], sgd=optimizer)["stance_detector"] > 0
    assert nlp(TEXT)._.stance("coal").label in ("favor", "against")


def check_transformers() -> None:
    """Train and query a rater that listens to a spacy-transformers component."""
    import spacy
    from spacy.training import Example

    overrides = {"components.transformer.model.name": _save_random_encoder("bert")}
    config = spacy.util.load_config(CHECKOUT / "configs/humor/listener.cfg", overrides)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    example = Example(nlp.make_doc(TEXT), nlp.make_doc(TEXT))
    example.reference._.humor_scores = {"is_humor": 0, "offense": 0}
    optimizer = nlp.initialize(lambda: [example])
    assert nlp.update([example], sgd=optimizer)["humor_rater"] > 0
    assert 0 <= nlp(TEXT)._.humor.offense <= 5


def check_serve() -> None:
    """Start the service on loopback, query it, and stop it."""
    command = [COMMAND, "serve", "--port", "0", "--model", "fast", "--rater", "none"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                print(line, end="")
                if ready := re.match(r"Ready.*127\.0\.0\.1:(\d+)", line):
                    break
            assert ready, "The service exited before it was ready."
            connection = HTTPConnection("127.0.0.1", int(ready[1]), timeout=120)
            body = json.dumps({"texts": [TEXT], "targets": ["coal"]})
            connection.request("POST", "/stance", body, {"Content-Type": "application/json"})
            [result] = json.load(connection.getresponse())["results"]
        finally:
            process.terminate()
    assert (result["coal"]["label"], process.returncode) == ("against", 0)


def check_ray() -> None:
    """Score a file on a local Ray cluster."""
    _write_posts()
    _run_command("predict posts.csv --model fast --target coal --ray local --workers 1 -o ray.csv")
    assert len(_read_rows("ray.csv")) == len(_read_rows("posts.csv"))


def _list_files(directory: Path) -> set[str]:
    paths = (path for path in directory.rglob("*") if path.parent.name != "__pycache__")
    return {path.relative_to(directory).as_posix() for path in paths if path.is_file()}


def _write_posts() -> None:
    opinions = ["We must ban {}", "I hate {}", "I fully support {}", "We need more {}"]
    topics = ["coal", "nuclear power"]
    endings = [".", " in this town.", " this year.", ", and so does my family."]
    with Path("posts.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text"])
        for opinion, topic, ending in product(opinions, topics, endings):
            writer.writerow([opinion.format(topic) + ending])


def _read_rows(name: str) -> list[dict[str, str]]:
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _run_command(arguments: str) -> None:
    subprocess.run([COMMAND, *arguments.split()], check=True, stdout=subprocess.DEVNULL)


def _save_random_encoder(model_type: str) -> str:
    """Save a tiny untrained encoder and its tokenizer, and return their directory."""
    from transformers import AutoConfig, AutoModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "coal", "us"]
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = AutoConfig.for_model(model_type, vocab_size=len(tokens), **sizes)
    directory = Path(model_type).resolve()
    tokenizer.save_pretrained(directory)
    AutoModel.from_config(config).save_pretrained(directory)
    return str(directory)


if __name__ == "__main__":
    globals()[f"check_{sys.argv[1]}"]()
