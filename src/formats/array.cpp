#include "swell/array.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "formats/numbers.h"
#include "formats/views.h"
#include "support/error.h"

namespace swell {
namespace {

std::uint64_t encode_integer(Scalar type, double value) {
  std::uint64_t bits = 0;
  if (value >= 0 && value < 0x1p64) bits = static_cast<std::uint64_t>(value);
  if (value < 0 && value >= -0x1p63) bits = static_cast<std::int64_t>(value);
  if (decode_number(type, bits) != value) {
    fail("{} cannot hold {}; round the value or use another type", to_string(type), value);
  }
  return bits;
}

}  // namespace

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

Array::Array(Scalar type, Shape shape) : type_(type), shape_(std::move(shape)) {
  const auto bytes = static_cast<std::size_t>(dense_byte_size(type_, shape_));
  // calloc gets zeros from the system untouched, so a large array is not written twice.
  std::size_t space = bytes + kAlignmentBytes;
  allocation_.reset(std::calloc(space, 1));
  void* start = allocation_.get();
  if (start == nullptr) {
    fail("out of memory: {} {} takes {} bytes; use smaller sizes", to_string(type_), to_string(shape_),
         bytes);
  }
  bytes_ = {static_cast<std::byte*>(std::align(kAlignmentBytes, bytes, start, space)), bytes};
}

Array::Array(const ArrayView& source) : Array(source.type, source.shape) {
  copy_dense(source, bytes_.data());
}

Array Array::from_doubles(Scalar type, Shape shape, std::span<const double> values) {
  Array array(type, std::move(shape));
  if (std::cmp_not_equal(values.size(), array.size())) {
    fail("an array of shape {} takes {} values, but got {}", to_string(array.shape()), array.size(),
         values.size());
  }
  const int element_bytes = byte_size(type);
  const auto encode = is_float(type) ? encode_float : encode_integer;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = encode(type, values[i]);
    std::memcpy(&array.bytes_[i * element_bytes], &bits, element_bytes);
  }
  return array;
}

std::vector<double> Array::to_doubles() const {
  const int element_bytes = byte_size(type_);
  std::vector<double> values(size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes_[i * element_bytes], element_bytes);
    values[i] = decode_number(type_, bits);
  }
  return values;
}

bool Array::operator==(const Array& other) const {
  return type_ == other.type_ && shape_ == other.shape_ && std::ranges::equal(bytes_, other.bytes_);
}

void Array::Free::operator()(void* allocation) const { std::free(allocation); }

void Array::swap(Array& other) noexcept {
  std::swap(type_, other.type_);
  std::swap(shape_, other.shape_);
  std::swap(allocation_, other.allocation_);
  std::swap(bytes_, other.bytes_);
}

}  // namespace swell
