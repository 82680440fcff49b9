"""Averages a stance model's weights from before and after a phase (Wortsman et al. 2022).

The mean keeps most of the gain on the data of that phase, and loses less on other sources.
"""

from pathlib import Path

from spacy.training import Corpus

from spacy_stance.training.trainer import save_pipeline_atomically
from spacy_stance.workflows import create_app, run_app
from spacy_stance.workflows.evaluation import get_detector, load_evaluation_pipeline

app = create_app()


@app.command()
def main(start: str, tuned: str, dev: Path, output: Path, gpu_id: int = -1) -> None:
    """Save the mean of START and TUNED to OUTPUT, calibrated on the corpus DEV.

    The prototypes are TUNED's, since k-means does not keep their order. An existing OUTPUT is kept.
    """
    if output.exists():
        print(f"'{output}' already exists. Move it to interpolate again.")
        return
    nlp = load_evaluation_pipeline(tuned, gpu_id=gpu_id)
    detector = get_detector(nlp)
    network = detector.shim.network
    start_network = get_detector(load_evaluation_pipeline(start, gpu_id=gpu_id)).shim.network
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            parameter.detach().lerp_(start_network.get_parameter(name).detach(), 0.5)
    network.mark_weights_changed()
    detector.calibrate(list(Corpus(dev)(nlp)))
    save_pipeline_atomically(nlp, output)


if __name__ == "__main__":
    run_app(app)
