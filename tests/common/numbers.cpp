#include "common/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "formats/numbers.h"

namespace swell::test {
namespace {

constexpr int kPoisonByte = 0x5A;

std::string describe(const Array& array, std::int64_t element) {
  const std::uint64_t bits = bits_at(array, element);
  return fmt::format("{} ({:#x})", decode_number(array.type(), bits), bits);
}

testing::AssertionResult compare(const Array& actual, const Array& expected,
                                 const std::function<bool(std::int64_t)>& agrees) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "the shape is " << to_string(actual.shape()) << ", not " << to_string(expected.shape());
  }
  int wrong = 0;
  std::string examples;
  for (std::int64_t element = 0; element < actual.size(); ++element) {
    if (agrees(element) || ++wrong > 4) continue;
    Shape at = actual.shape();
    std::int64_t rest = element;
    for (auto axis = at.rbegin(); axis != at.rend(); ++axis) rest /= std::exchange(*axis, rest % *axis);
    examples += fmt::format("\n  {} is {}, not {}", to_string(at), describe(actual, element),
                            describe(expected, element));
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << actual.size() << " elements differ:" << examples;
}

}  // namespace

double Numbers::operator()(std::int64_t i, std::int64_t j, std::int64_t k, std::int64_t l) const {
  const std::array indices = {i, j, k, l};
  std::int64_t element = 0;
  for (std::size_t axis = 0; axis < array_.shape().size(); ++axis)
    element = element * array_.shape()[axis] + indices[axis];
  return values_.at(element);
}

Array integers(Scalar type, const Shape& shape, std::uint32_t seed, int low, int high) {
  std::mt19937 random(seed);
  return tabulate(type, shape, [&](int) { return low + static_cast<int>(random() % (high - low + 1)); });
}

Array vector_of(Scalar type, const std::vector<double>& values) {
  return Array::from_doubles(type, {std::ssize(values)}, values);
}

Array poisoned(Scalar type, const Shape& shape) {
  Array array(type, shape);
  std::ranges::fill(array.bytes(), std::byte{kPoisonByte});
  return array;
}

double poison(Scalar type) { return poisoned(type, {1}).to_doubles().front(); }

Array tabulate(Scalar type, const Shape& shape, const std::function<double(int)>& element) {
  std::vector<double> values(std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
  for (int i = 0; i < std::ssize(values); ++i) values[i] = element(i);
  return Array::from_doubles(type, shape, values);
}

Array tabulate(Scalar type, const Shape& shape, const std::function<double(int, int)>& element) {
  const auto columns = static_cast<int>(shape.back());
  return tabulate(type, shape, [&](int i) { return element(i / columns, i % columns); });
}

Array tabulate(Scalar type, const Shape& shape, const std::function<double(int, int, int)>& element) {
  const auto rows = static_cast<int>(shape[shape.size() - 2]);
  return tabulate(type, shape, [&](int i, int column) { return element(i / rows, i % rows, column); });
}

double sum_over(int begin, int end, const std::function<double(int)>& term) {
  double total = 0;
  for (int i = begin; i < end; ++i) total += term(i);
  return total;
}

double rounded(Scalar type, double value) { return decode_number(type, encode_float(type, value)); }

Array product_of(const Array& a, const Array& b, Scalar type) {
  const std::vector<double> left = a.to_doubles(), right = b.to_doubles();
  const std::int64_t depth = a.shape()[1];
  return tabulate(type, {a.shape()[0], b.shape()[0]}, [&](int m, int n) {
    const double *row = left.data() + m * depth, *column = right.data() + n * depth;
    return std::inner_product(row, row + depth, column, 0.0);
  });
}

Array transposed(const Array& matrix) {
  const Shape& shape = matrix.shape();
  return Array(ArrayView{matrix.view().data, matrix.type(), {shape[1], shape[0]}, {1, shape[1]}});
}

std::uint64_t bits_at(const Array& array, std::int64_t element) {
  const int bytes = byte_size(array.type());
  std::uint64_t bits = 0;
  std::memcpy(&bits, array.bytes().data() + element * bytes, bytes);
  return bits;
}

void set_bits(Array& array, std::int64_t element, std::uint64_t bits) {
  const int bytes = byte_size(array.type());
  std::memcpy(array.bytes().data() + element * bytes, &bits, bytes);
}

testing::AssertionResult same_bits(const Array& actual, const Array& expected) {
  const Scalar type = actual.type();
  if (type != expected.type()) return testing::AssertionFailure() << "the type is " << to_string(type);
  if (actual == expected) return testing::AssertionSuccess();
  return compare(actual, expected, [&](std::int64_t element) {
    const std::uint64_t a = bits_at(actual, element), b = bits_at(expected, element);
    return a == b || (std::isnan(decode_number(type, a)) && std::isnan(decode_number(type, b)));
  });
}

testing::AssertionResult close_to(const Array& actual, const Array& expected, double relative,
                                  double absolute) {
  const std::vector<double> got = actual.to_doubles(), wanted = expected.to_doubles();
  return compare(actual, expected, [&](std::int64_t element) {
    const double a = got[element], b = wanted[element];
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= absolute + relative * std::abs(b);
  });
}

}  // namespace swell::test
