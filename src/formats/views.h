#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "swell/array.h"

namespace swell {

/// The bytes of a dense array. A negative size, or a total that overflows, is an error.
std::int64_t dense_byte_size(Scalar type, const Shape& shape);

/// The view's strides in elements, also when it leaves them empty. A wrong number of them is an error.
std::vector<std::int64_t> element_strides(const ArrayView& view);

/// True if the elements lie in row-major order with no gaps.
bool is_dense(const ArrayView& view);

/// Copies a host view's elements to `destination` in row-major order.
void copy_dense(const ArrayView& source, std::byte* destination);

/// Element `index` of an array of any alignment, as in a mapped file.
template <class T>
T load_unaligned(const void* array, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

/// Rounds each element of a host view to the float `type`.
Array convert_floats(const ArrayView& source, Scalar type);

}  // namespace swell
