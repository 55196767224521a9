#pragma once

#include "swell/array.h"

namespace swell::test {

/// The numbers of a type on which arithmetic and conversions go wrong first, along one axis.
Array edge_values(Scalar type);

/// An element of an integer array. Those of u32 are never negative.
std::int64_t integer_at(const Array& array, std::int64_t element);

}  // namespace swell::test
