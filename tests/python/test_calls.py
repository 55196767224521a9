"""How arrays reach a kernel, and what a call refuses."""

import ast
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import swell
import torch
from common import python
from swell import Schedule, Tensor, f32, read, write

M, N = swell.dims("M N")
tiles = Schedule().tile(M=4, N=32)


def converter(type):
    @swell.kernel(schedule=tiles)
    def convert(x: Tensor[M, N, type], y: Tensor[M, N, f32]):
        write(y, read(x).to(f32))

    return convert


def test_views_are_used_where_they_lie(device):
    whole = torch.arange(96.0, device=device).reshape(8, 12)
    expected = whole.clone()
    expected[1:4, 7:11] = whole[:4, 1:7:2].T
    swell.jit(converter(f32))(whole[:4, 1:7:2].T, whole[1:4, 7:11])
    assert torch.equal(whole, expected)


@pytest.mark.parametrize(
    "type, dtype",
    [("e4m3", torch.float8_e4m3fn), ("e5m2", torch.float8_e5m2), ("e4m3fnuz", torch.float8_e4m3fnuz)],
)
def test_every_float8_code_means_what_pytorch_says(device, type, dtype):
    x, y = torch.arange(256).to(torch.uint8).view(dtype).reshape(8, 32), torch.zeros(8, 32, device=device)
    swell.jit(converter(type))(x.to(device), y)
    torch.testing.assert_close(y.cpu(), x.float(), rtol=0, atol=0, equal_nan=True)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class WithoutExchange(torch.Tensor):
    """As the tensors of PyTorch before 2.11."""

    __dlpack_c_exchange_api__ = None


@pytest.mark.parametrize("disguise", [OnlyDlpack, lambda tensor: tensor.as_subclass(WithoutExchange)])
def test_arrays_without_the_c_exchange(device, disguise):
    x, y = torch.arange(24.0, device=device).reshape(4, 6)[:, 1::2], torch.zeros(4, 3, device=device)
    swell.jit(converter(f32))(disguise(x), disguise(y))
    assert torch.equal(y, x)


def read_only():
    array = np.zeros((4, 32), "f4")
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "y, error, message",
    [
        (np.zeros((4, 32), "f8"), swell.InputError, "'y' is f64"),
        (np.zeros((4, 32), ">f4"), swell.InputError, "'y' has the type >f4"),
        (torch.zeros(4, 32, dtype=torch.complex64), swell.InputError, "'y' has elements"),
        (torch.zeros(4, 32).to_sparse(), swell.InputError, "'y' cannot be passed"),
        (torch.zeros(4, 32, device="meta"), swell.InputError, "'y' "),
        (torch.zeros(5, 32), swell.InputError, "M is 4 in 'x' but 5 in 'y'"),
        (torch.zeros(128), swell.InputError, "'y' has rank 1"),
        (torch.zeros(32, 4).T, swell.InputError, "'y' has a stride"),
        (np.zeros((4, 32), "f4")[::-1], swell.InputError, "'y' has the negative stride"),
        (torch.zeros(129)[1:].view(4, 32), swell.InputError, "'y' starts 4 bytes past"),
        (read_only(), swell.InputError, "'y' is read-only"),
        (swell.quantize(np.zeros((4, 32)), "mxfp4"), swell.InputError, "'y' is an output"),
        ([[0.0]], TypeError, "'y' must be"),
        (None, TypeError, "'y' must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_argument_is_named_also_after_a_good_call(y, error, message):
    compiled = swell.compile(converter(f32), target="cpu")
    compiled(torch.ones(4, 32), torch.ones(4, 32))
    with pytest.raises(error, match=message):
        compiled(torch.ones(4, 32), y)


def test_wrong_calls():
    x = torch.ones(4, 32)
    compiled = swell.compile(converter(f32), target="sm_90a")
    with pytest.raises(TypeError, match=r"convert\(x, y\): 'y' is missing"):
        compiled(x)
    with pytest.raises(TypeError, match="'x' is unknown, or given twice"):
        compiled(x, x, x=x)
    with pytest.raises(swell.InputError, match='on the host.*device="sim:sm_90a"'):
        compiled(x, x.clone())


def test_a_matrix_in_another_packing_is_refused():
    matrix = swell.pack(swell.quantize(np.ones((16, 32)), "mxfp4"), layout="shuffled")
    with pytest.raises(
        swell.InputError, match="'x' is mxfp4 in the shuffled layout.*takes mxfp4 in the row_major"
    ):
        swell.jit(converter("mxfp4"))(matrix, np.zeros((16, 32), "f4"))


def test_threads_share_a_kernel():
    kernel = swell.jit(converter("i32"), dynamic=[M])

    def is_right(number):
        y = np.zeros((number % 7 + 1, 5 + number % 2), "f4")
        kernel(np.full(y.shape, number, "i4"), y)
        return (y == number).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(200)))


def test_importing_swell_loads_no_large_library():
    assert python("import sys, swell; print(*{'numpy', 'torch', 'ml_dtypes'} & set(sys.modules))") == ""


@pytest.mark.parametrize("first", ["swell", "triton"])
def test_llvm_compiles_for_swell_and_for_triton_in_one_process(first, tmp_path):
    (tmp_path / "both.py").write_text("""
def swell():
    import swell as s
    @s.kernel
    def copy(x: s.Tensor["N", s.f32], y: s.Tensor["N", s.f32]):
        s.write(y, s.read(x))
    return s.compile(copy, s.Schedule().tile(N=256), "gfx942", backend="llvm").asm()

def triton():
    global tl
    import triton as t, triton.language as tl
    @t.jit
    def fill(x):
        tl.store(x + tl.arange(0, 64), 1.0)
    source = t.compiler.ASTSource(fill, {"x": "*fp32"})
    return t.compile(source, target=t.backends.compiler.GPUTarget("hip", "gfx942", 64)).asm["amdgcn"]
""")
    code = f"""import sys; sys.path.append({str(tmp_path)!r}); import both
print([getattr(both, name)().count("s_endpgm") > 0 for name in ({first!r}, "triton", "swell")])"""
    assert python(code, TRITON_CACHE_DIR=str(tmp_path), SWELL_CACHE_MEGABYTES="0") == "[True, True, True]"


def test_the_stub_names_what_the_module_has():
    def names(body):
        kinds = ast.ClassDef | ast.FunctionDef
        return {each.name: each for each in body if isinstance(each, kinds) and each.name[0] != "_"}

    def public(thing):
        return {name for name in vars(thing) if name[0] != "_"}

    declared = names(ast.parse(Path(swell.__file__).with_name("_core.pyi").read_text()).body)
    assert {*declared, "version"} == public(swell._core)
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert set(names(node.body)) == public(getattr(swell._core, name))


@pytest.mark.parametrize("shape", [(3, 8), (1, 1)])
def test_a_view_that_pytorch_negates_lazily_is_refused(shape):
    with pytest.raises(swell.Error, match="resolve_neg"):
        swell.softmax(torch.ones(shape, dtype=torch.complex64).conj().imag)
