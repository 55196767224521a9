"""Attention. docs/kernels.md has the exact meanings."""

import hashlib
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from . import _core
from ._arrays import Array, type_name
from ._compile import compile
from ._dims import dims
from ._errors import InputError
from ._kernel import Tensor, kernel
from ._library import OPERATOR_MAKERS, Output, call, type_of
from ._operations import broadcast, position
from ._schedule import Schedule
from ._tensors import read, write
from ._values import Index, Tile, tile_of

ScoreFunction: TypeAlias = Callable[[Tile, Index, Index, Index, Index], Tile]

# A PyTorch operator takes no function, so its settings name one by what it computes.
_scores: dict[str, ScoreFunction] = {}


def _traced_text(score: ScoreFunction) -> str:
    B, H, M, N = dims("B H M N")

    def probe(scores: Any, changed: Any) -> None:
        result = tile_of(score(read(scores), *map(position, (B, H, M, N))))
        write(changed, broadcast(Tile(result).to("f32"), B, H, M, N))

    probe.__annotations__ = dict.fromkeys(
        ("scores", "changed"), Tensor.__class_getitem__((B, H, M, N, "f32"))
    )
    return compile(kernel(probe), Schedule().tile(B=1, H=1, M=2, N=2), target="cpu").text("tile")


def _name_of(score: ScoreFunction) -> str:
    """Traces the function again, since the values that it uses may have changed."""
    text = _traced_text(score)
    if re.search(r"= reduce\b", text):
        raise InputError("a score function sees only a few keys at a time, and so cannot reduce; use `bias`")
    name = hashlib.sha256(text.encode()).hexdigest()
    _scores[name] = score
    return name


# torch.compiler.assume_constant_result, without importing PyTorch.
_name_of._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _make_operator(settings: list[str]) -> _core.Operator:
    if not settings or not settings[-1].startswith("score="):
        return _core.Operator("attention", settings)
    name = settings[-1].removeprefix("score=")

    def traced(scores: _core.Tile, *place: _core.Index) -> _core.Tile:
        return tile_of(_scores[name](Tile(scores), *map(Index, place)))

    return _core.Operator.attention_with(traced, settings[:-1])


OPERATOR_MAKERS["attention"] = _make_operator


def _output(q: Array, v: Array, rank: int, out: Array | None, out_dtype: Any) -> Output:
    own = type_of(q, "q")
    type_of(v, "v")
    if len(q.shape) != rank or len(v.shape) != 4:
        raise InputError(f"'q' is {tuple(q.shape)} and 'v' is {tuple(v.shape)}; they need {rank} and 4 axes")
    if out_dtype is not None:
        type = type_name(out_dtype, "out_dtype")
    elif out is not None:
        type = type_of(out, "out")
    else:
        type = own if own == "f16" else "bf16"
    return Output("o", (*q.shape[:-1], v.shape[-1]), type, out)


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = False,
    window: int = 0,
    scale: float | None = None,
    bias: Array | None = None,
    sinks: Array | None = None,
    q_lengths: Array | None = None,
    k_lengths: Array | None = None,
    q_scale: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    score: ScoreFunction | None = None,
    layout: str = "bhsd",
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """softmax(score(scale * q @ k.T) + bias) @ v, for q [B, H, M, D] and k and v [B, HK, N, D].

    The queries are the last of the keys. A query that sees no key gives zeros.
    `score(scores, batch, head, query, key)` is traced at each call, as a kernel's body is.
    """
    if score is not None and not callable(score):
        raise TypeError(f"'score' must be a function, not {type(score).__name__}")
    output = _output(q, v, 4, out, out_dtype)
    inputs = {"q": q, "k": k, "v": v, "bias": bias, "sinks": sinks}
    inputs |= {"q_lengths": q_lengths, "k_lengths": k_lengths}
    inputs |= {"q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale}
    settings |= {"causal": causal, "window": window, "scale": scale, "layout": layout, "out": output.type}
    settings["score"] = None if score is None else f"{_name_of(score)}"
    return call("attention", inputs, [output], settings, device)[0]


def paged_attention(
    q: Array,
    k: Array,
    v: Array,
    page_table: Array,
    lengths: Array,
    *,
    window: int = 0,
    scale: float | None = None,
    sinks: Array | None = None,
    q_scale: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """Attention of one new token in each sequence, q [B, H, D], to the pages k and v [P, S, HK, D].

    Sequence b has `lengths[b]` keys, its own included. Key n is in slot n % S of page
    `page_table[b, n // S]`. Both are int32.
    """
    output = _output(q, v, 3, out, out_dtype)
    inputs = {"q": q, "k": k, "v": v, "page_table": page_table, "lengths": lengths, "sinks": sinks}
    inputs |= {"q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale}
    settings |= {"window": window, "scale": scale, "out": output.type}
    return call("paged_attention", inputs, [output], settings, device)[0]
