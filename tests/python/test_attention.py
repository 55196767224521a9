import math

import numpy as np
import pytest
import swell
import torch
from attention_reference import E4M3, EVERYWHERE, QUICK, assert_close, attend, normal, numbers, run
from common import BF16


def inputs(b, h, hk, m, n, d, dtype=torch.bfloat16, e=None):
    shapes = [(b, h, m, d), (b, hk, n, d), (b, hk, n, e or d)]
    return [normal(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def reference(q, k, v, q_lengths=None, k_lengths=None, bias=None, score=None, **options):
    result = torch.zeros(*q.shape[:3], v.shape[3], dtype=torch.float64)
    for b in range(len(q)):
        m, n = (
            x.shape[2] if lengths is None else int(lengths[b].clamp(0, x.shape[2]))
            for x, lengths in ((q, q_lengths), (k, k_lengths))
        )
        added = 0 if bias is None else bias.expand(*q.shape[:3], k.shape[2])[b, :, :m, :n].double()
        own = score and (lambda scores, *place, b=b: score(scores, b, *place))
        result[b, :, :m] = attend(q[b, :, :m], k[b, :, :n], v[b, :, :n], bias=added, score=own, **options)
    return result


@pytest.fixture
def check(place, request):
    if place == "cuda":
        request.getfixturevalue("gpu")

    def compare(q, k, v, unit=2.0**-8, tile=None, **options):
        actual = run(swell.attention, place, request, q, k, v, tile=tile, **options)
        assert_close(actual, reference(q, k, v, **options), unit)
        return actual

    return compare


@pytest.mark.parametrize("place", EVERYWHERE)
def test_causal_grouped_heads_of_128_at_ragged_sizes(check):
    check(*inputs(1, 2, 1, 131, 290, 128), causal=True)
    # The first 65 queries come before every key.
    assert not check(*inputs(1, 2, 1, 66, 1, 128), causal=True)[:, :, :65].any()


@pytest.mark.parametrize("place", EVERYWHERE)
def test_window_lengths_bias_and_sinks_together_in_f16(check):
    q, k, v = inputs(4, 2, 2, 40, 150, 64, torch.float16)
    q_lengths, k_lengths = numbers(40, 17, 1, 99), numbers(150, 83, 1, -5)
    for b in range(4):
        q[b, :, q_lengths[b] :] = math.nan
        k[b, :, k_lengths[b].clamp(0) :] = v[b, :, k_lengths[b].clamp(0) :] = math.nan
    bias = normal(2, 40, 150, dtype=torch.float32)
    bias[1, 7] = -math.inf
    lengths = {"q_lengths": q_lengths, "k_lengths": k_lengths}
    sinks = numbers(1.5, -math.inf, dtype=torch.float32)
    actual = check(q, k, v, 2.0**-11, causal=True, window=70, bias=bias, sinks=sinks, **lengths)
    assert not actual[:, 1, 7].any()


@pytest.mark.parametrize("place", EVERYWHERE)
def test_fp8_with_distinct_scales(check):
    scales = {
        f"{name}_scale": numbers(x, dtype=torch.float32)
        for name, x in zip("qkv", (0.5, -1.75, 3), strict=True)
    }
    arrays = inputs(1, 2, 1, 20, 140, 128, E4M3)
    assert check(*arrays, **scales).dtype == torch.bfloat16
    check(*arrays, **scales | {"k_scale": -scales["k_scale"]})


def capped_alibi(scores, batch, head, query, key):
    capped = 8 * swell.sigmoid(scores * 0.5) - 4
    distance = swell.cast(query - key, swell.f32) * swell.cast(head + 2 * batch + 1, swell.f32) * 0.01
    return swell.select(key % 7 == 3, -math.inf, capped - abs(distance))


def capped_alibi_reference(scores, batch, head, query, key):
    changed = 4 * torch.tanh(scores / 4) - ((query - key) * (head + 2 * batch + 1) * 0.01).abs()
    return changed.masked_fill(key % 7 == 3, -math.inf)


@pytest.mark.parametrize("place", ["cpu", "sim:sm_90a", "sim:gfx950 direct", "sim:gfx942 llvm", "cuda"])
def test_a_score_function_sees_scaled_scores_and_their_places(place, request):
    q, k, v = inputs(2, 2, 1, 30, 75, 64)
    actual = run(swell.attention, place, request, q, k, v, score=capped_alibi, scale=0.3)
    assert_close(actual, reference(q, k, v, score=capped_alibi_reference, scale=0.3))


def test_a_score_function_follows_the_values_that_it_uses():
    q, k, v = inputs(1, 1, 1, 5, 40, 16)
    options = {}

    def sharpened(scores, *_):
        return scores * options["factor"]

    for options["factor"] in (0.25, 4.0, 0.25):
        assert_close(swell.attention(q, k, v, score=sharpened), reference(q, k, v, score=sharpened))
    with pytest.raises(swell.Error, match="cannot reduce"):
        swell.attention(q, k, v, score=lambda scores, *_: scores - swell.max(scores, "N"))


@pytest.mark.parametrize("place", ["cpu", "sim:sm_90a", "cuda"])
def test_large_logits_are_right_or_nan(place, request):
    q, k, v = (torch.zeros(1, 1, length, 64, dtype=torch.bfloat16) for length in (3, 256, 256))
    q[0, 0, :, 0], q[..., 1] = torch.tensor([2.0**20, 2.0**23, 2.0**40]), 1
    k[..., 0], k[:, :, 128:, 1], v[:, :, :128] = 1.25, 1, 1
    for sinks in (None, torch.tensor([-1e30])):
        actual = run(swell.attention, place, request, q, k, v, scale=1.0, sinks=sinks)
        assert_close(actual[:, :, :2], reference(q, k, v, scale=1.0)[:, :, :2])
        assert actual[0, 0, 2].isnan().all()


@pytest.mark.parametrize("place", QUICK)
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((2, 4, 2, 300, 300, 64), {"window": 100}),
        ((1, 2, 2, 200, 333, 128), {"window": 1, "causal": True}),
        ((1, 2, 1, 257, 128, 128), {"scale": -0.1}),
        ((1, 1, 1, 5, 9, 16), {"scale": 0.0}),
        ((1, 2, 2, 130, 200, 96), {"causal": True}),
        ((1, 2, 2, 130, 200, 256), {"causal": True}),
        ((3, 2, 2, 1, 1, 64), {}),
        ((1, 1, 1, 3, 0, 64), {}),
        ((0, 1, 1, 3, 4, 64), {}),
        ((1, 1, 1, 0, 4, 64), {}),
    ],
)
def test_other_sizes_and_options(check, sizes, options):
    check(*inputs(*sizes), **options)


