"""The shapes that are timed."""

BATCHES = (1, 16, 64, 256, 1024, 4096)

# N and K of the merged q, k and v, the attention's output, the merged gate and up, and down.
MODELS = {
    "Llama 3 8B": ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)),
    "Llama 3 70B": ((10240, 8192), (8192, 8192), (57344, 8192), (8192, 28672)),
    "gpt-oss": ((5120, 2880), (2880, 4096), (5760, 2880), (2880, 2880)),
}
OTHERS = ((16, 28672, 8192), (512, 2112, 7168), (5120, 5120, 8320), (8192, 8192, 8192), (9728, 8192, 8320))

# The values of M for each N and K.
SHAPES = {layer: list(BATCHES) for layers in MODELS.values() for layer in layers}
for m, n, k in OTHERS:
    SHAPES.setdefault((n, k), []).append(m)
