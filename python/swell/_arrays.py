"""What differs between NumPy's arrays and PyTorch's. Neither library is imported before it is met."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _core
from ._errors import InputError
from ._spelling import meant

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor."""

# Both libraries call them the same.
_LIBRARY_NAMES = {
    "boolean": "bool",
    "u8": "uint8",
    "i8": "int8",
    "u16": "uint16",
    "i16": "int16",
    "u32": "uint32",
    "i32": "int32",
    "u64": "uint64",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e8m0": "float8_e8m0fnu",
}
_TYPES = {theirs: ours for ours, theirs in _LIBRARY_NAMES.items()} | {"float4_e2m1fn_x2": "u8"}

# As DLPack numbers them.
_HOST, _CUDA, _ROCM = 1, 2, 10
_DLPACK_VERSION = (1, 3)


def is_torch(value: object) -> bool:
    return hasattr(value, "__torch_function__")


def is_compiling() -> bool:
    """Whether torch.compile is tracing the caller, which then must not reach C++ but by an operator."""
    return "torch" in sys.modules and sys.modules["torch"].compiler.is_compiling()


def require_array(value: object, name: str) -> None:
    if not is_torch(value) and not hasattr(value, "__array_interface__"):
        raise TypeError(f"'{name}' must be a NumPy array or a PyTorch tensor, not {type(value).__name__}")


def type_name(dtype: Any, name: str) -> str:
    """Swell's name for a type of either library, or for one of its own."""
    text = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if text in _LIBRARY_NAMES:
        return text
    if text in _TYPES:
        return _TYPES[text]
    text = meant(text, _LIBRARY_NAMES)
    if text not in _LIBRARY_NAMES:
        raise InputError(f"'{name}' has the type {text}, which Swell does not know; convert it")
    return text


def torch_type(type: str) -> Any:
    """Words are signed there, since PyTorch does little with uint32."""
    return getattr(sys.modules["torch"], "int32" if type == "u32" else _LIBRARY_NAMES[type])


@functools.cache
def numpy_type(type: str) -> Any:
    import ml_dtypes
    import numpy

    return numpy.dtype(getattr(ml_dtypes, _LIBRARY_NAMES[type], _LIBRARY_NAMES[type]))


def empty(like: Array, shape: Sequence[int], type: str) -> Array:
    """An array of `like`'s library, on its device."""
    if is_torch(like):
        return like.new_empty(shape, dtype=torch_type(type))
    return sys.modules["numpy"].empty(shape, numpy_type(type))


def view_as(array: Array, type: str) -> Array:
    """The same bytes as another type of their size."""
    return array.view(torch_type(type) if is_torch(array) else numpy_type(type))


def dense_copy(array: Array) -> Array:
    if is_torch(array):
        return array.detach().clone(memory_format=sys.modules["torch"].contiguous_format)
    return array.copy(order="C")


def on_gpu(array: Array) -> bool:
    return is_torch(array) and array.is_cuda


def device_of(array: Array) -> Any:
    """A torch.device, or None for NumPy."""
    return array.device if is_torch(array) else None


def move(array: Array, device: Any) -> Array:
    """The array as a tensor on `device`, or for None as NumPy's. It is copied only if it must be."""
    if device is not None:
        import torch

        if not is_torch(array):
            if array.size == 0:
                return torch.empty(array.shape, dtype=torch_type(type_name(array.dtype, "")), device=device)
            own = array if array.flags.writeable else array.copy()
            raw = torch.from_numpy(own.view(f"i{array.itemsize}"))
            array = raw.view(torch_type(type_name(array.dtype, "")))
        return array.to(device)
    if not is_torch(array):
        return array
    raw = view_as(array.detach().cpu(), f"i{8 * array.element_size()}")
    return raw.numpy().view(numpy_type(type_name(array.dtype, "")))


def on_host(array: Array) -> Array:
    return array.detach().cpu() if is_torch(array) else array


def adopt(given: tuple[Any, str, list[int]], device: Any) -> Array:
    """An array that C++ made, as `move` would give it."""
    import numpy

    raw, type, shape = given
    array = numpy.empty(0, "u1") if raw is None else raw
    return move(array.view(numpy_type(type)).reshape(shape), device)


def device_name(device: Any, choice: str | None = None) -> str:
    """The device that runs kernels on arrays of a torch.device, or of NumPy for None."""
    if device is None or device.type != "cuda":
        return choice or "cpu"
    family = "hip" if sys.modules["torch"].version.hip else "cuda"
    return f"{family}:{device.index}" if device.index else family


def target_of(device: Any, choice: str | None = None) -> str:
    """That device's chip, or "cpu"."""
    return _core.open_device(device_name(device, choice))[1]


def _export(value: Any, **options: int) -> Any:
    try:
        return value.__dlpack__(max_version=_DLPACK_VERSION, copy=False, **options)
    except TypeError:
        # Its library is older than DLPack 1.0.
        return value.__dlpack__(**options)


def order_before(value: Any, stream: int, device_type: int) -> None:
    """Has `stream` wait for the work that the array's library has started on it."""
    # DLPack calls CUDA's null stream 1, and ROCm's 0.
    _export(value, stream=stream or int(device_type == _CUDA))


def describe(boxed: tuple[Any], name: str, is_written: bool) -> Any:
    """For an array whose type lacks DLPack's C exchange: a DLPack capsule; or its address, type,
    shape, strides, device type, device number and stream."""
    (value,) = boxed
    if is_torch(value):
        if value.device.type not in ("cpu", "cuda"):
            raise InputError(f"'{name}' is on {value.device}; move it to the host or a GPU")
        torch = sys.modules["torch"]
        place = (_HOST, 0, 0)
        if value.is_cuda:
            stream = torch.cuda.current_stream(value.device).cuda_stream
            place = (_ROCM if torch.version.hip else _CUDA, value.device.index, stream)
        return (value.data_ptr(), type_name(value.dtype, name), tuple(value.shape), value.stride(), *place)
    if hasattr(value, "__array_interface__") and hasattr(value, "strides"):
        # NumPy's DLPack has neither bf16 nor the 8-bit floats.
        address, is_read_only = value.__array_interface__["data"]
        if is_written and is_read_only:
            raise InputError(f"'{name}' is read-only, but the kernel writes it; pass a copy")
        if any(stride % value.itemsize for stride in value.strides):
            raise InputError(f"'{name}' has strides that are no whole elements; pass a copy")
        strides = [stride // value.itemsize for stride in value.strides]
        return (address, type_name(value.dtype, name), value.shape, strides, _HOST, 0, 0)
    if hasattr(value, "__dlpack__"):
        try:
            return _export(value)
        except BufferError as error:
            raise InputError(f"'{name}' cannot be passed to a kernel: {error}") from None
    raise TypeError(
        f"'{name}' must be a PyTorch tensor, a NumPy array or another array with __dlpack__, "
        f"not {type(value).__name__}"
    )