@pytest.mark.parametrize("place", QUICK)
def test_values_may_be_narrower_than_keys_and_only_the_cache_may_have_8_bits(check):
    check(*inputs(1, 2, 2, 70, 100, 192, e=128), causal=True)
    q, k, v = inputs(1, 2, 1, 300, 70, 64, torch.float16)
    check(q, k.to(E4M3), v.to(torch.float8_e5m2), 2.0**-11)


@pytest.mark.parametrize("place", ["sim:sm_90a", "cuda"])
def test_a_bias_whose_rows_can_be_staged(check):
    check(*inputs(1, 2, 1, 130, 296, 128), causal=True, bias=normal(2, 130, 296))


@pytest.mark.parametrize("place", QUICK)
def test_masks_that_use_the_least_finite_number_act_as_in_pytorch(check):
    bias = torch.zeros(2, 1, 1, 200, dtype=torch.bfloat16)
    bias[0, ..., :150] = bias[1] = torch.finfo(torch.bfloat16).min
    check(*inputs(2, 2, 2, 9, 200, 64), bias=bias)


@pytest.mark.parametrize("place", ["cpu", "sim:sm_90a", "cuda"])
def test_heads_may_follow_tokens_in_slices_of_one_projection(place, request):
    fused = normal(2, 70, 3, 2, 64)
    expected = reference(*fused.transpose(1, 3).unbind(2), causal=True)

    def by_layout(fused, **named):
        return swell.attention(*fused.unbind(2), causal=True, layout="bshd", **named)

    def by_views(fused, **named):
        out = fused.new_full((2, 70, 2, 64), math.nan)
        swell.attention(*fused.transpose(1, 3).unbind(2), causal=True, out=out.transpose(1, 2), **named)
        return out

    for function in (by_layout, by_views):
        assert_close(run(function, place, request, fused), expected.transpose(1, 2))


@pytest.mark.parametrize("place", ["cuda"])
@pytest.mark.parametrize("size", [64, 128])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, E4M3])
def test_more_tiles_than_processors(check, size, dtype):
    q, k, v = inputs(3, 8, 2, 800, 904, size, dtype)
    check(q, k, v)
    check(q, k, v, causal=True, q_lengths=numbers(800, 130, 513), k_lengths=numbers(900, 777, 256))
    check(q, k, v, causal=True, window=300, sinks=normal(8), bias=normal(800, 904))


def test_numpy_arrays_need_no_pytorch():
    q, k, v = inputs(1, 2, 1, 5, 9, 64)
    actual = swell.attention(*[each.float().numpy().astype(BF16) for each in (q, k, v)], out_dtype="f32")
    assert actual.dtype == np.float32
    assert_close(torch.from_numpy(actual), reference(q, k, v))


def test_torch_compile_sees_one_operator_with_its_score_function(device):
    q, k, v = inputs(1, 2, 1, 9, 20, 64)
    compiled = torch.compile(
        lambda *arrays: swell.attention(*arrays, causal=True, score=capped_alibi),
        fullgraph=True,
        backend="eager",
    )
    actual = compiled(q.to(device), k.to(device), v.to(device)).cpu()
    assert_close(actual, reference(q, k, v, causal=True, score=capped_alibi_reference))


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((1, 3, 2, 4, 4, 64), {}, "3 heads, which is no positive multiple of the 2"),
        ((1, 1, 1, 4, 4, 40), {}, "a head has 40 elements"),
        ((1, 1, 1, 4, 4, 64), {"window": -1}, "window is -1"),
        ((1, 1, 1, 4, 4, 64), {"bias": torch.zeros(4, 5)}, "does not broadcast"),
        ((1, 1, 1, 4, 4, 64), {"bias": torch.zeros(1, 1, 1, 4, 4)}, "does not broadcast"),
        ((1, 1, 1, 4, 4, 64), {"sinks": torch.zeros(2)}, "sinks"),
        ((1, 1, 1, 4, 4, 64), {"k_lengths": torch.tensor([4])}, "k_lengths"),
        ((1, 1, 1, 4, 4, 64), {"v_scale": torch.ones(2)}, "one number"),
        ((1, 1, 1, 4, 4, 64), {"score": lambda scores, *_: scores.to(swell.bf16)}, "score function"),
    ],
)
def test_mistakes_are_named(sizes, options, message):
    with pytest.raises(swell.InputError, match=message):
        swell.attention(*inputs(*sizes), **options)
