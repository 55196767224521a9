import functools

import pytest
import swell
import torch
from common import BUILD, integers
from experts_reference import assert_close, gated, mixture, normal, stack_of

PLACES = ["cpu", "sim:sm_90a", "cuda"] + [
    f"sim:{chip} {backend}" for chip in ("gfx950", "gfx942") for backend in ("direct", "llvm")
]
SMALL = (121, 125)


@pytest.fixture(params=PLACES)
def on(request):
    """Calls a function of Swell's on that device, with tensors that come from the host and go back."""
    where, _, backend = request.param.partition(" ")
    if where == "cuda":
        request.getfixturevalue("gpu")
    if backend and not (BUILD / "lib/libswell_llvm.so").exists():
        pytest.skip("there is no LLVM component")

    def call(function, *arguments, **options):
        if where != "cuda":
            return function(*arguments, device=where, backend=backend or None, **options)
        options = {key: value.to("cuda") if hasattr(value, "to") else value for key, value in options.items()}
        return function(*(each if each is None else each.to("cuda") for each in arguments), **options).cpu()

    return call


def grouped(x, numbers, bias, counts):
    """Rows that no expert has are zeros."""
    *runs, rest = x.double().split([*counts, len(x) - sum(counts)])
    products = [run @ numbers[e].T + (0 if bias is None else bias[e].double()) for e, run in enumerate(runs)]
    return torch.cat([*products, rest.new_zeros(len(rest), numbers.shape[1])])


def offsets_of(counts):
    return torch.tensor(counts).cumsum(0).int()


def whole(*shape, seed=1):
    return torch.tensor(integers(*shape, seed=seed)).bfloat16()


@pytest.mark.parametrize(
    "format, n, k, counts, spare",
    [
        ("mxfp4", 64, 288, [0, 1, 19, 0, 8, 0], 11),
        ("mxfp4", 40, 96, [3, 0, 2], 0),
        ("bf16", 136, 72, [70, 0, 1], 0),
        ("bf16", 19, 67, [2, 9], 1),
        ("e4m3/row", 64, 80, [17, 2], 0),
        ("e4m3/block128", 128, 256, [1, 5], 0),
    ],
)
def test_exact_sums_come_out_bit_for_bit(on, format, n, k, counts, spare):
    w, numbers = stack_of(format, len(counts), n, k)
    x, bias = whole(sum(counts) + spare, k), whole(len(counts), n, seed=2)
    out = torch.full((len(x), n), torch.nan)
    assert torch.equal(
        on(swell.grouped_gemm, x, w, offsets_of(counts), bias, out=out).double(),
        grouped(x, numbers, bias, counts),
    )


@pytest.mark.parametrize(
    "format, n, counts", [("mxfp4", 192, [129, 20]), ("mxfp4", 64, [81, 3]), ("bf16", 32, [257, 70])]
)
def test_large_blocks_round_exact_sums_once(on, format, n, counts):
    w, numbers = stack_of(format, 2, n, 64)
    x = whole(sum(counts), 64)
    y = on(swell.grouped_gemm, x, w, offsets_of(counts))
    assert torch.equal(y, grouped(x, numbers, None, counts).bfloat16())


@pytest.mark.parametrize("format", ["mxfp4", "bf16", "e4m3/block128"])
def test_workgroups_that_take_many_blocks_give_exact_sums(gpu, format):
    w, numbers = (each.to(gpu) for each in stack_of(format, 9, 1920, 960))
    for scale in (1, 6, 13, 24, 130):
        counts = [scale * each for each in (3, 0, 1, 11, 0, 7, 5, 2, 9)]
        x = whole(sum(counts) + 5, 960).to(gpu)
        for dtype in (torch.bfloat16, torch.float32):
            y = swell.grouped_gemm(x, w, offsets_of(counts).to(gpu), out_dtype=dtype)
            assert torch.equal(y, grouped(x, numbers, None, counts).to(dtype))


