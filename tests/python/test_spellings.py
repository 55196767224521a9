"""Settings as people type them, text files as Windows saves them, and names that stay plain text."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import swell
import twin
from common import BF16, BUILD, integers
from swell import Schedule, Tensor


def program(*words, status=0):
    done = subprocess.run([BUILD / "bin/swell", *words], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def compiled(kernel, target, shape, *settings):
    words = [word for each in settings for word in ("--set", each)]
    return program("compile", kernel, "--target", target, "--shape", shape, "--emit", "distributed", *words)


def test_other_spellings_give_the_same_code():
    exact = ("a=e4m3", "b=e4m3", "c=f16", "tile=64x64x128", "b_layout=row_major", "coalesce=off", "dynamic=M")
    typed = ("A=fp8", "b = torch.float8_e4m3fn", "c=FP16", "tile=64 X 64×128", "b-layout=Row-Major")
    expected = compiled("gemm", "sm_90a", "M=64,N=128,K=256", *exact)
    for shape in ("m=64 n = 128, k=256", "64X128x256"):
        assert compiled("GEMM", "H100", shape, *typed, "coalesce=False", "dynamic=m") == expected
    assert compiled("Softmax", " MI355X", "", " X = torch.float16 ") == compiled(
        "softmax", "gfx950", "", "x=f16"
    )
    assert "f16" in compiled("softmax", "gfx950", "", "x=f16").split("output")[0].replace("bf16", "")


@pytest.mark.parametrize(
    "line, meant",
    [
        ("compile gemn --target sm_90a", "'gemm'"),
        ("compile gemm --target mi335x", "'gfx950' or 'gfx942'"),
        ("compile gemm --target sm_90a --set tlie=8x8x8", "'tile'"),
        ("compile gemm --target sm_90a --set b=fp4", "'mxfp4'"),
        ("compile gemm --target sm_90a --set b=nvfp4", None),
        ("compile softmax --target sm_90a --set x=bflaot16", "'bf16'"),
        ("compile gemm --target gfx950 --backend lvlm", "'llvm'"),
        ("run gemm --device H100 --shape 8x8x8 --check", "'cuda' or 'sim:sm_90a'"),
        ("compile gemm --target sm_90a --set colour=red", None),
    ],
)
def test_a_near_miss_is_refused_with_a_suggestion(line, meant):
    assert program(*line.split(), status=2).partition("; did you mean ")[2] == (
        f"{meant}?\n" if meant else ""
    )


def test_a_simulator_is_one_under_any_name():
    assert "model time" in program("bench", "gemm", "--device", "SIM:H100", "--shape", "8x8x8", status=2)


def test_python_takes_the_same_spellings():
    x = integers(16, 64).astype(BF16)
    assert swell.quantize(x, "FP8", "Tensor").packing == ("e4m3", "row_major", "row_major", "tensor")
    packed = swell.pack(swell.quantize(x, "MXFP4"), "MI355X")
    assert packed.layout == "shuffled" and swell.dequantize(packed, "FP16").dtype == np.float16
    assert swell.compile(twin.twin, target="H100").target == "sm_90a"
    with pytest.raises(swell.InputError, match="write 'mxfp4' for 'MXFP4'"):

        @swell.kernel
        def inexact(x: Tensor["M", "K", swell.Packing("MXFP4")]):  # noqa: F821
            pass

        inexact.trace()


def test_a_kernel_file_may_have_a_mark_and_crlf(tmp_path):
    file = tmp_path / "saved.py"
    file.write_text(Path(twin.__file__).read_text(), encoding="utf-8-sig", newline="\r\n")
    explained = program("explain", f"{file}:twin", "--target", "mi355x", "--shape", "N=64 K=128", "--json")
    assert json.loads(explained)["target"] == "gfx950"


def renamed_sum(name, tensors, dims):
    rows, columns = (swell.Dim(each) for each in dims)

    def body(x, y, z):
        swell.write(z, swell.read(x) + swell.read(y))

    body.__name__ = name
    body.__code__ = body.__code__.replace(co_varnames=tuple(tensors), co_filename=f"{name}.py")
    body.__annotations__ = {each: Tensor[rows, columns, "FP32"] for each in tensors}
    return swell.kernel(body), Schedule().tile(**dict(zip(dims, (4, 64), strict=True)))


@pytest.mark.parametrize("name", ["div", 'a"b\\\n*/ <script>é'])
@pytest.mark.parametrize("target, backend", [("sm_90a", None), ("gfx950", "direct"), ("gfx942", "llvm")])
def test_names_stay_plain_text_in_code_and_headers(tmp_path, name, target, backend):
    kernel, schedule = renamed_sum(name, ["é", "ü", "z"], ['*/"\n#error M', "*/'\n#error M"])
    code = swell.compile(kernel, schedule, target, backend=backend)
    x, z = integers(5, 70).astype("f4"), np.zeros((5, 70), "f4")
    code(x, x, z, device=f"sim:{target}")
    np.testing.assert_array_equal(z, 2 * x)
    assert "\n#error" not in code.asm() and "\n*/" not in code.asm()

    # With no driver's header to include, only the driver's own names may be unknown.
    (tmp_path / "hip").mkdir()
    for stub in ("cuda.h", "hip/hip_runtime_api.h"):
        (tmp_path / stub).write_text("")
    (tmp_path / "kernel.h").write_text(code.header())
    subprocess.run(["cc", "-E", "-Werror", "-Wall", "-I.", "kernel.h", "-o", "out"], cwd=tmp_path, check=True)
    arguments = code.header().split("_launch(")[-1].split(")")[0].split(",")
    assert len({each.split()[-1] for each in arguments}) == len(arguments) == 7
    assert "int64_t swell_div" not in code.header()
