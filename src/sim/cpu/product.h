#pragma once

#include <cstdint>

#include "sim/elements.h"

namespace swell::sim::cpu {

/// The f32 sum of a * b over the first `count` elements of `summed`. The result has those axes of `order`
/// that either operand has, in the order that is cheapest to make.
Value sum_products(const Value& a, const Value& b, const ir::Axis& summed, std::int64_t count,
                   const Axes& order);

}  // namespace swell::sim::cpu
