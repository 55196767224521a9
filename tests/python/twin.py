"""The kernel of consumer_project/twin.cpp, and others for the command line."""

import swell
from swell import Packing, Schedule, Tensor, bf16, f32, mxfp4, producer

M, N, K = swell.dims("M N K")
h100 = Schedule().tile(M=16, N=64, K=64).waves(N=4).stage("a", "b", ahead=3, by=producer).persistent()
mi355 = Schedule().tile(M=32, N=64, K=128).waves(N=4).stage("a", ahead=1)


@swell.kernel(schedule={"sm_90a": h100, "gfx950": mi355})
def twin(a: Tensor[M, K, bf16], b: Tensor[N, K, Packing(mxfp4, "shuffled")], c: Tensor[M, N, bf16]):
    @swell.iterate(K, init=swell.zeros(f32, M, N))
    def total(acc):
        return swell.mma(swell.read(a), swell.read(b), acc)

    swell.write(c, swell.maximum(total * 0.5, 0).to(bf16))


def scale(factor=1):
    @swell.kernel
    def scaled(x: Tensor[M, N, f32], y: Tensor[M, N, f32]):
        swell.write(y, swell.read(x) * factor)

    return scaled


@swell.kernel
def broken(x: Tensor[M, f32]):
    if swell.read(x) > 0:
        pass


elementwise = Schedule().tile(M=4, N=32)
