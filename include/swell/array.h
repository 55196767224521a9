#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "swell/scalar.h"

namespace swell {

/// The sizes of an array's axes, outermost first.
using Shape = std::vector<std::int64_t>;

/// The sizes as "[2, 3]".
std::string to_string(const Shape& shape);

/// A strided array that someone else owns, in host or device memory.
struct ArrayView {
  void* data = nullptr;
  Scalar type = Scalar::u8;
  Shape shape;
  /// In elements, one for each axis. Empty means dense and row-major.
  std::vector<std::int64_t> strides;
};

/// A dense, row-major array that owns its host memory. A copy has memory of its own.
class Array {
 public:
  /// The address of the first element is a multiple of this, as that of a device allocation is.
  static constexpr std::size_t kAlignmentBytes = 256;

  /// No elements: u8 [0].
  Array() = default;
  /// All bytes zero.
  Array(Scalar type, Shape shape);
  /// A dense copy of `source`, which is in host memory.
  explicit Array(const ArrayView& source);
  /// Rounds each value to a float type. A value that an integer type cannot hold exactly is an error.
  static Array from_doubles(Scalar type, Shape shape, std::span<const double> values);

  Array(const Array& other) : Array(other.view()) {}
  Array(Array&& other) noexcept { swap(other); }
  Array& operator=(Array other) noexcept {
    swap(other);
    return *this;
  }
  ~Array() = default;

  Scalar type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  std::int64_t size() const { return static_cast<std::int64_t>(bytes_.size()) / byte_size(type_); }

  /// The memory, as bytes or as elements of a C++ type.
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  /// Valid while the array lives, also after it is moved.
  ArrayView view() const { return {bytes_.data(), type_, shape_, {}}; }

  /// The elements in row-major order. Exact, but for 64-bit integers beyond 2^53.
  std::vector<double> to_doubles() const;

  /// True if type, shape and bytes are the same.
  bool operator==(const Array& other) const;

 private:
  struct Free {
    void operator()(void* allocation) const;
  };

  void swap(Array& other) noexcept;

  Scalar type_ = Scalar::u8;
  Shape shape_ = {0};
  std::unique_ptr<void, Free> allocation_;
  std::span<std::byte> bytes_;
};

}  // namespace swell
