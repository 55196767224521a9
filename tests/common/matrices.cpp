#include "common/matrices.h"

#include <random>
#include <utility>

namespace swell::test {

Array random_bytes(Scalar type, Shape shape, std::uint32_t seed) {
  Array array(type, std::move(shape));
  std::mt19937 random(seed);
  for (std::uint8_t& byte : array.as<std::uint8_t>()) byte = random();
  return array;
}

PackedMatrix random_mxfp4(std::int64_t rows, std::int64_t columns, std::uint32_t seed, int lowest_scale,
                          int highest_scale) {
  const Array data = random_bytes(u8, {rows, columns / 2}, seed);
  Array scales = random_bytes(u8, {rows, columns / 32}, seed + 1);
  for (std::uint8_t& scale : scales.as<std::uint8_t>())
    scale = lowest_scale + scale % (highest_scale - lowest_scale + 1);
  return wrap({Format::mxfp4}, rows, columns, data.view(), scales.view());
}

}  // namespace swell::test
