"""Matrices in narrow formats, in NumPy's or PyTorch's memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _arrays, _core
from ._arrays import Array
from ._errors import InputError

MX_FORMATS = ("mxfp4", "mxfp8")
FP8_FORMATS = ("e4m3", "e5m2", "e4m3fnuz")
MX_BLOCK, FP8_BLOCK = 32, 128

_LAYOUT_VERSION = 1


class Packing(NamedTuple):
    """All that a kernel must know about how a matrix is stored. docs/formats.md has the choices."""

    format: str
    layout: str = "row_major"
    scale_layout: str = "row_major"
    scaling: str = "none"

    @property
    def is_row_major(self) -> bool:
        return self.layout == "row_major" and self.scale_layout == "row_major"


def row_major_parts(packing: Packing, rows: int, columns: int) -> list[tuple[str, tuple[int, ...]]]:
    """The type and shape of each array of a row-major matrix. The sizes may be symbolic."""
    if packing.format in MX_FORMATS:
        data = ("u8", (rows, columns // 2)) if packing.format == "mxfp4" else ("e4m3", (rows, columns))
        return [data, ("u8", (rows, columns // MX_BLOCK))]
    across = (columns + FP8_BLOCK - 1) // FP8_BLOCK
    scales: dict[str, tuple[int, ...]] = {
        "tensor": (1,),
        "row": (rows,),
        "row_block128": (rows, across),
        "block128": ((rows + FP8_BLOCK - 1) // FP8_BLOCK, across),
    }
    parts: list[tuple[str, tuple[int, ...]]] = [(packing.format, (rows, columns))]
    return parts + [("f32", scales[packing.scaling])] if packing.scaling in scales else parts


def part_shapes(packing: Packing, rows: int, columns: int) -> list[tuple[str, tuple[int, ...]]]:
    """The same for any layout."""
    if packing.layout.startswith("sm90"):
        words = ("u32", ((rows + 63) // 64, (columns + 63) // 64, 17, 32))
        return [words] if packing.layout == "sm90_native_wide" else [words, ("f32", (rows,))]
    parts = row_major_parts(packing, rows, columns)
    type, (_, length) = parts[0]
    size = {"bf16": 2, "f16": 2, "f32": 4}.get(type, 1)
    if packing.layout == "shuffled":
        parts[0] = (type, ((rows + 15) // 16, (length * size + 15) // 16, 256 // size))
    elif packing.layout == "k_major":
        parts[0] = (type, ((length * size + 127) // 128, rows, 128 // size))
    if packing.scale_layout == "shuffled":
        parts[1] = ("u8", ((rows + 31) // 32, (columns + 255) // 256, 256))
    return parts


class PackedMatrix:
    """A matrix as kernels read it, from `quantize`, `pack`, `wrap` or a `Checkpoint`.

    It knows its true shape and its packing, also after it is copied, saved and loaded. Axes before
    the last two, of a batch or of a stack of experts, count as more rows. Do not change its arrays:
    `gemm` may hold a packed copy of them.
    """

    def __init__(
        self, packing: Packing, shape: Sequence[int], parts: Sequence[Array], is_final: bool = False
    ) -> None:
        self.packing = packing
        self.shape = tuple(shape)
        self.parts = tuple(parts)
        # Whether its owner chose the layout, which gemm then keeps.
        self._is_final = is_final
        self._operand = (packing, (math.prod(self.shape[:-1]), self.shape[-1]), self.parts)
        # By gemm's settings and device, and by the packing that those ask for. None stands for itself.
        self._packed_copies: dict[tuple[str | None, ...], PackedMatrix | None] = {}

    @property
    def format(self) -> str:
        return self.packing.format

    @property
    def layout(self) -> str:
        return self.packing.layout

    @property
    def data(self) -> Array:
        return self.parts[0]

    @property
    def scales(self) -> Array | None:
        """The second array, if there is one."""
        return self.parts[1] if len(self.parts) > 1 else None

    @property
    def device(self) -> Any:
        """A torch.device, or None for NumPy's arrays."""
        return _arrays.device_of(self.data)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def to(self, device: Any) -> "PackedMatrix":
        """The same bytes as PyTorch's tensors on `device`, or for None as NumPy's arrays."""
        parts = [_arrays.move(part, device) for part in self.parts]
        if device is None and self.layout.startswith("sm90"):
            parts[0] = _arrays.view_as(parts[0], "u32")
        return PackedMatrix(self.packing, self.shape, parts, self._is_final)

    def _host_operand(self) -> tuple[Packing, tuple[int, int], tuple[Array, ...]]:
        return (*self._operand[:2], tuple(_arrays.on_host(part) for part in self.parts))

    def _laid_out(self, packing: Packing, is_final: bool = False) -> "PackedMatrix":
        """Where no kernel makes the layout, a GPU's matrix goes to the host and back."""
        if packing == self.packing:
            return PackedMatrix(packing, self.shape, self.parts, is_final)
        if _arrays.on_gpu(self.data) and (parts := self._packed_by_kernel(packing)):
            return PackedMatrix(packing, self.shape, parts, is_final)
        return adopt_matrix(_core.pack(self._host_operand(), packing), self.device, self.shape, is_final)

    def _packed_by_kernel(self, packing: Packing, device: str | None = None) -> tuple[Array, ...] | None:
        from ._library import operator_for

        if not self.packing.is_row_major or self.data.itemsize != 1 or packing.layout == "sm90_native_fp8":
            return None
        shape = self._operand[1]
        parts = tuple(
            [_arrays.empty(self.data, size, type) for type, size in _core.part_specs(packing, *shape)]
        )
        outputs: dict[str, Any] = {"y": (packing, shape, parts)}
        if packing.layout == "sm90_native":
            outputs["unfit"] = _arrays.empty(self.data, (1,), "i32")
        kernel = operator_for("pack", f"layout={packing.layout};scale_layout={packing.scale_layout}")
        kernel.call({"x": self._operand}, outputs, device)
        return None if "unfit" in outputs and outputs["unfit"].item() else parts

    def _row_major(self) -> "PackedMatrix":
        return self._laid_out(Packing(self.format, scaling=self.packing.scaling))

    def _cut(self, axis: int, begin: int, end: int, shape: Sequence[int]) -> "PackedMatrix":
        data, *scales = self._row_major().parts
        per_scale = scale_extents(self.packing)[axis]
        if per_scale and (begin % per_scale or (end % per_scale and end != self._operand[1][axis])):
            raise InputError(f"a cut from {begin} to {end} would split blocks of {per_scale}; move it")
        per_byte = 2 if self.format == "mxfp4" and axis == 1 else 1
        before = (slice(None),) * axis
        parts = [data[(*before, slice(begin // per_byte, end // per_byte))]]
        for each in scales:
            cut = (*before, slice(begin // per_scale, -(-end // per_scale))) if per_scale else ...
            parts.append(each[cut])
        packing = Packing(self.format, scaling=self.packing.scaling)
        return PackedMatrix(packing, shape, [_arrays.dense_copy(part) for part in parts])

    def narrow(self, axis: int, begin: int, length: int) -> "PackedMatrix":
        """A row-major copy of some rows (axis 0) or columns (axis 1), cut between blocks of scales."""
        if len(self.shape) != 2 or axis not in (0, 1) or not 0 <= begin <= begin + length <= self.shape[axis]:
            raise InputError(
                f"a matrix of shape {self.shape} has no {length} from {begin} on along axis {axis}"
            )
        shape = (length, self.shape[1]) if axis == 0 else (self.shape[0], length)
        return self._cut(axis, begin, begin + length, shape)

    def __getitem__(self, number: int) -> "PackedMatrix":
        """A copy of one matrix of a stack."""
        if len(self.shape) < 3:
            raise TypeError("only a stack of matrices can be indexed; narrow() gives rows or columns")
        number, rows = range(self.shape[0])[number], math.prod(self.shape[1:-1])
        return self._cut(0, number * rows, (number + 1) * rows, self.shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (_LAYOUT_VERSION, tuple(self.packing), self.shape, self.parts, self._is_final)

    def __repr__(self) -> str:
        return f"PackedMatrix({self.packing}, shape={self.shape}, device={self.device})"


def _restore(version: int, packing: Sequence[str], *rest: Any) -> PackedMatrix:
    if version != _LAYOUT_VERSION:
        raise InputError(f"the matrix was saved in version {version} of its layout; update Swell")
    return PackedMatrix(Packing(*packing), *rest)


def scale_extents(packing: Packing) -> tuple[int, int]:
    """The rows and the columns under one scale; 0 means all."""
    if packing.format in MX_FORMATS:
        return (1, MX_BLOCK)
    extents = {"row": (1, 0), "row_block128": (1, FP8_BLOCK), "block128": (FP8_BLOCK, FP8_BLOCK)}
    return extents.get(packing.scaling, (0, 0))


def adopt_matrix(
    given: Any, device: Any, shape: Sequence[int] | None = None, is_final: bool = False
) -> PackedMatrix:
    """A matrix that C++ made, on a torch.device or for None in NumPy."""
    packing, own_shape, parts = given
    arrays = [_arrays.adopt(part, device) for part in parts]
    return PackedMatrix(Packing(*packing), shape or own_shape, arrays, is_final)


def require_matrix(value: object, name: str) -> None:
    if not isinstance(value, PackedMatrix):
        raise TypeError(
            f"'{name}' must come from swell.quantize or swell.wrap, not be {type(value).__name__}"
        )
