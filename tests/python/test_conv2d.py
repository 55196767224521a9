import re
import subprocess

import pytest
import swell
import torch
from common import BUILD

# N, H, W, C; K, R, S; and the settings.
CASES = {
    "ragged": ((3, 7, 6, 72), (40, 3, 2), {"stride": (2, 1), "padding": 1, "dilation": (1, 2)}),
    "three channels": ((1, 9, 10, 3), (5, 3, 3), {"stride": 2, "padding": (3, 0)}),
    "one pixel": ((2, 2, 2, 16), (136, 2, 2), {}),
}
LARGE = {
    "many tiles": ((37, 28, 28, 128), (192, 3, 3), {"padding": 1}),
    "strided": ((16, 56, 56, 64), (128, 3, 3), {"stride": 2, "padding": 1}),
    "long strides": ((2, 50, 90, 32), (64, 2, 1), {"stride": (3, 11), "dilation": 4}),
    "no images": ((0, 5, 5, 8), (8, 3, 3), {}),
    "no channels": ((2, 5, 5, 0), (8, 3, 3), {}),
}


def whole(*shape, dtype=torch.bfloat16):
    return torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def expected(x, weight, bias, **settings):
    first = [each.double().permute(0, 3, 1, 2) for each in (x, weight)]
    # A channel of zeros changes nothing, and PyTorch needs one.
    padded = [torch.nn.functional.pad(each, (0, 0, 0, 0, 0, 1)) for each in first]
    return torch.nn.functional.conv2d(*padded, bias.double(), **settings).permute(0, 2, 3, 1)


def check(case, where="cpu", dtype=torch.bfloat16, **options):
    (n, h, w, c), (k, r, s), settings = case
    x, weight, bias = (
        whole(n, h, w, c, dtype=dtype),
        whole(k, r, s, c, dtype=dtype),
        whole(k, dtype=torch.float32),
    )
    y = swell.conv2d(x.to(where), weight.to(where), bias.to(where), **settings, **options)
    assert torch.equal(y.cpu(), expected(x, weight, bias, **settings).to(options.get("out_dtype", dtype)))


@pytest.mark.parametrize("name", [*CASES, *LARGE])
def test_is_exact(device, name):
    check((CASES | LARGE)[name], device)


def test_takes_f16_and_gives_f32(device):
    check(CASES["ragged"], device, torch.float16, out_dtype=torch.float32)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "options",
    [
        {"device": "sim:sm_90a"},
        {"device": "sim:gfx950", "backend": "direct"},
        {"device": "sim:gfx942", "backend": "llvm"},
    ],
    ids=["sm_90a", "gfx950", "gfx942"],
)
def test_is_exact_in_the_simulators(name, options):
    check(CASES[name], **options)


@pytest.mark.parametrize("block", ["2x4x8", "1x2x16", "1x1x32", "3x2x8"])
def test_any_block_gives_the_same(block):
    check(CASES["ragged"], device="sim:sm_90a", block=block)


def test_takes_the_command_lines_settings_too():
    x, weight = whole(1, 6, 6, 8), whole(8, 3, 3, 8)
    y = swell.conv2d(x, weight, stride_h=2, padding_w=1, y="f32")
    assert y.dtype == torch.float32
    assert torch.equal(y.double(), expected(x, weight, torch.zeros(8), stride=(2, 1), padding=(0, 1)))


def test_reads_only_what_a_view_shows(device):
    hidden = torch.full((2, 8, 8, 48), torch.nan, dtype=torch.bfloat16, device=device)
    x, weight, bias = hidden[:, 1:7, 1:7, :40], whole(8, 3, 3, 40), whole(8)
    x.copy_(whole(*x.shape))
    y = swell.conv2d(x, weight.to(device), bias.to(device), padding=1, out_dtype="f32")
    assert torch.equal(y.cpu().double(), expected(x.cpu(), weight, bias, padding=1))


@pytest.mark.parametrize(
    ("weight", "settings", "message"),
    [
        ((8, 3, 3, 4), {}, "weight"),
        ((8, 3, 3, 8), {"dilation": 3}, "spans 7 pixels along the height, where the padded image has 5"),
        ((8, 3, 3, 8), {"stride": 0}, r"'stride' is \(0, 0\)"),
        ((8, 3, 8), {}, r"weight \[K, R, S, C\]"),
    ],
)
def test_refuses(weight, settings, message):
    with pytest.raises(swell.Error, match=message):
        swell.conv2d(whole(1, 5, 5, 8), whole(*weight), **settings)


def test_the_tensor_cores_read_the_image_where_it_lands():
    command = [
        BUILD / "bin/swell",
        "compile",
        "conv2d",
        "--target=sm_90a",
        "--set=stride=2",
        "--set=block=4x4x8",
    ]
    ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "wgmma" in ptx
    assert not re.search(r"(ld|st)\.(shared|global)", ptx)
