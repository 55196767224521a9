#pragma once

#include <span>

#include "swell/scalar.h"

namespace swell::sim::sm90 {

/// What an 8-bit `wgmma` makes of one row: adds the products of `a`'s 32 numbers with each column of `b`,
/// which lies by k and then by column, to `sums`. It keeps 14 bits. The products and the addend are cut off
/// 13 bits below the largest of their exponents, and so is their sum below its own.
void add_short_sums(std::span<float> sums, std::span<const float> a, Scalar a_type, std::span<const float> b,
                    Scalar b_type);

}  // namespace swell::sim::sm90
