import copy
import os

import pytest
import swell
import torch
import transformers
from common import decode_mxfp4, random_mxfp4
from safetensors.torch import load_file, save_file

TOKENS = torch.tensor([[5, 17, 3, 60, 41]])
SIZES = {
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}


def tiny(kind="llama", **changes):
    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "n_embd": 64, "n_layer": 1, "n_head": 2} if kind == "gpt2" else SIZES
    config = transformers.AutoConfig.for_model(kind, **sizes | changes, initializer_range=0.2)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def logits(model, tokens=TOKENS):
    with torch.no_grad():
        return model(tokens.to(model.device)).logits.float().cpu()


def distance(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


def layer_count(model):
    return sum(isinstance(each, swell.Linear) for each in model.modules())


@pytest.mark.parametrize(
    "kind, weights, options, layers",
    [
        ("llama", "mxfp4", {}, 14),
        ("llama", "e4m3", {"activations": "e4m3", "exclude": ["*lm_head", "*.mlp.*"]}, 8),
        ("gpt2", "mxfp4", {}, 4),
    ],
)
def test_a_quantized_model_saves_and_loads_again(device, tmp_path, capsys, kind, weights, options, layers):
    model = tiny(kind).to(device)
    before = logits(model)
    swell.quantize_model(model, weights, **options)
    assert f"{layers}/{layers}" in capsys.readouterr().err
    assert 0 < distance(logits(model), before) < 0.6
    model.save_pretrained(tmp_path, max_shard_size="12KB")
    assert (tmp_path / "model.safetensors.index.json").exists()
    loaded = swell.load_model(tmp_path, device, activations=options.get("activations", "bf16"))
    assert layer_count(loaded) == layer_count(model) == layers
    assert torch.equal(logits(loaded), logits(model))


def test_quantizing_while_loading_gives_the_same_model(tmp_path):
    model = tiny(tie_word_embeddings=True)
    model.save_pretrained(tmp_path)
    loaded = swell.load_model(tmp_path, weights="mxfp4")
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight
    assert torch.equal(logits(loaded), logits(swell.quantize_model(model)))


@pytest.mark.parametrize("weights, scaling", [("mxfp4", None), ("e4m3", "row")])
def test_transformers_and_compressed_tensors_read_what_we_save(tmp_path, weights, scaling):
    pytest.importorskip("compressed_tensors")
    model = swell.quantize_model(tiny(), weights, scaling=scaling)
    model.save_pretrained(tmp_path)
    options = transformers.CompressedTensorsConfig(dequantize=True)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=options)
    assert distance(logits(theirs), logits(model)) < 0.03
    name = "model.layers.1.mlp.down_proj"
    ours = swell.dequantize(model.get_submodule(name).weight)
    torch.testing.assert_close(
        theirs.get_submodule(name).weight.float(), ours, rtol=2**-7 * bool(scaling), atol=0
    )


def test_we_read_what_compressed_tensors_saves(tmp_path):
    pytest.importorskip("compressed_tensors")
    from compressed_tensors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config

    model = tiny()
    layers = {name: each for name, each in model.named_modules() if name.endswith("_proj")}
    apply_quantization_config(
        model, QuantizationConfig(config_groups={"MXFP4A16": ["Linear"]}, ignore=["lm_head"])
    )
    expected = {}
    for seed, (name, layer) in enumerate(layers.items()):
        _, scales, expected[name] = random_mxfp4(*layer.weight.shape, seed=seed)
        layer.weight.data = torch.tensor(expected[name], dtype=torch.bfloat16)
        layer.weight_scale.data = torch.tensor(2.0 ** (scales - 127.0), dtype=torch.bfloat16)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(tmp_path)
    compressor.update_config(tmp_path)
    loaded = swell.load_model(tmp_path)
    for name, numbers in expected.items():
        assert torch.equal(swell.dequantize(loaded.get_submodule(name).weight, "f64"), torch.tensor(numbers))


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda tensors: tensors.pop("model.norm.weight"), "lacks 1 .* 'model.norm.weight'"),
        (lambda tensors: tensors.update(extra=torch.ones(1)), "no place for the tensor 'extra'"),
        (
            lambda tensors: tensors.update({"lm_head.weight": torch.ones(2, 64)}),
            "'lm_head.weight' has the shape",
        ),
    ],
)
def test_a_checkpoint_that_does_not_fit_its_model_is_refused(tmp_path, change, message):
    tiny().save_pretrained(tmp_path)
    tensors = {name: value.clone() for name, value in load_file(tmp_path / "model.safetensors").items()}
    change(tensors)
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(swell.InputError, match=message):
        swell.load_model(tmp_path)


def test_a_layer_that_cannot_be_quantized_leaves_the_model_as_it_was():
    model = torch.nn.Sequential(torch.nn.Linear(32, 40), torch.nn.Linear(40, 8))
    with pytest.raises(swell.InputError, match="'1' has 40 input features"):
        swell.quantize_model(model)
    assert layer_count(model) == 0


def test_a_real_model_writes_text_and_matches_pytorch_on_the_same_numbers(device):
    name = os.environ.get("SWELL_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} could not be had: {str(error).splitlines()[0]}")
    model = swell.load_model(name, device, dtype=torch.float32, weights="mxfp4")
    assert layer_count(model) == 210

    reference = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)
    errors = []
    for path, layer in model.named_modules():
        if isinstance(layer, swell.Linear):
            stored, twin = [each.cpu() for each in layer.state_dict().values()], reference.get_submodule(path)
            twin.weight.data.copy_(torch.tensor(decode_mxfp4(*stored)))
            layer.register_forward_hook(
                lambda _, x, y, twin=twin: errors.append(distance(y, twin(x[0].bfloat16().float())))
            )

    prompt = tokenizer("The capital of France is", return_tensors="pt").input_ids
    ours, exact = logits(model, prompt), logits(reference, prompt)
    # On the same input, a layer differs only by the order of its f32 sums.
    assert len(errors) == 210 and max(errors) < 1e-5
    # Its activations are rounded to bf16, so PyTorch in bf16 is the yardstick for the whole.
    yardstick = distance(logits(copy.deepcopy(reference).bfloat16(), prompt), exact)
    print(
        f"worst layer {max(errors):.1e}, logits {distance(ours, exact):.4f}, PyTorch in bf16 {yardstick:.4f}"
    )
    assert distance(ours, exact) < yardstick
    text = tokenizer.decode(model.generate(prompt.to(device), max_new_tokens=4, do_sample=False)[0])
    print(text)
    assert "Paris" in text
