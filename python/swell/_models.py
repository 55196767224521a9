"""Putting Swell's layers into a PyTorch model."""

import fnmatch
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._errors import InputError
from ._linear import Linear
from ._matrix import FP8_BLOCK, MX_BLOCK, MX_FORMATS, Packing
from ._quantize import quantize
from ._spelling import format_meant

# Output heads and routers lose the most from rounding.
DEFAULT_EXCLUDE = ("*lm_head", "*embed_out", "*router*", "gate", "*.gate", "*.shared_expert_gate")


def progress_bar(items: Sequence[Any], label: str, is_shown: bool) -> Iterable[Any]:
    if not is_shown:
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=label)


def float_weight(module: torch.nn.Module) -> Tensor | None:
    """A linear layer's weight as [out, in]. Subclasses may compute something else, and so do not count."""
    if type(module) is torch.nn.Linear:
        return module.weight
    if type(module).__name__ == "Conv1D" and type(module).__module__.startswith("transformers."):
        return module.get_parameter("weight").T
    return None


def replace(model: torch.nn.Module, name: str, module: torch.nn.Module) -> None:
    parent, _, own = name.rpartition(".")
    setattr(model.get_submodule(parent), own, module)


def layers_to_quantize(model: torch.nn.Module, weights: str, exclude: Iterable[str]) -> list[str]:
    patterns = [exclude] if isinstance(exclude, str) else list(exclude)
    names = []
    for name, module in model.named_modules(remove_duplicate=False):
        weight = float_weight(module)
        if weight is None or not name or any(fnmatch.fnmatchcase(name, each) for each in patterns):
            continue
        if weights in MX_FORMATS and weight.shape[1] % MX_BLOCK != 0:
            raise InputError(
                f"'{name}' has {weight.shape[1]} input features, and {weights} needs a multiple of 32; "
                "add it to `exclude`"
            )
        names.append(name)
    return names


def _arguments(packing: Packing, is_dynamic: bool) -> dict[str, Any]:
    """compressed-tensors' QuantizationArgs."""
    common = {"num_bits": 4 if packing.format == "mxfp4" else 8, "type": "float", "symmetric": True}
    by_scaling: dict[str, dict[str, Any]] = {
        "none": {"strategy": "group", "group_size": MX_BLOCK, "scale_dtype": "torch.uint8"},
        "tensor": {"strategy": "tensor"},
        "row": {"strategy": "token" if is_dynamic else "channel"},
        "row_block128": {"strategy": "group", "group_size": FP8_BLOCK},
        "block128": {"strategy": "block", "block_structure": [FP8_BLOCK, FP8_BLOCK]},
    }
    return common | by_scaling[packing.scaling] | {"dynamic": is_dynamic}


def describe_in_config(model: torch.nn.Module) -> None:
    """Tells a transformers model's configuration what `save_pretrained` will write."""
    targets: dict[tuple[Packing, Packing | None], list[str]] = {}
    for name, layer in model.named_modules():
        if isinstance(layer, Linear) and layer.weight.format not in ("bf16", "f16"):
            packing = Packing(layer.weight.format, scaling=layer.weight.packing.scaling)
            targets.setdefault((packing, layer._rounded_to), []).append(name)
    config: Any = getattr(model, "config", None)
    if not targets or not hasattr(config, "save_pretrained"):
        return
    names = {"mxfp4": "mxfp4-pack-quantized", "mxfp8": "mxfp8-quantized"}
    groups = [
        {
            "targets": ["Linear"] if len(targets) == 1 else layers,
            "format": names.get(weights.format, "float-quantized"),
            "weights": _arguments(weights, is_dynamic=False),
            "input_activations": activations and _arguments(activations, is_dynamic=True),
        }
        for (weights, activations), layers in targets.items()
    ]
    formats = {str(group["format"]) for group in groups}
    config.quantization_config = {
        "quant_method": "compressed-tensors",
        "quantization_status": "compressed",
        "format": formats.pop() if len(formats) == 1 else "mixed-precision",
        "config_groups": {f"group_{number}": group for number, group in enumerate(groups)},
        "ignore": [name for name, each in model.named_modules() if float_weight(each) is not None],
    }


def quantize_model(
    model: torch.nn.Module,
    weights: str = "mxfp4",
    activations: str = "bf16",
    *,
    scaling: str | None = None,
    scale_rule: str = "floor",
    exclude: Iterable[str] = DEFAULT_EXCLUDE,
    progress: bool = True,
    **settings: Any,
) -> torch.nn.Module:
    """Replaces the model's linear layers by `swell.Linear`, in place, and returns it.

    `exclude` has patterns for the names of layers to leave: by default, output heads and routers.
    A transformers model's `save_pretrained` then writes compressed-tensors' form.
    """
    weights, activations = format_meant(weights), format_meant(activations)
    names = layers_to_quantize(model, weights, exclude)
    if not names:
        raise InputError("'model' has no float linear layer that `exclude` leaves to quantize")
    # A layer that the model uses twice stays one.
    uses: dict[int, list[str]] = {}
    for name in names:
        uses.setdefault(id(model.get_submodule(name)), []).append(name)
    for aliases in progress_bar(list(uses.values()), f"Quantizing to {weights}", progress):
        old: Any = model.get_submodule(aliases[0])
        matrix = quantize(float_weight(old), weights, scaling, scale_rule)
        layer = Linear(matrix, old.bias, activations, **settings).train(old.training)
        for name in aliases:
            replace(model, name, layer)
    describe_in_config(model)
    return model
