import json

import gguf
import numpy as np
import pytest
import swell
import torch
from common import decode_mxfp4, integers, python, random_mxfp4
from safetensors.torch import save_file


def write(folder, tensors, scheme=None):
    save_file({name: torch.as_tensor(value) for name, value in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"quantization_config": scheme}))
    return folder


def fp8(*shape):
    return torch.tensor(integers(*shape)).to(torch.float8_e4m3fn)


def bytes_of(*shape):
    return torch.zeros(shape, dtype=torch.uint8)


@pytest.mark.parametrize(
    "data_name, scale_name", [("weight_packed", "weight_scale"), ("weight", "weight_scale")]
)
def test_mxfp4_of_compressed_tensors_and_quark(tmp_path, data_name, scale_name):
    data, scales, numbers = random_mxfp4(6, 96)
    checkpoint = swell.Checkpoint(write(tmp_path, {f"x.{data_name}": data, f"x.{scale_name}": scales}))
    assert list(checkpoint) == ["x.weight"]
    np.testing.assert_array_equal(swell.dequantize(checkpoint["x.weight"]), numbers)


@pytest.mark.parametrize("joint", [".", "_"])
def test_gpt_oss_stacks_whose_parts_lie_in_different_shards(tmp_path, joint):
    data, scales, numbers = random_mxfp4(3, 5, 2880)
    shards = {f"up{joint}blocks": data.reshape(3, 5, 90, 16), f"up{joint}scales": scales}
    for number, (name, value) in enumerate(shards.items()):
        save_file({name: torch.tensor(value)}, tmp_path / f"{number}.safetensors")
    save_file({"stale": torch.ones(1)}, tmp_path / "other.safetensors")
    index = {"weight_map": {name: f"{number}.safetensors" for number, name in enumerate(shards)}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    ((name, stack),) = swell.Checkpoint(tmp_path).items()
    assert (name, stack.shape) == ("up", (3, 5, 2880))
    np.testing.assert_array_equal(swell.dequantize(stack[-1]), numbers[2])


@pytest.mark.parametrize(
    "name, shape, extents",
    [
        ("weight_scale", (), (200, 300)),
        ("weight_scale", (200, 1), (1, 300)),
        ("weight_scale", (200,), (1, 300)),
        ("weight_scale_inv", (2, 3), (128, 128)),
    ],
)
def test_fp8_scales_multiply(tmp_path, name, shape, extents):
    data, scales = fp8(200, 300), 1.5 + torch.arange(np.prod(shape)).reshape(shape) % 7
    matrix = swell.Checkpoint(write(tmp_path, {"x.weight": data, f"x.{name}": scales.bfloat16()}), "cpu")[
        "x.weight"
    ]
    factors = torch.kron(scales.reshape(-(-200 // extents[0]), -1), torch.ones(extents))[:200, :300]
    assert torch.equal(swell.dequantize(matrix), data.float() * factors.float())


def test_files_that_the_gguf_package_wrote(tmp_path):
    numbers, kinds = random_mxfp4(2, 6, 96)[2].astype("f4"), gguf.GGMLQuantizationType
    blocks = gguf.quantize(numbers, kinds.MXFP4)
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "test", split_max_tensors=2)
    writer.add_tensor("experts", blocks, raw_dtype=kinds.MXFP4)
    writer.add_tensor("other", gguf.quantize(numbers, kinds.Q8_0), raw_dtype=kinds.Q8_0)
    writer.add_tensor("wide", gguf.quantize(numbers[0], kinds.BF16), raw_dtype=kinds.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    for source in (tmp_path, tmp_path / "model-00001-of-00002.gguf"):
        checkpoint = swell.Checkpoint(source)
        np.testing.assert_array_equal(
            swell.dequantize(checkpoint["experts"]), gguf.dequantize(blocks, kinds.MXFP4)
        )
        np.testing.assert_array_equal(checkpoint["wide"].astype("f4"), numbers[0])
        with pytest.raises(swell.InputError, match="'other' is of GGUF's type Q8_0"):
            checkpoint["other"]


@pytest.mark.parametrize(
    "tensors, scheme, message",
    [
        ({"x.weight_packed": bytes_of(4, 32), "x.weight_scale": fp8(4, 4)}, None, "NVFP4"),
        ({"x.weight": bytes_of(4, 32), "x.weight_scale": bytes_of(4, 4)}, None, r"U8 \[4, 4\]"),
        ({"x.weight_packed": bytes_of(4, 8).int(), "x.weight_scale": torch.ones(4, 2)}, None, "I32"),
        ({"x.weight": bytes_of(4, 34)}, None, "no 'x.weight_scale'"),
        ({"x.weight": torch.ones(4, 32), "x.weight_scale": torch.ones(4, 1)}, None, "F32"),
        ({"x.weight": fp8(256, 256), "x.weight_scale_inv": torch.ones(4, 4)}, None, r"F32 \[4, 4\]"),
        ({"x.weight": fp8(4, 4), "x.weight_zero_point": fp8(1)}, None, "zero points"),
        ({"x.qweight": bytes_of(4, 4)}, None, "GPTQ or AWQ"),
        ({"x.blocks": bytes_of(4, 2, 8), "x.scales": bytes_of(4, 2)}, None, "not of 16 bytes"),
        ({}, {"quant_method": "gptq"}, "'gptq'"),
        ({}, {"quant_method": "fp8", "weight_block_size": [100, 100]}, r"\[100, 100\]"),
        ({}, {"quant_method": "compressed-tensors", "format": "pack-quantized"}, "'pack-quantized'"),
        ({}, {"quant_method": "compressed-tensors", "transform_config": {"a": 1}}, "transform_config"),
        ({}, {"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "mx"}}}, "'mx'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_variants_are_refused_by_name(tmp_path, tensors, scheme, message):
    with pytest.raises(swell.InputError, match=f"{message}.* is not supported"):
        swell.Checkpoint(write(tmp_path, tensors, scheme))


def test_a_float_tensor_beside_one_that_is_named_as_its_scale_is_no_weight(tmp_path):
    tensors = {"logit": torch.ones(2, 2), "logit_scale": torch.ones(1)}
    assert swell.Checkpoint(write(tmp_path, tensors)).keys() == tensors.keys()


def test_missing_and_damaged_files_are_named(tmp_path):
    with pytest.raises(swell.InputError, match="holds no .safetensors"):
        swell.Checkpoint(tmp_path)
    with pytest.raises(swell.InputError, match="is no file or folder"):
        swell.Checkpoint(tmp_path / "absent")
    file = write(tmp_path, {"x": torch.ones(64)}) / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(swell.InputError, match="model.safetensors"):
        swell.Checkpoint(tmp_path)
    with pytest.raises(swell.InputError, match="malformed"):
        swell.Checkpoint(write(tmp_path, {}, "fp8"))
    (tmp_path / "bad.gguf").write_bytes(b"GGUF\x03\0\0\0\x01")
    with pytest.raises(swell.InputError, match="bad.gguf"):
        swell.Checkpoint(tmp_path / "bad.gguf")


def test_memory_stays_near_the_largest_tensor(tmp_path):
    megabytes = 8
    write(tmp_path, {f"{number}": torch.full((megabytes << 18,), 1.0) for number in range(16)})
    code = """import sys, numpy, ml_dtypes, swell
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
before = peak()
assert all(each[-1] == 1 for each in swell.Checkpoint(sys.argv[1]).values())
print(peak() - before)"""
    assert int(python(code, tmp_path)) < 4 * megabytes


def test_what_the_program_quantized(tmp_path):
    import subprocess

    from common import BUILD
    from safetensors.numpy import load_file

    source, result = (
        write(tmp_path, {"x.weight": torch.randn(2, 4, 64)}) / "model.safetensors",
        tmp_path / "out",
    )
    subprocess.run([BUILD / "bin/swell", "quantize", source, result, "--format", "mxfp4"], check=True)
    stored = load_file(result)
    expected = decode_mxfp4(stored["x.weight"], stored["x.weight_scale"])
    np.testing.assert_array_equal(swell.dequantize(swell.Checkpoint(result)["x.weight"]), expected)
