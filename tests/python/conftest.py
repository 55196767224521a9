import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["SWELL_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def gpu():
    import torch

    if not torch.cuda.is_available():
        (pytest.fail if os.environ.get("SWELL_REQUIRE_GPU") else pytest.skip)("there is no GPU")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(
    params=[
        "cpu",
        "sim:sm_90a",
        "sim:gfx950 direct",
        "sim:gfx950 llvm",
        "sim:gfx942 direct",
        "sim:gfx942 llvm",
        "cuda",
    ]
)
def runner(request):
    """Keyword arguments that run a kernel on host arrays: each device, and AMD's with each back end."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return dict(zip(("device", "backend"), request.param.split(), strict=False))
