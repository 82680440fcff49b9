"""Locates a pretrained transformer's files, on the Hugging Face Hub or in a local directory."""

import json
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from spacy_stance.encoder.config import HFConfig
from spacy_stance.encoder.delayed_message import print_message_after_delay
from spacy_stance.encoder.disk_cache import compute_sha256
from spacy_stance.errors import ModelError
from spacy_stance.text.tokenizer import TOKENIZER_JSON

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILES = (
    "vocab.txt",
    "vocab.json",
    "spm.model",
    "spiece.model",
    "sentencepiece.bpe.model",
)
SLOW_TOKENIZER_FILES = (
    *VOCABULARY_FILES,
    "merges.txt",
    "bpe.codes",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    CONFIG_FILE,
)
"""The files that may define a tokenizer that has no `tokenizer.json`."""


def is_backbone_cached(name: str, revision: str | None) -> bool:
    """Return whether a Hub model's config, `tokenizer.json` and weights are all in the cache.

    Args:
        name: The model's id on the Hub.
        revision: The commit, or None for the default branch.
    """
    from huggingface_hub import try_to_load_from_cache

    return all(
        isinstance(try_to_load_from_cache(name, filename, revision=revision), str)
        for filename in (CONFIG_FILE, TOKENIZER_JSON, WEIGHTS_FILE)
    )


class Backbone:
    """A pretrained transformer's files. Each file is downloaded on first use, then cached.

    Args:
        name: A local directory or, if no such directory exists, a model's id on the Hub.
        revision: The commit to download. None selects the cached commit, or the latest if uncached.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name = name
        self._is_local = Path(name).is_dir()
        self.revision = None if self._is_local else revision
        self._config_path = self._require_file(CONFIG_FILE)
        self.directory = self._config_path.parent
        if not self._is_local:
            self.revision = self.directory.name

    def read_config(self) -> HFConfig:
        """Return the contents of `config.json`."""
        return json.loads(self._config_path.read_bytes())

    def read_tokenizer_files(self) -> dict[str, bytes]:
        """Return the contents of the tokenizer's files, by file name."""
        return {path.name: path.read_bytes() for path in self._tokenizer_paths}

    @cached_property
    def weight_paths(self) -> list[Path]:
        """The safetensors paths. Pickled weights are not loaded, since they can execute code."""
        if path := self._find_file(WEIGHTS_FILE):
            return [path]
        index_path = self._find_file(f"{WEIGHTS_FILE}.index.json")
        if index_path is None:
            self._raise_missing_file(WEIGHTS_FILE)
        shard_names = sorted(set(json.loads(index_path.read_bytes())["weight_map"].values()))
        return [self._require_file(name) for name in shard_names]

    @property
    def paths(self) -> list[Path]:
        """The paths of all files that a network loads. Uncached files are downloaded on access."""
        return [self._config_path, *self._tokenizer_paths, *self.weight_paths]

    def compute_checksum(self) -> str:
        """Return one SHA-256 of all the files in `paths`."""
        return compute_sha256(self.paths)

    @cached_property
    def _tokenizer_paths(self) -> list[Path]:
        if path := self._find_file(TOKENIZER_JSON):
            return [path]
        paths = list(filter(None, map(self._find_file, SLOW_TOKENIZER_FILES)))
        if not any(path.name in VOCABULARY_FILES for path in paths):
            self._raise_missing_file(TOKENIZER_JSON)
        return paths

    def _require_file(self, filename: str) -> Path:
        return self._find_file(filename) or self._raise_missing_file(filename)

    def _find_file(self, filename: str) -> Path | None:
        """Return the local path of `filename`, or None if the model has no such file."""
        if self._is_local:
            path = Path(self.name, filename)
            return path if path.is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            cached = try_to_load_from_cache(self.name, filename, revision=self.revision)
            if cached is None:
                with print_message_after_delay(
                    f"Downloading {filename} of '{self.name}'. This happens once."
                ):
                    return Path(hf_hub_download(self.name, filename, revision=self.revision))
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:  # the Hub's, the HTTP client's and OS errors share no base
            from spacy_stance.encoder.download_errors import format_download_error

            raise ModelError(
                f"Cannot download {filename} of '{self.name}'. {format_download_error(error)}"
            ) from error
        return Path(cached) if isinstance(cached, str) else None  # a missing file is cached too

    def _raise_missing_file(self, filename: str) -> NoReturn:
        raise ModelError(
            f"'{self.name}' lacks {filename}. An encoder needs a {CONFIG_FILE}, its tokenizer's "
            f"files, and its weights as {WEIGHTS_FILE}. `save_pretrained` in transformers writes "
            "those."
        )
