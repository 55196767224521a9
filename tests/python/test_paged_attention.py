import math

import pytest
import swell
import torch
from attention_reference import E4M3, EVERYWHERE, QUICK, assert_close, attend, normal, numbers, run


class Cache:
    """Sequences in shuffled pages. Every slot that no query sees holds NaN, and unused table entries are wild."""

    def __init__(self, lengths, page, key_heads, size, dtype=torch.bfloat16, window=0):
        each = -(-max(lengths) // page) + 1
        order = torch.randperm(len(lengths) * each, generator=torch.Generator().manual_seed(page))
        self.table, self.lengths = order.view(-1, each).int(), numbers(*lengths)
        self.sequences = [
            [normal(length, key_heads, size, dtype=dtype, seed=2 * b + i) for i in (0, 1)]
            for b, length in enumerate(lengths)
        ]
        pages = torch.full((2, len(order), page, key_heads, size), math.nan)
        for b, length in enumerate(lengths):
            seen = torch.arange(max(length - window, 0) if window else 0, length)
            pages[:, self.table[b, seen // page], seen % page] = torch.stack(self.sequences[b]).float()[
                :, seen
            ]
            self.table[b, -(-length // page) :] = 2**31 - 1 - b
        self.k, self.v = pages.to(dtype)

    def expected(self, q, **options):
        pairs = zip(q, self.sequences, strict=True)
        return torch.stack(
            [attend(x[:, None], k.transpose(0, 1), v.transpose(0, 1), **options)[:, 0] for x, (k, v) in pairs]
        )


@pytest.fixture
def check(place, request):
    if place == "cuda":
        request.getfixturevalue("gpu")

    def compare(q, cache, unit=2.0**-8, parts=None, **options):
        arrays = (q, cache.k, cache.v, cache.table, cache.lengths)
        actual = run(swell.paged_attention, place, request, *arrays, parts=parts, **options)
        assert_close(actual, cache.expected(q, **options), unit)

    return compare


@pytest.mark.parametrize("place", EVERYWHERE)
def test_split_sequences_of_any_length_and_bad_pages(check):
    cache = Cache([100, 1, 0, 48, 17], 16, 2, 128)
    q = normal(5, 6, 128)
    check(q, cache, parts=3)
    # A page that does not exist reads as zeros.
    for b, number, wild in [(0, 1, -1), (0, 6, len(cache.k)), (3, 0, 2**31 - 1), (4, 0, -(2**31))]:
        cache.table[b, number] = wild
        for each in cache.sequences[b]:
            each[16 * number : 16 * number + 16] = 0
    check(q, cache, parts=3)


@pytest.mark.parametrize("place", EVERYWHERE)
def test_a_window_that_starts_inside_a_page_with_sinks_in_f16(check):
    cache = Cache([300, 101, 3, 164], 128, 1, 64, torch.float16, window=100)
    check(normal(4, 8, 64, dtype=torch.float16), cache, 2.0**-11, window=100, sinks=normal(8) * 2)


@pytest.mark.parametrize("place", ["cpu", "sim:sm_90a", "sim:gfx950 llvm", "sim:gfx942 direct", "cuda"])
def test_an_fp8_cache_in_pages_that_are_gathered(check):
    scales = {"k_scale": numbers(0.75, dtype=torch.float32), "v_scale": numbers(-3, dtype=torch.float32)}
    check(
        normal(2, 2, 64),
        Cache([70, 6], 5, 2, 64, E4M3, window=50),
        parts=2,
        window=50,
        sinks=normal(2),
        **scales,
    )


@pytest.mark.parametrize("place", QUICK)
@pytest.mark.parametrize(
    ("page", "heads", "key_heads"), [(1, 2, 2), (32, 80, 1), (48, 6, 2), (64, 8, 2), (256, 4, 4)]
)
def test_page_sizes_and_groups(check, page, heads, key_heads):
    check(normal(3, heads, 128), Cache([1500, 257, 512], page, key_heads, 128), scale=0.2)


@pytest.mark.parametrize("place", QUICK)
def test_heads_may_come_before_slots_and_lengths_are_clamped(check):
    cache = Cache([64, 0], 32, 2, 64)
    cache.k, cache.v = (each.transpose(1, 2).contiguous().transpose(1, 2) for each in (cache.k, cache.v))
    cache.table, cache.lengths = cache.table[:, :2], numbers(2**31 - 1, -7)
    check(normal(2, 4, 64), cache)


@pytest.mark.parametrize("place", ["cuda"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, E4M3])
@pytest.mark.parametrize("page", [16, 64])
def test_many_sequences(check, dtype, page):
    lengths = [37 * b * b % 1100 for b in range(50)]
    check(normal(50, 16, 128, dtype=dtype), Cache(lengths, page, 4, 128, dtype))
    check(normal(50, 16, 128), Cache(lengths, page, 4, 128, dtype, window=600), window=600, sinks=normal(16))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lengths": numbers(1, 2)}, "lengths"),
        ({"page_table": torch.zeros(1, 2, dtype=torch.int64)}, "page_table"),
        ({"v": normal(3, 16, 1, 64)}, "'v' has the shape"),
        ({"q": normal(1, 2, 64, dtype=torch.float16)}, "must have one type"),
        ({"parts": 0}, "parts is 0"),
        ({"step": 24}, "step is 24"),
    ],
)
def test_mistakes_are_named(change, message):
    cache = Cache([9], 16, 1, 64)
    good = {
        "q": normal(1, 2, 64),
        "k": cache.k,
        "v": cache.v,
        "page_table": cache.table,
        "lengths": cache.lengths,
    }
    with pytest.raises(swell.InputError, match=message):
        swell.paged_attention(**good | change)
