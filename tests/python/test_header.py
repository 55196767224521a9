"""A C program launches a kernel through `--emit header`, with no Swell in it."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import swell
from common import BF16, BUILD, integers, random_mxfp4

# Reads the arrays from files, multiplies as many rows as its argument says, and prints c.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "gemm.h"
#define CHECK(call) do { CUresult s = (call); if (s) { printf("%s: %d\n", #call, s); exit(1); } } while (0)
static char bytes[1 << 22];
static CUdeviceptr upload(const char* name) {
  FILE* file = fopen(name, "rb");
  size_t size = fread(bytes, 1, sizeof bytes, file);
  CUdeviceptr memory;
  CHECK(cuMemAlloc(&memory, size));
  CHECK(cuMemcpyHtoD(memory, bytes, size));
  return memory;
}
int main(int count, char** arguments) {
  CUcontext context;
  swell_gemm kernel;
  const int rows = atoi(arguments[count - 1]);
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(swell_gemm_load(&kernel));
  const CUdeviceptr a = upload("a"), b = upload("b"), scales = upload("scales"), c = upload("c");
  if (swell_gemm_launch(&kernel, a + 2, b, scales, c WORKSPACE, rows, 0) != CUDA_ERROR_INVALID_VALUE) return 2;
  CHECK(swell_gemm_launch(&kernel, a, b, scales, c WORKSPACE, 0, 0));
  CHECK(swell_gemm_launch(&kernel, a, b, scales, c WORKSPACE, rows, 0));
  CHECK(cuMemcpyDtoH(bytes, c, 4 * 384 * rows));
  swell_gemm_unload(&kernel);
  return fwrite(bytes, 4 * 384, rows, stdout) != (size_t)rows;
}
"""


@pytest.mark.parametrize(
    "settings",
    [
        "split_k=1",
        "split_k=1 schedule=double_buffer",
        "split_k=1 dynamic=M tile=128x64x64",
        "split_k=2",
        "split_k=2 reduce=cluster",
        "split_k=2 reduce=atomic",
    ],
)
def test_a_c_program_gets_the_exact_product(gpu, tmp_path, settings):
    toolkit = Path(os.environ.get("CUDA_HOME") or Path(shutil.which("nvcc") or "/usr/bin/nvcc").parents[1])
    if not (toolkit / "include/cuda.h").exists():
        pytest.skip("there is no cuda.h")
    # A schedule for a small batch is balanced, and the header works out the share.
    shape = "M=100," * ("dynamic" in settings) + "N=384,K=512"
    line = f"compile gemm --target sm_90a --shape {shape} --set b=mxfp4 --set c=f32 --emit header -o gemm.h"
    line += "".join(f" --set {each}" for each in settings.split())
    subprocess.run([BUILD / "bin/swell", *line.split()], cwd=tmp_path, check=True)
    assert ("quotient" in (tmp_path / "gemm.h").read_text()) == ("dynamic" in settings)
    has_workspace = "zero it once" in (tmp_path / "gemm.h").read_text()
    assert has_workspace == (settings == "split_k=2")
    (tmp_path / "zeros").write_bytes(bytes(1 << 22))
    workspace = ', upload("zeros"), upload("zeros")' * has_workspace
    (tmp_path / "main.c").write_text(f"#define WORKSPACE {workspace}{PROGRAM}")
    flags = f"-std=c99 -Wall -Werror -I{toolkit}/include -L{toolkit}/lib64/stubs -lcuda"
    subprocess.run(["cc", "main.c", *flags.split()], cwd=tmp_path, check=True)

    data, scales, b = random_mxfp4(384, 512)
    a, packed = integers(301, 512), swell.pack(swell.wrap(data, scales, "mxfp4"), "sm_90a")
    arrays = {
        "a": a.astype(BF16),
        "b": packed.data,
        "scales": packed.scales,
        "c": np.full((301, 384), np.nan, "f4"),
    }
    for name, array in arrays.items():
        (tmp_path / name).write_bytes(array.tobytes())
    done = subprocess.run(["./a.out", "301"], cwd=tmp_path, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stdout[:200]
    np.testing.assert_array_equal(np.frombuffer(done.stdout, "f4").reshape(301, 384), a @ b.T)
