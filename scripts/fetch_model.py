"""Downloads weights for the demo from Hugging Face, and prints the path of a safetensors file.

Usage: fetch_model.py MODEL...
It takes the first model that can be had. If none can, it says why and exits with status 1.
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError


def fetch(model: str) -> str:
    """Downloads the model's weights, or of a sharded model one shard with a layer for the demo."""
    try:
        return hf_hub_download(model, "model.safetensors")
    except EntryNotFoundError:
        index = Path(hf_hub_download(model, "model.safetensors.index.json"))
    shards: dict[str, str] = json.loads(index.read_text(encoding="utf-8"))["weight_map"]
    layers = [name for name in shards if "up_proj" in name or "c_fc" in name]
    layers = layers or [name for name in shards if ".0." in name] or list(shards)
    return hf_hub_download(model, shards[layers[0]])


def main(models: list[str]) -> int:
    for model in models:
        try:
            path = fetch(model)
        except Exception as error:  # The client's errors share no narrower base across its versions.
            reason = str(error).strip().partition("\n")[0]
            print(f"Could not get {model}: {reason}", file=sys.stderr)
        else:
            print(f"model      {model}", file=sys.stderr)
            print(path)
            return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
