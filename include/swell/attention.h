#pragma once

#include <functional>
#include <string>
#include <vector>

#include "swell/operator.h"
#include "swell/tile.h"

namespace swell {

/// Which score each element is. Queries are numbered as the keys are, and are the last of them.
struct ScorePlace {
  Index batch, head, query, key;
};

/// Takes a tile of scaled f32 scores and gives those that the softmax is to see, before any bias and masks.
/// Minus infinity hides a key. It is written in the kernel language, and is called to trace it.
using ScoreFunction = std::function<Tile(const Tile& scores, const ScorePlace& place)>;

/// The library's `attention`, with a score function of the caller's.
Operator attention_with(const ScoreFunction& score, const Device& device,
                        const std::vector<std::string>& settings = {});

}  // namespace swell
