"""Installs DGL, on which JointCL's graph trains, into the running Python's environment.

DGL has no wheel for this Python, so it cannot be an extra. Its wheel for Python 3.11 falls back to
ctypes under any other version, and pip accepts that wheel only with `--target`.
"""

import subprocess
import sys
import sysconfig
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated

import typer

from spacy_stance.errors import InputError
from spacy_stance.workflows import create_app, run_app

# DGL 2 does not import with a current torch, and 1.1.3 has no wheel for Windows.
DGL_VERSION = "1.1.2" if sys.platform == "win32" else "1.1.3"
# DGL's other requirements are dependencies of this package, of spaCy or of torch.
_REQUIREMENTS = ["psutil>=7.2,<8", "requests>=2.34,<3"]

app = create_app()


@app.command()
def main(
    optional: Annotated[bool, typer.Option(help="Exit with status 0 if pip fails.")] = False,
) -> None:
    """Install DGL, unless it is installed."""
    if installed_version := _get_installed_version():
        if installed_version == DGL_VERSION:
            print(f"DGL {DGL_VERSION} is installed.")
            return
        problem = f"DGL {installed_version} is installed. To replace it, run 'pip uninstall dgl'."
    elif _install_wheels():
        print(f"Installed DGL {DGL_VERSION}.")
        return
    else:
        problem = f"pip could not install DGL {DGL_VERSION}. Its output is above."
    if not optional:
        raise InputError(problem)
    print(f"{problem} Without a working DGL, the graph trains on dense tensors.", file=sys.stderr)


def _get_installed_version() -> str | None:
    try:
        return version("dgl")
    except PackageNotFoundError:
        return None


def _install_wheels() -> bool:
    """Install DGL's requirements and then DGL. Return whether both succeeded."""
    pip_install = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    target = ["--no-deps", "--python-version", "3.11", "--target", sysconfig.get_path("platlib")]
    commands = [*pip_install, *_REQUIREMENTS], [*pip_install, *target, f"dgl=={DGL_VERSION}"]
    return all(subprocess.run(command).returncode == 0 for command in commands)


if __name__ == "__main__":
    run_app(app)
