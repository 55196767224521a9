"""The library's mixture of experts, and the grouped product that it is made of."""

from typing import Any

from . import _arrays
from ._arrays import Array
from ._errors import InputError
from ._gemm import ready_for_gemm
from ._library import Output, call, type_of
from ._matrix import PackedMatrix

# The rows of one chunk of the native layouts. An expert that starts inside one cannot be staged.
_CHUNK_ROWS = 64


def has_halves(activation: str, gates: str | None) -> bool:
    """Whether the first half of each expert's rows are its gates."""
    return gates == "first" or (gates is None and activation == "silu")


def lies_natively(stack: PackedMatrix, in_halves: bool) -> bool:
    """Whether each expert, or each half of one, would start a chunk."""
    return stack.shape[1] % (_CHUNK_ROWS * (2 if in_halves else 1)) == 0


def _ready(stack: Array | PackedMatrix, name: str, device: str | None, in_halves: bool = False) -> Any:
    _arrays.require_array(stack.data if isinstance(stack, PackedMatrix) else stack, name)
    if len(stack.shape) != 3:
        raise InputError(
            f"'{name}' must be a stack [experts, rows, columns], but has the shape {tuple(stack.shape)}"
        )
    if isinstance(stack, PackedMatrix) and lies_natively(stack, in_halves):
        return ready_for_gemm(stack, "", device)
    return stack


def _result_type(out: Array | None, out_dtype: Any) -> str:
    if out_dtype is not None:
        return _arrays.type_name(out_dtype, "out_dtype")
    return "bf16" if out is None else type_of(out, "out")


def grouped_gemm(
    x: Array,
    w: Array | PackedMatrix,
    offsets: Array,
    bias: Array | None = None,
    *,
    activation: str = "none",
    gates: str | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """`x[rows] @ w[e].T + bias[e]` for the rows of each expert e, with bf16 x [M, K] and w [E, N, K].

    `offsets` [E], of i32, says where each expert's rows end. Rows after the last give zeros.
    The activations "silu" and "clamped" join gate and up rows, and so halve N. `gates` is "first" or
    "interleaved", by default the second only for "clamped".
    """
    _arrays.require_array(x, "x")
    stack, type = _ready(w, "w", device, has_halves(activation, gates)), _result_type(out, out_dtype)
    shape = (*x.shape[:-1], w.shape[1] if activation == "none" else w.shape[1] // 2)
    inputs = {"x": x, "w": stack, "offsets": offsets, "bias": bias}
    chosen = {"activation": activation, "gates": gates, "y": type, **settings}
    return call("grouped_gemm", inputs, [Output("y", shape, type, out)], chosen, device)[0]


def moe(
    x: Array,
    gate_up: Array | PackedMatrix,
    down: Array | PackedMatrix,
    *,
    logits: Array | None = None,
    top_k: int | None = None,
    indices: Array | None = None,
    weights: Array | None = None,
    gate_up_bias: Array | None = None,
    down_bias: Array | None = None,
    activation: str = "silu",
    gates: str | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """The weighted sum of each token's experts, for bf16 x [..., H], gate_up [E, 2 I, H] and down [E, H, I].

    A token takes the `top_k` largest of its `logits` [..., E], weighted by their softmax; with
    `normalize=False`, by the softmax of all. Or pass `indices` and `weights` [..., k], where an index
    that is no expert's adds nothing. `activation` and `gates` are as in `grouped_gemm`.
    """
    _arrays.require_array(x, "x")
    inputs = {
        "x": x,
        "gate_up": _ready(gate_up, "gate_up", device, has_halves(activation, gates)),
        "down": _ready(down, "down", device),
        "logits": logits,
        "indices": indices,
        "weights": weights,
        "gate_up_bias": gate_up_bias,
        "down_bias": down_bias,
    }
    type = _result_type(out, out_dtype)
    chosen = {"top_k": top_k, "activation": activation, "gates": gates, "y": type, **settings}
    return call("moe", inputs, [Output("y", x.shape, type, out)], chosen, device)[0]