def test_a_stack_may_be_transposed_in_memory(on):
    counts = [5, 3]
    w, numbers = stack_of("bf16", 2, 48, 64)
    x, transposed = whole(8, 64), w.mT.contiguous().mT
    y = on(swell.grouped_gemm, x, transposed, offsets_of(counts), out_dtype="f32")
    assert torch.equal(y.double(), grouped(x, numbers, None, counts))


@pytest.mark.parametrize(
    "format, activation, gates, n",
    [
        ("mxfp4", "clamped", "interleaved", 192),
        ("mxfp4", "silu", "first", 128),
        ("bf16", "clamped", "first", 22),
    ],
)
def test_activations_join_each_gate_with_its_up_row(on, format, activation, gates, n):
    counts = [9, 0, 2]
    w, numbers = stack_of(format, 3, n, 64, scales=SMALL)
    x, bias = normal(11, 64, seed=1), normal(3, n, seed=2, dtype=torch.float32)
    gating = {"activation": activation, "gates": gates}
    gating |= {"alpha": 1.25, "limit": 1.5} if activation == "clamped" else {}
    y = on(swell.grouped_gemm, x, w, offsets_of(counts), bias, out_dtype="f32", **gating)
    assert_close(y, gated(grouped(x, numbers, bias, counts), **gating), 2.0**-18)


def test_bad_offsets_reach_nothing_outside_and_leave_no_row_unwritten(on):
    w, numbers = stack_of("mxfp4", 4, 64, 64)
    x = whole(12, 64)
    for offsets, counts in (([-5, 3, 2**31 - 1, 7], [0, 3, 9, 0]), ([6, -(2**31), 4, 4], [6, 0, 4, 0])):
        y = on(swell.grouped_gemm, x, w, torch.tensor(offsets).int(), out=torch.full((12, 64), torch.nan))
        assert torch.equal(y.double(), grouped(x, numbers, None, counts))


def layer_of(format, experts, features, hidden):
    gate_up = stack_of(format, experts, 2 * hidden, features, seed=3, scales=SMALL)
    down = stack_of(format, experts, features, hidden, seed=4, scales=SMALL)
    biases = {
        "gate_up_bias": normal(experts, 2 * hidden, seed=5),
        "down_bias": normal(experts, features, seed=6),
    }
    return (gate_up[0], down[0]), (gate_up[1], down[1]), biases


@pytest.mark.parametrize(
    "format, features, hidden, activation, gates, normalize",
    [("mxfp4", 64, 96, "clamped", "interleaved", True), ("e4m3/row", 40, 24, "silu", "first", False)],
)
def test_tokens_go_to_the_experts_with_the_largest_logits(
    on, format, features, hidden, activation, gates, normalize
):
    stacks, numbers, biases = layer_of(format, 5, features, hidden)
    x, logits = normal(2, 5, features, seed=1), (2 * normal(2, 5, 5, seed=2)).round() + 0.5
    logits[..., 1] = -torch.inf
    y = on(
        swell.moe,
        x,
        *stacks,
        logits=logits,
        top_k=3,
        activation=activation,
        normalize=normalize,
        limit=2 if activation == "clamped" else None,
        **biases,
    )
    indices = logits.sort(dim=-1, descending=True, stable=True).indices[..., :3]
    weights = logits.double().softmax(-1).gather(-1, indices)
    weights = weights / weights.sum(-1, keepdim=True) if normalize else weights
    assert_close(
        y, mixture(x, *numbers, indices, weights, **biases, activation=activation, gates=gates, limit=2)
    )


def test_an_index_that_is_no_experts_adds_nothing(on):
    stacks, numbers, _ = layer_of("bf16", 3, 32, 16)
    indices = torch.tensor([[0, 2], [2, 2], [-1, 0], [3, 2**32], [2**32 + 2, -(2**63)], [2, 2**31 - 1]])
    x, weights = normal(6, 32, seed=1), normal(6, 2, seed=2)
    weights[2, 0] = torch.nan
    y = on(swell.moe, x, *stacks, indices=indices, weights=weights, out_dtype="f32")
    assert_close(y, mixture(x, *numbers, indices, weights, activation="silu", gates="first"))


