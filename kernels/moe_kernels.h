#pragma once

#include "definition.h"

// The kernels around moe's two products. T counts tokens, J a token's choices, R all choices in their
// experts' order, E experts and H features. A choice of an expert that does not exist has no row.

namespace swell::kernels {

/// From "logits" [T, E]: the "indices" and f32 "weights" [T, J] of the largest. The weights are a softmax
/// over those, or else over all experts.
Kernel route_kernel(Scalar logits, bool normalizes);

/// From "indices" [T, J]: each choice's place in "rows" [T, J], each row's "tokens" [R], and where each
/// expert's rows end, as "offsets" [E]. An expert's rows keep the tokens' order.
Kernel sort_kernel(Scalar indices, std::int64_t choices);

/// Lists the "blocks" of the "offsets", and copies their "tokens" from "x" [T, H] to "sorted" [R, H].
Kernel gather_kernel(std::int64_t block_rows);

/// Sums each token's "rows" of "results" [R, H], by its "weights" and in order, into "y" [T, H].
Kernel combine_kernel(Scalar indices, Scalar weights, Scalar type, std::int64_t choices,
                      std::int64_t experts);

}  // namespace swell::kernels
