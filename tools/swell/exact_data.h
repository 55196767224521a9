#pragma once

#include <cstdint>
#include <utility>

#include "swell/packed.h"

namespace swell::cli {

/// A generated row-major matrix, and in f32 the numbers that it should mean.
struct ExactMatrix {
  PackedMatrix matrix;
  Array numbers;
};

/// Operands a[m, k] and b[n, k] in these row-major packings. They are signed, neighbouring blocks and rows
/// have different scales, and every partial sum of a * b^T is exact in f32. A sum of up to `short_length`
/// neighbouring products fits in 14 bits too.
std::pair<ExactMatrix, ExactMatrix> exact_operands(const Packing& a, const Packing& b, std::int64_t m,
                                                   std::int64_t n, std::int64_t k,
                                                   std::int64_t short_length = 0);

}  // namespace swell::cli
