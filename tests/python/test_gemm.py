import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
import swell
import torch
from common import BF16, integers, random_mxfp4


def tensor(array, device, dtype=torch.bfloat16):
    return torch.tensor(array, dtype=dtype, device=device)


@pytest.mark.parametrize("where", [None, "sim:sm_90a", "sim:gfx950"])
def test_numpy_in_numpy_out_with_batches_and_a_bias(where):
    data, scales, w = random_mxfp4(48, 288)
    a, bias = integers(3, 2, 288).transpose(1, 0, 2), integers(48, seed=2)
    matrix = swell.wrap(data, scales, "mxfp4")
    c = swell.gemm(a.astype(BF16), matrix, bias.astype("f4"), out_dtype="f32", device=where)
    assert c.dtype == np.float32
    np.testing.assert_array_equal(c, a @ w.T + bias)
    assert (
        swell.gemm(a[0, 0].astype(BF16), matrix, device=where).tobytes()
        == (w @ a[0, 0]).astype(BF16).tobytes()
    )


@pytest.mark.parametrize("format", ["e4m3", "mxfp4"])
@pytest.mark.parametrize("accumulate", ["fast", "precise"])
def test_only_fast_sums_pack_mxfp4_weights_for_the_fp8_tensor_cores(format, accumulate):
    data, scales, w = random_mxfp4(48, 64, scales=(126, 129))
    matrix, a = swell.wrap(data, scales, "mxfp4"), integers(5, 64).clip(-2, 2)
    narrow = a.astype(ml_dtypes.float8_e4m3fn) if format == "e4m3" else swell.quantize(a, format)
    c = swell.gemm(narrow, matrix, out_dtype="f32", device="sim:sm_90a", accumulate=accumulate)
    np.testing.assert_array_equal(c, a @ w.T)
    layouts = {each.layout for each in matrix._packed_copies.values()}
    assert layouts == {"sm90_native_fp8" if accumulate == "fast" else "sm90_native"}


def test_pytorch_in_pytorch_out(device):
    data, scales, w = random_mxfp4(200, 320)
    fp4, e8m0 = (
        torch.tensor(data).view(torch.float4_e2m1fn_x2),
        torch.tensor(scales).view(torch.float8_e8m0fnu),
    )
    matrix = swell.wrap(fp4.to(device), e8m0.to(device), "mxfp4")
    a, bias = integers(2, 5, 320), integers(200, seed=2)
    wide = torch.full((2, 5, 216), 7.0, device=device)
    c = swell.gemm(tensor(a, device), matrix, tensor(bias, device), out=wide[..., 8:208])
    assert (
        c.data_ptr() == wide[..., 8:].data_ptr()
        and (wide[..., :8] == 7).all()
        and (wide[..., 208:] == 7).all()
    )
    np.testing.assert_array_equal(c.cpu(), a @ w.T + bias)
    assert swell.gemm(tensor(a, device), matrix).dtype == torch.bfloat16


@pytest.mark.parametrize("format", ["mxfp4", "mxfp8", "e4m3"])
def test_quantized_activations(device, format):
    data, scales, w = random_mxfp4(70, 256)
    a = np.clip(integers(2, 9, 256), -3, 3)
    a[..., 5] = 3.5 if format == "e4m3" else 4
    rounded = swell.quantize(tensor(a, device), format)
    assert rounded.device.type == device
    c = swell.gemm(rounded, swell.wrap(data, scales, "mxfp4").to(device), out_dtype=torch.float32)
    np.testing.assert_array_equal(c.cpu(), a @ w.T)


def test_strides_are_not_ignored(device):
    whole = torch.ones(16, 512, device=device)
    whole[:, 256:] = 2
    b = whole.to(torch.float8_e4m3fn)[:, :256]
    assert (swell.gemm(tensor(np.ones((3, 256)), device), b, out_dtype="f32") == 256).all()


def test_alignment_is_not_assumed(device):
    ones = torch.ones(200, dtype=torch.float16, device=device)
    for start in (0, 1):
        c = swell.gemm(ones[start:][:132].view(4, 33), ones[start:][:99].view(3, 33))
        assert c.dtype == torch.float16 and (c == 33).all()


def test_offsets_do_not_wrap_at_32_bits(device):
    # Only the pages that are written become memory.
    a = torch.empty(2**31 + 64, dtype=torch.bfloat16, device=device).as_strided((3, 64), (2**30, 1))
    a[:] = tensor([[1], [2], [3]], device)
    c = swell.gemm(a, tensor(np.ones((8, 64)), device), out_dtype="f32")
    assert c.tolist() == [[64] * 8, [128] * 8, [192] * 8]


