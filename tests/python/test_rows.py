"""The kernels on rows, against PyTorch in float64 and the host's quantizer."""

import pytest
import swell
import torch
from torch.nn import functional

STEPS = {torch.bfloat16: 2.0**-8, torch.float16: 2.0**-11, torch.float32: 2.0**-19}


@pytest.fixture(params=["cpu", "sim:sm_90a", "sim:gfx950", "sim:gfx942", "cuda"])
def where(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else request.param


def normal(*shape, dtype=torch.bfloat16, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def assert_rounded(got, want):
    """Within one rounding, and a few steps of f32 of the largest."""
    slack = 2.0**-20 * want.nan_to_num().abs().max().item() + (2.0**-25 if got.dtype == torch.float16 else 0)
    torch.testing.assert_close(got.double(), want, rtol=STEPS[got.dtype], atol=slack, equal_nan=True)


def assert_same_bytes(got, want):
    assert (got.packing, got.shape) == (want.packing, want.shape)
    for ours, theirs in zip(got.parts, want.parts, strict=True):
        assert torch.equal(ours.cpu().view(torch.uint8), theirs.view(torch.uint8)), got.packing


@pytest.mark.parametrize(
    "shape, dtype, settings",
    [
        ((2, 3, 1), torch.float32, {}),
        ((5, 301), torch.bfloat16, {}),
        ((3, 600), torch.float16, {"tile": (2, 256)}),
    ],
)
def test_norms_and_softmax_match_float64(where, shape, dtype, settings):
    x, weight, bias = (
        normal(*shape, dtype=dtype) + 3,
        normal(shape[-1], seed=1),
        normal(shape[-1], dtype=dtype, seed=2),
    )
    x[0] = 0
    wide, size, settings = x.double(), shape[-1:], settings | {"device": where}
    assert_rounded(
        swell.rms_norm(x, weight, 0.01, **settings), functional.rms_norm(wide, size, weight.double(), 0.01)
    )
    want = functional.layer_norm(wide, size, weight.double(), bias.double())
    assert_rounded(swell.layer_norm(x, weight, bias, **settings), want)
    x = x * 8 - 300
    x[0], x[1, ..., 1::2] = -torch.inf, -torch.inf
    assert_rounded(swell.softmax(x, **settings), x.double().softmax(-1))


def test_layer_norm_loses_nothing_to_a_large_mean(device):
    x = torch.stack([torch.full((1000,), 1000000.3), normal(1000, dtype=torch.float32) + 1000])
    assert_rounded(swell.layer_norm(x.to(device)).cpu(), torch.nn.functional.layer_norm(x.double(), [1000]))


def test_long_strided_and_empty_rows(device):
    x = normal(3, 40_010).to(device)[:, 3:-6]
    assert_rounded(swell.layer_norm(x), functional.layer_norm(x.double(), x.shape[1:]))
    assert_rounded(swell.softmax(x), x.double().softmax(-1))
    assert_rounded(swell.softmax(x[:, :50].T), x[:, :50].T.double().softmax(-1))
    assert swell.rms_norm(x[:0]).shape == (0, 40_001) and swell.softmax(x[:, :0]).shape == (3, 0)


def test_batch_sizes_and_dynamic_lengths_share_their_code(device):
    before = None
    for rows, columns in ((3, 72), (9, 80), (40, 128)):
        x = normal(rows, columns).to(device)
        assert_rounded(swell.softmax(x, dynamic="N"), x.double().softmax(-1))
        before = before or swell.cache_counts()
    assert swell.cache_counts() == before


def turned(x, cos, sin, interleaved):
    pairs, y = cos.shape[-1], x.double()
    first, second = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
        if interleaved
        else (slice(pairs), slice(pairs, 2 * pairs))
    )
    z = torch.complex(y[..., first], y[..., second]) * torch.complex(cos.double(), sin.double())[..., None, :]
    y[..., first], y[..., second] = z.real, z.imag
    return y


@pytest.mark.parametrize("size, pairs, interleaved", [(64, 32, False), (21, 5, True), (24, 8, False)])
def test_rope_turns_each_pair(where, size, pairs, interleaved):
    x = normal(2, 5, 4, size)[:, :, :3]
    cos, sin = (function(normal(7, pairs, dtype=torch.float32)) for function in (torch.cos, torch.sin))
    if interleaved:
        return assert_rounded(
            swell.rope(x, cos, sin, None, True, device=where), turned(x, cos[:5], sin[:5], True)
        )
    positions = torch.tensor([[6, 0, 3, 3, 1], [2, 7, -1, 2**32 + 1, 5]])
    if pairs == 8:
        positions = positions.clamp(max=2**31 - 1).int()
    rows = torch.where((positions >= 0) & (positions < 7), positions, 7)
    tables = [functional.pad(each, (0, 0, 0, 1), value=torch.nan)[rows] for each in (cos, sin)]
    assert_rounded(swell.rope(x, cos, sin, positions, device=where), turned(x, *tables, False))


def hard(rows, columns, dtype):
    """Numbers of few bits, so that many are ties, in rows from the subnormals to the largest."""
    torch.manual_seed(3)
    exponents = torch.linspace(*((-24, 7) if dtype == torch.float16 else (-133, 119)), rows).round()[:, None]
    x = (
        torch.randint(-255, 256, (rows, columns))
        * 2.0 ** (exponents - torch.randint(0, 3, (rows, columns)) ** 3).double()
    )
    x[1], x[2, 5], x[3, -1], x[4, 0] = 0, torch.nan, -torch.inf, -0.0
    return x.to(dtype)


@pytest.mark.parametrize(
    "columns, dtype, format, settings",
    [
        (160, torch.bfloat16, "mxfp4", {"layout": "shuffled", "scale_layout": "shuffled"}),
        (96, torch.float32, "mxfp4", {"layout": "sm90_native_wide", "scale_rule": "even"}),
        (160, torch.float16, "mxfp8", {"layout": "k_major", "scale_rule": "rceil"}),
        (70, torch.float16, "e4m3", {"scaling": "tensor"}),
        (70, torch.bfloat16, "e4m3fnuz", {"scaling": "row", "layout": "shuffled"}),
        (200, torch.float32, "e5m2", {"scaling": "row_block128"}),
        (40, torch.bfloat16, "e5m2", {"scaling": "none"}),
    ],
)
def test_quantize_gives_the_hosts_bytes(where, columns, dtype, format, settings):
    x = hard(19, columns, dtype)
    assert_same_bytes(
        swell.quantize(x, format, device=where, **settings), swell.quantize(x, format, **settings)
    )


def test_quantize_scales_squares(where):
    x = normal(130, 136) * torch.arange(1, 131)[:, None]
    assert_same_bytes(
        swell.quantize(x, "e4m3", "block128", device=where), swell.quantize(x, "e4m3", "block128")
    )


@pytest.mark.parametrize("format", ["e4m3", "e5m2", "e4m3fnuz"])
@pytest.mark.parametrize("dtype, bits", [(torch.bfloat16, 8), (torch.float16, 11)])
def test_every_quotient_of_short_numbers_rounds_as_the_exact_one(device, format, dtype, bits):
    significands = torch.arange(2 ** (bits - 1), 2**bits, dtype=torch.float32)
    largest = significands[:: 1 if device == "cuda" or bits == 8 else 21, None]
    x = torch.minimum(torch.cat([significands, significands / 2, significands / 2**14]), largest).to(dtype)
    assert_same_bytes(swell.quantize(x, format, device=device), swell.quantize(x, format))


def test_an_empty_matrix_has_the_hosts_scales(device):
    for shape, scaling in (((0, 8), "tensor"), ((3, 0), "row")):
        x = normal(*shape)
        assert torch.equal(
            swell.quantize(x.to(device), "e4m3", scaling, device=device).scales.cpu(),
            swell.quantize(x, "e4m3", scaling).scales,
        )


@pytest.mark.parametrize(
    "name, settings",
    [
        ("rms_norm", {"format": "mxfp4", "scale_layout": "shuffled"}),
        ("layer_norm", {"format": "e4m3", "scaling": "row_block128"}),
        ("softmax", {"format": "e4m3", "scaling": "row"}),
        ("rope", {"format": "mxfp8"}),
        ("rms_norm", {"format": "e4m3", "scaling": "tensor"}),
    ],
)
def test_a_fused_quantizer_gives_the_bytes_of_the_plain_result(where, name, settings):
    """These sums are exact, so their order does not show."""
    x = (normal(3, 2, 160) * 4).round()
    x = torch.where(x > 2, 0, -torch.inf).bfloat16() if name == "softmax" else x
    if name == "layer_norm":
        x[..., 80:] = -x[..., :80]
    others = {"softmax": [], "rope": [normal(3, 80), normal(3, 80, seed=1)]}.get(name, [normal(160, seed=1)])
    kernel = getattr(swell, name)
    want = swell.quantize(kernel(x, *others, device=where), **settings)
    assert_same_bytes(kernel(x, *others, device=where, **settings), want)


def test_a_long_row_with_a_bias_is_quantized_in_steps(where):
    half = (normal(2, 2080) * 2).round()
    x, weight, bias = torch.cat([half, -half], 1), normal(4160, seed=1), normal(4160, seed=2)
    want = swell.quantize(swell.layer_norm(x, weight, bias, device=where), "mxfp4")
    assert_same_bytes(swell.layer_norm(x, weight, bias, device=where, format="mxfp4"), want)


@pytest.mark.parametrize("layout", ["shuffled", "k_major", "sm90_native"])
def test_a_kernel_packs_as_the_host_does(where, layout):
    matrix = swell.quantize(normal(70, 160) * 2.0 ** torch.arange(-35, 35)[:, None].div(3).round(), "mxfp4")
    want = swell.pack(matrix, "gfx950", layout)
    assert_same_bytes(
        swell.PackedMatrix(want.packing, want.shape, matrix._packed_by_kernel(want.packing, where)), want
    )
    if layout == "sm90_native":
        assert (
            swell.quantize(normal(70, 160) * 2.0**20, "mxfp4")._packed_by_kernel(want.packing, where) is None
        )


def test_torch_compile_takes_them_whole_with_any_batch(device):
    weight = normal(64).to(device)

    def layer(x):
        rounded = swell.rms_norm(swell.softmax(x * 2), weight, format="mxfp8", scale_layout="shuffled")
        return swell.dequantize(rounded)

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (20, 50):
            x = normal(rows, 2, 64).to(device)
            assert torch.equal(compiled(x), layer(x))


def test_a_graph_replays_several_launches(gpu):
    x = normal(50, 256).to(gpu)
    swell.rms_norm(x, format="e4m3", scaling="tensor")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = swell.rms_norm(x, format="e4m3", scaling="tensor")
    x.copy_(normal(50, 256, seed=1))
    graph.replay()
    assert_same_bytes(y, swell.quantize(swell.rms_norm(x).cpu(), "e4m3", "tensor"))


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda x: swell.rms_norm(x, x[0, :5]), r"'weight' has the shape \[5\]"),
        (lambda x: swell.rms_norm(x.double()), "bf16 or f16 or f32"),
        (lambda x: swell.rms_norm(x, eps=-1), "negative"),
        (lambda x: swell.softmax(x, scaling="row"), "set its format too"),
        (lambda x: swell.softmax(x, out=x[:1]), "'out' is bf16"),
        (lambda x: swell.softmax(x, out=x), "overlaps"),
        (lambda x: swell.softmax(x, format="mxfp4"), "multiple of 32"),
        (lambda x: swell.rope(x[:, None], x[:2, :4], x[:2, :4]), "too few for 3 tokens"),
        (lambda x: swell.quantize(x, "e4m3", layout="native"), "swell.pack"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(swell.InputError, match=cause):
        call(normal(3, 8))


def test_there_is_no_silent_gradient():
    with pytest.raises(RuntimeError, match="no autograd formula"):
        swell.softmax(normal(3, 8).requires_grad_()).sum().backward()
