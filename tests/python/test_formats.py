"""Others' code agrees with our formats."""

import ml_dtypes
import numpy as np
import pytest
import swell
import torch
from common import decode_mxfp4

FP8 = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "e4m3fnuz": ml_dtypes.float8_e4m3fnuz}


@pytest.mark.parametrize("format", FP8)
def test_ml_dtypes_agrees_on_every_fp8_code_and_every_rounding(format):
    codes = np.arange(256, dtype="u1")[None]
    with np.errstate(invalid="ignore"):
        expected = codes.view(FP8[format]).astype("f8")
    np.testing.assert_array_equal(swell.dequantize(swell.wrap(codes, None, format), "f64"), expected)
    numbers = np.arange(2**16, dtype="u2").view("f2")
    numbers = numbers[np.abs(numbers) <= float(ml_dtypes.finfo(FP8[format]).max)][None].astype("f4")
    assert swell.quantize(numbers, format, "none").data.tobytes() == numbers.astype(FP8[format]).tobytes()


def test_ml_dtypes_agrees_on_every_fp4_byte_under_every_scale():
    data, scales = (
        np.tile(np.arange(256, dtype="u1"), (256, 1)),
        np.arange(256, dtype="u1")[:, None].repeat(16, 1),
    )
    factors = scales[:, :1].view(ml_dtypes.float8_e8m0fnu).astype("f8")
    expected = decode_mxfp4(data, np.full_like(scales, 127)) * factors
    np.testing.assert_array_equal(swell.dequantize(swell.wrap(data, scales, "mxfp4"), "f64"), expected)


@pytest.mark.parametrize("rule", ["floor", "rceil", "even"])
@pytest.mark.parametrize("format", ["mxfp4", "mxfp8"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_torchaos_mx_quantizer_gives_the_same_bits(dtype, format, rule):
    from torchao.prototype.mx_formats.mx_tensor import ScaleCalculationMode, to_mx

    torch.manual_seed(0)
    x = (torch.randn(256, 8, 32) * 2.0 ** torch.randint(-60, 60, (256, 8, 1))).reshape(256, 256).to(dtype)
    x[0, :32] = 0
    element = torch.float4_e2m1fn_x2 if format == "mxfp4" else torch.float8_e4m3fn
    scales, data = to_mx(x, element, 32, ScaleCalculationMode(rule))
    ours = swell.quantize(x, format, scale_rule=rule)
    assert torch.equal(ours.scales, scales.view(torch.uint8).reshape(256, 8))
    assert torch.equal(ours.data.view(torch.uint8), data.view(torch.uint8))


@pytest.mark.parametrize(
    "format, scaling", [("mxfp4", None), ("mxfp8", None), ("e4m3", "row"), ("e4m3", "row_block128")]
)
def test_the_gpu_quantizes_as_the_host_does(gpu, format, scaling):
    torch.manual_seed(0)
    x = (torch.randn(3, 40, 2880) * 2.0 ** torch.randint(-130, 120, (3, 40, 1))).bfloat16()
    x[0, 0, :3] = torch.tensor([torch.nan, torch.inf, -0.0])
    for view in (lambda each: each, lambda each: each[1, ::2, 32:]):
        on_gpu, on_host = (swell.quantize(view(x.to(where)), format, scaling) for where in (gpu, "cpu"))
        for ours, theirs in zip(on_gpu.parts, on_host.parts, strict=True):
            assert torch.equal(ours.cpu().view(torch.uint8), theirs.view(torch.uint8))