def test_there_may_be_no_tokens(on):
    stacks, _, _ = layer_of("bf16", 3, 32, 16)
    x = normal(0, 32, seed=1)
    assert on(swell.moe, x, *stacks, logits=torch.zeros(0, 3), top_k=2).shape == (0, 32)
    assert on(swell.grouped_gemm, x, stacks[0], offsets_of([0, 0, 0])).shape == (0, 32)


def test_tokens_beyond_one_step_of_the_sort(on):
    stacks, numbers, _ = layer_of("bf16", 2, 8, 8)
    x, weights = normal(2100, 8, seed=1), normal(2100, 1, seed=2)
    indices = torch.randint(0, 40, (2100, 1), generator=torch.Generator().manual_seed(3), dtype=torch.int32)
    indices[-2:, 0] = torch.tensor([1, 0])
    y = on(swell.moe, x, *stacks, indices=indices, weights=weights)
    assert_close(y, mixture(x, *numbers, indices, weights, activation="silu", gates="first"))


@pytest.mark.parametrize("format", ["mxfp4", "e4m3/row", "e4m3/block128", "bf16"])
@pytest.mark.parametrize("activation, gates", [("clamped", "interleaved"), ("silu", "first")])
def test_a_graph_replays_any_routing_with_the_same_bits(gpu, format, activation, gates):
    stacks, numbers, biases = layer_of(format, 12, 320, 384)
    stacks, numbers = ([each.to(gpu) for each in pair] for pair in (stacks, numbers))
    biases = {name: each.to(gpu) for name, each in biases.items()}
    for tokens in (1, 21, 90, 170, 300, 2500):
        x, logits = normal(tokens, 320, seed=1).to(gpu), torch.zeros(tokens, 12, device=gpu)
        call = functools.partial(
            swell.moe, x, *stacks, logits=logits, top_k=4, activation=activation, **biases
        )
        call()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = call()
        for seed in (2, 3):
            logits.copy_(normal(tokens, 12, seed=seed, dtype=torch.float32) + torch.arange(12) / 4)
            graph.replay()
            best = logits.double().topk(4)
            assert_close(
                y,
                mixture(
                    x,
                    *numbers,
                    best.indices,
                    best.values.softmax(-1),
                    **biases,
                    activation=activation,
                    gates=gates,
                ),
            )
            assert all(torch.equal(call(), y) for _ in range(5))


@pytest.mark.parametrize(
    "change, message",
    [
        ({"top_k": None}, "needs the setting top_k"),
        ({"top_k": 4}, "4 experts, and here can have 1 to 3"),
        ({"logits": torch.zeros(2, 4)}, r"'logits' has the shape \[2, 4\]"),
        ({"weights": torch.zeros(2, 2)}, "either 'logits', or both"),
        ({"down": torch.zeros(3, 16, 32).bfloat16()}, r"'down' has the shape .* must be \[3, 32, 16\]"),
        ({"down": torch.zeros(3, 32, 16)}, "'down' is f32"),
        ({"gate_up": torch.zeros(32, 32).bfloat16()}, "'gate_up' must be a stack"),
        ({"down_bias": torch.zeros(32)}, "'down_bias' has the shape"),
        ({"x": torch.zeros(2, 32)}, "'x' must be a plain array of bf16"),
        ({"activation": "relu"}, "silu"),
        ({"limit": 3}, "only clamped has them"),
        (
            {
                "logits": None,
                "indices": torch.zeros(2, 2).int(),
                "weights": torch.ones(2, 2),
                "normalize": True,
            },
            "as they are",
        ),
    ],
)
def test_mistakes_are_named(change, message):
    (gate_up, down), _, _ = layer_of("bf16", 3, 32, 16)
    arguments = {
        "x": normal(2, 32, seed=1),
        "gate_up": gate_up,
        "down": down,
        "logits": torch.zeros(2, 3),
        "top_k": 2,
    }
    with pytest.raises(swell.InputError, match=message):
        swell.moe(**arguments | change)
