#pragma once

#include "index/expr.h"

namespace swell::index {

/// An atom with no simplification tried, or the constant that its range leaves.
Expr make_atom(Atom::Kind kind, std::int64_t number, Expr left, Expr right, Range range,
               std::int64_t multiple = 1);

/// Whether a range's bound is a number, not "unbounded".
inline bool is_bounded(std::int64_t bound) { return bound != Range{}.low && bound != Range{}.high; }

/// Rounds down. The divisor is positive.
inline std::int64_t floor_div(std::int64_t a, std::int64_t divisor) {
  return a / divisor - static_cast<std::int64_t>(a % divisor < 0);
}

/// In [0, divisor).
inline std::int64_t floor_mod(std::int64_t a, std::int64_t divisor) {
  return a % divisor < 0 ? a % divisor + divisor : a % divisor;
}

}  // namespace swell::index
