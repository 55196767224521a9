#pragma once

#include "experts.h"

namespace swell::kernels {

/// The most rows in a block, when `rows` fall to the experts of the stack. It takes few values, so that
/// serving compiles little.
std::int64_t choose_block_rows(const Call& call, const Stack& stack, std::int64_t rows, Scalar result);

/// A tile that holds all of a dimension, and that threads can share evenly.
std::int64_t whole_tile(std::int64_t size);

struct ProductSchedule {
  Schedule schedule;
  /// Of the dimensions that are one tile long.
  std::vector<DimValue> local_sizes;
};

/// For the kernel of experts_product.cpp.
ProductSchedule product_schedule(const Call& call, const Stack& stack, std::int64_t block_rows,
                                 Scalar result);

}  // namespace swell::kernels
