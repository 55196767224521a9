"""Checkpoints: finding their files, and reading them one tensor at a time."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _gguf, _stored_formats
from ._arrays import Array
from ._errors import InputError
from ._matrix import PackedMatrix

_INDEX = "model.safetensors.index.json"
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:/(.+\.gguf))?")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no JSON object")
    return content


def _indexed_files(index: Path) -> list[str]:
    files = _read_json(index).get("weight_map")
    if not isinstance(files, dict) or not all(isinstance(each, str) for each in files.values()):
        raise InputError(f"{index} has no weight_map from tensors to files")
    return sorted(set(files.values()))


def _download(name: str, revision: str | None) -> Path:
    """Brings a hub model's weights and configuration into huggingface_hub's cache."""
    match = _HUB_NAME.fullmatch(name)
    if match is None or name.endswith(".safetensors") or (name.endswith(".gguf") and not match[2]):
        raise InputError(f"{name} is no file or folder, and no model's name on Hugging Face")
    from huggingface_hub import errors, hf_hub_download

    def fetch(file: str, is_needed: bool = True) -> Path | None:
        try:
            return Path(hf_hub_download(match[1], file, revision=revision))
        except (OSError, errors.EntryNotFoundError) as error:
            if not is_needed and isinstance(error, errors.EntryNotFoundError):
                return None
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{name} is no file or folder, and Hugging Face gave no {file}: {reason}"
            ) from None

    if match[2]:
        return [fetch(shard) or Path() for shard in _gguf.shard_names(match[2])][0]
    config = fetch("config.json")
    assert config is not None
    fetch("generation_config.json", is_needed=False)
    if fetch("model.safetensors", is_needed=False) is None:
        for shard in _indexed_files(fetch(_INDEX) or Path()):
            fetch(shard)
    return config.parent


def _files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path.parent / name for name in _gguf.shard_names(path.name)]
    if (path / _INDEX).exists():
        return [path / name for name in _indexed_files(path / _INDEX)]
    if (path / "model.safetensors").exists():
        return [path / "model.safetensors"]
    files = sorted(path.glob("*.safetensors")) or sorted(path.glob("*.gguf"))
    if not files:
        raise InputError(f"{path} holds no .safetensors or .gguf file; Swell reads no pickled checkpoints")
    return files


class Checkpoint(Mapping[str, Array | PackedMatrix]):
    """The tensors of a safetensors or GGUF file, a folder, or a model on Hugging Face.

    A tensor is read when it is asked for. A quantized weight comes as one `PackedMatrix`, under the
    name that it had before it was quantized. The arrays are NumPy's, or with a `device` PyTorch's.
    """

    def __init__(
        self, source: str | os.PathLike[str], device: Any = None, revision: str | None = None
    ) -> None:
        path = Path(source)
        if not path.exists():
            path = _download(os.fspath(source), revision)
        self.folder = path if path.is_dir() else path.parent
        files = _files_in(path)
        config = self.folder / "config.json"
        self.is_gguf = files[0].suffix == ".gguf"
        self.config = _read_json(config) if config.exists() and not self.is_gguf else {}
        self._device = device
        self._readers: dict[str, Callable[[Any], Array | PackedMatrix]]
        if self.is_gguf:
            self._readers = _gguf.readers(files)
        else:
            _stored_formats.check_config(self.config)
            self._readers = _stored_formats.readers(files)

    def __getitem__(self, name: str) -> Array | PackedMatrix:
        return self._readers[name](self._device)

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
