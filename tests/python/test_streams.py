"""Streams and CUDA graphs. All of these need a GPU."""

import gc

import pytest
import swell
import torch


def ones(*shape):
    return torch.ones(shape, dtype=torch.bfloat16, device="cuda")


def captured(function, stream=None):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = function()
    return graph, result


@pytest.mark.parametrize("activations", ["bf16", "e4m3", "mxfp4"])
def test_warm_up_on_one_stream_and_capture_on_another(gpu, activations):
    a, layer = ones(16, 256), swell.Linear(swell.quantize(ones(64, 256), "mxfp4"), None, activations)
    with torch.cuda.stream(torch.cuda.Stream()):
        swell.warm_up(layer, [16])
    torch.cuda.synchronize()
    graph, c = captured(lambda: layer(a), torch.cuda.Stream())
    a.fill_(2)
    graph.replay()
    assert (c == 512).all()


def test_a_call_is_in_order_with_the_current_stream(gpu):
    a, w = ones(16, 256), swell.quantize(ones(64, 256), "mxfp4")
    swell.gemm(a, w)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        a.fill_(2)
        assert (swell.gemm(a, w) == 512).all()


@pytest.mark.parametrize("settings", [{"split_k": 1}, {"split_k": 4}, {"reduce": "stream"}], ids=str)
def test_two_graphs_on_two_streams_replay_without_growing(gpu, settings):
    w, streams = swell.quantize(ones(128, 4096), "mxfp4"), [torch.cuda.Stream(), torch.cuda.Stream()]
    inputs, outputs = [ones(16, 4096), 2 * ones(16, 4096)], [ones(16, 128).float() for _ in streams]
    swell.gemm(inputs[0], w, out=outputs[0], **settings)
    graphs = [
        captured(lambda i=i: swell.gemm(inputs[i], w, out=outputs[i], **settings), streams[i])[0]
        for i in (0, 1)
    ]
    torch.cuda.synchronize()
    free = []
    for _ in range(100):
        for value, graph, stream, a, output in zip((1, 2), graphs, streams, inputs, outputs, strict=True):
            with torch.cuda.stream(stream):
                # This leaves the workspace full of NaN.
                a.fill_(torch.nan)
                graph.replay()
                a.fill_(value)
                output.fill_(torch.nan)
                graph.replay()
        torch.cuda.synchronize()
        assert (outputs[0] == 4096).all() and (outputs[1] == 8192).all()
        free.append(torch.cuda.mem_get_info()[0])
    assert free[-1] >= free[1]


def test_a_graph_outlives_the_kernel_that_it_captured(gpu):
    @swell.kernel
    def double(x: swell.Tensor["N", swell.bf16], y: swell.Tensor["N", swell.bf16]):  # noqa: F821
        swell.write(y, swell.read(x) * 2)

    x, y = ones(100), ones(100)
    kernels = [swell.compile(double, swell.Schedule().tile(N=128))]
    kernels[0](x, y)
    graph, _ = captured(lambda: kernels[0](x, y))
    kernels.clear()
    gc.collect()
    x.fill_(3)
    graph.replay()
    assert (y == 6).all()


def test_torch_compile_makes_graphs_of_a_layer(gpu):
    layer = swell.Linear(swell.quantize(ones(64, 256), "mxfp4"))
    compiled = torch.compile(layer, fullgraph=True, mode="reduce-overhead")
    for value in range(1, 5):
        assert (compiled(value * ones(4, 256)) == 256 * value).all()


def test_tensors_on_two_devices_are_named(gpu):
    with pytest.raises(swell.InputError, match="'w' is on cpu, but 'a' is on cuda:0"):
        swell.gemm(ones(4, 64), ones(8, 64).cpu())


def test_host_arrays_run_on_the_gpu_when_asked(gpu):
    assert (swell.gemm(ones(4, 64).cpu(), swell.quantize(ones(8, 64).cpu(), "mxfp4"), device=gpu) == 64).all()


def test_a_kernel_may_be_collected_during_a_capture(gpu):
    @swell.kernel
    def double(x: swell.Tensor["N", swell.bf16], y: swell.Tensor["N", swell.bf16]):  # noqa: F821
        swell.write(y, swell.read(x) * 2)

    x, y = ones(100), ones(100)
    kernels = [swell.compile(double, swell.Schedule().tile(N=tile)) for tile in (128, 256)]
    for kernel in range(2):
        kernels[kernel](x, y)
    graph, _ = captured(lambda: (kernels[0](x, y), kernels.pop().asm(), kernels[0](y, x)))
    graph.replay()
    assert (x == 4).all()
