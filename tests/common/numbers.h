#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "swell/arguments.h"

// Arrays for kernels to work on, and references to compare their results with.

namespace swell::test {

/// An array of up to four axes whose numbers a reference can read quickly. It must not be written.
class Numbers {
 public:
  Numbers(Array array) : array_(std::move(array)), values_(array_.to_doubles()) {}

  const Array& array() const { return array_; }
  operator TensorView() const { return array_; }
  /// The element at these indices, one for each axis.
  double operator()(std::int64_t i, std::int64_t j = 0, std::int64_t k = 0, std::int64_t l = 0) const;

 private:
  Array array_;
  std::vector<double> values_;
};

/// Random integers from `low` to `high`, so that sums and products are exact in any order.
Array integers(Scalar type, const Shape& shape, std::uint32_t seed, int low = -8, int high = 8);

/// The given numbers along one axis.
Array vector_of(Scalar type, const std::vector<double>& values);

/// An output whose every byte is a value that no test expects.
Array poisoned(Scalar type, const Shape& shape);

/// What each element of `poisoned` holds, for types of up to 32 bits.
double poison(Scalar type);

/// The array of `element(indices...)`, rounded to `type`.
Array tabulate(Scalar type, const Shape& shape, const std::function<double(int)>& element);
Array tabulate(Scalar type, const Shape& shape, const std::function<double(int, int)>& element);
Array tabulate(Scalar type, const Shape& shape, const std::function<double(int, int, int)>& element);

/// The sum of `term(i)` for i from `begin` up to `end`.
double sum_over(int begin, int end, const std::function<double(int)>& term);

/// `value` rounded to a float type.
double rounded(Scalar type, double value);

/// The matrix a * b^T, summed in f64 and then rounded to `type`.
Array product_of(const Array& a, const Array& b, Scalar type = f32);

/// A dense copy of a matrix with its axes exchanged.
Array transposed(const Array& matrix);

/// The bits of an element, counted in row-major order.
std::uint64_t bits_at(const Array& array, std::int64_t element);
void set_bits(Array& array, std::int64_t element, std::uint64_t bits);

/// Whether types, shapes and bits are the same. Any NaN equals any other.
testing::AssertionResult same_bits(const Array& actual, const Array& expected);

/// Whether each element is within `absolute` plus `relative` times its magnitude of the expected one.
testing::AssertionResult close_to(const Array& actual, const Array& expected, double relative,
                                  double absolute = 0);

}  // namespace swell::test
