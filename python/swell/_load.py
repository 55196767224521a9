"""Loading a transformers model from a checkpoint, one tensor at a time."""

import os
import re
from typing import Any

import torch

from ._checkpoint import Checkpoint
from ._errors import InputError
from ._experts import STACKS, Experts
from ._linear import Linear
from ._matrix import PackedMatrix
from ._models import (
    DEFAULT_EXCLUDE,
    describe_in_config,
    float_weight,
    layers_to_quantize,
    progress_bar,
    replace,
)
from ._parallel import ParallelExperts
from ._quantize import dequantize, quantize
from ._spelling import format_meant

# Fixed scales for activations and the cache, which stay wide or get scales of their own; and tables
# that old checkpoints saved and models now compute.
_UNUSED = (
    r"\.(input_scale(_ub)?|output_scale|[qkv]_scale|kv_scale|prob_scale)$",
    r"\.(rotary_emb\.inv_freq|attn\.(masked_)?bias|position_ids)$",
)


def _empty_model(checkpoint: Checkpoint, dtype: torch.dtype) -> Any:
    """The model with no memory for its parameters. Its buffers, which no file holds, are real."""
    import transformers

    if "model_type" not in checkpoint.config:
        raise InputError(
            f"{checkpoint.folder} has no config.json that describes its tensors, as GGUF models do not; "
            "read them with swell.Checkpoint"
        )
    config = transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    vars(config).pop("quantization_config", None)
    named = (getattr(transformers, name, None) for name in config.architectures or [])
    kind: Any = next((each for each in named if each is not None), None)
    build = transformers.AutoModelForCausalLM.from_config if kind is None else kind._from_config

    def to_meta(_: Any, __: str, parameter: Any) -> Any:
        return (
            parameter
            if parameter.is_meta
            else torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)
        )

    with torch.nn.modules.module.register_module_parameter_registration_hook(to_meta):
        model = build(config, dtype=dtype)
    if model.can_generate() and (checkpoint.folder / "generation_config.json").exists():
        model.generation_config = transformers.GenerationConfig.from_pretrained(checkpoint.folder)
    return model


def _names_in_model(model: Any, checkpoint: Checkpoint) -> dict[str, str]:
    """Each of the checkpoint's tensors that the model needs, by the model's name for it."""
    own, prefix = set(model.state_dict()), model.base_model_prefix + "."
    unused = [*_UNUSED, *(getattr(model, "_keys_to_ignore_on_load_unexpected", None) or [])]
    names = {}
    for key in checkpoint:
        name = next((each for each in (key, prefix + key, key.removeprefix(prefix)) if each in own), None)
        if name is not None:
            names[name] = key
        elif not any(re.search(pattern, key) for pattern in unused):
            raise InputError(
                f"{type(model).__name__} has no place for the tensor '{key}'; checkpoints whose tensors "
                "transformers renames or merges are not supported, but swell.Checkpoint reads them"
            )
    return names


def _check_shape(name: str, given: Any, wanted: Any) -> None:
    if tuple(given.shape) != tuple(wanted.shape):
        raise InputError(
            f"'{name}' has the shape {tuple(given.shape)}, but the model needs {tuple(wanted.shape)}"
        )


def _place_matrix(model: Any, name: str, matrix: PackedMatrix, activations: str) -> bool:
    """Whether the model has a layer that can keep the matrix narrow."""
    path, _, own = name.rpartition(".")
    module = model.get_submodule(path)
    if own == "weight" and float_weight(module) is not None:
        _check_shape(name, matrix, float_weight(module))
        layer = Linear(matrix, None, activations)
        layer.bias = module.bias
        replace(model, path, layer)
        return True
    if len(matrix.shape) != 2:
        raise InputError(f"'{name}' is a stack of experts in {type(module).__name__}, which is not supported")
    return False