def test_offsets_into_a_workspace_do_not_wrap_at_32_bits(gpu):
    # Five parts of 2^28 sums take 5 GiB. Tiles that are 4 GiB apart there differ.
    numbers = torch.arange(2**14, device=gpu) % 251 - 125.0
    a = numbers.to(torch.bfloat16)[:, None].repeat(1, 640)
    c = swell.gemm(a, a, out_dtype="f32", split_k=5, reduce="ordered", tile="128x128x64")
    assert torch.equal(c, 640 * numbers[:, None] * numbers)


def test_empty_inputs(device):
    ones = torch.ones(8, 64, dtype=torch.bfloat16, device=device)
    assert swell.gemm(ones[:0], swell.quantize(ones, "mxfp4")).shape == (0, 8)
    assert swell.quantize(ones[:0], "mxfp4").shape == (0, 64)
    assert (swell.gemm(ones[:, :0], ones[:, :0], out=torch.full((8, 8), 7.0, device=device)) == 0).all()


@pytest.mark.parametrize(
    "target, layout", [("sm_90a", "native"), ("gfx950", "native"), ("sm_90a", "shuffled"), ("cpu", "k_major")]
)
def test_a_packed_weight_survives_copying_saving_and_loading(device, target, layout, tmp_path):
    data, scales, w = random_mxfp4(33, 288, scales=(100, 151))
    packed = swell.pack(swell.wrap(data, scales, "mxfp4").to(device), target, layout)
    assert packed.layout != "row_major"
    swell.save(tmp_path / "b.safetensors", {"b": pickle.loads(pickle.dumps(copy.deepcopy(packed)))})
    loaded = swell.Checkpoint(tmp_path / "b.safetensors", device)["b"]
    assert (loaded.packing, loaded.shape) == (packed.packing, (33, 288))
    identity = tensor(np.eye(288), device)
    np.testing.assert_array_equal(swell.gemm(identity, loaded, out_dtype="f32").cpu(), w.T)
    np.testing.assert_array_equal(swell.dequantize(loaded).cpu(), w)
    np.testing.assert_array_equal(swell.unpack(loaded).data.cpu(), data)


def test_bytes_that_aiter_shuffled():
    data, scales, w = random_mxfp4(32, 256)
    shuffled = data.reshape(2, 16, 8, 16).transpose(0, 2, 1, 3).reshape(32, 128)
    padded = np.full((256, 8), 255, "u1")
    padded[:32] = scales.reshape(2, 16, 2, 4).transpose(3, 1, 2, 0).reshape(32, 8)
    matrix = swell.wrap(shuffled, padded, "mxfp4", layout="shuffled", shape=(32, 256))
    np.testing.assert_array_equal(swell.dequantize(matrix), w)


def test_settings_reach_the_kernel_and_a_weight_is_packed_once(monkeypatch):
    data, scales, w = random_mxfp4(64, 128)
    a, matrix, packs = integers(8, 128), swell.wrap(data, scales, "mxfp4"), []
    pack = swell._core.pack
    monkeypatch.setattr(swell._core, "pack", lambda *given: packs.append(given[1]) or pack(*given))
    for settings in ({}, {}, {"tile": (8, 64, 64), "coalesce": False, "b": "mxfp4"}):
        c = swell.gemm(a.astype(BF16), matrix, out_dtype=np.float32, device="sim:sm_90a", **settings)
        np.testing.assert_array_equal(c, a @ w.T)
    assert [packing.layout for packing in packs] == ["sm90_native"]
    with pytest.raises(swell.InputError, match="K is 128, which breaks the assumption"):
        swell.gemm(a.astype(BF16), matrix, assume=[swell.Dim("K") % 256 == 0])


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"a": np.ones((2, 32), BF16)}, r"'a' has the shape \(2, 32\)"),
        ({"a": np.ones((2, 64), "f4")}, "takes a as one array of bf16"),
        ({"a": [1.0]}, "'a' must be"),
        ({"w": np.ones((2, 8, 64), BF16)}, "'w' must be a matrix"),
        ({"bias": np.ones(7, "f4")}, "7 in 'bias'"),
        ({"bias": np.ones(8, "f8")}, "'bias' is f64"),
        ({"out": np.ones((8, 2), "f4")}, "'out' has the shape"),
        ({"out": np.ones((2, 8), "f4"), "out_dtype": "f16"}, "'out' is f32"),
        ({"out_dtype": "i32"}, "'out_dtype' is i32"),
        ({"tlie": "8x8x8"}, "unknown setting 'tlie'"),
        ({"backend": "fast", "device": "sim:gfx942"}, "back end 'fast'"),
        ({"device": "gpu"}, "unknown device 'gpu'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_argument_is_named(changes, message):
    given = {"a": np.ones((2, 64), BF16), "w": np.ones((8, 64), ml_dtypes.float8_e4m3fn)} | changes
    with pytest.raises((swell.InputError, TypeError), match=message):
        swell.gemm(given.pop("a"), given.pop("w"), **given)
