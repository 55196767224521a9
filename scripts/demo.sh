#!/usr/bin/env bash
# Runs the demo on a real model's weights. MODEL names a model on Hugging Face, a folder or a safetensors file.
# Without it, a small model is downloaded; if none can be had, the demo generates weights.
set -euo pipefail

scripts=$(dirname "$0")
build_dir=${BUILD_DIR:-build}
demo=$build_dir/bin/demo
venv=$build_dir/demo-venv

# Prints the path of the first of the named models that can be had.
fetch() {
  if ! "$venv/bin/python" -c 'import huggingface_hub' 2>/dev/null; then
    "$scripts/install-deps.sh" python >&2 || return
    python3 -m venv "$venv" >&2 || return
    "$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 'huggingface_hub>=0.30' >&2 || return
  fi
  "$venv/bin/python" "$scripts/fetch_model.py" "$@"
}

model=${MODEL:-}
model=${model/#\~\//$HOME/}
if [[ -e $model ]]; then
  exec "$demo" "$model"
elif [[ -n $model ]]; then
  if [[ $model != [/.]* ]] && weights=$(fetch "$model"); then exec "$demo" "$weights"; fi
  echo "MODEL=$model is no file or folder here, and could not be downloaded. Check the name and the network." >&2
  exit 2
elif weights=$(fetch HuggingFaceTB/SmolLM2-135M-Instruct openai-community/gpt2); then
  exec "$demo" "$weights"
fi
echo "No model could be downloaded (is there no network?), so the demo uses generated weights."
exec "$demo"
