#include "edge_values.h"

#include <limits>

#include "common/numbers.h"

namespace swell::test {
namespace {

Array edge_floats(Scalar type) {
  const double smallest = type == f16 ? 0x1p-24 : type == bf16 ? 0x1p-133 : 0x1p-149;
  const double largest = type == f16 ? 65504 : type == bf16 ? 0x1.fep127 : 0x1.fffffep127;
  std::vector<double> values = {std::numeric_limits<double>::quiet_NaN()};
  // Ties of bf16 and f16 come with their neighbours, and the ends of each integer type with theirs.
  for (const double magnitude : {0.0,
                                 smallest,
                                 3 * smallest,
                                 0x1p-25,
                                 0x1.8p-24,
                                 0x1p-14,
                                 0.1,
                                 0.5,
                                 1.0,
                                 1 + 0x1p-11,
                                 1 + 0x1p-8,
                                 1 + 0x3p-8,
                                 1 + 0x1p-8 + 0x1p-23,
                                 1.5,
                                 3.0,
                                 127.5,
                                 128.0,
                                 255.5,
                                 257.0,
                                 32768.0,
                                 65519.0,
                                 65520.0,
                                 0x1p31,
                                 0x1p32,
                                 0x1p63,
                                 largest,
                                 std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return vector_of(type, values);
}

Array edge_integers(Scalar type) {
  const std::uint64_t top = std::uint64_t{1} << (8 * byte_size(type) - 1);
  std::vector<std::uint64_t> values = {0, top, top - 1, top + 1};
  // 0x1010001 and 0x101000001 round differently to bf16 if they pass through f32.
  for (const std::uint64_t magnitude :
       {1L,   2L,   3L,   7L,   16L,   31L,    32L,    33L,        63L,          64L,
        127L, 255L, 256L, 257L, 2049L, 65520L, 65536L, 0x1010001L, 0x100000001L, 0x101000001L}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  Array array(type, {std::ssize(values)});
  for (std::int64_t i = 0; i < array.size(); ++i) set_bits(array, i, values[i]);
  return array;
}

}  // namespace

Array edge_values(Scalar type) { return is_float(type) ? edge_floats(type) : edge_integers(type); }

std::int64_t integer_at(const Array& array, std::int64_t element) {
  const int unused_bits = is_signed_integer(array.type()) ? 64 - 8 * byte_size(array.type()) : 0;
  return static_cast<std::int64_t>(bits_at(array, element) << unused_bits) >> unused_bits;
}

}  // namespace swell::test
