"""Tokens a second at batch 1 for Llama 3 8B's shape, with MXFP4 and with bf16 weights. Needs an H100.

The weights are random, and each step is replayed from a CUDA graph. The output head stays bf16.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import swell
import torch
import transformers
from torch import Tensor, nn

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, HEAD_SIZE, VOCABULARY = 32, 4096, 14336, 32, 8, 128, 128256
CONTEXT, STEPS, ROUNDS = 512, 20, 7


class Block(nn.Module):
    """A decoder layer as servers run it: q, k and v are one product, and so are gate and up."""

    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH, 1e-5), nn.RMSNorm(WIDTH, 1e-5)
        self.qkv = nn.Linear(WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD_SIZE, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)
        self.gate_up = nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)
        self.keys, self.values = (nn.Buffer(torch.randn(1, KEY_HEADS, CONTEXT, HEAD_SIZE)) for _ in range(2))

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, position: Tensor) -> Tensor:
        heads = self.qkv(self.first_norm(x)).view(1, -1, 1, HEAD_SIZE)
        q, k, v = heads.split([HEADS, KEY_HEADS, KEY_HEADS], dim=1)
        q, k = (each * cos + each.roll(HEAD_SIZE // 2, -1) * sin for each in (q, k))
        self.keys.index_copy_(2, position, k)
        self.values.index_copy_(2, position, v)
        attended = nn.functional.scaled_dot_product_attention(q, self.keys, self.values, enable_gqa=True)
        x = x + self.output(attended.reshape(1, WIDTH))
        gate, up = self.gate_up(self.second_norm(x)).chunk(2, -1)
        return x + self.down(nn.functional.silu(gate) * up)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(VOCABULARY, WIDTH), nn.RMSNorm(WIDTH, 1e-5)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.lm_head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.cos, self.sin = torch.rand(2, HEAD_SIZE)
        self.position = torch.tensor([CONTEXT - 1])
        self.run_block = torch.compile(Block.forward, fullgraph=True, dynamic=False)

    def forward(self, token: Tensor) -> Tensor:
        x = self.embedding(token[0])
        for block in self.blocks:
            x = self.run_block(block, x, self.cos, self.sin, self.position)
        return self.lm_head(self.norm(x))


class Llama(nn.Module):
    """transformers' model as it comes, with nothing fused."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.LlamaConfig(
            vocab_size=VOCABULARY,
            hidden_size=WIDTH,
            intermediate_size=HIDDEN,
            num_hidden_layers=LAYERS,
            num_attention_heads=HEADS,
            num_key_value_heads=KEY_HEADS,
        )
        self.model = transformers.LlamaForCausalLM(config).eval()
        self.cache = transformers.StaticCache(config=config, max_cache_len=CONTEXT)
        self.mask = torch.ones(1, 1, 1, CONTEXT, dtype=torch.bool)
        self.position = torch.tensor([[CONTEXT - 1]])

    def forward(self, token: Tensor) -> Tensor:
        given = {"attention_mask": self.mask, "position_ids": self.position, "past_key_values": self.cache}
        return self.model(token, **given).logits[0]


def captured(model: nn.Module) -> Any:
    """A graph that reads a token and leaves the next in its place."""
    token = torch.ones(1, 1, dtype=torch.int64, device="cuda")
    if not model(token).isfinite().all():
        raise RuntimeError("the logits are not finite")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        token.copy_(model(token).argmax(-1, keepdim=True))
    return graph, token


def tokens_a_second(graph: Any) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(STEPS):
        graph.replay()
    torch.cuda.synchronize()
    return STEPS / (time.perf_counter() - start)


def compare(name: str, make: Callable[[], nn.Module]) -> None:
    with torch.device("cuda"):
        models = [make(), make()]
    start = time.perf_counter()
    swell.quantize_model(models[1], progress=False)
    seconds = time.perf_counter() - start
    graphs = [captured(model) for model in models]
    rounds = [[tokens_a_second(graph) for graph, _ in graphs] for _ in range(ROUNDS)]
    wide, narrow = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(
        f"{name}: bf16 {wide:.1f}, MXFP4 {narrow:.1f} tokens/s, {narrow / wide:.2f} times; quantized in {seconds:.1f} s"
    )


if __name__ == "__main__":
    torch.set_default_dtype(torch.bfloat16)
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, transformers {transformers.__version__}"
    )
    with torch.no_grad():
        compare("merged projections, torch.compile", Decoder)
        compare("transformers, nothing fused", Llama)
