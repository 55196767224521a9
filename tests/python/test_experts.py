import copy
import json

import pytest
import swell
import torch
import transformers
from common import random_mxfp4
from experts_reference import assert_close, mixture, normal, stack_of
from safetensors.torch import load_file, save_file

TOKENS = torch.tensor([[5, 17, 3, 60, 41, 8, 22]])


def experts_of(format, activation, gates, seed=0):
    gate_up = stack_of(format, 3, 128, 64, seed=seed, scales=(121, 125))
    down = stack_of(format, 3, 64, 64, seed=seed + 1, scales=(121, 125))
    biases = [torch.nn.Parameter(normal(3, rows, seed=seed + 2, dtype=torch.float32)) for rows in (128, 64)]
    limit = {"limit": 2} if activation == "clamped" else {}
    layer = swell.Experts(gate_up[0], down[0], *biases, top_k=2, activation=activation, gates=gates, **limit)
    return layer, (gate_up[1], down[1])


def call_of(device):
    indices = torch.tensor([[0, 2], [2, 2], [3, 0], [0, 2]], device=device)
    return normal(4, 64, seed=7).float().to(device), indices, normal(4, 2, seed=8).float().to(device)


@pytest.mark.parametrize(
    "format, activation, gates", [("mxfp4", "clamped", "interleaved"), ("e4m3/row", "silu", "first")]
)
def test_a_layer_has_gradients_and_a_state(device, format, activation, gates):
    layer, numbers = experts_of(format, activation, gates)
    layer.to(device)
    x, indices, weights = call_of(device)
    ours = [x.requires_grad_(), weights.requires_grad_(), layer.gate_up_proj_bias, layer.down_proj_bias]
    theirs = [each.detach().cpu().double().requires_grad_() for each in ours]
    y = layer(x, indices, weights)
    want = mixture(
        theirs[0], *numbers, indices.cpu(), *theirs[1:], activation=activation, gates=gates, limit=2
    )
    assert_close(y, want)
    gradient = normal(4, 64, seed=9).float()
    y.backward(gradient.to(device))
    want.backward(gradient.double())
    for own, other in zip(ours, theirs, strict=True):
        assert_close(own.grad, other.grad, 2.0**-12)

    other = experts_of(format, activation, gates, seed=10)[0].to(device)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(other(x, indices, weights), y)
    assert torch.equal(copy.deepcopy(layer)(x, indices, weights), y)


def test_a_warm_layer_compiles_nothing_and_is_one_graph(device):
    layer = experts_of("mxfp4", "clamped", None)[0].to(device)
    swell.warm_up(layer, [1, 4])
    before = swell.cache_counts()
    with torch.no_grad():
        y = layer(*call_of(device))
        assert swell.cache_counts().compiled == before.compiled
        assert torch.equal(torch.compile(layer, fullgraph=True, backend="aot_eager")(*call_of(device)), y)


def write_gpt_oss(folder):
    """A model in the form of the published ones, whose files part blocks from their scales."""
    sizes = {
        "vocab_size": 64,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "head_dim": 32,
    }
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.GptOssConfig(
        **sizes, **heads, num_local_experts=5, num_experts_per_tok=2, initializer_range=0.2
    )
    torch.manual_seed(0)
    model = transformers.GptOssForCausalLM(config).bfloat16()
    tensors = {}
    for seed, (name, value) in enumerate(model.state_dict().items()):
        if not name.endswith("_proj"):
            tensors[name] = normal(*value.shape, seed=seed) if name.endswith("_proj_bias") else value
            continue
        experts, columns, rows = value.shape
        data, scales, _ = random_mxfp4(experts, rows, columns, seed=seed, scales=(122, 127))
        tensors[f"{name}_blocks"] = torch.tensor(data).unflatten(-1, (-1, 16))
        tensors[f"{name}_scales"] = torch.tensor(scales)
    config.architectures = ["GptOssForCausalLM"]
    config.quantization_config = {
        "quant_method": "mxfp4",
        "modules_to_not_convert": [
            "model.layers.*.self_attn",
            "model.layers.*.mlp.router",
            "model.embed_tokens",
            "lm_head",
        ],
    }
    config.save_pretrained(folder)
    files = {name: f"model-0000{number % 3}-of-00002.safetensors" for number, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file(
            {name: each for name, each in tensors.items() if files[name] == file},
            folder / file,
            {"format": "pt"},
        )
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    return tensors


def test_gpt_oss_matches_transformers_and_is_saved_as_it_came(device, tmp_path):
    tensors = write_gpt_oss(tmp_path)
    reference = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path,
        quantization_config=transformers.Mxfp4Config(dequantize=True),
        experts_implementation="eager",
    ).float()
    loaded = swell.load_model(tmp_path, device, dtype=torch.float32)
    assert sum(isinstance(each, swell.Experts) for each in loaded.modules()) == 2
    # Rounding may turn a router's near tie, so both models take the same choices.
    choices = []
    for ours, theirs in zip(loaded.model.layers, reference.model.layers, strict=True):
        assert torch.equal(ours.mlp.router.weight.cpu(), theirs.mlp.router.weight)
        theirs.mlp.router.register_forward_hook(lambda _, __, chosen: choices.append(chosen))
        ours.mlp.router.register_forward_hook(lambda *_: tuple(each.to(device) for each in choices.pop(0)))
    with torch.no_grad():
        want = reference(TOKENS).logits.double()
        assert_close(loaded(TOKENS.to(device)).logits, want)

    loaded = swell.load_model(tmp_path, device)
    assert loaded.generate(TOKENS.to(device), max_new_tokens=2, min_new_tokens=2).shape == (1, 9)
    loaded.save_pretrained(tmp_path / "again")
    assert loaded.config.quantization_config["quant_method"] == "mxfp4"
    again = load_file(tmp_path / "again/model.safetensors")
    assert again.keys() == tensors.keys() and all(torch.equal(again[name], tensors[name]) for name in again)


def test_gpt_oss_without_a_bias_is_refused(tmp_path):
    tensors = write_gpt_oss(tmp_path)
    (tmp_path / "model.safetensors.index.json").unlink()
    del tensors["model.layers.1.mlp.experts.down_proj_bias"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(swell.InputError, match="lacks .*layers.1.mlp.experts.down_proj_bias"):
        swell.load_model(tmp_path)
