"""swell.Linear, gradients, and torch.compile."""

import copy

import numpy as np
import pytest
import swell
import torch
from common import integers, random_mxfp4


def exact_layer(device, activations="bf16"):
    """A layer, and its weight and bias in f64."""
    weight, bias = torch.tensor(random_mxfp4(72, 160)[2]), torch.tensor(integers(72, seed=3))
    linear = torch.nn.Linear(160, 72, device=device)
    linear.load_state_dict({"weight": weight, "bias": bias})
    return swell.Linear.from_float(linear, weights="mxfp4", activations=activations), weight, bias


def tokens(device, *shape, seed=1):
    """Numbers that every activation format holds exactly."""
    x = torch.tensor(integers(*shape, 160, seed=seed), dtype=torch.float32, device=device).clamp(-3, 3)
    x[..., 0] = 0
    return x


@pytest.mark.parametrize("activations", ["bf16", "e4m3", "mxfp8", "mxfp4"])
def test_results_and_gradients_are_exact(device, activations):
    layer, weight, bias = exact_layer(device, activations)
    x = tokens(device, 2, 5)
    x[..., 0] = 3.5 if activations == "e4m3" else 4
    expected = x.cpu().double() @ weight.T + bias
    with torch.no_grad():
        assert torch.equal(layer(x).cpu().double(), expected)
    y = layer(x.requires_grad_())
    assert torch.equal(y.cpu().double(), expected)
    gradient = torch.tensor(integers(2, 5, 72, seed=4))
    y.backward(gradient.to(y))
    assert torch.equal(x.grad.cpu().double(), gradient @ weight)
    assert torch.equal(layer.bias.grad.cpu().double(), gradient.sum((0, 1)))


def test_gemm_gives_gradients_to_a_plain_weight_too():
    a, w = (
        torch.tensor(integers(*shape), dtype=torch.bfloat16, requires_grad=True)
        for shape in [(2, 3, 8), (5, 8)]
    )
    gradient = torch.tensor(integers(2, 3, 5, seed=2), dtype=torch.bfloat16)
    ours, theirs = (torch.autograd.grad(c, (a, w), gradient) for c in (swell.gemm(a, w), a @ w.T))
    assert all(map(torch.equal, ours, theirs))


def test_an_adapter_trains_through_a_frozen_layer():
    torch.manual_seed(0)
    frozen = swell.Linear.from_float(torch.nn.Linear(32, 32, bias=False))
    adapter, x = torch.nn.Linear(32, 32), torch.randn(128, 32)
    wanted, optimizer, losses = frozen(x.flip(-1)), torch.optim.Adam(adapter.parameters(), 0.03), []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.mse_loss(frozen(adapter(x)), wanted))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 50


@pytest.mark.parametrize(
    "weights, scaling", [("mxfp4", None), ("e4m3", "row"), ("e4m3", "block128"), ("bf16", None)]
)
def test_the_weight_survives_casts_moves_copies_and_state_dicts(device, weights, scaling):
    torch.manual_seed(0)
    layer, other = (
        swell.Linear.from_float(torch.nn.Linear(160, 72, bias=False), weights, scaling=scaling)
        for _ in range(2)
    )
    numbers = swell.dequantize(layer.weight)
    moved = copy.deepcopy(layer).half().to(device).float()
    other.to(device).load_state_dict(moved.state_dict())
    for each in (moved, other):
        assert each.weight.device.type == device
        assert torch.equal(each(torch.eye(160, device=device)).cpu(), numbers.T)
    assert torch.equal(swell.dequantize(moved.cpu().weight), numbers)
    with pytest.raises(RuntimeError, match="Missing key"):
        other.load_state_dict({})


def test_everything_traces_into_one_graph(device):
    layer, weight, bias = exact_layer(device)
    narrow, _, _ = exact_layer(device, "mxfp4")
    packed = swell.pack(swell.quantize(weight.float().to(device), "mxfp4"))

    def function(x, floats):
        fresh = swell.pack(swell.quantize(floats, "mxfp4"), "sm_90a")
        first = swell.gemm(swell.quantize(x, "mxfp8"), fresh, out_dtype="f32", tile=(16, 64, 64))
        return first + swell.gemm(x.bfloat16(), packed, out_dtype=torch.float32) + layer(x) + narrow(x)

    # Inductor needs long to build its own kernels for the host, and they are not under test.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    for rows in (3, 4, 9):
        x = tokens(device, rows, seed=rows).requires_grad_()
        y = compiled(x, weight.float().to(device))
        assert torch.equal(y.cpu().double(), 4 * x.cpu().double() @ weight.T + 2 * bias)
        y[0, 0].backward()
        assert torch.equal(x.grad[0].cpu().double(), 3 * weight[0])


def test_the_operator_passes_pytorchs_own_checks():
    layer, _, _ = exact_layer("cpu")
    x, w = tokens("cpu", 3).bfloat16().requires_grad_(), layer.weight
    arguments = (
        [x],
        "",
        [3, 160],
        list(w.parts),
        "/".join(w.packing),
        [72, 160],
        layer.bias,
        torch.float32,
        "",
        "",
        "",
    )
    assert set(torch.library.opcheck(torch.ops.swell.gemm, arguments).values()) == {"SUCCESS"}


def test_wrong_layers_and_inputs_are_named():
    layer, _, _ = exact_layer("cpu")
    with pytest.raises(swell.InputError, match=r"'x' is .*\(2, 32\)"):
        layer(torch.ones(2, 32))
    with pytest.raises(swell.InputError, match="'activations' is 'int8'"):
        swell.Linear(layer.weight, activations="int8")
    with pytest.raises(TypeError, match="'weight' must come from"):
        swell.Linear(np.ones((2, 32)))


@pytest.mark.parametrize(("activations", "layout"), [("e4m3", "sm90_native_fp8"), ("bf16", "sm90_native")])
def test_fast_sums_pack_the_weight_for_the_activations(activations, layout, monkeypatch):
    monkeypatch.setattr(swell._arrays, "target_of", lambda *_: "sm_90a")
    layer = swell.Linear(swell.wrap(*random_mxfp4(8, 64)[:2], "mxfp4"), None, activations, accumulate="fast")
    assert layer.weight.layout == layout
