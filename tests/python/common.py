"""Data whose sums are exact in f32, and references that share no code with Swell."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import swell

ROOT = Path(__file__).parents[2]
BUILD = Path(swell._core.__file__).parents[2]
BF16 = ml_dtypes.bfloat16


def decode_mxfp4(data, scales):
    data, scales = np.asarray(data), np.asarray(scales)
    codes = np.stack([data & 15, data >> 4], -1).reshape(*scales.shape, 32)
    numbers = codes.view(ml_dtypes.float4_e2m1fn).astype("f8") * 2.0 ** (scales[..., None] - 127.0)
    return numbers.reshape(*scales.shape[:-1], -1)


def random_mxfp4(*shape, seed=0, scales=(124, 130)):
    """Bytes, scale bytes, and the numbers that they stand for."""
    random = np.random.default_rng(seed)
    data = random.integers(0, 256, (*shape[:-1], shape[-1] // 2), "u1")
    factors = random.integers(*scales, (*shape[:-1], shape[-1] // 32), "u1")
    return data, factors, decode_mxfp4(data, factors)


def integers(*shape, seed=1):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype("f8")


def python(code, *arguments, **environment):
    """What a fresh interpreter prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
