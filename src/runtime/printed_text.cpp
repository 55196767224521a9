// A printed tile as text.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "swell/print.h"

namespace swell {
namespace {

/// Floats get the shortest digits that give the same f32.
std::vector<std::string> numbers_of(const Array& array) {
  std::vector<std::string> numbers;
  if (array.type() == Scalar::i64) {
    for (const std::int64_t number : array.as<std::int64_t>()) numbers.push_back(std::to_string(number));
  } else if (array.type() == Scalar::boolean) {
    for (const std::uint8_t bit : array.as<std::uint8_t>()) numbers.emplace_back(bit != 0 ? "true" : "false");
  } else {
    for (const double number : array.to_doubles()) {
      numbers.push_back(is_float(array.type()) ? fmt::format("{}", static_cast<float>(number))
                                               : std::to_string(static_cast<std::int64_t>(number)));
    }
  }
  return numbers;
}

std::string heading_of(const Printed& printed) {
  std::string text = printed.location.line == 0 ? "" : to_string(printed.location) + ": ";
  text += printed.label;
  if (!printed.origin.empty()) text += " at";
  for (const auto& [dim, start] : printed.origin) text += fmt::format(" {}={}", dim.name(), start);
  if (!printed.steps.empty()) text += fmt::format(", step {}", fmt::join(printed.steps, "."));
  return fmt::format("{}: {}", text, to_string(printed.value.type()));
}

}  // namespace

std::string to_string(const Printed& printed) {
  const std::vector<std::string> numbers = numbers_of(printed.value);
  const Shape& shape = printed.value.shape();
  std::string text = heading_of(printed);
  if (shape.empty()) return fmt::format("{} {}\n", text, numbers.front());
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    text += fmt::format("{}{}={}", axis == 0 ? "[" : ", ", printed.dims.at(axis).name(), shape[axis]);
  text += "]\n";
  std::size_t width = 0;
  for (const std::string& number : numbers) width = std::max(width, number.size());
  const std::int64_t row = shape.back(), matrix = shape.size() > 1 ? row * shape[shape.size() - 2] : row;
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (i > 0 && i % matrix == 0) text += '\n';
    text += fmt::format("  {:>{}}{}", numbers[i], width, (i + 1) % row == 0 ? "\n" : "");
  }
  return text;
}

}  // namespace swell