def _place_experts(model: Any, path: str, stacks: list[Any], group: Any) -> None:
    """The biases are in place already. transformers holds each expert transposed."""
    old = model.get_submodule(path)
    if not any(isinstance(each, PackedMatrix) for each in stacks):
        for own, value in zip(STACKS, stacks, strict=True):
            _place_array(model, f"{path}.{own}", value)
        return
    for own, stack in zip(STACKS, stacks, strict=True):
        if getattr(stack, "format", None) != "mxfp4":
            raise InputError(
                f"'{path}.{own}' is not mxfp4; gpt-oss's two stacks are both that, or both floats"
            )
        _check_shape(f"{path}.{own}", stack, old.get_parameter(own).transpose(1, 2))
    # On the host a stack stays row-major, as it must be to be cut.
    gate_up, down = stacks if group is None else [each.to("cpu") for each in stacks]
    layer = Experts(
        gate_up,
        down,
        old.gate_up_proj_bias,
        old.down_proj_bias,
        top_k=model.config.num_experts_per_tok,
        activation="clamped",
        alpha=old.alpha,
        limit=old.limit,
    )
    replace(model, path, layer if group is None else ParallelExperts(layer, group))


def _place_array(model: Any, name: str, value: torch.Tensor) -> None:
    path, _, own = name.rpartition(".")
    module = model.get_submodule(path)
    old = getattr(module, own)
    _check_shape(name, value, old)
    if value.is_floating_point() != old.is_floating_point():
        raise InputError(f"'{name}' is {value.dtype}, but the model needs {old.dtype}")
    value = value.to(old.dtype)
    setattr(module, own, torch.nn.Parameter(value, old.requires_grad) if own in module._parameters else value)


def load_model(
    source: str | os.PathLike[str],
    device: Any = "cpu",
    *,
    dtype: torch.dtype = torch.bfloat16,
    activations: str = "bf16",
    weights: str | None = None,
    revision: str | None = None,
    progress: bool = True,
    group: Any = None,
) -> Any:
    """A transformers model, from a folder or a hub name, whose quantized layers are Swell's.

    With `weights`, float layers are quantized as they are read, as `quantize_model` would.
    With a torch.distributed `group`, each rank keeps only its share of gpt-oss's MXFP4 experts.
    """
    weights, activations = format_meant(weights), format_meant(activations)
    checkpoint = Checkpoint(source, torch.device(device), revision)
    model = _empty_model(checkpoint, dtype)
    names = _names_in_model(model, checkpoint)
    wanted = set(layers_to_quantize(model, weights, DEFAULT_EXCLUDE)) if weights else set()
    mixtures = [path for path, each in model.named_modules() if type(each).__name__ == "GptOssExperts"]
    in_mixtures = {f"{path}.{own}" for path in mixtures for own in STACKS}
    for name in progress_bar(
        [name for name in names if name not in in_mixtures] + mixtures, "Loading", progress
    ):
        if name in mixtures:
            lacking = [own for own in model.get_submodule(name).state_dict() if f"{name}.{own}" not in names]
            if lacking:
                raise InputError(f"{source} lacks the model's tensor '{name}.{lacking[0]}'")
            _place_experts(model, name, [checkpoint[names[f"{name}.{own}"]] for own in STACKS], group)
            continue
        value, path = checkpoint[names[name]], name.removesuffix(".weight")
        if isinstance(value, PackedMatrix):
            if not _place_matrix(model, name, value, activations):
                _place_array(model, name, dequantize(value, dtype))
            continue
        _place_array(model, name, value)
        if weights and path in wanted:
            _place_matrix(
                model, name, quantize(float_weight(model.get_submodule(path)), weights), activations
            )

    if not isinstance(model.get_output_embeddings(), Linear):
        model.tie_weights()
    missing = [name for name, parameter in model.named_parameters() if parameter.is_meta]
    if missing:
        raise InputError(f"{source} lacks {len(missing)} of the model's tensors, the first '{missing[0]}'")
    describe_in_config(model)
    has_experts = any(isinstance(each, Experts) for each in model.modules())
    if group is not None and not has_experts:
        raise InputError(f"'group' spreads gpt-oss's MXFP4 experts, and {source} has none")
    if has_experts:
        # They are saved in the form that they came in.
        model.config.quantization_config = checkpoint.config.get("quantization_config") or {
            "quant_method": "mxfp4"
        }
    return model.to(device).eval()
