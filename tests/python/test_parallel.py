import subprocess
import sys
from pathlib import Path


def check_rank(rank, store):
    import swell
    import torch
    import torch.distributed as distributed
    from common import integers, random_mxfp4

    distributed.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)

    def layer_of(rows, columns, format):
        numbers = torch.tensor(random_mxfp4(rows, columns, scales=(125, 128))[2])
        if format == "mxfp4":
            weight = swell.quantize(numbers, format)
        else:
            scales = 2.0 ** (torch.arange(9.0).reshape(3, 3) % 4)[: -(-rows // 128), : -(-columns // 128)]
            weight = swell.wrap(numbers.to(torch.float8_e4m3fn), scales, format)
            numbers = numbers * torch.kron(scales, torch.ones(128, 128))[:rows, :columns]
        bias = torch.tensor(integers(rows, seed=5))
        return swell.Linear(weight, bias.float()), numbers, bias

    # No size is a multiple of two blocks.
    for format, share in (("mxfp4", [160, 128]), ("e4m3", [256, 32])):
        layer, weight, bias = layer_of(288, 288, format)
        column, row = swell.ColumnParallelLinear(layer), swell.RowParallelLinear(layer)
        assert column.shard.out_features == row.shard.in_features == share[rank]
        for spread in (column, row):
            x, gradient = torch.tensor(integers(2, 3, 288)), torch.tensor(integers(2, 3, 288, seed=2))
            given = x.float().requires_grad_()
            y = spread(given)
            assert torch.equal(y.double(), x @ weight.T + bias)
            y.backward(gradient.float())
            assert torch.equal(given.grad.double(), gradient @ weight)

        first, first_weight, first_bias = layer_of(288, 32, format)
        pair = torch.nn.Sequential(
            swell.ColumnParallelLinear(first, gather_output=False),
            torch.nn.Hardtanh(-2, 2),
            swell.RowParallelLinear(layer, input_is_split=True),
        )
        x = torch.tensor(integers(4, 32))
        hidden = (x @ first_weight.T + first_bias).clamp(-2, 2)
        assert torch.equal(pair(x.float()).double(), hidden @ weight.T + bias)
    check_experts(rank, Path(store).parent)
    distributed.destroy_process_group()


def check_experts(rank, folder):
    import swell
    import torch
    from experts_reference import assert_close, mixture, normal, stack_of

    for format, hidden, shares in (("mxfp4", 96, [64, 32]), ("e4m3/block128", 384, [256, 128])):
        gate_up, first = stack_of(format, 2, 2 * hidden, 128, scales=(121, 125))
        down, second = stack_of(format, 2, 128, hidden, seed=1, scales=(121, 125))
        biases = normal(2, 2 * hidden, seed=2), normal(2, 128, seed=3)
        spread = swell.ParallelExperts(swell.Experts(gate_up, down, *biases, top_k=2))
        assert spread.shard.down_proj.weight.shape[2] == shares[rank]
        indices = torch.tensor([[0, 1], [1, 1], [1, 0]])
        ours = [normal(3, size, seed=4).float().requires_grad_() for size in (128, 2)]
        theirs = [each.detach().double().requires_grad_() for each in ours]
        y = spread(ours[0], indices, ours[1])
        want = mixture(
            theirs[0], first, second, indices, theirs[1], *biases, activation="silu", gates="first"
        )
        assert_close(y, want)
        y.sum().backward()
        want.sum().backward()
        for own, other in zip(ours, theirs, strict=True):
            assert_close(own.grad, other.grad, 2.0**-12)

    tokens = torch.tensor([[5, 17, 3]])
    whole, spread = (
        swell.load_model(folder, dtype=torch.float32, progress=False, group=group)
        for group in (None, torch.distributed.group.WORLD)
    )
    assert spread.model.layers[0].mlp.experts.bounds == [0, 64, 96]
    with torch.no_grad():
        assert_close(spread(tokens).logits, whole(tokens).logits.double(), 2.0**-10)


def test_two_ranks_give_the_whole_layers_results_and_gradients(tmp_path):
    from test_experts import write_gpt_oss

    write_gpt_oss(tmp_path)
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), tmp_path / "store"]) for rank in (0, 1)]
    try:
        assert [rank.wait(timeout=180) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


if __name__ == "__main__":
    check_rank(int(sys.argv[1]), sys.argv[2])
