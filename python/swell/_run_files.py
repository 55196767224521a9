"""`swell run` for a kernel in a Python file."""

import argparse
from typing import Any

from . import _arrays, _core
from ._compile import jit
from ._errors import Fault, InputError
from ._kernel import Declaration, Encoding, Kernel
from ._matrix import PackedMatrix, Packing, adopt_matrix
from ._quantize import quantize, save, wrap
from ._schedule import Schedule

# What a GPU's approximate functions, or one rounding that they tip, can change: relative to the largest.
_TOLERANCES = {"bf16": 2.0**-7, "f16": 2.0**-10, "f32": 2.0**-18}


def _shape_of(name: str, declared: Declaration, sizes: dict[str, int]) -> tuple[int, ...]:
    for dim in declared.dims:
        if dim not in sizes:
            raise InputError(f"{dim} has no size, and '{name}' needs it; give it in --shape")
    return tuple(sizes[dim] for dim in declared.dims)


def _generated(name: str, declared: Declaration, sizes: dict[str, int], random: Any) -> Any:
    """Small signed integers, so that sums are exact. An MX format's blocks get different scales."""
    shape, stored_as = _shape_of(name, declared, sizes), declared.stored_as
    numbers = random.integers(0 if str(stored_as).startswith("u") else -3, 4, shape)
    if not isinstance(stored_as, Packing):
        return numbers.astype(_arrays.numpy_type(stored_as))
    factors = 2.0 ** random.integers(-1, 2, (shape[0], -(-shape[1] // 32)))
    matrix = numbers * factors.repeat(32, axis=1)[:, : shape[1]]
    if stored_as.scaling == "none":
        return quantize(matrix, stored_as.format, "none")._laid_out(stored_as)
    data = quantize(matrix, stored_as.format, "none").data
    scales = 2.0 ** random.integers(-1, 2, _core.part_specs(stored_as, *shape)[1][1])
    return wrap(data, scales.astype("f4"), stored_as.format, scaling=stored_as.scaling)._laid_out(stored_as)


def _from_file(kernel: Kernel, outputs: list[str], sizes: dict[str, int], options: Any) -> dict[str, Any]:
    """The kernel's tensors that the file has. Their sizes go into `sizes`."""
    file = _core.File(options.input)
    stored = {name: is_packed for name, _, _, is_packed in file.tensors()}
    tensors = {}
    for name, declared in kernel.tensors.items():
        packing = declared.stored_as
        if name in outputs and name not in stored:
            continue
        value = _arrays.adopt(file.load(name), None)
        if isinstance(packing, Packing) and stored[name]:
            value = adopt_matrix(file.load_packed(name), None)
        elif isinstance(packing, Packing):
            by_row = packing.layout in ("sm90_native", "sm90_native_fp8")
            suffix = "_row_scale" if options.packed and by_row else "_scale"
            scales = _arrays.adopt(file.load(name + suffix), None) if name + suffix in stored else None
            given = packing if options.packed else Packing(packing.format, scaling=packing.scaling)
            shape = None if given.layout == "row_major" else _shape_of(name, declared, sizes)
            value = wrap(value, scales, given.format, given.layout, shape, given.scale_layout, given.scaling)
        if isinstance(value, PackedMatrix) and isinstance(packing, Packing):
            value = value._laid_out(
                value.packing._replace(layout=packing.layout, scale_layout=packing.scale_layout)
            )
        for dim, size in zip(declared.dims, value.shape, strict=False):
            if sizes.setdefault(dim, size) != size:
                raise InputError(f"{dim} is {sizes[dim]}, but {size} in '{name}'; they must be equal")
        tensors[name] = value
    return tensors


def _compare(name: str, result: Any, expected: Any) -> bool:
    """Whether the bits are the same. A difference beyond rounding is a fault."""
    import numpy

    if result.tobytes() == expected.tobytes():
        return True
    ours, theirs = result.astype("f8"), expected.astype("f8")
    largest = numpy.abs(theirs[numpy.isfinite(theirs)]).max(initial=0)
    allowed = _TOLERANCES.get(_arrays.type_name(result.dtype, name), 0) * largest
    wrong = numpy.argwhere(~numpy.isclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True))
    if len(wrong) > 0:
        at = tuple(wrong[0].tolist())
        raise Fault(
            f"{len(wrong)} elements of '{name}' differ from cpu's; at {at} it is {ours[at]}, not {theirs[at]}"
        )
    return False


def _zeros(kernel: Kernel, names: list[str], sizes: dict[str, int]) -> dict[str, Any]:
    import numpy

    declared = {name: kernel.tensors[name] for name in names}
    return {
        name: numpy.zeros(_shape_of(name, each, sizes), _arrays.numpy_type(each.stored_as))
        for name, each in declared.items()
    }


def generated_tensors(kernel: Kernel, sizes: dict[str, int]) -> dict[str, Any]:
    """Inputs for any kernel, and outputs of zeros."""
    import numpy

    random, outputs = numpy.random.default_rng(1), _core.outputs(kernel.trace())
    inputs = {name: each for name, each in kernel.tensors.items() if name not in outputs}
    return {name: _generated(name, each, sizes, random) for name, each in inputs.items()} | _zeros(
        kernel, outputs, sizes
    )


def sizes_of_no_tensor(kernel: Kernel, sizes: dict[str, int]) -> dict[str, int]:
    """Also refuses a kernel whose tensors the command line cannot make."""
    for name, declared in kernel.tensors.items():
        if isinstance(declared.stored_as, Encoding):
            raise InputError(f"'{name}' has an encoding of its own; call the kernel from Python")
    in_tensors = {dim for declared in kernel.tensors.values() for dim in declared.dims}
    return {dim: size for dim, size in sizes.items() if dim not in in_tensors}


def run(
    kernel: Kernel,
    schedule: Schedule,
    sizes: dict[str, int],
    dynamic: list[str],
    device: str,
    options: argparse.Namespace,
) -> None:
    if options.check and (options.input or options.output or options.packed):
        raise InputError("--check generates its own data; give it --shape, and no --in, --out or --packed")
    if not options.check and not (options.input and options.output):
        raise InputError("run needs both --in and --out, or else --shape and --check")
    others, outputs = sizes_of_no_tensor(kernel, sizes), _core.outputs(kernel.trace())
    if options.check:
        given = {name: each for name, each in generated_tensors(kernel, sizes).items() if name not in outputs}
    else:
        given = _from_file(kernel, outputs, sizes, options)

    def results_on(where: str, backend: str | None) -> dict[str, Any]:
        fresh = _zeros(kernel, [name for name in outputs if name not in given], sizes)
        jit(kernel, schedule, dynamic, others, backend)(**given, **fresh, device=where)
        return {name: (given | fresh)[name] for name in outputs}

    results = results_on(device, options.backend)
    if not options.check:
        save(options.output, results)
    elif device == "cpu":
        print(f"ok: {kernel.name} ran on cpu, which is the reference, so nothing was compared")
    else:
        expected = results_on("cpu", None)
        is_exact = all([_compare(name, results[name], expected[name]) for name in outputs])
        print(f"ok: {kernel.name} on {device} equals cpu {'bit for bit' if is_exact else 'but for rounding'}")
